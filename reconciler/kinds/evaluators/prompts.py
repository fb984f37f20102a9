"""Checks a judge's prompt against Foundry's rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText

_BRACES = re.compile(r"\{\{([^{}\n]*)\}\}")
_NAME = re.compile(r"\w+|(item|sample)(\.\w+)+")
_LOGIC = re.compile(r"\{%-?\s*\w")
_RANGE = re.compile(
    r"(?i)\b(?:scale|score|rate|rating|integer|number)\b[^\n]{0,80}?"
    r"(?<![\w.])(\d{1,3})(?:\.0)?\s?(?:to|-|\u2013|and)\s?(\d{1,3})(?:\.0)?(?![\w%]|\.\d)"
)
_TRUE_OR_FALSE = re.compile(r"(?i)\b(?:true\W{0,2}(?:or|/)\W{0,2}false|yes\W{0,2}(?:or|/)\W{0,2}no)\b")


@dataclass(frozen=True)
class Placeholder:
    name: str  # such as `response` or `item.response`
    line: int


def placeholders(prompt: EvaluatorText) -> list[Placeholder]:
    """Each name at its first use."""
    first: dict[str, int] = {}
    for name, line in _in_braces(prompt.text):
        if _NAME.fullmatch(name):
            first.setdefault(name, line)
    return [Placeholder(name, line) for name, line in first.items()]


def asks_for_verdict(prompt: str) -> bool:
    """This decides what a prompt file publishes, so changing it would republish evaluators."""
    return all(re.search(rf"(?i)\b{word}\b", prompt) for word in ("json", "result", "reason"))


def check_prompt(prompt: EvaluatorText, definition: Mapping[str, Any], diagnostics: Diagnostics) -> None:
    used = placeholders(prompt)
    if not used:
        message = "The prompt has no placeholder, so the judge would see nothing of the row."
        prompt.refuse(diagnostics, None, message, "Add {{response}} where the answer to grade belongs.")
    inputs = (definition.get("data_schema") or {}).get("properties")
    for placeholder in used:
        name, shown = placeholder.name, f"{{{{{placeholder.name}}}}}"
        if "." in name:
            plain = "response" if name.startswith("sample.") else name.rpartition(".")[2]
            fix = f"Write {{{{{plain}}}}}; an eval's `dataMapping` says where its value comes from."
            prompt.warn(diagnostics, placeholder.line, f"Foundry is not known to fill {shown} in a prompt.", fix)
        elif inputs and isinstance(inputs, dict) and name not in inputs:
            message = f"{shown} is not an input in `data_schema`, so nothing is mapped to it."
            prompt.warn(diagnostics, placeholder.line, message, f"Add `{name}` to its `properties`.")
    _warn_of_logic(prompt, diagnostics)
    if prompt.form != "source" and not asks_for_verdict(prompt.text):
        message = "The prompt does not ask for JSON with `result` and `reason`, which Foundry reads."
        prompt.warn(diagnostics, None, message, 'End it with: Answer in JSON: {"result": SCORE, "reason": "..."}')


def warn_of_other_scale(prompt: EvaluatorText, low: float, high: float, diagnostics: Diagnostics) -> None:
    """For a prompt that was given the default scale."""
    ranges = [match for match in _RANGE.finditer(prompt.text) if int(match[1]) <= 1 and int(match[1]) < int(match[2])]
    if any((int(match[1]), int(match[2])) == (low, high) for match in ranges):
        return
    if match := next(iter(ranges), None) or _TRUE_OR_FALSE.search(prompt.text):
        scale = f"{match[1]}-{match[2]}" if ranges else "boolean"
        message = f"The prompt seems to use the scale {scale}, and with no `scale` it is scored {low:g}-{high:g}."
        fix = f"Put `scale: {scale}` between two `---` lines at the top of the file."
        prompt.warn(diagnostics, prompt.line_of(match.end()), message, fix)


def _warn_of_logic(prompt: EvaluatorText, diagnostics: Diagnostics) -> None:
    # Doubled braces around quotes are an example of JSON, not a template.
    lines = [line for name, line in _in_braces(prompt.text) if not _NAME.fullmatch(name) and name[:1] not in "\"'"]
    if logic := _LOGIC.search(prompt.text):
        lines.append(prompt.line_of(logic.start()))
    if lines:
        message = "Foundry is known to fill only {{name}}, so this may reach the judge as it is written."
        prompt.warn(diagnostics, min(lines), message, "Use names of letters, digits and `_`, with no logic or filter.")


def _in_braces(text: str) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(text.split("\n"), 1):
        yield from ((inside.strip(), number) for inside in _BRACES.findall(line))
