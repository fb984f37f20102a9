"""Reads a YAML or JSON file into located data."""

import re
from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from azeval.reconciler.core import limits, strict_json
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.locations import KeyPath, Location, Map, Seq
from azeval.reconciler.core.text import read_text
from azeval.schemas.scalars import Unquoted

_STANDARD_TAG = "tag:yaml.org,2002:"


def load_document(path: Path, diagnostics: Diagnostics) -> Any:
    """A `Map`, `Seq` or scalar; None for an empty file. Raises `FileError` when the file cannot be parsed."""
    text = read_text(path, limits.DOCUMENT_BYTES)
    if not text.strip():
        return None
    return _from_json(text, path) if path.suffix.lower() == ".json" else parse_yaml(text, path, diagnostics)


def parse_yaml(text: str, path: Path, diagnostics: Diagnostics) -> Any:
    return _Builder(path, diagnostics).read(text)


def compose(text: str) -> list[Node]:
    yaml = YAML(typ="safe", pure=True)  # the C parser rejects some valid YAML
    yaml.max_depth = 2 * limits.NESTING  # stops the parser early; `_Builder` holds the exact limit
    yaml.composer.warn_double_anchors = False
    return [node for node in yaml.compose_all(text) if node.value != ""]


class _Builder:
    """Builds from the node tree, since ruamel's constructors would turn `1.10` into 1.1 and expand any alias."""

    def __init__(self, path: Path, diagnostics: Diagnostics) -> None:
        self._path = path
        self._diagnostics = diagnostics
        self._sizes: dict[int, int] = {}

    def read(self, text: str) -> Any:
        try:
            documents = compose(text)
        except MaxDepthExceededError as error:
            raise FileError(Location(self._path, error.problem_mark.line + 1), *strict_json.TOO_DEEP) from error
        except (YAMLError, ValueError, AssertionError) as error:
            raise _syntax_error(error, text, self._path) from error
        if len(documents) > 1:
            raise FileError(
                self._location(documents[1], ()), "A second YAML document starts here.", "Remove the `---`."
            )
        if not documents:
            return None
        self._expanded_size(documents[0], 0)
        return self._value(documents[0], (), 0)

    def _expanded_size(self, node: Node, depth: int) -> int:
        """Counts each anchor once, so that too many aliases are refused before any is expanded."""
        self._check_depth(node, depth)
        if id(node) not in self._sizes:
            inside = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
            children = () if isinstance(node, ScalarNode) else inside
            self._sizes[id(node)] = 1 + sum(self._expanded_size(child, depth + 1) for child in children)
        if self._sizes[id(node)] > limits.DOCUMENT_VALUES:
            message = f"With its aliases expanded, this has more than {limits.DOCUMENT_VALUES:,} values."
            raise FileError(self._location(node, ()), message, "Use fewer nested aliases, or split the file.")
        return self._sizes[id(node)]

    def _check_depth(self, node: Node, depth: int) -> None:
        if depth > limits.NESTING:
            raise FileError(
                self._location(node, ()), strict_json.TOO_DEEP[0], "Flatten them; an alias may include itself."
            )

    def _location(self, node: Node, keys: KeyPath) -> Location:
        return Location(self._path, node.start_mark.line + 1, keys)

    def _value(self, node: Node, keys: KeyPath, depth: int) -> Any:
        self._check_depth(node, depth)
        tag = str(node.tag).removeprefix(_STANDARD_TAG)
        if tag.startswith("!"):
            raise FileError(
                self._location(node, keys), f"The YAML tag `{tag}` has no meaning here.", "Use quotes, or `$ref`."
            )
        if isinstance(node, ScalarNode):
            if tag == "null":
                return None
            return Unquoted(node.value) if not node.style and (tag != "str" or "${" in node.value) else node.value
        if isinstance(node, MappingNode):
            return self._map(node, keys, depth)
        items = Seq(self._location(node, keys))
        for index, item in enumerate(node.value):
            items.put(self._value(item, (*keys, index), depth + 1), self._location(item, (*keys, index)))
        return items

    def _map(self, node: MappingNode, keys: KeyPath, depth: int) -> Any:
        built, merged = Map(self._location(node, keys)), []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                return self._unquoted_template(key, built.location)
            location = self._location(key, (*keys, key.value))
            if key.value == "<<" and not key.style:
                sources = self._value(value, keys, depth + 1)
                merged += [(source, location) for source in (sources if isinstance(sources, Seq) else [sources])]
            elif key.value in built:
                first = built.locations[key.value].line
                fix = "Merge the two into one." if isinstance(value, MappingNode) else "Keep one."
                self._diagnostics.error(location, f"`{key.value}` is given twice, here and on line {first}.", fix)
            else:
                built.put(key.value, self._value(value, location.keys, depth + 1), location)
        for source, location in merged:
            if not isinstance(source, Map):
                raise FileError(location, "`<<` merges a map, and this is not one.", "Point the alias at a map.")
            for name in [name for name in source if name not in built]:
                built.put(name, source[name], source.locations[name])
        return built

    def _unquoted_template(self, key: Node, location: Location) -> str:
        inner = key.value[0][0] if isinstance(key, MappingNode) and key.value else None
        if not isinstance(inner, ScalarNode):
            raise FileError(location, "A key must be text.", "Put it in quotes.")
        template = f"{{{{{inner.value}}}}}"
        self._diagnostics.error(location, f"YAML reads {template} as a map.", f'Put it in quotes: "{template}".')
        return template


