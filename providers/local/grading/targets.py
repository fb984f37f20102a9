"""Asking a model or an agent for its answer to a row."""

import json
import threading
from dataclasses import dataclass, field
from typing import Any

from providers.local.errors import WorkError
from providers.local.grading.cases import PLACEHOLDER, Case, as_text
from providers.local.remote import Remote
from providers.local.store import Json


@dataclass(frozen=True)
class Answer:
    sample: Json
    """What `{{sample.*}}` reads."""
    messages: list[Json] = field(default_factory=list)
    """What the target was sent."""
    usage: Json = field(default_factory=dict)
    identity: Json = field(default_factory=dict)
    """The keys that the service adds to the row."""


class Target:
    def __init__(self, data_source: Json, remote: Remote) -> None:
        self._target = data_source["target"]
        self._input = data_source["input_messages"]
        self._remote = remote
        self.concurrency: int = (data_source.get("item_generation_params") or {}).get("max_concurrency") or 1
        self._slots = threading.Semaphore(self.concurrency)

    def answer(self, item: Json) -> Answer:
        messages = self._messages(Case(item, {}))
        with self._slots:
            return self._ask_agent(messages) if self._target["type"] == "azure_ai_agent" else self._ask_model(messages)

    def _messages(self, case: Case) -> list[Json]:
        messages = []
        for entry in self._input["template"]:
            text = entry["content"] if isinstance(entry["content"], str) else entry["content"]["text"]
            whole = PLACEHOLDER.fullmatch(text)
            value = case.require(whole[1]) if whole else None
            if isinstance(value, list) and value and all(isinstance(each, dict) and "role" in each for each in value):
                messages += value
            else:
                messages.append({"role": entry["role"], "content": case.render(text)})
        return messages

    def _ask_model(self, messages: list[Json]) -> Answer:
        parameters = {
            key: value for key, value in (self._target.get("sampling_params") or {}).items() if value is not None
        }
        message, usage = self._remote.chat(self._target["model"], messages, parameters)
        if not isinstance(message.get("content"), str):
            raise WorkError(f"The model's answer has no text: {self._remote.excerpt(as_text(message))}")
        return Answer(_sample([_assistant({"type": "text", "text": message["content"]})], []), messages, usage)

    def _ask_agent(self, messages: list[Json]) -> Answer:
        match messages:
            case [{"role": "user", "content": str(text)}]:
                response = self._remote.respond({"input": text, "stream": False})
            case _:
                inputs = [{"type": "message"} | message for message in messages]
                response = self._remote.respond({"input": inputs, "stream": False})
        if response.get("error") or response.get("status") not in (None, "completed") or not response.get("output"):
            detail = response.get("error") or response.get("incomplete_details") or response
            raise WorkError(f"The agent gave no answer: {self._remote.excerpt(as_text(detail))}")
        name, version = self._target["name"], self._target.get("version") or "1"
        identity = {"agent_id": f"{name}:{version}", "agent_name": name, "agent_version": version}
        output = [message for entry in response["output"] if (message := _as_message(entry))]
        used = response.get("usage") or {}
        tokens = {"prompt_tokens": used.get("input_tokens"), "completion_tokens": used.get("output_tokens")}
        return Answer(
            _sample(output, response.get("tools") or []),
            messages,
            self._remote.count(response.get("model") or name, used | tokens),
            identity | {"response_id": response.get("id")},
        )


def _sample(output: list[Json], tools: list[Json]) -> Json:
    parts = [part for message in output for part in message["content"]]
    return {
        "output_text": "\n".join(part["text"] for part in parts if part["type"] == "text"),
        "output_items": output,
        "tool_calls": [part for part in parts if part["type"] == "tool_call"],
        "tool_definitions": tools,
    }


def _assistant(part: Json) -> Json:
    return {"role": "assistant", "content": [part]}


def _as_message(entry: Any) -> Json | None:
    """A Responses output item in the form that evaluators read. Reasoning and the like are left out."""
    match entry:
        case {"type": "message", "content": list(parts)}:
            text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
            return _assistant({"type": "text", "text": text})
        case {"type": "message", "content": str(text)}:
            return _assistant({"type": "text", "text": text})
        case {"type": "function_call", "name": name}:
            call = {"tool_call_id": entry.get("call_id"), "name": name, "arguments": _arguments(entry.get("arguments"))}
            return _assistant({"type": "tool_call"} | call)
        case {"type": "function_call_output", "output": output}:
            content = [{"type": "tool_result", "tool_result": output}]
            return {"role": "tool", "tool_call_id": entry.get("call_id"), "content": content}
    return None


def _arguments(text: Any) -> Any:
    try:
        return json.loads(text or "{}", parse_constant=str)
    except (TypeError, ValueError):
        return text  # Malformed arguments are the agent's doing, and the judge should see them.
