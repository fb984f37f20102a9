"""Reads a list of messages as turns, in Foundry's format or in those of the Chat Completions and Responses APIs."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from azeval.reconciler.core.lenient_json import as_map, as_maps
from azeval.reconciler.views.html.text import page_text

_CALLS = ("tool_call", "function_call")
_RESULTS = ("tool_result", "function_call_output")


class Turn(NamedTuple):
    kind: Literal["message", "call", "result", "other"]
    label: str  # the role, the tool that was called, or the type of some other part
    text: str


def turns_of(value: Any) -> list[Turn]:
    """Empty for anything but a conversation."""
    if isinstance(value, str):
        if not (value.lstrip().startswith(("[", "{")) and '"role"' in value):
            return []
        try:
            value = json.loads(value)  # as a CSV cell holds it
        except (ValueError, RecursionError):
            return []
    beside: list[Turn] = []
    if isinstance(value, dict):
        beside = [Turn("other", page_text(key), page_text(each)) for key, each in value.items() if key != "messages"]
        value = value.get("messages")
    messages = as_maps(value)
    if not messages or len(messages) != len(value) or not any(map(_is_message, messages)):
        return []
    return [*beside, *(turn for message in messages for turn in _turns(message))]


def last_message(value: Any, role: str) -> str:
    """Empty where this is no conversation, or the role says nothing in it."""
    return next((turn.text for turn in reversed(turns_of(value)) if (turn.kind, turn.label) == ("message", role)), "")


def _is_message(entry: dict[str, Any]) -> bool:
    return ("role" in entry and ("content" in entry or "tool_calls" in entry)) or entry.get("type") in _CALLS + _RESULTS


def _turns(message: dict[str, Any]) -> Iterator[Turn]:
    if "role" not in message:
        yield _part(message, "assistant")
        return
    role, content, calls = page_text(message["role"]), message.get("content"), as_maps(message.get("tool_calls"))
    parts = content if content and isinstance(content, list) else [content]
    said = [_part(part, role) for part in parts] if content or not calls else []
    yield from said
    yield from (call for call in map(_call, calls) if call not in said)
    if context := message.get("context"):
        yield Turn("other", "context", page_text(context))


def _part(part: Any, role: str) -> Turn:
    kind = part.get("type") if isinstance(part, dict) else None
    if kind in _CALLS:
        return _call(part)
    if kind in _RESULTS:
        return Turn("result", "", page_text(part.get("tool_result", part.get("output", part))))
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        part = part["text"]
    elif kind:
        return Turn("other", page_text(kind), page_text(part))
    return Turn("result", "", page_text(part)) if role == "tool" else Turn("message", role, page_text(part))


def _call(part: dict[str, Any]) -> Turn:
    call = as_map(part.get("tool_call")) or part
    call = as_map(call.get("function")) or call
    arguments = call.get("arguments")
    if isinstance(arguments, str):  # so that a call reads the same in every format
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return Turn("call", page_text(call.get("name")), page_text(arguments))
