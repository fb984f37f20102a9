"""Restores text that the service cut short: an output item silently keeps only the start of a very long field."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from azeval.reconciler.core.lenient_json import as_map
from azeval.reconciler.kinds.evals.answer_columns import as_from_a_target
from azeval.reconciler.runs.results.rows import Results
from azeval.schemas.results import Row

_CUT_TO = 1000  # characters, of a field of 1,000,000
_NEVER_CUT = 900_000


class WholeRows:
    """For rows that are to be sent or saved again. `read_sent` is only called if some text may have been cut."""

    def __init__(self, results: Results, read_sent: Callable[[], Iterable[dict[str, Any]]]) -> None:
        self._results, self._read_sent = results, read_sent

    def __call__(self, row: Row) -> Row:
        stored = as_map(row.item.get("datasource_item"))
        may_be_cut = self._results.pins.has_rows and _CUT_TO in _text_lengths(stored)
        if not may_be_cut or row.index not in self._long_rows:
            return row
        item = row.item | {"datasource_item": _restored(stored, self._long_rows[row.index])}
        whole = self._results.classifier.row(item)
        return row.model_copy(update={"input": whole.input, "answer": whole.answer, "item": item})

    @cached_property
    def _long_rows(self) -> dict[int | None, dict[str, Any]]:
        return {
            index: as_from_a_target({"datasource_item": row})["datasource_item"]
            for index, row in enumerate(self._read_sent())
            if max(_text_lengths(row), default=0) > _NEVER_CUT
        }


def _text_lengths(value: Any) -> Iterator[int]:
    if isinstance(value, str):
        yield len(value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _text_lengths(inner)


def _restored(stored: Any, sent: Any) -> Any:
    if isinstance(stored, dict) and isinstance(sent, dict):
        return {key: _restored(value, sent.get(key)) for key, value in stored.items()}
    if isinstance(stored, list) and isinstance(sent, list) and len(stored) == len(sent):
        return list(map(_restored, stored, sent))
    return sent if isinstance(sent, str) and stored == sent[:_CUT_TO] else stored
