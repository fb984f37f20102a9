"""Blocks as GitHub-flavoured Markdown that fits a pull request's comment or a step summary.

What is not plainly words goes in a code span, where GitHub links nothing and notifies nobody.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never
from urllib.parse import quote

from azeval.reconciler.core.suggestions import Command, Invocation, is_command, split_last_command
from azeval.reconciler.views.blocks import Block, Diff, Facts, Headline, Items, Link, Mood, Section, Table
from azeval.reconciler.views.terminal import Line, Part, Styled, parts_of, render, shortened, text_of, visible

# GitHub takes 65,536 characters in a comment. These are bytes, with room for a marker and a footer.
LIMIT = 60_000
_CUT = "_Shortened to fit. `-o json` has everything._"
_LINES_PER_DIFF = 80
_DIFF_WIDTH = 300
_CODE_WIDTH = 400
_SENTENCE_WIDTH = 2000
_MARKS: dict[Mood, str] = {"good": "&#9989;", "bad": "&#10060;", "warn": "&#9888;&#65039;", "info": "&#128221;"}
_SIGNS = {"->": "&rarr;", "-": "&minus;", "+": "&plus;"}
_WORD = re.compile(r"\(?`[^`]+`[.,;:?)]*(?!\S)|\S+")
# Backslashes would not do: GitHub finds @mentions, #references, :emoji: and addresses after it has read them.
_PLAIN_WORD = re.compile(
    r"""[(.,;:?)]+|(?!.*(?i:www\.|gh-\d))[("'+-]{0,2}[^\W_](?:[^\W_]|[.,;%'"/=?!()+-]|_(?=[^\W_])|:(?=\d\d\b))*:?"""
)


def page_text(blocks: Iterable[Block], invocation: Invocation | None = None) -> str:
    """When not all fits, every list gets its first entry before any gets its second."""
    room: float = LIMIT - _size(_CUT)
    passages: list[_Passage] = []
    for passage in _Writer(invocation or Invocation()).passages(blocks):
        room -= _size(passage.text())
        if room < 0:
            passages.append(_Passage([_CUT], shown=1))
            break
        passages.append(passage)
    growing = passages
    while growing := [passage for passage in growing if passage.next_size() <= room]:
        for passage in growing:
            if (needed := passage.next_size()) <= room:
                room -= needed
                passage.shown += 1
    return _safe_for_logs("\n\n".join(passage.text() for passage in passages)) + "\n"


def mark(mood: Mood) -> str:
    return _MARKS[mood]


def code(text: str, width: int = _CODE_WIDTH) -> str:
    if not (shown := shortened(visible(" ".join(text[: 4 * width].split())), width)):
        return ""
    fence = "`" * (_longest_backticks(shown) + 1)
    pad = " " if "`" in shown else ""
    return f"{fence}{pad}{shown}{pad}{fence}"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


@dataclass
class _Passage:
    """A paragraph, or a list of which only the first entries may fit. An entry ends with the breaks that follow it."""

    entries: Sequence[str]
    omitted: int = 0  # entries that the view left out
    fold: str = ""
    shown: int = 0

    def next_size(self) -> float:
        return _size(self.entries[self.shown]) if self.shown < len(self.entries) else float("inf")

    def text(self) -> str:
        body = "".join(self.entries[: self.shown]).strip().removesuffix("<br>")
        if hidden := len(self.entries) - self.shown + self.omitted:
            body = f"{body}\n\n_{hidden:,} more not shown._".strip()
        return f"<details><summary>{html.escape(self.fold)}</summary>\n\n{body}\n\n</details>" if self.fold else body


@dataclass(frozen=True)
class _Writer:
    invocation: Invocation

    def passages(self, blocks: Iterable[Block]) -> Iterator[_Passage]:
        for block in blocks:
            yield from (passage for passage in self._passages_of(block) if any(passage.entries))

    def _passages_of(self, block: Block) -> Iterator[_Passage]:
        match block:
            case Headline(mood, text):
                yield _Passage([f"### {mark(mood)} {self._line(text)}"], shown=1)
            case Table(header, rows, total):
                entries = [table_row(map(self._line, row)) + "\n" for row in rows]
                if entries:
                    entries[0] = f"{table_row(map(self._line, header))}\n|{'---|' * len(header)}\n{entries[0]}"
                yield _Passage(entries, max(total - len(rows), 0))
            case Facts(values):
                lines = ([Styled(name and f"{name}: ", "bold"), value] for name, value in values)
                yield _Passage([f"{self._line(line)}<br>" for line in lines])
            case Items(items, total):
                entries = [f"- {'<br>'.join(filter(None, map(self._line, item)))}\n" for item in items]
                yield _Passage(entries, max(total - len(items), 0))
            case Diff(lines):
                yield _Passage([self._diff(lines)])
            case Link(label, url):
                if url and url.startswith("https://") and len(url) < _SENTENCE_WIDTH:
                    yield _Passage([f"[{label}]({quote(url, safe=':/?&=,%#@+', errors='replace')})"], shown=1)
            case Section(title, blocks):
                inner = list(self.passages(blocks))
                if block.is_folded:
                    entries = [entry for each in inner for entry in (*each.entries[:-1], _last(each.entries[-1]))]
                    yield _Passage(entries, sum(each.omitted for each in inner), fold=title)
                elif inner:
                    yield from (_Passage([f"#### {self._line(title)}"], shown=1), *inner)
            case str() | Styled() | Sequence():
                yield _Passage([self._line(block)], shown=1)
            case _:
                assert_never(block)

    def _line(self, line: Line) -> str:
        text = ""
        for part in map(self._part, parts_of(line)):
            # Two code spans that touch would read as one.
            text += f" {part}" if text.endswith(("`", "*")) and part.startswith(("`", "*")) else part
        return re.sub("  +", " ", text).strip()

    def _part(self, part: Part) -> str:
        if isinstance(part, Command):
            return code(self.invocation.complete(part), _SENTENCE_WIDTH)
        styled = part if isinstance(part, Styled) else Styled(part, None)
        if styled.kind == "quoted":
            return code(styled.text)
        sentence, last = split_last_command(styled.text) if styled.kind == "advice" else (styled.text, None)
        if last:
            return self._line([Styled(sentence, styled.style, "advice"), last])
        words = _WORD.findall(shortened(sentence, _SENTENCE_WIDTH))
        text = " ".join(self._word(word, is_advice=styled.kind == "advice") for word in words)
        if styled.style in ("bold", "bad") and text:
            text = f"**{text}**"
        before, after = (" " if edge.isspace() else "" for edge in (styled.text[:1], styled.text[-1:]))
        return f"{before}{text}{after}"

    def _word(self, word: str, *, is_advice: bool) -> str:
        if in_backticks := re.fullmatch(r"(\(?)`([^`]+)`([.,;:?)]*)", word):
            before, inner, after = in_backticks.groups()
            return before + (self._part(Command(inner)) if is_advice and is_command(inner) else code(inner)) + after
        return _SIGNS.get(word) or (word if _PLAIN_WORD.fullmatch(word) else code(word))

    def _diff(self, lines: Sequence[Line]) -> str:
        texts = []
        for line in lines[:_LINES_PER_DIFF]:
            text = "".join(visible(text_of(part, self.invocation)) for part in parts_of(line))
            texts.append(shortened(text, _SENTENCE_WIDTH if self.invocation.program in text else _DIFF_WIDTH))
        if len(lines) > _LINES_PER_DIFF:
            texts.append("...")
        # GitHub colours a line by its first character, so signs move to the margin.
        body = "\n".join(re.sub(r"^( +)([-+~^=!]) ", r"\2\1 ", text.removeprefix("  ")) for text in texts)
        fence = "`" * max(3, _longest_backticks(body) + 1)
        return f"{fence}diff\n{body}\n{fence}"


def _last(entry: str) -> str:
    return entry.rstrip().removesuffix("<br>") + "\n\n"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _safe_for_logs(text: str) -> str:
    """A page may also be printed in a CI log."""
    return "\n".join(map(render, text.split("\n")))


def _size(text: str) -> int:
    return len(_safe_for_logs(text).encode()) + 4
