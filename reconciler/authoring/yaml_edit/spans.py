"""Where each value of a YAML text starts and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ruamel.yaml import YAML, events

from azeval.schemas.scalars import Unquoted, typed

_NULLS = ("", "~", "null", "Null", "NULL")
_COLON = re.compile(r"\s*:")


@dataclass(eq=False)
class Span:
    kind: Literal["scalar", "alias", "map", "list"]
    start: int  # for a block collection, its first key or dash
    end: int  # just after its last character, so before any comment or line end
    data: Any = None
    flow: bool = False  # written in brackets, or inside them
    style: str = ""  # a scalar's quote, `|` or `>`
    keys: list["Span"] = field(default_factory=list)
    children: list["Span"] = field(default_factory=list)

    def index_of(self, key: str | int) -> int | None:
        if self.kind == "list":
            return key if isinstance(key, int) and 0 <= key < len(self.children) else None
        return next((index for index, name in enumerate(self.keys) if name.data == key), None)

    def walk(self) -> Iterator["Span"]:
        yield self
        for child in self.children:
            yield from child.walk()


def read_spans(text: str) -> Span | None:
    """None when the text holds only comments. Raises ruamel's `YAMLError`."""
    stream = iter(YAML(typ="safe", pure=True).parse(text))
    first = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
    root = _Reader(text, stream).span(first, False) if first else None
    return root if root and root.start < root.end else None


def comments(text: str) -> list[str]:
    """Every comment, in order, from its `#` on."""
    root = read_spans(text)
    for span in root.walk() if root else ():
        for scalar in (*span.keys, *([span] if span.kind == "scalar" else [])):
            text = text[: scalar.start] + " " * (scalar.end - scalar.start) + text[scalar.end :]
    return [comment.rstrip() for comment in re.findall(r"#.*", text)]


def after_colon(text: str, key: Span) -> int:
    colon = _COLON.match(text, key.end)
    return colon.end() if colon else key.end


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Just before the line's `\\n` or `\\r\\n`."""
    end = text.find("\n", position)
    return len(text) if end < 0 else end - (text[end - 1 : end] == "\r")


def column(text: str, position: int) -> int:
    return position - line_start(text, position)


class _Reader:
    """Reads events, because ruamel's nodes forget where an alias stood."""

    def __init__(self, text: str, stream: Iterator[Any]) -> None:
        self._text = text
        self._stream = stream
        self._anchors: dict[str, Any] = {}

    def span(self, event: Any, in_flow: bool) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            return Span("alias", start, end, self._anchors.get(event.anchor), in_flow)
        if isinstance(event, events.ScalarEvent):
            data = event.value
            if not event.style:
                data = None if data in _NULLS else typed(Unquoted(data))
            end = start + len(self._text[start:end].rstrip())
            span = Span("scalar", start, end, data, in_flow, event.style or "")
        else:
            span = self._collection(event)
        if event.anchor:
            self._anchors[event.anchor] = span.data
        return span

    def _collection(self, opening: Any) -> Span:
        is_map = isinstance(opening, events.MappingStartEvent)
        span = Span("map" if is_map else "list", opening.end_mark.index, 0, flow=bool(opening.flow_style))
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            child = self.span(event, span.flow)
            if is_map:
                span.keys.append(key := child)
                key.data = getattr(event, "value", str(key.data))
                child = self.span(next(self._stream), span.flow)
                if child.start == child.end:  # ruamel places an empty value at whatever follows it
                    child.start = child.end = after_colon(self._text, key)
            span.children.append(child)
        if span.flow:
            span.start, span.end = span.start - 1, event.end_mark.index
        else:
            span.end = span.children[-1].end
            span.start = span.keys[0].start if is_map else self._text.rindex("-", 0, span.start + 1)
        values = [child.data for child in span.children]
        span.data = _merged(dict(zip((key.data for key in span.keys), values, strict=True))) if is_map else values
        return span


def _merged(pairs: dict[str, Any]) -> dict[str, Any]:
    sources = pairs.pop("<<", [])
    for source in sources if isinstance(sources, list) else [sources]:
        pairs |= {key: value for key, value in source.items() if key not in pairs} if isinstance(source, dict) else {}
    return pairs
