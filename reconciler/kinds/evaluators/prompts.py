"""Checks a judge's prompt against Foundry's rules."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.kinds.evaluators.prompt_scales import check_scale
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText

_BRACES = re.compile(r"\{\{([^{}\n]*)\}\}")
_NAME = re.compile(r"\w+|(item|sample)(\.\w+)+")
_LOGIC = re.compile(r"\{%-?\s*\w")


def placeholders(prompt: str) -> dict[str, int]:
    """The line on which each is first used, by a name such as `response` or `item.response`."""
    first: dict[str, int] = {}
    for name, line in _in_braces(prompt):
        if _NAME.fullmatch(name):
            first.setdefault(name, line)
    return first


def asks_for_verdict(prompt: str) -> bool:
    """This decides what a prompt file publishes, so changing it would republish evaluators."""
    return all(re.search(rf"(?i)\b{word}\b", prompt) for word in ("json", "result", "reason"))


def check_prompt(prompt: EvaluatorText, definition: Mapping[str, Any], diagnostics: Diagnostics) -> None:
    used = placeholders(prompt.text)
    if not used:
        message = "The prompt has no placeholder, so the judge would see nothing of the row."
        prompt.refuse(diagnostics, None, message, "Add {{response}} where the answer to grade belongs.")
    inputs = (definition.get("data_schema") or {}).get("properties")
    for name, line in used.items():
        shown = f"{{{{{name}}}}}"
        if "." in name:
            plain = "response" if name.startswith("sample.") else name.rpartition(".")[2]
            fix = f"Write {{{{{plain}}}}}; an eval's `dataMapping` says where its value comes from."
            prompt.warn(diagnostics, line, f"Foundry is not known to fill {shown} in a prompt.", fix)
        elif inputs and isinstance(inputs, dict) and name not in inputs:
            message = f"{shown} is not an input in `data_schema`, so nothing is mapped to it."
            prompt.warn(diagnostics, line, message, f"Add `{name}` to its `properties`.")
    _warn_of_logic(prompt, diagnostics)
    check_scale(prompt, definition, diagnostics)
    if prompt.form != "source" and not asks_for_verdict(prompt.text):
        message = "The prompt does not ask for JSON with `result` and `reason`, which Foundry reads."
        prompt.warn(diagnostics, None, message, 'End it with: Answer in JSON: {"result": SCORE, "reason": "..."}')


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
