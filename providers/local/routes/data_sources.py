"""The data sources of a run that the local project can read."""

from typing import Annotated, Any, Literal

from pydantic import Field

from providers.local import readiness
from providers.local.errors import invalid, unbindable
from providers.local.grading import rows
from providers.local.routes.wire import Shape, bind, project
from providers.local.store import Json

_FOUNDRY_ONLY = {
    "azure_ai_trace": "traces, which are in Application Insights",
    "azure_ai_responses": "stored responses, which are in a Foundry project",
    "azure_ai_user_conversation_simulation": "simulated conversations, which Foundry's simulator makes",
}


class _File(Shape):
    type: Literal["file_id"]
    id: str


class _Inline(Shape):
    type: Literal["file_content"]
    content: list[dict[str, Any]]


class _Rows(Shape):
    source: Annotated[_File | _Inline, Field(discriminator="type")]


class _Agent(Shape):
    type: Literal["azure_ai_agent"]
    name: str = Field(min_length=1)
    version: str | None = None


class _Model(Shape):
    type: Literal["azure_ai_model"]
    model: str = Field(min_length=1)
    sampling_params: dict[str, Any] | None = None


class _Text(Shape):
    text: str


class _Message(Shape):
    role: str
    content: str | _Text


class _Template(Shape):
    type: Literal["template"]
    template: list[_Message] = Field(min_length=1)


class _Generation(Shape):
    max_concurrency: int | None = Field(default=None, ge=1, le=100)


class _Completions(Shape):
    target: Annotated[_Agent | _Model, Field(discriminator="type")]
    input_messages: _Template
    item_generation_params: _Generation | None = None


def check_data_source(data_source: Json) -> str | None:
    """Refuses what cannot be read. Returns the name of the agent to call, if there is one."""
    kind = data_source.get("type")
    if not isinstance(kind, str):
        raise unbindable("data_source.type: Field required")
    if kind not in ("jsonl", "azure_ai_target_completions"):
        what = next((text for prefix, text in _FOUNDRY_ONLY.items() if kind.startswith(prefix)), f"a '{kind}' source")
        raise readiness.unsupported(
            f"The local project cannot read {what}. Run this eval on a Foundry project, or give it a JSONL dataset."
        )
    source = bind(_Rows, data_source).source
    if isinstance(source, _File):
        rows.dataset_file(project().store, source.id)
    elif not 1 <= len(source.content) <= rows.MAX_ROWS:
        raise invalid(f"A run needs 1 to {rows.MAX_ROWS:,} rows, and this one has {len(source.content):,}.")
    if kind == "jsonl":
        return None
    target = bind(_Completions, data_source).target
    if isinstance(target, _Agent):
        return target.name
    readiness.require_model(project(), f"to answer for the target '{target.model}'")
    return None
