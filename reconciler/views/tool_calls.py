"""Tool calls as text, and how two lists of them differ."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from azeval.schemas.comparison import Flip, ToolCall

_ABSENT = object()


def calls_text(calls: Sequence[ToolCall], separator: str = ", ") -> str:
    """As `expected_tools` takes them: `find(order="A4"), refund(amount=20)`."""
    return separator.join(map(_call_text, calls))


def call_differences(before: Sequence[ToolCall], after: Sequence[ToolCall]) -> Iterator[str]:
    """Such as `refund.amount: 20 -> 2000`. Calls are paired by name, in order."""
    names = SequenceMatcher(None, [call.name for call in before], [call.name for call in after], autojunk=False)
    for change, old_start, old_end, new_start, new_end in names.get_opcodes():
        old, new = before[old_start:old_end], after[new_start:new_end]
        if change == "equal":
            for first, second in zip(old, new, strict=True):
                yield from _differences(first.name, first.arguments, second.arguments)
        else:
            yield from (f"no longer calls {_call_text(call)}" for call in old)
            yield from (f"now calls {_call_text(call)}" for call in new)


def flip_differences(flip: Flip) -> list[str]:
    """How the calls changed. Empty where either side got no answer, which says nothing of what the agent calls."""
    sides = flip.baseline, flip.candidate
    if any(seen.status == "errored" and not seen.answer for seen in sides):
        return []
    return list(call_differences(*(seen.tool_calls for seen in sides)))


def _differences(path: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{path}.{key}", old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif old != new:
        yield f"{path}: {_value_text(old)} -> {_value_text(new)}"


def _call_text(call: ToolCall) -> str:
    return f"{call.name}({', '.join(f'{key}={_value_text(value)}' for key, value in call.arguments.items())})"


def _value_text(value: Any) -> str:
    return "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
