"""Finds the answer to grade and its tool calls, wherever and in whatever format they arrive."""

import json
from typing import Any


def target_output(sample: Any, item: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of the target's output, or None where no target was called. Foundry may use any of three places."""
    flat = {key.removeprefix("sample."): value for key, value in item.items() if key.startswith("sample.")}
    places = [place for place in (item.get("sample"), flat, sample) if isinstance(place, dict)]
    places = [place for place in places if "output_text" in place or "output_items" in place]
    if not places:
        return None
    return {key: value for place in places for key, value in place.items() if value is not None}


def column(item: dict[str, Any], name: str) -> Any:
    """The value of a column, whose header may be in another case."""
    if name in item:
        return item[name]
    return next((value for key, value in item.items() if key.lower() == name.lower()), None)


def answer_text(sample: Any, item: dict[str, Any]) -> str | None:
    """What the target said. Only with no target is it the row's `response`."""
    output = target_output(sample, item)
    if output is not None:
        return str(output.get("output_text") or last_message(objects_in(output.get("output_items"))))
    stored = column(item, "response")
    messages = [each for each in objects_in(stored) if "role" in each]
    if messages:
        return last_message(messages)
    return stored if stored is None or isinstance(stored, str) else json.dumps(stored, ensure_ascii=False)


def tool_calls(sample: Any, item: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The calls in order, each with `name` and an object of `arguments`. None where the target does not report them."""
    output = target_output(sample, item)
    if output is None:
        return calls_in(column(item, "tool_calls"), only_calls=True) or calls_in(column(item, "response"))
    if "output_items" not in output and "tool_calls" not in output:
        return None
    # Either may lack some: the messages are those of the last turn, and the list may leave out a hosted tool.
    return max(calls_in(output.get("tool_calls"), only_calls=True), calls_in(output.get("output_items")), key=len)


def calls_in(entries: Any, only_calls: bool = False) -> list[dict[str, Any]]:
    """Reads Foundry's messages, and those of the Chat Completions and Responses APIs."""
    calls = []
    for entry in objects_in(entries):
        kind = str(entry.get("type"))
        if "role" in entry:
            parts = entry.get("content") if isinstance(entry.get("content"), list) else []
            calls += calls_in(parts) + calls_in(entry.get("tool_calls"), only_calls=True)
        elif only_calls or kind.endswith("_call"):
            call = entry.get("tool_call") or entry
            details = call.get("function") or call
            calls.append(
                {
                    "type": "tool_call",
                    "tool_call_id": call.get("tool_call_id") or call.get("call_id") or call.get("id"),
                    "name": str(details.get("name") or kind.removesuffix("_call")),
                    "arguments": arguments_of(details.get("arguments", details.get("args"))),
                }
            )
    return calls


def arguments_of(written: Any) -> dict[str, Any]:
    """A hosted agent writes them as JSON text. Anything that is no object is kept under `raw`."""
    arguments = decoded(written or {})
    return arguments if isinstance(arguments, dict) else {"raw": written}


def last_message(messages: list[dict[str, Any]]) -> str:
    for message in reversed(messages):
        content = message.get("content")
        if isinstance(content, list):
            content = "\n".join(part["text"] for part in objects_in(content) if isinstance(part.get("text"), str))
        if message.get("role") == "assistant" and content:
            return str(content)
    return ""


def objects_in(value: Any) -> list[dict[str, Any]]:
    value = decoded(value)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def decoded(value: Any) -> Any:
    """The value that JSON text stands for. Any other value is itself."""
    try:
        return json.loads(value, parse_constant=str) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
