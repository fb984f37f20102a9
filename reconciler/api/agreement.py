"""How far a run's evaluators agree with the labels in its rows."""

from collections.abc import Sequence

from azeval.reconciler.api.runs import RunName, find_whole_run
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.runs.gates.agreement import AgreementTally, KappaGate
from azeval.reconciler.runs.pins.run import failure_of
from azeval.schemas.agreement import Agreement
from azeval.schemas.errors import AzevalError


def read_agreement(session: Session, name: RunName, labels: Sequence[str], gates: Sequence[KappaGate]) -> Agreement:
    """Each of `labels` is `COLUMN` or `EVALUATOR=COLUMN`."""
    found = find_whole_run(session, name, gated=bool(gates))
    if not found.run.finished:
        fix = f"Wait for it with `{command('run', 'show', found.run.id, '--wait')}`."
        raise AzevalError(f"The run `{found.run.id}` has not finished.", fix, code="run_unfinished")
    if not found.completed:
        raise failure_of(found, f"The run `{found.run.id}`")
    results = session.history.results(found)
    tally = AgreementTally(results.pins, labels, gates)
    return tally.agreement(results.report((), tally.add))
