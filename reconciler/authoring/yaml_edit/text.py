"""Plain data as YAML text, laid out like the file that it goes into."""

import json
import re
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.authoring.yaml_edit.spans import Span, column

_PLAIN = re.compile(r"(?:[^\W\d]|\$|/|\.{1,2}/|\.[^\W\d])[\w ./$()'+=@;?!&-]*(?<! )")
_PLAIN_IN_BLOCKS = re.compile(r"[^\W\d](?:[^:#]|:(?=\S))*(?<! )")
# Words that some parser, azd's among them, reads as something other than text.
_RESERVED = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null", ".inf", ".nan"))


@dataclass(frozen=True)
class Indents:
    map_indent: int = 2
    dash_indent: int = 2  # from the key that holds the list


def indents_of(text: str, *examples: Span | None) -> Indents:
    """Each indent as the first of `examples` that shows one has it."""
    found: dict[str, int] = {}
    for holder in (span for example in examples if example for span in example.walk() if span.kind == "map"):
        for child in holder.children:
            if child.children and not child.flow:
                found.setdefault(child.kind, column(text, child.start) - column(text, holder.start))
    return Indents(found.get("map", 2), found.get("list", found.get("map", 2)))


def inline(value: Any, *, flow: bool = False, as_json: bool = False) -> str:
    """On one line. With `flow`, it is safe inside brackets."""
    if isinstance(value, dict):
        pairs = (
            f"{inline(key, flow=True, as_json=as_json)}: {inline(item, flow=True, as_json=as_json)}"
            for key, item in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(inline(item, flow=True, as_json=as_json) for item in value)}]"
    if not isinstance(value, str):
        return json.dumps(value)
    plain = _PLAIN.fullmatch(value) or (not flow and _PLAIN_IN_BLOCKS.fullmatch(value))
    if plain and value.isprintable() and value.lower() not in _RESERVED and not as_json and not (flow and "?" in value):
        return str(value)
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else _escaped(each, as_json) for each in quoted)


def block(value: Any, layout: Indents) -> list[str]:
    """The lines of a map or a list that has entries."""
    lines: list[str] = []
    if isinstance(value, dict):
        for key, item in value.items():
            head, body = under_key(item, layout)
            lines += [f"{inline(key)}:{head}", *body]
    else:
        for item in value:
            first, *rest = block(item, layout) if _has_entries(item) else [inline(item)]
            lines += [f"- {first}", *indented(rest, 2)]
    return lines


def under_key(value: Any, layout: Indents) -> tuple[str, list[str]]:
    """What follows a key's colon, and the lines below it, indented from the key."""
    if _has_entries(value):
        return "", indented(block(value, layout), layout.map_indent if isinstance(value, dict) else layout.dash_indent)
    if isinstance(value, str) and _suits_a_literal(value):
        return " |" if value.endswith("\n") else " |-", indented(value.rstrip("\n").split("\n"), layout.map_indent)
    return f" {inline(value)}", []


def indented(lines: list[str], spaces: int) -> list[str]:
    return [" " * spaces + line if line else line for line in lines]


def _has_entries(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _suits_a_literal(text: str) -> bool:
    lines = text.removesuffix("\n").split("\n")
    clean = all(line.isprintable() and line == line.rstrip() for line in lines)
    return len(lines) > 1 and clean and bool(lines[-1]) and not text[0].isspace()


def _escaped(character: str, as_json: bool) -> str:
    if ord(character) > 0xFFFF:
        return character if as_json else f"\\U{ord(character):08x}"
    return f"\\u{ord(character):04x}"
