"""A worker's calls to the model and the agent named in azeval.yaml, and the tokens that they use."""

import json
import os
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from azeval.providers.local.background import WorkerConfig
from azeval.providers.local.errors import ModelOutputError, WorkError
from azeval.providers.local.store import Json

if TYPE_CHECKING:
    import httpx

TOKEN_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
JUDGE_ROLE, AGENT_ROLE = "azure_ai_evaluation", "azure_ai_agent_target"
_RETRIES = 2
_TIMEOUT_SECONDS = 300
_BUSY = (429, 503)
_EXCERPT = 300
# A reasoning model's hidden tokens count against its limit.
_MAX_TOKENS, _MAX_REASONING_TOKENS = 4096, 32_768


@dataclass
class Meter:
    """The tokens used for one purpose, such as one verdict."""

    role: str | None
    model: str = ""
    tokens: Counter[str] = field(default_factory=Counter)

    @property
    def usage(self) -> Json | None:
        return {"cached_tokens": None, **self.tokens} if self.tokens else None


_METER: ContextVar[Meter] = ContextVar("meter")


@contextmanager
def metered(role: str | None) -> Iterator[Meter]:
    """Counts the calls made inside the block, also those whose output turns out to be unusable."""
    token = _METER.set(meter := Meter(role))
    try:
        yield meter
    finally:
        _METER.reset(token)


def is_reasoning_model(name: str) -> bool:
    """These refuse `temperature` and `max_tokens`."""
    return bool(re.match(r"o\d|gpt-[5-9]", name))


def object_of(**properties: Json) -> Json:
    """The schema of an object with exactly these keys, which a model writes in this order."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def text_of(longest: int) -> Json:
    """A small model can repeat itself for ever unless its text has a bound."""
    return {"type": "string", "minLength": 1, "maxLength": longest}


class Inference:
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self.endpoint = (config.model_endpoint or "").rstrip("/")
        self._api_key = os.environ.get(config.api_key_env or "", "").strip()
        self._usage: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._usage_lock = threading.Lock()

    def model_for(self, deployment: str) -> str:
        if self._config.deployments is not None and deployment not in self._config.deployments:
            raise WorkError(f"Deployment '{deployment}' was not found.")
        return self._config.model_name or deployment

    def chat(self, deployment: str, messages: list[Json], parameters: Json) -> tuple[Json, str]:
        """The model's message, and its reason for stopping."""
        model = self.model_for(deployment)
        headers = {"Authorization": f"Bearer {self._api_key}"} if self._api_key else {}
        request = parameters | {"model": model, "messages": messages}
        completion = self._post("model", f"{self.endpoint}/chat/completions", request, headers)
        match completion:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                usage = completion.get("usage") or {}
                self.count(model, usage | (usage.get("prompt_tokens_details") or {}))
                return message, choice.get("finish_reason") or ""
        raise WorkError(f"The model's response is not a chat completion: {self.excerpt(json.dumps(completion))}")

    def ask_for_json(self, deployment: str, messages: list[Json], schema: Json, temperature: float = 0) -> Json:
        """Asks for a JSON object. Not every server enforces `schema`, so the caller still checks what it reads."""
        parameters: Json = {"response_format": {"type": self._config.response_format}}
        if self._config.response_format == "json_schema":
            # Not `strict`, under which Azure OpenAI refuses bounds on lengths.
            parameters["response_format"]["json_schema"] = {"name": "output", "schema": schema}
        if is_reasoning_model(self.model_for(deployment)):
            limit = parameters["max_completion_tokens"] = self._config.max_tokens or _MAX_REASONING_TOKENS
        else:
            limit = parameters["max_tokens"] = self._config.max_tokens or _MAX_TOKENS
            parameters["temperature"] = temperature
        message, finish_reason = self.chat(deployment, messages, parameters)
        text = str(message.get("content") or message.get("refusal") or "")
        # Small models wrap the object in a code fence, even when asked for JSON alone.
        document = _json_object(text[text.find("{") : text.rfind("}") + 1])
        if document is not None:
            return document
        if finish_reason == "length":
            raise ModelOutputError(
                f"The model's output was cut off at {limit:,} tokens (local.model.max_tokens in azeval.yaml), "
                f"or at the end of its context: {self.excerpt(text)}"
            )
        raise ModelOutputError(f"The model's output is not a JSON object: {self.excerpt(text)}")

    def call_agent(self, request: Json) -> Json:
        """The agent is never sent the model's key."""
        return self._post("agent", self._config.agent_address or "", request, {})

    def count(self, model: str, usage: Json) -> None:
        tokens = {name: usage[name] for name in (*TOKEN_COUNTS, "cached_tokens") if type(usage.get(name)) is int}
        meter = _METER.get(Meter(None))
        meter.model = model
        meter.tokens.update(tokens)
        with self._usage_lock:
            for name in filter(None, (model, meter.role)):
                self._usage[name].update(tokens, invocation_count=1)

    def usage(self) -> list[Json]:
        """As Foundry lists it: each token under its model, and again under its role."""
        with self._usage_lock:
            names = sorted(self._usage, key=lambda name: name in (JUDGE_ROLE, AGENT_ROLE))
            return [{"model_name": name, "cached_tokens": 0, **self._usage[name]} for name in names]

    def describe(self, error: Exception) -> str:
        text = str(error) if isinstance(error, WorkError) else f"{type(error).__name__}: {error}"
        return self._redact(text).encode(errors="replace").decode()

    def excerpt(self, text: str) -> str:
        return self._redact(text)[:_EXCERPT]

    def _redact(self, text: str) -> str:
        # Servers quote the key that they refuse.
        return text.replace(self._api_key, "***") if self._api_key else text

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx

        return httpx.Client(timeout=httpx.Timeout(_TIMEOUT_SECONDS, connect=10))

    def _post(self, party: str, address: str, request: Json, headers: dict[str, str]) -> Json:
        import httpx

        who = f"The {party} at {address.partition('?')[0]}"
        for attempt in range(_RETRIES + 1):
            try:
                response = self._client.post(address, json=request, headers=headers)
            except httpx.HTTPError as error:
                raise WorkError(f"{who} did not respond ({error}). Is it running?") from None
            if response.status_code not in _BUSY or attempt == _RETRIES:
                break
            wait = response.headers.get("Retry-After", "")
            time.sleep(min(int(wait), 60) if wait.isdecimal() else 2**attempt)
        if not response.is_success:
            raise WorkError(f"{who} returned {response.status_code}: {self.excerpt(response.text)}")
        document = _json_object(response.text)
        if document is None:
            raise WorkError(f"{who} did not return a JSON object: {self.excerpt(response.text)}")
        return document


def prompt(instructions: str, question: str) -> list[Json]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": question}]


def _json_object(text: str) -> Json | None:
    try:
        document = json.loads(text, parse_constant=str, strict=False)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
