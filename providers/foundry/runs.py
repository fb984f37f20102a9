"""Runs of an eval."""

from providers.foundry.evals import eval_path
from providers.foundry.paging import by_cursor
from providers.foundry.transport import Transport, parse
from schemas.remote import Run, age_order


class Runs:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def of(self, eval_id: str) -> list[Run]:
        """Oldest first, as listed."""
        items = by_cursor(self._transport, eval_path(eval_id, "runs"))
        return sorted((parse(Run, item) for item in items), key=age_order)

    def with_metadata(self, eval_id: str) -> list[Run]:
        """As `of`, for callers that read pins: a list may leave metadata out."""
        runs = self.of(eval_id)
        return runs if any(run.metadata for run in runs) else [self.get(eval_id, run.id) or run for run in runs]

    def get(self, eval_id: str, run_id: str) -> Run | None:
        return self._transport.find(Run, eval_path(eval_id, "runs", run_id))
