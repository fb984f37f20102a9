"""Single changes to YAML text. Each returns the new text, and leaves every other character as it was."""

import re
from collections.abc import Iterable
from typing import Any

from azeval.reconciler.authoring.yaml_edit.spans import Span, after_colon, column, line_end, line_start
from azeval.reconciler.authoring.yaml_edit.text import Indents, block, indented, indents_of, inline, under_key

_NEXT_COMMENT = re.compile(r"\r?\n( *)#[^\r\n]*")
_GAP_ABOVE = re.compile(r"\n[ \t]*\r?\n(?:[ \t]*#[^\n]*\n)*[ \t-]*\Z")
_COMMA = re.compile(r"(?:\s|#[^\n]*)*,")


class Splicer:
    def __init__(self, text: str, root: Span | None, *, as_json: bool) -> None:
        self._text = text
        self._root = root
        self._as_json = as_json
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"

    def start(self, data: Any) -> str:
        """For a text that holds only comments."""
        return self.extend([self._inline(data)] if self._as_json else block(data, Indents()))

    def extend(self, lines: Iterable[str]) -> str:
        gap = self._newline if self._text and not self._text.endswith("\n") else ""
        return self._text + gap + "".join(line + self._newline for line in lines)

    def add(self, holder: Span, entry: dict[str, Any] | list[Any], at: int | None = None) -> str:
        """`entry` is one pair or one item. It goes last, or before the entry with the index `at`."""
        text = self._text
        if holder.flow:
            return self._add_in_brackets(holder, self._inline(entry, flow=True)[1:-1])
        depth, last = column(text, holder.start), (holder.keys or holder.children)[-1]
        layout = indents_of(text, holder if holder.kind == "list" else None, self._root)
        lines = indented(block(entry, layout), depth)
        spaced = len(holder.children) > 1 and _GAP_ABOVE.search(text[holder.start : last.start]) is not None
        gap = [""] if spaced else []
        if at is None:
            return self._below(self._end_of_block(holder.end, depth), [*gap, *lines])
        if at:
            return self._below(self._end_of_block(holder.children[at - 1].end, depth), [*gap, *lines])
        return self._splice(holder.start, holder.start, self._newline.join([*lines, *gap, " " * depth])[depth:])

    def replace(self, holder: Span, index: int, value: Any) -> str:
        text, old = self._text, holder.children[index]
        if holder.flow or (old.flow and old.children):
            space = " " if old.start == old.end else ""
            return self._splice(old.start, old.end, space + self._inline(value, flow=True))
        layout = indents_of(text, self._root)
        if holder.kind == "list":
            first, *body = block([value], layout)
            start, head = old.start, first[1 if old.start == old.end else 2 :]
        else:
            start, (head, body) = after_colon(text, holder.keys[index]), under_key(value, layout)
            if head and old.start < old.end <= line_end(text, start):
                start, head = old.start, head[1:]
        if old.style in ("'", '"') and isinstance(value, str) and not body and value.isprintable():
            quoted = inline(value, as_json=True) if old.style == '"' else "'" + value.replace("'", "''") + "'"
            head = quoted if start == old.start else f" {quoted}"
        lines = "".join(self._newline + line for line in indented(body, column(text, holder.start)))
        end = line_end(text, old.end)
        return self._splice(start, end, head + text[old.end : end] + lines)

    def remove(self, holder: Span, index: int) -> str:
        """From a collection that has another entry."""
        text, child = self._text, holder.children[index]
        start = (holder.keys or holder.children)[index].start
        if holder.flow:
            if index + 1 < len(holder.children):
                return self._splice(start, (holder.keys or holder.children)[index + 1].start, "")
            return self._splice(holder.children[index - 1].end, child.end, "")
        if holder.kind == "list":
            start = text.rindex("-", 0, start)
        if text[line_start(text, start) : start].strip():  # the first key of a list's item shares the dash's line
            return self._splice(start, (holder.keys or holder.children)[index + 1].start, "")
        return self._splice(line_start(text, start), text.find("\n", child.end) + 1 or len(text), "")

    def rename(self, key: Span, name: str) -> str:
        return self._splice(key.start, key.end, self._text[key.start : key.end].replace(key.data, name, 1))

    def enlist(self, holder: Span, index: int) -> str:
        """Makes a value the only item of a list. A block map keeps its columns: the dash goes into its margin."""
        text, child = self._text, holder.children[index]
        if child.flow or not child.children:
            return self._splice(child.start, child.end, f"[{text[child.start : child.end]}]")
        margin = column(text, holder.start)
        if column(text, child.start) - margin >= 2:
            return self._splice(child.start - 2, child.start, "- ")
        return self._below(line_end(text, holder.keys[index].end), [" " * margin + "-"])

    def _add_in_brackets(self, holder: Span, written: str) -> str:
        text = self._text
        if not holder.children:
            return self._splice(holder.start + 1, holder.start + 1, written)
        last, end = (holder.keys or holder.children)[-1], holder.children[-1].end
        margin, comma = text[line_start(text, last.start) : last.start], _COMMA.match(text, end)
        if margin.strip() or line_end(text, comma.end() if comma else end) >= holder.end:
            return self._splice(end, end, f", {written}")
        if comma:
            return self._below(line_end(text, comma.end()), [f"{margin}{written},"])
        stop = line_end(text, end)
        return self._splice(end, stop, f",{text[end:stop]}{self._newline}{margin}{written}")

    def _end_of_block(self, end: int, depth: int) -> int:
        """Comments that are indented further than the next entry will be belong to the one before it."""
        end = line_end(self._text, end)
        while (comment := _NEXT_COMMENT.match(self._text, end)) and len(comment[1]) > depth:
            end = comment.end()
        return end

    def _below(self, end_of_line: int, lines: list[str]) -> str:
        return self._splice(end_of_line, end_of_line, "".join(self._newline + line for line in lines))

    def _inline(self, value: Any, *, flow: bool = False) -> str:
        return inline(value, flow=flow, as_json=self._as_json)

    def _splice(self, start: int, end: int, new: str) -> str:
        return self._text[:start] + new + self._text[end:]
