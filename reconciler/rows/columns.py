"""From a file's own headers to the columns of a dataset, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import KeyPath, Location
from azeval.reconciler.core.wording import closest, listed
from azeval.reconciler.rows.yaml_files import yaml_value

WRAPPER = "item"
ORIGIN_COLUMN = "added_from"  # where `dataset add` found a row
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
_OTHER_HEADERS = (
    "id caseid testcaseid testcasedescription expectedtools forbiddentools mustcontain mustnotcontain turns"
)
_KNOWN_HEADERS = frozenset(
    " ".join([*_USUAL_HEADERS, *_USUAL_HEADERS.values(), _OTHER_HEADERS]).replace("_", "").split()
)
_LONGEST_HEADER = 200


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
    """A value that a dotted name reaches is moved out of its object, as a renamed column leaves its header."""
    names: dict[tuple[str, ...], tuple[list[str], dict[str, str]]] = {}  # for each set of headers
    found: set[str] = set()
    offered: list[str] = []
    for line, data, _ in rows:
        if (headers := tuple(data)) not in names:
            offered += [*headers, *nested_names(data)]
            column_of = {header: column for column, header in headers_for(columns, headers, path).items()}
            found.update(column_of.values())
            dotted = {column: name for column, name in columns.items() if column not in column_of.values()}
            names[headers] = [column_of.get(header, header) for header in headers], dotted
        new_names, dotted = names[headers]
        inside = {column: keys for column, name in dotted.items() if (keys := keys_to(data, name))}
        found.update(inside)
        pairs = [(column, _at(data, keys)) for column, keys in inside.items()]
        for keys in inside.values():
            _remove(data, keys)
        pairs += [(name, data[header]) for name, header in zip(new_names, headers, strict=True) if header in data]
        if len(row := dict(pairs)) < len(pairs):
            column = Counter(name for name, _ in pairs).most_common(1)[0][0]
            message = f"Line {line} of {path.name} has both `{columns[column]}` and `{column}`."
            fix = f"Give the file's `{column}` another name too, such as `original_{column}: {column}`."
            raise SettingError(path, ("columns", column), message, fix)
        # A whole conversation is {"messages": [...]}, and evaluators read the list.
        if "messages" in columns and isinstance(row.get("messages"), dict) and "messages" in row["messages"]:
            row = row["messages"] | row | {"messages": row["messages"]["messages"]}
        yield line, row, None
    for column, header in columns.items():
        if names and column not in found:
            match = closest(header, offered)
            fix = f"It has {listed(dict.fromkeys(offered), most=MOST_HEADERS_SHOWN)}."
            message = f"{path.name} has no column `{header}`."
            raise SettingError(path, ("columns", column), message, f"Did you mean `{match}`?" if match else fix)


def headers_for(columns: Mapping[str, str], headers: Collection[str], path: Path) -> dict[str, str]:
    """The header of each column that has one: the one that is named, or else the one that looks like it."""
    chosen = {column: name for column, name in columns.items() if name in headers}
    for column, name in columns.items():
        alike = [] if column in chosen else _alike(name, [each for each in headers if each not in chosen.values()])
        if len(alike) > 1:
            message = f"`{name}` could be {listed(alike, 'or')} in {path.name}."
            raise SettingError(path, ("columns", column), message, "Write it exactly, or rename one in the file.")
        if alike:
            chosen[column] = alike[0]
    return chosen


def _alike(name: str, headers: Iterable[str]) -> list[str]:
    """Those that differ from it only in letter case, or in the kind or number of spaces."""

    def plain(text: str) -> list[str]:
        return unicodedata.normalize("NFKC", text).replace("\u200b", "").casefold().split()

    return [header for header in headers if plain(header) == plain(name)]


def value_at(row: Mapping[str, Any], name: str) -> Any:
    """A column's value, or that of a dotted name such as `metadata.topic` or `messages.0.content`. None if absent."""
    if name in row:
        return row[name]
    keys = keys_to(row, name) or tuple(_alike(name, row)[:1])
    return _at(row, keys) if keys else None


def may_have(columns: Collection[str], name: str) -> bool:
    """Whether the name is one of these columns, in any letter case, or reaches inside one."""
    return bool(_alike(name, columns)) or any(name.startswith(f"{column}.") for column in columns)


def keys_to(value: Any, name: str) -> KeyPath:
    """The way to a dotted name, or nothing. A key that has a dot in it comes first."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        start, rest = ".".join(parts[:length]), ".".join(parts[length:])
        key: str | int
        if isinstance(value, list) and start.isdecimal() and int(start) < len(value):
            key = int(start)
        elif isinstance(value, Mapping) and start in value:
            key = start
        else:
            continue
        if length == len(parts):
            return (key,)
        if inner := keys_to(_at(value, (key,)), rest):
            return (key, *inner)
    return ()


def nested_names(row: Mapping[str, Any], depth: int = 3) -> list[str]:
    """The dotted names of what is inside the row's objects."""
    objects = {key: value for key, value in row.items() if isinstance(value, dict) and depth}
    inner = (f"{key}.{name}" for key, value in objects.items() for name in (*value, *nested_names(value, depth - 1)))
    return list(islice(inner, 2 * MOST_HEADERS_SHOWN))


def _at(value: Any, keys: KeyPath) -> Any:
    for key in keys:
        value = value[key]
    return value


def _remove(holder: Any, keys: KeyPath) -> None:
    """An object that it leaves empty goes too. Lists stay whole."""
    key, *rest = keys
    if isinstance(holder, dict) and key in holder:
        if rest:
            _remove(holder[key], tuple(rest))
        if not rest or holder[key] == {}:
            del holder[key]


def count_known(cells: Iterable[str], wanted: Iterable[str]) -> int:
    """How many different cells are usual names of columns, or among the `wanted` headers."""
    names = {_folded(cell) for cell in cells if len(cell) < _LONGEST_HEADER} - {""}
    return len(names & _KNOWN_HEADERS.union(map(_folded, wanted)))


def guess_headers(needed: Iterable[str], headers: Collection[str]) -> dict[str, str]:
    """For each needed column, the header that most likely holds it, if any does. No header is given twice."""
    free = {_folded(header.rpartition(".")[2]): header for header in reversed(list(headers))}
    free |= {_folded(header): header for header in headers if "." not in header}
    guesses = {}
    for column in needed:
        usual = [_folded(column), *_USUAL_HEADERS.get(column, "").split()]
        if match := next((name for name in usual if name in free), None) or closest(_folded(column), free):
            guesses[column] = free.pop(match)
    return guesses


def _folded(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()
