"""JSON that means one thing: no NaN, no key given twice, no endless nesting."""

import json
import math
import re
from typing import Any, NoReturn

from azeval.reconciler.core import limits


class AmbiguousJson(ValueError):
    """JSON that Python would read, but that other readers would refuse or read differently."""

    def __init__(self, message: str, fix: str, token: str = "") -> None:
        super().__init__(message)
        self.message, self.fix, self.token = message, fix, token


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    built = dict(pairs)
    if len(built) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise AmbiguousJson(f"The key `{key}` is given twice.", "Keep one of them.", json.dumps(key))
            seen.add(key)
    return built


def _constant(name: str) -> NoReturn:
    raise AmbiguousJson(f"`{name}` is not JSON.", "Write null, or put it in quotes.", name)


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise AmbiguousJson(f"The number {text[:20]} is too large for JSON readers.", "Put it in quotes.", text)
    return number


DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant, parse_float=_finite)
FENCE_FIX = "Remove the ``` lines, which came with the text from a Markdown page."
TOO_DEEP = (f"Values are nested more than {limits.NESTING} levels deep.", "Flatten them.")
# Controls, line separators, bidirectional overrides, lone surrogates, and the start of a CI log command.
_UNSAFE_TO_PRINT = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|#(?=#(?i:vso)?\[)")


def readable_line(value: Any) -> str:
    """JSON on one line, with text in any language left readable. It is safe to print in a terminal or a CI log."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=str, allow_nan=False)
    except ValueError:  # JSON has no NaN, yet the service can put one in a row
        text = json.dumps(json.loads(json.dumps(value, default=str), parse_constant=str), ensure_ascii=False)
    return _UNSAFE_TO_PRINT.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        inside = (item for parent in level for item in (parent.values() if isinstance(parent, dict) else parent))
        if not (level := [item for item in inside if isinstance(item, dict | list)]):
            return
    raise AmbiguousJson(*TOO_DEEP)


def at_cause(error: json.JSONDecodeError) -> json.JSONDecodeError:
    """Python blames a trailing comma on the bracket after it, which may be lines away."""
    before = error.doc[: error.pos].rstrip()
    if before.endswith(",") and error.doc.startswith(("}", "]"), error.pos):
        return json.JSONDecodeError(error.msg, error.doc, len(before) - 1)
    return error


def error_line(error: ValueError | RecursionError, text: str) -> int:
    """The line of `text` that made `DECODER` raise this, as nearly as it is known."""
    position = at_cause(error).pos if isinstance(error, json.JSONDecodeError) else 0
    if isinstance(error, AmbiguousJson) and error.token:
        position = max(text.rfind(error.token), 0)
    return text.count("\n", 0, position) + 1


def explain(error: ValueError | RecursionError) -> tuple[str, str]:
    """A message and a fix for whatever `DECODER` raised."""
    if isinstance(error, AmbiguousJson):
        return error.message, error.fix
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if not isinstance(error, json.JSONDecodeError):
        return "A number has thousands of digits.", "Put it in quotes."
    error = at_cause(error)
    rest = error.doc[error.pos : error.pos + 200]
    if re.match(r",\s*([}\]]|$)", rest):
        return "Not valid JSON: a trailing comma.", f"Remove the comma at column {error.colno}."
    if rest.startswith("```"):
        return "Not valid JSON: a Markdown fence.", FENCE_FIX
    if "\x00" in error.doc[:200]:
        return "Not valid JSON: it holds NUL characters, as UTF-16 does.", "Save the file as UTF-8."
    if rest.startswith(("//", "/*", "#")):
        return "Not valid JSON: JSON has no comments.", "Remove the comment."
    if rest.startswith(("'", "\u201c", "\u201d")):
        return "Not valid JSON: text needs straight double quotes.", f'Write " at column {error.colno}.'
    reason = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"Not valid JSON: {reason[0].lower()}{reason[1:]}.", f"Correct it at column {error.colno}."
