"""A page is a list of blocks. Long lists give way, so that the page fits a comment and still closes every fold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from azeval.reconciler.views.markdown.inline import COMMAND_END, COMMAND_START, code, longest_backticks, table_row
from azeval.reconciler.views.suggestions import COMMAND, Suggestions
from azeval.reconciler.views.terminal import Line, render, shortened, with_advice

# GitHub takes 65,536 characters in a comment. These are bytes, with room for a marker and a footer.
LIMIT = 60_000
_LINES_PER_FENCE = 80
_LINE_WIDTH = 300
_COMMAND_WIDTH = 2000
_MARKED_COMMAND = re.compile(f"(`?){COMMAND_START}(.*?){COMMAND_END}\\1")
_CUT = "_Shortened to fit. `-o json` has everything._"

Mood = Literal["good", "bad", "warn", "info"]
_MARKS: dict[Mood, str] = {"good": "&#9989;", "bad": "&#10060;", "warn": "&#9888;&#65039;", "info": "&#128221;"}


@dataclass(frozen=True)
class Listing:
    """Items of which only the first may be shown."""

    items: Sequence[str]
    header: str = ""
    fold: str = ""  # azeval's own words: Markdown is not read inside <summary>
    separator: str = "\n"
    total: int = 0  # when `items` is already only the first of them

    def text(self, shown: int) -> str:
        body = self.separator.join(filter(None, (self.header, *self.items[:shown]))) if shown else ""
        left = max(self.total, len(self.items)) - shown
        body = "\n\n".join(filter(None, (body, f"_{left:,} more not shown._" if left else "")))
        return f"<details><summary>{self.fold}</summary>\n\n{body}\n\n</details>" if self.fold and body else body


Block = str | Listing


def heading(mood: Mood, text: str) -> str:
    return f"### {mark(mood)} {text}"


def mark(mood: Mood) -> str:
    return _MARKS[mood]


def table(header: Sequence[str], rows: Iterable[Iterable[str]], *, fold: str = "", total: int = 0) -> Listing:
    top = f"{table_row(header)}\n|{'---|' * len(header)}"
    return Listing([table_row(row) for row in rows], top, fold, total=total)


def bullets(items: Iterable[str], *, fold: str = "") -> Listing:
    return Listing([f"- {item}" for item in items], fold=fold)


def fenced(lines: Iterable[Line], language: str = "text") -> str:
    texts = [_fenced_line(line) for line in islice(lines, _LINES_PER_FENCE + 1)]
    body = "\n".join(texts[:_LINES_PER_FENCE] + ["..."] * (len(texts) > _LINES_PER_FENCE))
    fence = "`" * max(3, longest_backticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def fenced_diff(lines: Iterable[Line]) -> str:
    """GitHub colors a line by its first character, so signs move to the margin."""
    return re.sub(r"(?m)^( +)([-+~^=!]) ", r"\2\1 ", re.sub(r"(?m)^  ", "", fenced(lines, "diff")))


def _fenced_line(line: Line) -> str:
    commands: list[str] = []

    def collect(text: str) -> str:
        commands.extend(COMMAND.findall(text))
        return text

    text = render(with_advice(line, collect))
    if not commands:
        return shortened(text, _LINE_WIDTH)
    return COMMAND.sub(lambda match: f"{COMMAND_START}{match[0]}{COMMAND_END}", shortened(text, _COMMAND_WIDTH))


def page_text(blocks: Iterable[Block], limit: int = LIMIT, suggestions: Suggestions | None = None) -> str:
    """Every list gets its first item before any gets its second."""

    def size(text: str) -> int:
        return len(_printable(text, suggestions or Suggestions()).encode()) + 4

    room = limit - size(_CUT)
    kept: list[Block] = []
    for block in blocks:
        needed = size(block if isinstance(block, str) else block.text(0) + block.header)
        if needed > room:
            kept.append(_CUT)
            break
        room -= needed
        kept.append(block)
    lists = {index: block for index, block in enumerate(kept) if isinstance(block, Listing)}
    shown = dict.fromkeys(lists, 0)
    while lists:
        for index, block in list(lists.items()):
            if shown[index] < len(block.items) and (needed := size(block.items[shown[index]])) <= room:
                room -= needed
                shown[index] += 1
            else:
                del lists[index]
    texts = (block if isinstance(block, str) else block.text(shown[index]) for index, block in enumerate(kept))
    return _printable("\n\n".join(filter(None, texts)), suggestions or Suggestions()) + "\n"


def _printable(text: str, suggestions: Suggestions) -> str:
    """Completes the suggested commands, and makes each line safe for a CI log, where a page may also be printed."""

    def complete(match: re.Match[str]) -> str:
        command = suggestions.command(match[2])
        if match.string.startswith("|"):
            command = re.sub(r"(?<!\\)\|", r"\\|", command)
        return code(command, _COMMAND_WIDTH) if match[1] else command

    return "\n".join(render(_MARKED_COMMAND.sub(complete, line)) for line in text.split("\n"))
