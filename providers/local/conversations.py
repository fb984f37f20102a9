"""The file of conversations that stands in for an agent's traces and stored responses."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from azeval.providers.local import timestamps
from azeval.providers.local.errors import NotAvailableLocally
from azeval.providers.local.grading.cases import Case
from azeval.providers.local.grading.messages import is_text, parts_of, sample_of, text_of, turns_of
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json, encode, finite_number
from azeval.providers.local.validation import RequestModel, first_error

MAX_BYTES = 20 << 20
_FORMAT = 'Write one conversation on each line, as {"query": "...", "response": "..."} or {"messages": [...]}.'


class _Message(RequestModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]]


class _Line(RequestModel):
    model_config = ConfigDict(extra="forbid")

    id: str | int | None = None
    query: str | None = None
    response: str | None = None
    messages: list[_Message] | None = None
    tool_definitions: list[dict[str, Any]] | None = None
    agent_name: str | None = None
    agent_version: str | int | None = None
    response_id: str | None = Field(default=None, min_length=1)
    time: str | None = None


@dataclass(frozen=True)
class Turn:
    """One answer. It is one trace, and one stored response."""

    conversation_id: str
    response_id: str
    previous_response_id: str | None
    history: list[Json]
    answer: list[Json]
    tools: list[Json]
    agent_name: str | None
    agent_version: str | None
    time: float | None
    """None for a conversation that is always recent."""

    @property
    def trace_id(self) -> str:
        return _digest(self.response_id)

    @property
    def span_id(self) -> str:
        return _digest(self.trace_id)[:16]

    def is_of(self, name: str | None, version: str | None = None) -> bool:
        """A conversation that names no agent, or no version, belongs to every one."""
        pairs = ((self.agent_name, name), (self.agent_version, version))
        return all(own is None or wanted is None or own == wanted for own, wanted in pairs)

    def is_within(self, start: float, end: float) -> bool:
        return self.time is None or start < self.time <= end


def read(project: Project) -> tuple[Turn, ...]:
    """Every turn, in the file's order. The file is parsed again only when it has changed."""
    name = project.options.settings.conversations
    if name is None:
        raise NotAvailableLocally(
            "The local project reads traces and stored responses from a file of conversations, and has none.",
            f"Add `local: {{conversations: conversations.jsonl}}` to azeval.yaml. {_FORMAT}",
        )
    path = project.options.settings_folder / name.replace("\\", "/")
    try:
        status = path.stat()
        if status.st_size > MAX_BYTES:
            raise NotAvailableLocally(f"{name} is larger than {MAX_BYTES >> 20} MB.", "Keep fewer conversations in it.")
        return _parse(path.absolute(), name, (status.st_mtime_ns, status.st_size))
    except OSError as error:
        fix = "Check `local.conversations` in azeval.yaml. The path is relative to that file."
        raise NotAvailableLocally(f"Cannot read the conversations in {name}: {error.strerror}.", fix) from None


@lru_cache(maxsize=1)
def _parse(path: Path, name: str, _revision: object) -> tuple[Turn, ...]:
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise NotAvailableLocally(f"{name}:{number}: The text is not UTF-8.", "Save the file as UTF-8.") from None
    turns: dict[str, Turn] = {}
    repeats: Counter[str] = Counter()
    conversations: dict[str, int] = {}
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            for turn in _turns(json.loads(line, parse_constant=finite_number, parse_float=finite_number), repeats):
                if conversations.setdefault(turn.conversation_id, number) != number or turn.response_id in turns:
                    message = f"{name}:{number}: An earlier line has the same `id` or `response_id`."
                    raise NotAvailableLocally(message, "Give each conversation its own, or leave them out.")
                turns[turn.response_id] = turn
        except ValidationError as error:
            fix = f"{_FORMAT} The keys are {', '.join(_Line.model_fields)}."
            raise NotAvailableLocally(f"{name}:{number}: {first_error(error)}.", fix) from None
        except json.JSONDecodeError as error:
            raise NotAvailableLocally(f"{name}:{number}: The line is not valid JSON: {error.msg}.", _FORMAT) from None
        except (ValueError, RecursionError) as error:
            raise NotAvailableLocally(f"{name}:{number}: {error}.", _FORMAT) from None
    return tuple(turns.values())


