"""azeval.expectations: checks an answer and its tool calls against what the row's columns expect."""

import json
import re
from typing import Any

from azeval.reconciler.kinds.evaluators.shipped.answers import answer_text, column, decoded, tool_calls

COLUMNS = ("expected_tools", "forbidden_tools", "must_contain", "must_not_contain")
NOTHING_EXPECTED = 0.01  # Code cannot skip a row. This score does not pass, and azeval reads it as a skip.
QUOTED = r""""(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'(?!\w)"""
TOOL_NAME = r"[\w.:/-]+"


class Typed(str):
    """An argument's value as it was typed in a cell, with no quotes: `20` is the number and the text alike."""


def grade(sample: Any, item: dict[str, Any]) -> float:
    return float(not failures(sample, item)) if expectations_of(item) else NOTHING_EXPECTED


def expectations_of(item: dict[str, Any]) -> dict[str, list[Any]]:
    """By column, for those that expect something. Raises `ValueError` for a cell that cannot be read."""
    found = {}
    for name in COLUMNS:
        cell = column(item, name)
        if cell is None or not str(cell).strip():
            continue
        try:
            entries = tools_in(cell) if name.endswith("_tools") else phrases_in(cell)
        except ValueError as error:
            raise ValueError(f"`{name}` {error}.") from None
        if entries or name == "expected_tools":
            found[name] = entries
    return found


def failures(sample: Any, item: dict[str, Any]) -> list[str]:
    """Each expectation that was not met, in words. Raises `ValueError` where that cannot be told."""
    expected, found = expectations_of(item), []
    if "expected_tools" in expected or "forbidden_tools" in expected:
        calls = tool_calls(sample, item)
        if calls is None:
            raise ValueError("The row expects something of the tool calls, and the target does not report them.")
        if "expected_tools" in expected:
            found += missing_calls(expected["expected_tools"], calls)
        for name, arguments in expected.get("forbidden_tools", []):
            if any(is_call_of(name, arguments, call) for call in calls):
                found.append(f"{name}: forbidden, and was called")
    if "must_contain" in expected or "must_not_contain" in expected:
        answer = answer_text(sample, item)
        if answer is None:
            raise ValueError("The row has no `response` to check.")
        found += [f"the answer lacks {shown(p)}" for p in expected.get("must_contain", []) if not contains(answer, p)]
        found += [f"the answer has {shown(p)}" for p in expected.get("must_not_contain", []) if contains(answer, p)]
    return found


def missing_calls(expected: list[tuple[str, dict[str, Any]]], calls: list[dict[str, Any]]) -> list[str]:
    """Other calls may come between the expected ones."""
    called = ", ".join(call["name"] for call in calls) or "no call"
    if not expected:
        return [f"expected no call, got {called}"] if calls else []
    found, start, previous = [], 0, ""
    unused = dict(enumerate(calls))
    for name, arguments in expected:
        matching = [index for index, call in unused.items() if is_call_of(name, arguments, call)]
        in_order = [index for index in matching if index >= start]
        namesakes = [call for call in unused.values() if is_call_of(name, {}, call)]
        if in_order:
            start, previous = in_order[0] + 1, name
            del unused[in_order[0]]
        elif matching:
            found.append(f"{name}: expected after {previous}, got {called}")
        elif namesakes:
            closest = min((differences(name, arguments, call["arguments"]) for call in namesakes), key=len)
            found += closest
        else:
            again = "another" if any(is_call_of(name, {}, call) for call in calls) else "a"
            found.append(f"{name}: expected {again} call, got {called}")
    return found


def is_call_of(name: str, arguments: dict[str, Any], call: dict[str, Any]) -> bool:
    """A sheet may have capitalised the name, and a forbidden call must not pass for that."""
    return call["name"].lower() == name.lower() and not differences(name, arguments, call["arguments"])


def differences(path: str, expected: Any, actual: Any) -> list[str]:
    """An object may have more keys than are expected, at any depth."""
    if isinstance(expected, Typed):
        if actual == expected:
            return []
        expected = {"True": True, "False": False, "None": None}.get(expected, decoded(str(expected)))
    found = []
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            absent = [f"{path}.{key}: expected {shown(value)}, got nothing"]
            found += differences(f"{path}.{key}", value, actual[key]) if key in actual else absent
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, value in enumerate(expected):
            found += differences(f"{path}[{index}]", value, actual[index])
    elif not is_equal(expected, actual):
        found.append(f"{path}: expected {shown(expected)}, got {shown(actual)}")
    return found


