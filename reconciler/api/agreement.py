"""How far a run's evaluators agree with the labels in its rows."""

from collections.abc import Sequence

from reconciler.api.runs import RunName
from reconciler.core.suggestions import command
from reconciler.runs.agreement import AgreementTally, KappaGate
from reconciler.runs.baselines import whole_run
from reconciler.runs.lookup import Lookup
from reconciler.runs.results import ProjectResults
from reconciler.runs.tracking import failure_of
from schemas.agreement import Agreement
from schemas.errors import AzevalError


def read_agreement(lookup: Lookup, name: RunName, labels: Sequence[str], gates: Sequence[KappaGate]) -> Agreement:
    """Each of `labels` is `COLUMN` or `EVALUATOR=COLUMN`."""
    found = whole_run(lookup, lookup.run(name.eval_name, name.run_id, gated=bool(gates)))
    if not found.run.finished:
        fix = f"Wait for it with `{command('run', 'show', found.run.id, '--wait')}`."
        raise AzevalError(f"The run `{found.run.id}` has not finished.", fix, code="run_unfinished")
    if not found.completed:
        raise failure_of(found, f"The run `{found.run.id}`")
    results = ProjectResults(lookup, found)
    tally = AgreementTally(results.pins, labels, gates)
    return tally.agreement(results.report((), tally.add))
