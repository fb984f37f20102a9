"""The `agents:` section of azeval.yaml: agents that can answer in place of an eval's target."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from azeval.schemas.config import Name, Section
from azeval.schemas.scalars import FreeMap

AgentKind = Literal["url", "python", "model"]

TURNS_COLUMN = "turns"
PLACEHOLDER = re.compile(r"\{\{\s*(?:item\.)?([^{}\"\\]+?)\s*\}\}")

_CONVERSATION_KEYS = {"/chat/completions": "messages", "/responses": "input"}
_KEYS: dict[AgentKind, set[str]] = {
    "url": {"url", "body", "headers", "answer", "tool_calls", "model", "instructions", "timeout_seconds"},
    "python": {"python", "answer", "tool_calls", "timeout_seconds"},
    "model": {"model", "instructions"},
}


def conversation_key(url: str) -> str | None:
    """Where a request holds the messages, if the URL is that of one of OpenAI's two protocols."""
    path = url.partition("?")[0].rstrip("/")
    return next((key for ending, key in _CONVERSATION_KEYS.items() if path.endswith(ending)), None)


def placeholders(template: Any) -> list[str]:
    return PLACEHOLDER.findall(json.dumps(template, ensure_ascii=False))


def column_of(row: Mapping[str, Any], name: str) -> Any:
    """A column's value, or None. Spreadsheets capitalise their headers, so `Query` serves as `query`."""
    return row[name] if name in row else next((row[key] for key in row if key.lower() == name), None)


def turns_of(row: Mapping[str, Any]) -> list[Any]:
    """The user's turns, if the row is a conversation. In other data, `turns` may be a count."""
    turns = column_of(row, TURNS_COLUMN)
    if isinstance(turns, str):
        return [turns] if turns.strip() and not turns.strip().isdecimal() else []
    return turns if isinstance(turns, list) else []


class AgentSettings(Section):
    """One agent: a `url` or a `python` function that azeval calls, or a `model` that Foundry runs."""

    url: str | None = Field(
        None, description="Where to POST each row. One that ends in /chat/completions or /responses needs no `body`."
    )
    body: FreeMap | None = Field(
        None, description="The JSON to send. `{{COLUMN}}`, `{{messages}}` and `{{conversation_id}}` are filled in."
    )
    headers: dict[str, str] = Field({}, description="Sent with each call. Write secrets as ${VAR}.")
    answer: Name | None = Field(None, description="The path of the answer in the response, such as reply.text.")
    tool_calls: Name | None = Field(None, description="The path of the list of tool calls in the response.")
    python: Name | None = Field(None, description="MODULE:FUNCTION, imported from the project's root.")
    model: Name | None = Field(None, description="A deployment in Foundry or, with `url`, the model to ask for.")
    instructions: Name | None = Field(None, description="A file, relative to this one, that holds the system prompt.")
    timeout_seconds: float = Field(120, gt=0, le=86_400, description="How long one call may take.")

    @property
    def kind(self) -> AgentKind:
        if self.url:
            return "url"
        return "python" if self.python else "model"

    @property
    def asks_in_body(self) -> bool:
        """Whether `body` is the whole request. Otherwise it adds to that of chat completions or responses."""
        return not {"query", "messages"}.isdisjoint(placeholders(self.body))

    @model_validator(mode="before")
    @classmethod
    def _timeout_is_a_number(cls, data: Any) -> Any:
        """An agent's variables are read only when it is called, which is after this check."""
        if isinstance(data, dict) and "${" in str(data.get("timeout_seconds")):
            raise ValueError("Its `timeout_seconds` must be a number, not a variable")
        return data

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if not (self.url or self.python or self.model):
            raise ValueError("It needs a `url`, a `python` function or a `model`")
        if others := sorted(self.model_fields_set - _KEYS[self.kind]):
            raise ValueError(f"An agent with `{self.kind}` takes no `{others[0]}`")
        return self