def is_equal(expected: Any, actual: Any) -> bool:
    if isinstance(expected, float) and isinstance(actual, float):  # Foundry can change a row's last digits
        return abs(expected - actual) <= abs(expected) * 1e-13
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def contains(answer: str, phrase: str) -> bool:
    """In any case and spacing, but not inside a longer number: `20` is not in `2000`."""
    answer, phrase = (" ".join(text.casefold().replace("\u2019", "'").split()) for text in (answer, phrase))
    before = r"(?<!\d)(?<!\d[.,])" if phrase[0].isdigit() else ""
    after = r"(?!\d|[.,]\d*[1-9]|,000)" if phrase[-1].isdigit() else ""
    return re.search(before + re.escape(phrase) + after, answer) is not None


def shown(value: Any) -> str:
    text = json.dumps(decoded(str(value)) if isinstance(value, Typed) else value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."


def tools_in(cell: Any) -> list[tuple[str, dict[str, Any]]]:
    """A list, or text such as `find_order, refund(amount=20)`."""
    entries = decoded(cell)
    if isinstance(entries, str):
        text = unbracketed(entries.strip())
        entries = [] if text.lower() in ("none", "no call") else [unquoted(each) for each in split(text, ",;\n")]
    return [tool_in(entry) for entry in (entries if isinstance(entries, list) else [entries])]


def tool_in(entry: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(entry, dict) and isinstance(entry.get("name"), str):
        arguments = decoded(entry.get("arguments") or {})
        # A mistyped key would leave the arguments unchecked.
        if isinstance(arguments, dict) and entry.keys() <= {"name", "arguments", "type", "id", "tool_call_id"}:
            return entry["name"], arguments
    elif isinstance(entry, str) and (call := re.fullmatch(rf"({TOOL_NAME})\s*(?:\((.*)\))?", entry.strip(), re.DOTALL)):
        pairs = [re.fullmatch(r"([\w-]+)\s*[=:]\s*(.+)", each, re.DOTALL) for each in split(call[2] or "", ",")]
        if all(pairs):
            return call[1], {pair[1]: value_in(pair[2]) for pair in pairs if pair}
    raise ValueError(f"has {shown(entry)}, which is no tool call")


def value_in(text: str) -> str:
    return unquoted(text) if re.fullmatch(QUOTED, text) else Typed(text)


def phrases_in(cell: Any) -> list[str]:
    """A list, or text with a `;` or a new line between its phrases."""
    entries = decoded(cell) if str(cell).lstrip().startswith("[") else cell
    if isinstance(entries, str):
        text = entries.strip().replace("\u201c", '"').replace("\u201d", '"')
        if re.fullmatch(rf"[\[({{]?\s*(?:(?:{QUOTED})[\s,;]*)+[\])}}]?", text):
            entries = [unquoted(each) for each in re.findall(QUOTED, text)]
        elif re.search(r",\s|[^\W\d],\w|\d,[^\W\d]", re.sub(QUOTED, "", text)):
            raise ValueError(f"has {shown(text)}, which may be one phrase or several")
        else:
            entries = [unquoted(each.strip()) for each in re.findall(rf"(?:{QUOTED}|[^;\n])+", text)]
    entries = entries if isinstance(entries, list) else [entries]
    if any(entry is None or isinstance(entry, dict | list) for entry in entries):
        raise ValueError(f"has {shown(cell)}, which is no list of phrases")
    return [str(entry) for entry in entries if str(entry).strip()]


def split(text: str, separators: str) -> list[str]:
    """At the separators that are outside quotes and brackets."""
    parts, depth = [""], 0
    for token in re.findall(rf"{QUOTED}|.", text.replace("\u201c", '"').replace("\u201d", '"'), re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth == 0 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def unbracketed(text: str) -> str:
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text


def unquoted(text: str) -> str:
    if not re.fullmatch(QUOTED, text):
        return text
    value = decoded(text)
    return text[1:-1] if value == text else str(value)