def _turns(document: Any, repeats: Counter[str]) -> list[Turn]:
    if not isinstance(document, dict):
        raise ValueError("The line is not a JSON object")
    line = _Line.model_validate(document)
    if line.messages is not None and line.query is None and line.response is None:
        messages = document["messages"]
    elif line.messages is None and line.query is not None and line.response is not None:
        messages = [{"role": "user", "content": line.query}, {"role": "assistant", "content": line.response}]
    else:
        raise ValueError("A conversation needs either `messages`, or both `query` and `response`")
    if not (exchanges := turns_of(messages)):
        raise ValueError("The conversation has no user message with an answer after it")
    try:
        time = timestamps.parse(line.time) if line.time else None
    except ValueError:
        raise ValueError("`time` is not a time such as 2026-03-01T09:30:00Z") from None
    # Ids come from the content, so that adding or moving a line does not make the other conversations new.
    content = _digest([line.id, line.agent_name, line.time, exchanges[0]])
    repeats[content] += 1
    conversation_id = f"conv_{_digest([content, repeats[content]])}" if line.id is None else str(line.id)
    response_ids = [f"resp_{_digest([conversation_id, exchange])}" for exchange in exchanges]
    response_ids[-1] = line.response_id or response_ids[-1]
    version = None if line.agent_version is None else str(line.agent_version)
    return [
        Turn(
            conversation_id, own, previous, history, answer, line.tool_definitions or [], line.agent_name, version, time
        )
        for (history, answer), own, previous in zip(exchanges, response_ids, [None, *response_ids], strict=False)
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(encode(value).encode()).hexdigest()[:32]


def trace_case(turn: Turn) -> Case:
    answer = sample_of(turn.answer, turn.tools)
    item = {
        "query": _text_or_messages(turn.history),
        "response": _text_or_messages(turn.answer),
        "tool_calls": answer["tool_calls"],
        "tool_definitions": turn.tools,
        "conversation_id": turn.conversation_id,
        "trace_id": turn.trace_id,
        "span_id": turn.span_id,
    }
    return Case(item, {}, unlisted={"messages": turn.history + turn.answer})


def conversation_case(turns: list[Turn]) -> Case:
    """The turns of one conversation, in order."""
    last = turns[-1]
    item = {
        "messages": last.history + last.answer,
        "tool_definitions": last.tools,
        "conversation_id": last.conversation_id,
        "trace_id": last.trace_id,
        "span_ids": [turn.span_id for turn in turns],
    }
    return Case(item, {})


def response_case(turn: Turn, max_turns: int | None, agent_name: str | None) -> Case:
    """Foundry lists no `query` and no `sample.*` for a stored response, but documents mappings that read them."""
    asked = [index for index, message in enumerate(turn.history) if message["role"] == "user"]
    first = asked[-max_turns] if max_turns and max_turns < len(asked) else asked[0]
    history = turn.history[: asked[0]] + turn.history[first:]
    name, version = turn.agent_name or agent_name, turn.agent_version or "1"
    item = {
        "last_query_text": text_of(history[-1:], "user"),
        "query_history_list": history,
        "response_text": text_of(turn.answer, "assistant"),
        "response": turn.answer,
        "tool_definitions": turn.tools,
        "response_id": turn.response_id,
        "previous_response_id": turn.previous_response_id,
        "agent_name": name,
        "agent_version": name and version,
        "agent_id": name and f"{name}:{version}",
    }
    unlisted = {"query": item["last_query_text"], "messages": history + turn.answer}
    return Case(item, sample_of(turn.answer, turn.tools), unlisted=unlisted)


def _text_or_messages(messages: list[Json]) -> str | list[Json]:
    if len(messages) == 1 and all(map(is_text, parts_of(messages[0]))):
        return text_of(messages, messages[0]["role"])
    return messages
