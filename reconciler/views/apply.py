"""What an apply did."""

from collections import Counter
from collections.abc import Callable, Iterator

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.views.plan import kept_addresses, state_text
from azeval.reconciler.views.terminal import Line, Part, Style, Styled, advice, table
from azeval.schemas.plan import UNPROVED, Action, Change, Created, CreatedEval, CreatedOne, NotCreated, Plan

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
    verb = "Destroy" if plan.options.destroy else "Apply"
    if plan.options.destroy and not plan.changes:
        return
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
            yield advice(f"    {outcome.suggestion}")
    totals: Counter[str] = Counter(change.outcome.status for change in plan.changes if change.outcome)
    words = {"applied": "deleted"} if plan.options.destroy else {}
    counts = ", ".join(
        f"{totals[status]} {words.get(status, status)}" for status in _STYLES if totals[status] or status == "applied"
    )
    if plan.options.destroy and (kept := kept_addresses(plan)):
        counts += f", {len(kept)} kept"
        yield f"Kept, for the reasons in the plan above: {listed(kept)}."
        yield from (advice(notice.detail) for notice in plan.notices if notice.notice == "has_runs")
        yield ""
    elif unfinished:
        yield ""
    if unfinished or any(notice.notice == UNPROVED for notice in plan.notices):
        yield Styled(f"{verb} incomplete: {counts}.", "bad")
    else:
        yield Styled(f"{verb} complete: {counts}.", "good")


def create_document(result: Plan) -> Created | NotCreated:
    """The plan document, with the fields that scripts read from `azd ai eval create`."""
    statuses = {change.address: change.outcome.status for change in result.changes if change.outcome}
    if result.conflicts or "failed" in statuses.values():
        done = [address for address, status in statuses.items() if status == "applied"]
        return NotCreated(**dict(result), artifacts=done, recovery_command=command("create"))
    evals = [
        CreatedEval(id=item.after.id, name=item.name) for item in result.changes if item.kind == "eval" and item.after
    ]
    if len(evals) == 1:
        return CreatedOne(**dict(result), evals=evals, id=evals[0].id, name=evals[0].name)
    return Created(**dict(result), evals=evals)


class ApplyProgress:
    def __init__(
        self, set_status: Callable[[str], None], total: int, say: Callable[[Line], None] | None = None
    ) -> None:
        self._say = say
        self._set_status = set_status
        self._total = total
        self._running: list[str] = []
        self._done: set[str] = set()

    def started(self, change: Change) -> None:
        self._running.append(change.address)
        self._refresh()

    def finished(self, change: Change) -> None:
        self._running = [address for address in self._running if address != change.address]
        self._done.add(change.address)
        if self._say:
            self._say(progress_line(change))
        self._refresh()

    def _refresh(self) -> None:
        doing = listed(self._running, most=2) or "waiting for the project's lists"
        self._set_status(f"Applying ({len(self._done)}/{self._total}): {doing}")
