"""What monitors have graded."""

from datetime import timedelta

from azeval.reconciler.api.session import Session
from azeval.reconciler.runs.gates.parse import InvalidGate
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.monitoring.status import status_of
from azeval.reconciler.runs.monitoring.window import monitor_runs
from azeval.schemas.errors import AzevalError
from azeval.schemas.monitor_status import StatusReport


def read_status(session: Session, name: str | None, window: timedelta, flags: GateFlags) -> StatusReport:
    if session.preview:
        raise AzevalError("A preview has no monitors.", "Unset AZEVAL_PREVIEW.", code="usage")
    if gate := next((gate for gate in flags.fail_on if gate.needs_baseline), None):
        raise InvalidGate(f"A monitor has no baseline for `{gate.text}`.", "Gate on a figure, as in pass-rate=0.9.")
    desired, history = session.desired, session.history
    monitors = monitor_runs(history, desired, name, window)
    with history.reporter.progress("Reading results"):
        statuses = [status_of(history, monitor, flags) for monitor in monitors]
    return StatusReport(since=monitors[0].since, until=monitors[0].until, monitors=statuses)
