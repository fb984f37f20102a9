"""Asking a model or an agent for its answer to a row."""

import json
import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from azeval.providers.local.background import WorkerConfig
from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading.cases import PLACEHOLDER, Case, as_text
from azeval.providers.local.grading.messages import sample_of
from azeval.providers.local.inference import AGENT_ROLE, Inference, metered
from azeval.providers.local.store import Json


@dataclass(frozen=True)
class TargetOutput:
    sample: Json
    """What `{{sample.*}}` reads."""
    identity: Json = field(default_factory=dict)
    """The keys that the service adds to the row."""
    details: Json = field(default_factory=dict)
    """The call itself, as the output item reports it."""


class Target:
    def __init__(self, data_source: Json, config: WorkerConfig, inference: Inference) -> None:
        self._target = data_source["target"]
        self._input = data_source["input_messages"]
        self._config, self._inference = config, inference
        self.concurrency: int = (data_source.get("item_generation_params") or {}).get("max_concurrency") or 1
        self._slots = threading.Semaphore(self.concurrency)

    def call(self, item: Json) -> TargetOutput:
        messages, is_agent = self._messages(Case(item, {})), self._target["type"] == "azure_ai_agent"
        with self._slots, metered(AGENT_ROLE if is_agent else None) as meter:
            started = time.monotonic()
            output = self._call_agent(messages) if is_agent else self._call_model(messages)
            latency_ms = round((time.monotonic() - started) * 1000, 2)
        details = {
            "input": messages,
            "output": [{"role": "assistant", "content": output.sample["output_text"]}],
            "model": meter.model,
            "usage": meter.usage,
            "latency_ms": latency_ms,
        }
        return TargetOutput(output.sample, output.identity, output.details | details)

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

    def _call_model(self, messages: list[Json]) -> TargetOutput:
        parameters = {
            key: value for key, value in (self._target.get("sampling_params") or {}).items() if value is not None
        }
        message, finish_reason = self._inference.chat(self._target["model"], messages, parameters)
        if not isinstance(message.get("content"), str):
            raise WorkError(f"The model's answer has no text: {self._inference.excerpt(as_text(message))}")
        return TargetOutput(sample_of([_said(message["content"])], []), details={"finish_reason": finish_reason})

    def _call_agent(self, messages: list[Json]) -> TargetOutput:
        match messages:
            case [{"role": "user", "content": str(text)}]:
                response = self._response_to({"input": text, "stream": False})
            case _:
                inputs = [{"type": "message"} | message for message in messages]
                response = self._response_to({"input": inputs, "stream": False})
        name, version = self._target["name"], self._config.agent_version
        identity = {
            "response_id": response.get("id"),
            "previous_response_id": None,
            "agent_id": f"{name}:{version}",
            "agent_name": name,
            "agent_version": version,
            "conversation_id": f"conv_{secrets.token_hex(16)}",
            "trace_id": secrets.token_hex(16),
            "span_id": secrets.token_hex(8),
        }
        output = [message for entry in response["output"] if (message := self._as_message(entry))]
        if isinstance(response.get("instructions"), str):
            output.insert(0, {"role": "system", "content": response["instructions"]})
        if not self._config.agent_is_hosted:  # Foundry reports no tokens for a hosted agent.
            used = response.get("usage") or {}
            tokens = {"prompt_tokens": used.get("input_tokens"), "completion_tokens": used.get("output_tokens")}
            self._inference.count(response.get("model") or name, used | tokens)
        return TargetOutput(sample_of(output, response.get("tools") or []), identity)

    def _response_to(self, request: Json) -> Json:
        try:
            response = self._inference.call_agent(request)
            if response.get("error") or response.get("status") not in (None, "completed") or not response.get("output"):
                detail = response.get("error") or response.get("incomplete_details") or response
                raise WorkError(f"The agent gave no answer: {self._inference.excerpt(as_text(detail))}")
        except WorkError as error:
            if (self._config.agent_address or "").partition("?")[0].rstrip("/").endswith("/responses"):
                raise
            sent = self._inference.excerpt(as_text(request))[:80]
            advice = "`local.agent` speaks the Responses protocol; declare any other agent under `agents`."
            raise WorkError(f"{advice} It was sent {sent}. {error}") from None
        return response

    def _as_message(self, entry: Any) -> Json | None:
        """A Responses output item in the format that evaluators read. Reasoning and the like are left out."""
        match entry:
            case {"type": "message", "content": list(parts)}:
                return _said("".join(part.get("text") or part.get("refusal") or "" for part in parts))
            case {"type": "message", "content": str(text)}:
                return _said(text)
            case {"type": "function_call", "name": name}:
                written = entry.get("arguments")
                arguments = written if self._config.agent_is_hosted else _parsed(written)
                call = {"type": "tool_call", "tool_call_id": entry.get("call_id"), "name": name, "arguments": arguments}
                return {"role": "assistant", "content": [call]}
            case {"type": "function_call_output", "output": output}:
                content = [{"type": "tool_result", "tool_result": output}]
                return {"role": "tool", "tool_call_id": entry.get("call_id"), "content": content}
        return None


def _said(text: str) -> Json:
    return {"role": "assistant", "content": [{"annotations": [], "text": text, "type": "output_text", "logprobs": []}]}


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments or "{}", parse_constant=str)
    except (TypeError, ValueError):
        return arguments  # Malformed arguments are the agent's error, and the judge should see them.
