"""Runs of an eval, and their output items."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from azeval.providers.events import log
from azeval.providers.foundry.errors import OutcomeUnknown, ServiceError
from azeval.providers.foundry.evals import eval_path
from azeval.providers.foundry.paging import by_cursor
from azeval.providers.foundry.transport import Transport, parse
from azeval.schemas.remote import Run

FOUND_WITHIN_SECONDS = 30
_MOST_REQUEST_BYTES = 2_000_000  # Foundry refuses a run's request past 2,096,232


def fits_in_a_request(body: Mapping[str, Any]) -> bool:
    """Measured as compact, escaped JSON, since nobody knows how Foundry counts text that is not ASCII."""
    pieces = json.JSONEncoder(separators=(",", ":")).iterencode(body)
    return all(size <= _MOST_REQUEST_BYTES for size in accumulate(map(len, pieces)))


class Runs:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def of(self, eval_id: str) -> list[Run]:
        """Oldest first, and without the inline rows that each run echoes."""
        items = by_cursor(self._transport, eval_path(eval_id, "runs"), order="asc")
        runs = {run.id: run for run in (_without_rows(parse(Run, item)) for item in items)}
        return sorted(runs.values(), key=lambda run: run.created_at.timestamp() if run.created_at else 0)

    def descending(self, eval_id: str) -> Iterator[Run]:
        """A page at a time, having asked for the newest first. The service does not promise to obey."""
        items = by_cursor(self._transport, eval_path(eval_id, "runs"), order="desc")
        return (_without_rows(parse(Run, item)) for item in items)

    def get(self, eval_id: str, run_id: str) -> Run | None:
        return self._transport.find(Run, eval_path(eval_id, "runs", run_id))

    def start(self, eval_id: str, body: Mapping[str, Any], is_this_write: Callable[[Run], bool]) -> Run:
        """Unlike other writes, this is never resent after a lost response.

        Nobody knows how far run lists lag, and a second run would be paid for.
        """
        run = self._post(eval_id, body, is_this_write)
        log("run_state", run=run.id, eval=eval_id, state=run.state)
        return run

    def _post(self, eval_id: str, body: Mapping[str, Any], is_this_write: Callable[[Run], bool]) -> Run:
        try:
            return parse(Run, self._transport.call("POST", eval_path(eval_id, "runs"), body))
        except ServiceError as error:
            if not isinstance(error, OutcomeUnknown) and error.code != "bad_response":
                raise
            for _ in self._transport.clock.polls(FOUND_WITHIN_SECONDS):
                with suppress(ServiceError):
                    for run in reversed(self.of(eval_id)):
                        if run.name == body["name"] and is_this_write(run):
                            return run
            raise OutcomeUnknown(error.message, code="outcome_unknown", status=error.status) from error

    def await_listed(self, eval_id: str, run_ids: Collection[str]) -> bool:
        """Until then, the next command would take an older run for the last one."""
        for _ in self._transport.clock.polls(FOUND_WITHIN_SECONDS):
            with suppress(ServiceError):
                unseen = set(run_ids)
                for run in self.descending(eval_id):
                    unseen.discard(run.id)
                    if not unseen:
                        return True
        return False

    def cancel(self, eval_id: str, run_id: str) -> None:
        """The body must be empty: any other overwrites the run's status and counts."""
        self._transport.call("POST", eval_path(eval_id, "runs", run_id), repeatable=True)

    def delete(self, eval_id: str, run_id: str) -> None:
        path = eval_path(eval_id, "runs", run_id)
        self._transport.delete_and_check(path, lambda: any(run.id == run_id for run in self.descending(eval_id)))

    def items(self, eval_id: str, run_id: str, after: str | None = None, expected: int = 0) -> Iterator[dict[str, Any]]:
        """A page at a time. The service's own `status` filter selects on execution, so it is never used."""
        path = eval_path(eval_id, "runs", run_id, "output_items")
        items = by_cursor(self._transport, path, expected=expected, **({"after": after} if after else {}))
        return (item for item in items if isinstance(item, dict))

    def item(self, eval_id: str, run_id: str, item_id: str) -> dict[str, Any] | None:
        try:
            item = self._transport.call("GET", eval_path(eval_id, "runs", run_id, "output_items", item_id))
        except ServiceError as error:
            if error.status in (400, 404):
                return None
            raise
        return {**item, "id": item_id} if isinstance(item, dict) else None  # the response can hold a URI as its id


def _without_rows(run: Run) -> Run:
    def trimmed(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        inline = value.get("type") == "file_content"
        return {key: trimmed(inner) for key, inner in value.items() if not (inline and key == "content")}

    return run.model_copy(update={"data_source": trimmed(run.data_source)})
