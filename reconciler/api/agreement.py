"""How far a run's evaluators agree with the labels in its rows."""

from collections.abc import Sequence

from azeval.reconciler.api.runs import RunName
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.runs.gates.agreement import AgreementTally, KappaGate
from azeval.reconciler.runs.history.baselines import whole_run
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.start.tracking import failure_of
from azeval.schemas.agreement import Agreement
from azeval.schemas.errors import AzevalError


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
