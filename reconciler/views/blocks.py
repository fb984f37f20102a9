"""What a result is made of, and how a terminal shows it. `markdown/page.py` shows the same blocks as Markdown.

A view yields blocks and never escapes anything. A plain line is a block too, and an empty one spaces a terminal.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, assert_never

from azeval.reconciler.views.terminal import Line, Part, Styled, parts_of, table, text_of

Mood = Literal["good", "bad", "warn", "info"]


@dataclass(frozen=True)
class Headline:
    """The verdict of a page, or of one eval or monitor on it."""

    mood: Mood
    text: Line


@dataclass(frozen=True)
class Table:
    header: Sequence[Part]
    rows: Sequence[Sequence[Line]]
    total: int = 0  # when `rows` are only the first of them
    is_header_obvious: bool = False  # a terminal then leaves it out


@dataclass(frozen=True)
class Facts:
    """Values under their names."""

    values: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Items:
    """A list whose items take a line or several. Markdown ignores their indentation."""

    items: Sequence[Sequence[Line]]
    total: int = 0  # when `items` are only the first of them


@dataclass(frozen=True)
class Diff:
    """Lines that start with a sign, and keep their layout."""

    lines: Sequence[Line]


@dataclass(frozen=True)
class Link:
    label: str
    url: str | None


@dataclass(frozen=True)
class Section:
    """Indented in a terminal. It is left out when it has nothing to show."""

    title: str
    blocks: Sequence["Block"]
    is_folded: bool = False  # in Markdown, until the reader opens it


Block = Line | Headline | Table | Facts | Items | Diff | Link | Section


def notes(lines: Iterable[Line]) -> Items:
    return Items([[line] for line in lines])


def terminal_lines(blocks: Iterable[Block]) -> Iterator[Line]:
    for block in blocks:
        match block:
            case Headline(mood, text):
                yield [Styled(text_of(part), "bold" if mood == "info" else mood) for part in parts_of(text)]
            case Table(header, rows, total):
                titles = [title.text if isinstance(title, Styled) else title.upper() for title in header]
                yield from table(() if block.is_header_obvious else titles, rows) if rows else ()
                yield from _more(total - len(rows))
            case Facts(values):
                yield from table((), [[Styled(name, "dim"), value] for name, value in values], indent="  ")
            case Items(items, total):
                yield from (line for item in items for line in item)
                yield from _more(total - len(items))
            case Diff(lines):
                yield from lines
            case Link(label, url):
                if url:
                    yield [Styled(f"{label}: ", "bold"), url]
            case Section(title, inner):
                if body := list(terminal_lines(inner)):
                    yield from ("", Styled(title, "bold"), *(line and ["  ", line] for line in body))
            case str() | Styled() | Sequence():
                yield block
            case _:
                assert_never(block)


def _more(number: int) -> Iterator[Line]:
    if number > 0:
        yield Styled(f"and {number:,} more; `-o json` has them all", "dim")
