"""What an apply did."""

from collections import Counter
from collections.abc import Iterator

from reconciler.views.plan import state_text
from reconciler.views.terminal import Line, Part, Style, Styled, table
from schemas.plan import Action, Change, Plan

_DONE: dict[Action, str] = {
    "create": "created",
    "new_version": "new version",
    "update": "updated",
    "adopt": "adopted",
    "delete": "deleted",
    "none": "unchanged",
}
_STYLES: dict[str, Style] = {"applied": "good", "unchanged": "dim", "failed": "bad", "skipped": "warn"}


def status_of(change: Change) -> Styled:
    status = change.outcome.status if change.outcome else "skipped"
    return Styled(_DONE[change.action] if status == "applied" else status, _STYLES[status])


def progress_line(change: Change) -> Line:
    settled = f" ({state_text(change.after)})" if change.after else ""
    return [f"{change.address}: ", status_of(change), settled]


def apply_lines(plan: Plan) -> Iterator[Line]:
    rows: list[list[Part]] = [
        [change.address, status_of(change), state_text(change.after) or ", ".join(change.deletes)]
        for change in plan.changes
    ]
    yield ""
    yield from table((), rows, indent="  ")
    yield ""
    for change in plan.changes:
        if change.outcome and change.outcome.warning:
            yield [Styled("Warning: ", "warn"), f"{change.address}: {change.outcome.warning}"]
            yield ""
    unfinished = [(change, change.outcome) for change in plan.changes if change.outcome and change.outcome.error]
    for change, outcome in unfinished:
        yield [Styled(f"{change.address} ", "bold"), status_of(change), f": {outcome.error}"]
        if outcome.suggestion:
            yield f"    {outcome.suggestion}"
    totals: Counter[str] = Counter(change.outcome.status for change in plan.changes if change.outcome)
    counts = ", ".join(f"{totals[status]} {status}" for status in _STYLES if totals[status] or status == "applied")
    if unfinished:
        yield ""
    yield Styled(f"Apply incomplete: {counts}.", "bad") if unfinished else Styled(f"Apply complete: {counts}.", "good")