def _syntax_error(error: Exception, text: str, path: Path) -> FileError:
    mark = error.problem_mark if isinstance(error, MarkedYAMLError) else None
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    if "\x00" in text[:200]:
        fix = "Save the file as UTF-8; this looks like UTF-16."
    elif "\\t" in problem:
        fix = "Indent with spaces, not tabs."
    elif text.lstrip().startswith("```"):
        fix = strict_json.FENCE_FIX
    elif spaced := re.search(r"(?m)^[ -]*\xa0|:\xa0", text):
        line, fix = text.count("\n", 0, spaced.start()) + 1, "Replace the no-break space on this line with a plain one."
    elif "escape" in problem:
        fix = "Write paths with `/`, or put the value in single quotes."
    else:
        fix = "Check the indentation here and on the line before, and quote values that hold `: ` or `{`."
    return FileError(Location(path, line), f"Not valid YAML: {problem}.", fix)


def _from_json(text: str, path: Path) -> Any:
    try:
        value = strict_json.DECODER.decode(text)
        strict_json.check_nesting([value])
    except (ValueError, RecursionError) as error:
        raise FileError(Location(path, strict_json.error_line(error, text)), *strict_json.explain(error)) from error
    return located(value, Location(path, find_line=_line_finder(text)))


def located(value: Any, location: Location) -> Any:
    """Plain data as `Map` and `Seq`."""
    if isinstance(value, dict):
        built = Map(location)
        for key, item in value.items():
            inner = Location(location.file, None, (*location.keys, key), location.find_line)
            built.put(key, located(item, inner), inner)
        return built
    if isinstance(value, list):
        items = Seq(location)
        for index, item in enumerate(value):
            inner = Location(location.file, None, (*location.keys, index), location.find_line)
            items.put(located(item, inner), inner)
        return items
    return value


def _line_finder(text: str) -> Callable[[KeyPath], int | None]:
    tree = cache(lambda: compose(text.replace("\t", " ")))

    def find_line(keys: KeyPath) -> int | None:
        try:
            marked = node = tree()[0]
            for key in keys:
                pairs = node.value if isinstance(key, str) else [(node.value[key],) * 2]
                marked, node = next(pair for pair in pairs if isinstance(key, int) or pair[0].value == key)
        except (YAMLError, StopIteration):
            return None
        return int(marked.start_mark.line) + 1

    return find_line
