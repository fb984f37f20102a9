"""Lines of text for a terminal or a CI log. Whatever a row or a name holds, it stays text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import click
from pydantic import BaseModel

from azeval.reconciler.core.suggestions import Command, Invocation

Style = Literal["good", "bad", "warn", "info", "bold", "dim"]


@dataclass(frozen=True)
class Styled:
    text: str
    style: Style | None
    kind: Literal["plain", "advice", "quoted"] = "plain"


Part = str | Styled
Line = Part | Sequence["Line"]  # its parts, end to end

_STYLES: dict[Style, dict[str, Any]] = {
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "warn": {"fg": "yellow"},
    "info": {"fg": "cyan"},
    "bold": {"bold": True},
    "dim": {"dim": True},
}
# Controls, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys `::` at the start of a line; it and Azure Pipelines obey `##[` and `##vso[` anywhere.
_LOG_COMMAND = re.compile(r"(?i)#(?=#(?:vso)?\[)")


def advice(sentence: str) -> Part:
    """One of azeval's own sentences. A command in its backticks is completed like a `Command`."""
    return sentence if isinstance(sentence, Command) else Styled(sentence, None, "advice")


def quoted(text: str, style: Style | None = None) -> Styled:
    """A name or a value that a user chose. Markdown shows it as code."""
    return Styled(text, style, "quoted")


def excerpt(text: str | None, width: int = 200, style: Style | None = None) -> Styled:
    """The start of a user's text, on one line."""
    return quoted(one_line((text or "")[: 10 * width], width), style)


def parts_of(line: Line) -> Iterator[Part]:
    if isinstance(line, str | Styled):
        yield line
    else:
        for inner in line:
            yield from parts_of(inner)


def text_of(part: Part, invocation: Invocation | None = None) -> str:
    if isinstance(part, Command) and invocation:
        return invocation.complete(part)
    if isinstance(part, str):
        return part
    return invocation.complete_sentence(part.text) if part.kind == "advice" and invocation else part.text


def visible(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def render(line: Line, *, colour: bool = False, invocation: Invocation | None = None) -> str:
    parts = list(parts_of(line))
    texts = [visible(text_of(part, invocation)) for part in parts]
    plain = "".join(texts)
    if plain.lstrip().startswith("::") or _LOG_COMMAND.search(plain):
        return re.sub(r"^(\s*):(?=:)", r"\1\\:", _LOG_COMMAND.sub("#\\\\", plain))
    if not colour:
        return plain
    return "".join(
        click.style(text, **_STYLES[part.style]) if isinstance(part, Styled) and part.style else text
        for part, text in zip(parts, texts, strict=True)
    )


def json_data(value: object) -> Any:
    """What JSON holds in place of a value that it has no type for."""
    return value.model_dump(mode="json", by_alias=True) if isinstance(value, BaseModel) else str(value)


def json_text(document: Any) -> str:
    """ASCII only, so that it survives any console, and with no log command in it."""
    try:
        text = json.dumps(document, indent=2, default=json_data, allow_nan=False)
    except ValueError:  # JSON has no NaN, yet the service can put one in a row
        text = json.dumps(json.loads(json.dumps(document, default=json_data), parse_constant=str), indent=2)
    return _LOG_COMMAND.sub(r"\\u0023", text)


def one_line(text: str, width: int) -> str:
    return shortened(" ".join(text.split()), width)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def table(header: Sequence[str], rows: Iterable[Sequence[Line]], *, indent: str = "") -> list[Line]:
    """Aligned columns that are never wrapped or cut, so that an id can be copied from them."""
    from rich.cells import cell_len

    cells: list[Sequence[Line]] = [[Styled(title, "bold") for title in header], *rows] if header else list(rows)
    lengths = [[sum(cell_len(visible(text_of(part))) for part in parts_of(cell)) for cell in row] for row in cells]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    lines: list[Line] = []
    for row, row_lengths in zip(cells, lengths, strict=True):
        parts: list[Line] = [indent]
        last = max((index for index, length in enumerate(row_lengths) if length), default=0)
        for cell, length, width in zip(row[:last], row_lengths, widths, strict=False):
            parts += [cell, " " * (width - length + 2)]
        lines.append([*parts, row[last]])
    return lines
