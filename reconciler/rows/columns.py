"""From a file's own headers to the columns of a dataset, and back."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import KeyPath, Location
from azeval.reconciler.core.wording import closest, listed
from azeval.reconciler.rows.yaml_files import yaml_value
from azeval.schemas.settings import DatasetSettings

WRAPPER = "item"
MOST_HEADERS_SHOWN = 30

Row = tuple[int, dict[str, Any], str | None]  # line, data, and the JSON text if it can be published as written

# What teams call the columns that evaluators read, the likeliest first.
_USUAL_HEADERS = {
    "query": "question input prompt userinput userquery userquestion usermessage utterance asked",
    "response": "output actual actualanswer actualoutput actualresponse completion answer",
    "ground_truth": "expected expectedanswer expectedoutput expectedresponse reference referenceanswer truth "
    "correctanswer ideal answer",
    "context": "contexts retrievedcontext retrievedcontexts documents",
    "messages": "conversation",
}


class SettingError(FileError):
    """The file does not fit its settings. `setting` is the key to change, within the dataset's settings."""

    def __init__(self, path: Path, setting: KeyPath, message: str, fix: str) -> None:
        super().__init__(Location(path), message, fix)
        self.setting = setting


class SeveralSheets(FileError):
    def __init__(self, path: Path, sheets: list[str], dataset: str | None = None) -> None:
        fix = f"Choose one in azeval.yaml: {settings_line(dataset, {'sheet': sheets[0]})}"
        super().__init__(Location(path), f"The rows could be on the sheet {listed(sheets, 'or')}.", fix)
        self.sheets = sheets


def settings_line(dataset: str | None, settings: dict[str, Any]) -> str:
    """A dataset's settings as one line of azeval.yaml."""
    return f"datasets: {_inline({dataset or 'NAME': settings})}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    return yaml_value(value, in_braces=True).replace("${", "$${")  # or it would be read as a variable


def unwrapped(rows: Iterable[Row], path: Path, on_error: Callable[[FileError], None]) -> Iterator[Row]:
    """Keys that stand beside `item` stay, as columns."""
    for line, data, _ in rows:
        inner = data.pop(WRAPPER, None)
        if not isinstance(inner, dict) or not inner:
            fix = 'Write {"item": {"query": "..."}}, or remove `unwrap` from azeval.yaml.'
            on_error(FileError(Location(path, line), "The row has no `item` object to unwrap.", fix))
        elif both := sorted(inner.keys() & data.keys()):
            on_error(FileError(Location(path, line), f"{listed(both)} is both in `item` and beside it.", "Keep one."))
        else:
            yield line, inner | data, None


def renamed(rows: Iterable[Row], path: Path, columns: dict[str, str]) -> Iterator[Row]:
    column_of = {header: column for column, header in columns.items()}
    names: dict[tuple[str, ...], list[str]] = {}  # for each set of headers
    for line, data, _ in rows:
        if (headers := tuple(data)) not in names:
            names[headers] = [column_of.get(header, header) for header in headers]
            if clashes := [column for column in columns if names[headers].count(column) > 1]:
                column = clashes[0]
                message = f"Line {line} of {path.name} has both `{columns[column]}` and `{column}`."
                fix = f"Give the file's `{column}` another name too, such as `original_{column}: {column}`."
                raise SettingError(path, ("columns", column), message, fix)
        yield line, dict(zip(names[headers], data.values(), strict=True)), None
    found = list(dict.fromkeys(header for headers in names for header in headers))
    for column, header in columns.items():
        if found and header not in found:
            match = closest(header, found)
            fix = f"Did you mean `{match}`?" if match else f"It has {listed(found, most=MOST_HEADERS_SHOWN)}."
            raise SettingError(path, ("columns", column), f"{path.name} has no column `{header}`.", fix)


def with_headers(row: dict[str, Any], settings: DatasetSettings) -> dict[str, Any]:
    """The row under the names that the file uses."""
    return {settings.columns.get(column, column): value for column, value in row.items()}


def guess_headers(needed: Iterable[str], headers: Collection[str]) -> dict[str, str]:
    """For each needed column, the header that most likely holds it, if any does. No header is given twice."""
    free = {_folded(header): header for header in headers}
    guesses = {}
    for column in needed:
        usual = [_folded(column), *_USUAL_HEADERS.get(column, "").split()]
        if match := next((name for name in usual if name in free), None) or closest(_folded(column), free):
            guesses[column] = free.pop(match)
    return guesses


def _folded(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()
