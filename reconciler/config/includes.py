"""Resolves `$ref`: the named file's keys, under the keys written beside it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reconciler.config import limits, strict_json
from reconciler.config.documents import load_document
from reconciler.config.places import Fault, Map, Place, Report, Seq
from reconciler.config.variables import expand_text

REF = "$ref"


def path_from(base: Path, written: str) -> Path:
    """Backslashes separate folders everywhere, so that a config written on Windows works in CI."""
    return base / written.replace("\\", "/").replace("\x00", "")


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name too long to exist, or a folder that may not be entered
        return False


class Includes:
    def __init__(self, variables: Mapping[str, str], report: Report) -> None:
        self._variables = variables
        self._report = report
        self._documents: dict[Path, Any] = {}
        self._values = 0

    def resolve(self, value: Any, chain: tuple[Path, ...] = (), depth: int = 0) -> Any:
        """A copy with every include spliced in. Raises `Fault` past a limit.

        A map whose include failed keeps its `$ref` key, so that later checks know it is incomplete.
        """
        self._values += 1
        if not isinstance(value, Map | Seq):
            return value
        if self._values > limits.DOCUMENT_VALUES:
            raise Fault(value.place, f"Includes expand to more than {limits.DOCUMENT_VALUES:,} values.", "Use fewer.")
        if depth > limits.NESTING:
            raise Fault(value.place, *strict_json.TOO_DEEP)
        if isinstance(value, Seq):
            items = Seq(value.place)
            for item, place in zip(value, value.places, strict=True):
                items.put(self.resolve(item, chain, depth + 1), place)
            return items
        merged, included = Map(value.place), self._included(value, chain, depth)
        for key, item in (included or {}).items():
            merged.put(key, item, included.places[key])  # type: ignore[union-attr]
        for key, item in value.items():
            if key != REF or included is None:
                merged.pop(_other_spelling(key, included or {}), None)
                merged.put(key, self.resolve(item, chain, depth + 1), value.places[key])
        return merged

    def _included(self, holder: Map, chain: tuple[Path, ...], depth: int) -> Map | None:
        written = holder.get(REF)
        # `#/...` is JSON Schema's own use of the key, inside an evaluator's contract.
        if REF not in holder or isinstance(written, Map) or str(written).startswith("#"):
            return None
        try:
            path = self._path(written, holder.places[REF], chain)
            if path not in self._documents:
                self._documents[path] = load_document(path, self._report)
            if not isinstance(document := self._documents[path], Map):
                what = "is empty" if document is None else "does not hold a map"
                raise Fault(holder.places[REF], f"`{written}` {what}.", "An included file holds `key: value` pairs.")
        except Fault as fault:
            self._report.fault(fault)
            return None
        resolved: Map = self.resolve(document, (*chain, path), depth)
        return resolved

    def _path(self, written: Any, place: Place, chain: tuple[Path, ...]) -> Path:
        if not isinstance(written, str) or "://" in written:
            raise Fault(place, "`$ref` takes the path of a file.", "Save the file in the project and name its path.")
        path = path_from(place.file.parent, expand_text(written, place, self._variables, self._report))
        if not is_file(path):
            raise Fault(place, f"`{written}` does not exist.", "The path is relative to the file that holds it.")
        if (path := path.resolve()) in chain or path == place.file.resolve():
            raise Fault(place, f"`{written}` includes itself.", "Break the cycle of `$ref`s.")
        if len(chain) >= limits.INCLUDE_DEPTH:
            raise Fault(place, f"`$ref` is nested more than {limits.INCLUDE_DEPTH} files deep.", "Flatten it.")
        return path


def _other_spelling(key: str, included: Mapping[str, Any]) -> str:
    """An override replaces the included key even when the two files are in different dialects."""
    folded = key.replace("_", "").lower()
    return next((other for other in included if other.replace("_", "").lower() == folded and other != key), "")
