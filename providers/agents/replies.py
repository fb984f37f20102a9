"""Reads what an agent returned, in any usual format, into the messages that Foundry's evaluators take.

Their shape changes scores: arguments are objects, a result names its call, and tool definitions are flat.
"""

import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_MISSING = object()
_PATH_KEY = re.compile(r"[^.\[\]]+")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_NAME_KEYS = ("name", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
_RESULT_KEYS = ("result", "output")
_UNFINISHED = ("failed", "incomplete", "cancelled", "in_progress", "queued")
_ID_KEYS = ("tool_call_id", "call_id", "id")
_LIKELY_ANSWERS = ("answer", "reply", "response", "output", "text", "content", "result", "message")


class UnreadableReply(Exception):
    """The agent responded, but not with an answer that can be found."""


@dataclass
class Reply:
    """One turn of an agent."""

    messages: list[Json] = field(default_factory=list)
    reports_calls: bool = False  # without this, a reply with no tool call may only be hiding them
    tool_definitions: list[Json] = field(default_factory=list)
    tokens: int | None = None

    @property
    def text(self) -> str:
        return "\n".join(part["text"] for part in self._parts("text"))

    @property
    def tool_calls(self) -> list[Json]:
        return self._parts("tool_call")

    def say(self, text: str) -> None:
        if text:
            self.messages.append(text_message("assistant", text))

    def call(self, entry: Any) -> None:
        """Adds a call, and its result if it has one."""
        entry = {"name": entry} if isinstance(entry, str) else entry
        function = entry.get("function") if isinstance(entry, dict) else None
        call = entry | function if isinstance(function, dict) else entry
        if not isinstance(call, dict) or not isinstance(name := _first(call, _NAME_KEYS), str):
            raise UnreadableReply("A tool call has no `name`.")
        call_id = str(_first(call, _ID_KEYS) or f"call_{secrets.token_hex(6)}")
        arguments = _decoded(_first(call, _ARGUMENT_KEYS) or {})
        part = {"type": "tool_call", "tool_call_id": call_id, "name": name, "arguments": arguments}
        self.messages.append({"role": "assistant", "content": [part]})
        self.reports_calls = True
        if (result := _first(call, _RESULT_KEYS)) is not None:
            self.result(call_id, result)

    def result(self, call_id: Any, result: Any) -> None:
        value = result if isinstance(result, str | dict) else json.dumps(result, ensure_ascii=False)
        content = [{"type": "tool_result", "tool_result": value}]
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": content})

    def _parts(self, kind: str) -> list[Json]:
        return [part for message in self.messages for part in message["content"] if part["type"] == kind]


def text_message(role: str, text: str) -> Json:
    return {"role": role, "content": [{"type": "text", "text": text}]}


def text_of(content: Any) -> str:
    """A message's content, which is text or a list of parts, as text."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    parts = (part for part in content if isinstance(part, dict) and part.get("type") in _TEXT_PARTS)
    return "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)


def read_reply(document: Any, answer_path: str | None = None, calls_path: str | None = None) -> Reply:
    """With no `answer_path`: text, a chat completion, a Responses object, messages, or an object with `answer`."""
    reply, fields = Reply(), document if isinstance(document, dict) else {}
    entries = None if answer_path else _messages_in(document)
    if entries is None or calls_path:
        _add_calls(reply, document, calls_path or _usual_calls_path(document, answer_path))
    if entries is None:
        reply.say(_answer(document, answer_path))
        if fields.get("error") and not reply.text:
            raise UnreadableReply("The response reports an error.")
    else:
        if fields.get("error") or fields.get("status") in _UNFINISHED:
            raise UnreadableReply("The response reports an error, or is unfinished.")
        for entry in _last_turn(entries):
            _add_entry(reply, entry)
        if not reply.messages:
            raise UnreadableReply("The response has neither text nor a tool call.")
        # A whole transcript shows every call. A single chat message may come from a server that ran tools unseen.
        reply.reports_calls |= "choices" not in fields and "role" not in fields
    reply.tool_definitions = flat_definitions(fields.get("tool_definitions") or fields.get("tools"))
    reply.tokens = _tokens(fields.get("usage"))
    return reply


def _usual_calls_path(document: Any, answer_path: str | None) -> str:
    """Beside the answer, or else at the top."""
    beside = ".".join([*_PATH_KEY.findall((answer_path or "").removeprefix("$."))[:-1], "tool_calls"])
    return beside if isinstance(_value_at(document, beside), list) else "tool_calls"


def flat_definitions(tools: Any) -> list[Json]:
    entries = (entry for entry in tools if isinstance(entry, dict)) if isinstance(tools, list) else ()
    functions = (entry["function"] if isinstance(entry.get("function"), dict) else entry for entry in entries)
    return [
        {"name": each["name"], "description": each.get("description") or "", "parameters": each.get("parameters") or {}}
        for each in functions
        if each.get("name") and not each.keys() & {"arguments", "args"}  # some agents list their calls as `tools`
    ]


def likely_answer_path(document: Any) -> str | None:
    """Where the answer seems to be: the text under the most telling name, and of those the longest."""
    texts = {path: value for path, value in paths_in(document) if isinstance(value, str) and value.strip()}

    def rank(path: str) -> tuple[int, int]:
        name = path.rpartition(".")[2].lower()
        return _LIKELY_ANSWERS.index(name) if name in _LIKELY_ANSWERS else len(_LIKELY_ANSWERS), -len(texts[path])

    return min(texts, key=rank, default=None)


def paths_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value inside, with its path. Of a list, only the last entry is looked into."""
    if value and type(value) is list:
        value = {-1: value[-1]}
    for key, inner in value.items() if isinstance(value, dict) else ():
        inner_path = f"{path}.{key}" if path else str(key)
        yield inner_path, inner
        yield from paths_in(inner, inner_path)


def _value_at(value: Any, path: str) -> Any:
    """`a.b`, `a.0.b` or `a[-1].b`."""
    for key in _PATH_KEY.findall(path.removeprefix("$.")):
        try:
            value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            return _MISSING
    return value


def _answer(document: Any, path: str | None) -> str:
    match document:
        case str(text) | {"answer": str(text)} | {"output": str(text)} if not path:
            return text
    value = _value_at(document, path or "answer")
    if value is _MISSING or value is None:
        likely = likely_answer_path(document)
        fix = f" Set `answer: {likely}` if that is where it is." if likely and likely != path else ""
        raise UnreadableReply(f"The response has no `{path or 'answer'}`.{fix}")
    if isinstance(value, str):
        return value
    return (text_of(value) if isinstance(value, list) else "") or json.dumps(value, ensure_ascii=False)


def _add_calls(reply: Reply, document: Any, path: str) -> None:
    calls = _value_at(document, path)
    if calls is _MISSING:
        return
    if not isinstance(calls, list | None):
        raise UnreadableReply(f"`{path}` is not a list of tool calls.")
    reply.reports_calls = True
    for entry in calls or ():
        reply.call(entry)


def _messages_in(document: Any) -> list[Any] | None:
    match document:
        case {"answer": _}:
            return None
        case {"choices": [{"message": dict(message)}, *_]}:
            return [{"role": "assistant"} | message]
        case {"output": list(entries)} | {"messages": list(entries)} | list(entries):
            return entries
        case {"role": _}:
            return [document]
    return None


def _last_turn(entries: list[Any]) -> list[Json]:
    """An agent that returns the whole conversation has answered only what follows the user's last message."""
    messages = [entry for entry in entries if isinstance(entry, dict)]
    asked = [index for index, entry in enumerate(messages) if _role(entry) in ("user", "human")]
    return messages[asked[-1] + 1 :] if asked else messages


def _role(entry: Json) -> Any:
    """LangChain's messages have a `type` in place of a role."""
    return entry.get("role") or entry.get("type")


def _add_entry(reply: Reply, entry: Json) -> None:
    """Reasoning, system prompts and the like are left out."""
    content = entry.get("content")
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    match _role(entry):
        case "assistant" | "ai" | "message":
            reply.say(text_of(content) or text_of(entry.get("refusal")))
            if entry.get("tool_calls") is not None:
                _add_calls(reply, entry, "tool_calls")
            for part in () if entry.get("tool_calls") else parts:
                if part.get("type") == "tool_call":
                    reply.call(part)
        case "function_call" | "mcp_call" | "custom_tool_call":
            reply.call(entry)
        case "function_call_output" | "custom_tool_call_output":
            reply.result(entry.get("call_id"), entry.get("output"))
        case "tool":
            results = [part["tool_result"] for part in parts if "tool_result" in part]
            reply.result(entry.get("tool_call_id"), results[0] if results else text_of(parts) or content)
        case str(kind) if kind.endswith("_call"):  # a built-in tool, such as web_search_call
            reply.call({"id": entry.get("id"), "name": kind.removesuffix("_call"), "arguments": entry.get("action")})


def _decoded(arguments: Any) -> Any:
    """Arguments that are not JSON are the agent's error, which evaluators should see as it was made."""
    if isinstance(arguments, str):
        try:
            return json.loads(arguments, parse_constant=str)
        except (ValueError, RecursionError):
            pass
    return arguments


def _tokens(usage: Any) -> int | None:
    counts = {key: value for key, value in usage.items() if type(value) is int} if isinstance(usage, dict) else {}
    parts = ("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens")
    return counts.get("total_tokens") or sum(counts.get(key, 0) for key in parts) or None


def _first(fields: Json, keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
