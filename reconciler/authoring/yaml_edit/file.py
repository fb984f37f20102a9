"""Edits a YAML or JSON file in place. No comment, order, indentation, line end or byte-order mark changes.

Every edit is parsed again, and is refused unless the data differs from before in exactly the way that was asked for.
"""

import difflib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from azeval.reconciler.authoring.yaml_edit.spans import Span, read_spans
from azeval.reconciler.authoring.yaml_edit.splices import Splicer
from azeval.reconciler.authoring.yaml_edit.text import inline
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import KeyPath
from azeval.schemas.errors import AzevalError

_BOM = "\ufeff"


class CannotEdit(AzevalError):
    """The text is left as it was."""


class YamlFile:
    """Edits stay in memory. A file that does not exist starts empty. Raises `FileError` on bad syntax."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._as_json = path.suffix.lower() == ".json"
        if path.exists():
            load_document(path, Diagnostics(path.parent))  # for its limits and its messages
        self.original = path.read_bytes().decode() if path.exists() else ""
        self._mark = _BOM if self.original.startswith(_BOM) else ""
        self._body = self.original.removeprefix(_BOM)
        self._root = self._parse(self._body)

    @property
    def text(self) -> str:
        return self._mark + self._body

    @property
    def changed(self) -> bool:
        return self.text != self.original

    def diff(self, name: str) -> list[str]:
        before, after = (text.removeprefix(_BOM).splitlines() for text in (self.original, self.text))
        return list(difflib.unified_diff(before, after, name if before else "/dev/null", name, n=2, lineterm=""))

    def add_comments(self, comments: Sequence[str]) -> None:
        """At the end of the text. Each starts with `#`."""
        if comments and not self._as_json:
            self._commit((), self.get(), lambda splicer: splicer.extend(comments))

    def get(self, keys: KeyPath = ()) -> Any:
        """Plain data, with aliases resolved but not `$ref` or `${VAR}`. None where there is nothing."""
        return _at(self._root.data if self._root else None, keys)

    def set(self, keys: KeyPath, value: Any, *, before: Sequence[str] = ()) -> None:
        """Changes only what differs inside `value`. Missing maps on the way are made.

        A new key goes last, or ahead of the first key named in `before`.
        """
        span, depth = self._reach(keys)
        old = self.get(keys)
        if depth == len(keys) and _same(old, value):
            return
        if span and depth == len(keys) and span.children and value and type(old) is type(value):
            self._merge(keys, span, value)
            return
        wanted = _with(self.get(), keys, value)
        if span is None:
            self._commit(keys, wanted, lambda splicer: splicer.start(wanted))
        elif depth < len(keys) and span.kind == "map":
            at = next((index for index, key in enumerate(span.keys) if key.data in before), None)
            pair = {str(keys[depth]): _at(wanted, keys[: depth + 1])}
            self._commit(keys, wanted, lambda splicer: splicer.add(span, pair, at))
        elif depth < len(keys) and span.data is not None:
            raise self._refusal(keys, value)
        else:
            holder, index = self._holder(keys[:depth])
            self._commit(keys, wanted, lambda splicer: splicer.replace(holder, index, _at(wanted, keys[:depth])))

    def append(self, keys: KeyPath, item: Any, *, before: Sequence[str] = ()) -> None:
        """Adds to the end of a list, which is made if it is missing; `before` is then as for `set`."""
        span, depth = self._reach(keys)
        items = self.get(keys)
        if not items:
            self.set(keys, [item], before=before)
        elif span and depth == len(keys) and span.kind == "list":
            self._commit(keys, _with(self.get(), keys, [*items, item]), lambda splicer: splicer.add(span, [item]))
        else:
            raise self._refusal((*keys, len(items)), item)

    def remove(self, keys: KeyPath) -> None:
        holder, index = self._holder(keys)
        rest = holder.data.copy()
        del rest[keys[-1]]
        if len(holder.children) == 1:
            self.set(keys[:-1], rest)
        else:
            self._commit(keys, _with(self.get(), keys[:-1], rest), lambda splicer: splicer.remove(holder, index))

    def enlist(self, keys: KeyPath) -> None:
        """Makes a value the only item of a list."""
        holder, index = self._holder(keys)
        self._commit(keys, _with(self.get(), keys, [self.get(keys)]), lambda splicer: splicer.enlist(holder, index))

    def rename(self, names: dict[KeyPath, str]) -> None:
        """Renames keys together, since an alias makes one key appear at several paths."""
        wanted, body = self.get(), self._body
        spans: dict[Span, str] = {}
        for keys, name in sorted(names.items(), key=lambda pair: -len(pair[0])):
            pairs = _at(wanted, keys[:-1]).items()
            wanted = _with(wanted, keys[:-1], {name if key == keys[-1] else key: item for key, item in pairs})
            if self._reach(keys)[1] == len(keys):
                holder, index = self._holder(keys)
                spans[holder.keys[index]] = name
        for key in sorted(spans, key=lambda key: -key.start):
            body = Splicer(body, None, as_json=self._as_json).rename(key, spans[key])
        self._commit(next(iter(names), ()), wanted, lambda _: body)

    def _merge(self, keys: KeyPath, span: Span, value: Any) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                if key not in span.data or not _same(span.data[key], item):
                    self.set((*keys, key), item)
            for key in [key for key in span.data if key not in value]:
                self.remove((*keys, key))
            return
        # Items are matched by id, so that a comment stays with its item. In brackets, one can be added only last.
        old, new = ([None if span.flow else _identity(item) for item in items] for items in (span.data, value))
        edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        for _, start, end, new_start, new_end in reversed(edits):
            for index, item in enumerate(value[new_start:new_end], start):
                self.set((*keys, index), item) if index < end else self._insert(keys, index, item)
            for index in reversed(range(start + new_end - new_start, end)):
                self.remove((*keys, index))

    def _insert(self, keys: KeyPath, index: int, item: Any) -> None:
        items = self.get(keys)
        if index == len(items):
            self.append(keys, item)
        else:
            holder, wanted = self._holder((*keys, index))[0], [*items[:index], item, *items[index:]]
            self._commit(keys, _with(self.get(), keys, wanted), lambda splicer: splicer.add(holder, [item], index))

    def _reach(self, keys: KeyPath) -> tuple[Span | None, int]:
        """The last value on the path that is written in the text, and how many keys led to it."""
        span = self._root
        for depth, key in enumerate(keys):
            if span is None or (index := span.index_of(key)) is None:
                return span, depth
            span = span.children[index]
        return span, len(keys)

    def _holder(self, keys: KeyPath) -> tuple[Span, int]:
        holder, depth = self._reach(keys[:-1])
        if not keys or holder is None or depth < len(keys) - 1 or (index := holder.index_of(keys[-1])) is None:
            raise self._refusal(keys)
        return holder, index

    def _commit(self, keys: KeyPath, wanted: Any, edit: Callable[[Splicer], str]) -> None:
        body = edit(Splicer(self._body, self._root, as_json=self._as_json))
        try:
            root = self._parse(body)
        except YAMLError as error:
            raise self._refusal(keys, _at(wanted, keys)) from error
        if not _same(root.data if root else None, wanted):
            raise self._refusal(keys, _at(wanted, keys))
        self._body, self._root = body, root

    def _parse(self, body: str) -> Span | None:
        """With a last line end, without which a closing `|` block would change as soon as a line followed it."""
        text = body.replace("\t", " ") if self._as_json else body
        return read_spans(text if text.endswith("\n") else f"{text}\n")

    def _refusal(self, keys: KeyPath, value: Any = None) -> CannotEdit:
        where = ".".join(map(str, keys)) or "the top level"
        message = f"azeval cannot edit `{where}` in {self.path.name} without changing something else."
        how = "Edit it by hand" if value is None else f"Set it by hand to {_shortened(inline(value))}"
        return CannotEdit(message, f"{how}, or write out the YAML alias that it shares.", code="cannot_edit")


def _shortened(text: str) -> str:
    return text if len(text) <= 400 else f"{text[:397]}..."


def _identity(item: Any) -> str | None:
    return str(item.get("id", item.get("name"))) if isinstance(item, dict) else None


def _at(data: Any, keys: KeyPath) -> Any:
    for key in keys:
        in_list = isinstance(data, list) and isinstance(key, int) and key < len(data)
        data = data[key] if in_list or (isinstance(data, dict) and key in data) else None
    return data


def _with(data: Any, keys: KeyPath, value: Any) -> Any:
    """A copy in which only this path differs, even where an alias shares it."""
    if not keys:
        return value
    if isinstance(data, list) and isinstance(keys[0], int):
        return [*data[: keys[0]], _with(_at(data, keys[:1]), keys[1:], value), *data[keys[0] + 1 :]]
    return {**(data if isinstance(data, dict) else {}), keys[0]: _with(_at(data, keys[:1]), keys[1:], value)}


def _same(one: Any, other: Any) -> bool:
    """As `==`, except that true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
