"""Resolves `$ref`: the named file's keys, under the keys written beside it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from azeval.reconciler.config.variables import expand_text
from azeval.reconciler.core import limits, strict_json
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map, Seq
from azeval.schemas.evaluator import TEXT_SUFFIXES

REF = "$ref"
_DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")


def path_from(base: Path, written: str) -> Path:
    """Backslashes separate folders everywhere, so that a config written on Windows works in CI."""
    return base / written.replace("\\", "/").replace("\x00", "")


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name too long to exist, or a folder that may not be entered
        return False


def included_path(written: Any, location: Location) -> Path:
    """The file that a `$ref` at `location` names. Raises `FileError`."""
    if not isinstance(written, str) or "://" in written:
        raise FileError(location, "`$ref` takes the path of a file.", "Save the file in the project and name its path.")
    path = path_from(location.file.parent, written)
    if not is_file(path):
        raise FileError(location, f"`{written}` does not exist.", "The path is relative to the file that holds it.")
    return path.resolve()


class Includes:
    def __init__(self, variables: Mapping[str, str], diagnostics: Diagnostics) -> None:
        self._variables = variables
        self._diagnostics = diagnostics
        self._documents: dict[Path, Any] = {}
        self._values = 0

    def resolve(self, value: Any, chain: tuple[Path, ...] = (), depth: int = 0) -> Any:
        """A copy with every include spliced in. Raises `FileError` past a limit.

        A map whose include failed keeps its `$ref` key, so that later checks know it is incomplete. So does an
        include of code or a prompt, which is text: the evaluator reads that itself.
        """
        self._values += 1
        if not isinstance(value, Map | Seq):
            return value
        if self._values > limits.DOCUMENT_VALUES:
            raise FileError(
                value.location, f"Includes expand to more than {limits.DOCUMENT_VALUES:,} values.", "Use fewer."
            )
        if depth > limits.NESTING:
            raise FileError(value.location, *strict_json.TOO_DEEP)
        if isinstance(value, Seq):
            items = Seq(value.location)
            for item, location in zip(value, value.locations, strict=True):
                items.put(self.resolve(item, chain, depth + 1), location)
            return items
        merged, included = Map(value.location), self._included(value, chain, depth)
        for key, item in (included or {}).items():
            merged.put(key, item, included.locations[key])  # type: ignore[union-attr]
        for key, item in value.items():
            if key != REF or included is None:
                merged.pop(_other_spelling(key, included or {}), None)
                resolved = item if _includes_text(key, item) else self.resolve(item, chain, depth + 1)
                merged.put(key, resolved, value.locations[key])
        return merged

    def _included(self, holder: Map, chain: tuple[Path, ...], depth: int) -> Map | None:
        written = holder.get(REF)
        # `#/...` is JSON Schema's own use of the key, inside an evaluator's contract.
        if REF not in holder or isinstance(written, Map) or str(written).startswith("#"):
            return None
        try:
            path = self._path(written, holder.locations[REF], chain)
            if path not in self._documents:
                self._documents[path] = self._load(path, holder.locations[REF])
            if not isinstance(document := self._documents[path], Map):
                what = "is empty" if document is None else "does not hold a map"
                raise FileError(
                    holder.locations[REF], f"`{written}` {what}.", "An included file holds `key: value` pairs."
                )
        except FileError as error:
            self._diagnostics.add(error)
            return None
        resolved: Map = self.resolve(document, (*chain, path), depth)
        return resolved

    def _load(self, path: Path, location: Location) -> Any:
        if path.suffix.lower() not in TEXT_SUFFIXES:
            return load_document(path, self._diagnostics)
        with suppress(FileError):
            document = load_document(path, self._diagnostics)
            # To YAML, `def grade(sample, item):` is a key.
            if isinstance(document, Map) and not any(" " in key for key in document):
                return document
        fix = f"Name it as an evaluator's `source`, or include it under `{TEXT_SUFFIXES[path.suffix.lower()]}`."
        raise FileError(location, f"`{path.name}` is text, and a map belongs here.", fix)

    def _path(self, written: Any, location: Location, chain: tuple[Path, ...]) -> Path:
        if isinstance(written, str):
            written = expand_text(written, location, self._variables, self._diagnostics)
        if (path := included_path(written, location)) in chain or path == location.file.resolve():
            raise FileError(location, f"`{written}` includes itself.", "Break the cycle of `$ref`s.")
        if len(chain) >= limits.INCLUDE_DEPTH:
            raise FileError(location, f"`$ref` is nested more than {limits.INCLUDE_DEPTH} files deep.", "Flatten it.")
        return path


def _includes_text(key: str, value: Any) -> bool:
    if key not in TEXT_SUFFIXES.values() or not isinstance(value, Map) or REF not in value:
        return False
    return not str(value[REF]).lower().endswith(_DOCUMENT_SUFFIXES)


def _other_spelling(key: str, included: Mapping[str, Any]) -> str:
    """An override replaces the included key even when the two files are in different dialects."""
    folded = key.replace("_", "").lower()
    return next((other for other in included if other.replace("_", "").lower() == folded and other != key), "")
