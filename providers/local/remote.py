"""A worker's calls to the model and the agent named in azeval.yaml."""

import json
import os
import re
import threading
import time
from collections import Counter, defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from providers.local.background import Order
from providers.local.errors import WorkError
from providers.local.store import Json

if TYPE_CHECKING:
    import httpx

TOKEN_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
RETRIES = 2
_TIMEOUT_SECONDS = 300
_BUSY = (429, 503)
_EXCERPT = 300


def is_reasoning_model(name: str) -> bool:
    """These refuse a temperature."""
    return bool(re.match(r"o\d|gpt-[5-9]", name))


class Remote:
    def __init__(self, order: Order) -> None:
        self._order = order
        self.endpoint = (order.model_endpoint or "").rstrip("/")
        self.api_key = os.environ.get(order.api_key_env or "", "").strip()
        self._usage: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._usage_lock = threading.Lock()

    def model_for(self, deployment: str) -> str:
        if self._order.deployments is not None and deployment not in self._order.deployments:
            raise WorkError(f"Deployment '{deployment}' was not found.")
        return self._order.model_name or deployment

    def chat(self, deployment: str, messages: list[Json], parameters: Json) -> tuple[Json, Json]:
        """The model's message, and the tokens that it took."""
        model = self.model_for(deployment)
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        request = parameters | {"model": model, "messages": messages}
        answer = self._post("model", f"{self.endpoint}/chat/completions", request, headers)
        match answer:
            case {"choices": [{"message": dict(message)}, *_]}:
                return message, self.count(model, answer.get("usage") or {})
        raise WorkError(f"The model's answer is not a chat completion: {self.excerpt(json.dumps(answer))}")

    def ask_for_json(self, deployment: str, instructions: str, question: str, temperature: float = 0) -> Json:
        parameters: Json = {"response_format": {"type": "json_object"}}
        if not is_reasoning_model(self.model_for(deployment)):
            parameters["temperature"] = temperature
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        text = str(self.chat(deployment, messages, parameters)[0].get("content") or "")
        # Small models wrap the object in a code fence, even when asked for JSON alone.
        return self._json_object(text[text.find("{") : text.rfind("}") + 1] or text, "The model")

    def respond(self, request: Json) -> Json:
        """Calls the agent, which is never sent the model's key."""
        return self._post("agent", self._order.agent_address or "", request, {})

    def count(self, model: str, usage: Json) -> Json:
        tokens = {name: usage[name] for name in TOKEN_COUNTS if isinstance(usage.get(name), int)}
        with self._usage_lock:
            self._usage[model].update(tokens, invocation_count=1)
        return tokens

    def usage(self) -> list[Json]:
        with self._usage_lock:
            return [{"model_name": model, **counts} for model, counts in self._usage.items()]

    def describe(self, error: Exception) -> str:
        text = str(error) if isinstance(error, WorkError) else f"{type(error).__name__}: {error}"
        return self._redact(text).encode(errors="replace").decode()

    def excerpt(self, text: str) -> str:
        return self._redact(text)[:_EXCERPT]

    def _redact(self, text: str) -> str:
        # Servers quote the key that they refuse.
        return text.replace(self.api_key, "***") if self.api_key else text

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx

        return httpx.Client(timeout=httpx.Timeout(_TIMEOUT_SECONDS, connect=10))

    def _post(self, party: str, address: str, request: Json, headers: dict[str, str]) -> Json:
        import httpx

        who = f"The {party} at {address.partition('?')[0]}"
        for attempt in range(RETRIES + 1):
            try:
                response = self._client.post(address, json=request, headers=headers)
            except httpx.HTTPError as error:
                raise WorkError(f"{who} did not answer ({error}). Is it running?") from None
            if response.status_code not in _BUSY or attempt == RETRIES:
                break
            wait = response.headers.get("Retry-After", "")
            time.sleep(min(int(wait), 60) if wait.isdecimal() else 2**attempt)
        if not response.is_success:
            raise WorkError(f"{who} answered {response.status_code}: {self.excerpt(response.text)}")
        return self._json_object(response.text, who)

    def _json_object(self, text: str, who: str) -> Json:
        try:
            document = json.loads(text, parse_constant=str)
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise WorkError(f"{who} did not answer with a JSON object: {self.excerpt(text)}")
        return document
