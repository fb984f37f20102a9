"""The data sources of a run that the local project can read."""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import Field

from azeval.providers.local import conversations, preflight
from azeval.providers.local.conversations import Turn
from azeval.providers.local.errors import NotAvailableLocally, WorkError, invalid, unbindable
from azeval.providers.local.grading import rows
from azeval.providers.local.grading.cases import Case
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json
from azeval.providers.local.validation import RequestModel, bind

TRACE_TYPES = ("azure_ai_traces", "azure_ai_trace_data_source")
_DEFAULT_HOURS, _DEFAULT_TRACES, _DEFAULT_DELAY_SECONDS = 168, 1000, 300


class _File(RequestModel):
    type: Literal["file_id"]
    id: str


class _Inline(RequestModel):
    type: Literal["file_content"]
    content: list[dict[str, Any]]


class _Rows(RequestModel):
    source: Annotated[_File | _Inline, Field(discriminator="type")]


class _Agent(RequestModel):
    type: Literal["azure_ai_agent"]
    name: str = Field(min_length=1)
    version: str | None = None


class _Model(RequestModel):
    type: Literal["azure_ai_model"]
    model: str = Field(min_length=1)
    sampling_params: dict[str, Any] | None = None


class _Text(RequestModel):
    text: str


class _Message(RequestModel):
    role: str
    content: str | _Text


class _Template(RequestModel):
    type: Literal["template"]
    template: list[_Message] = Field(min_length=1)


class _Generation(RequestModel):
    max_concurrency: int | None = Field(default=None, ge=1, le=100)


class _Completions(RequestModel):
    target: Annotated[_Agent | _Model, Field(discriminator="type")]
    input_messages: _Template
    item_generation_params: _Generation | None = None


class _Traces(RequestModel):
    """The older form. It has no version and no times, and ignores them if they are sent."""

    agent_name: str | None = None
    agent_id: str | None = None
    trace_ids: list[str] | None = None
    lookback_hours: int | None = Field(default=None, ge=1)
    max_traces: int | None = Field(default=None, ge=1)
    ingestion_delay_seconds: int | None = Field(default=None, ge=0)


class _Selection(RequestModel):
    type: Literal["agent_filter", "trace_id_source", "conversation_id_source"]
    agent_name: str | None = None
    agent_version: str | None = None
    start_time: int | None = None
    end_time: int | None = None
    max_traces: int | None = Field(default=None, ge=1)
    trace_ids: list[str] | None = None
    conversation_ids: list[str] | None = None


class _TraceSource(RequestModel):
    trace_source: _Selection


class _Item(RequestModel):
    item: dict[str, Any]


class _ResponseIds(RequestModel):
    type: Literal["file_content"]
    content: list[str | _Item] = Field(min_length=1)


class _Retrieval(RequestModel):
    type: Literal["response_retrieval"]
    max_num_turns: int | None = Field(default=None, ge=1)
    data_mapping: dict[str, str] | None = None
    source: _ResponseIds


class _Responses(RequestModel):
    item_generation_params: _Retrieval


@dataclass(frozen=True)
class Source:
    cases: list[Case] | None = None
    """None for a dataset, which the worker streams."""
    is_inline: bool = False
    agent: _Agent | None = None
    """The agent to call."""


def type_of(data_source: Json) -> str:
    """Its type, without the suffix that a type had while it was in preview."""
    if not isinstance(kind := data_source.get("type"), str):
        raise unbindable("data_source.type: Field required")
    return kind.removesuffix("_preview")


def check(data_source: Json) -> None:
    """Refuses a body that does not bind, without looking at what it names."""
    models: dict[str, tuple[type[RequestModel], ...]] = {
        "jsonl": (_Rows,),
        "azure_ai_target_completions": (_Rows, _Completions),
        "azure_ai_traces": (_Traces,),
        "azure_ai_trace_data_source": (_TraceSource,),
    }
    for model in models.get(type_of(data_source), ()):
        bind(model, data_source)


def read(
    project: Project,
    data_source: Json,
    level: str,
    now: float,
    window: tuple[float, float] | None,
    properties: dict[str, str],
) -> Source:
    """Raises `ApiError` for what is refused, and `WorkError` for what Foundry accepts and then fails."""
    match kind := type_of(data_source):
        case "jsonl" | "azure_ai_target_completions":
            return _rows(project, data_source)
        case "azure_ai_traces":
            turns, limit = _recent_traces(project, bind(_Traces, data_source), window or (None, now))
        case "azure_ai_trace_data_source":
            selection = bind(_TraceSource, data_source).trace_source
            turns, limit = _selected_traces(project, selection, now, window), selection.max_traces
        case "azure_ai_responses":
            retrieval = bind(_Responses, data_source).item_generation_params
            return Source(_responses(project, retrieval, properties.get("agent_name")))
        case _:
            simulated = kind == "azure_ai_user_conversation_simulation"
            what = "simulated conversations, which Foundry's simulator makes" if simulated else f"a '{kind}' source"
            fix = "Run this eval on a Foundry project, or give it a JSONL dataset."
            raise NotAvailableLocally(f"The local project cannot read {what}.", fix)
    if not turns:
        name = project.options.settings.conversations
        raise WorkError(f"No trace data found. No conversation in {name} matches the agent and the time window.")
    if level == "conversation":
        grouped = groupby(turns, lambda turn: turn.conversation_id)
        cases = [conversations.conversation_case(list(group)) for _, group in grouped]
    else:
        cases = [conversations.trace_case(turn) for turn in turns]
    return Source(cases[-(limit or _DEFAULT_TRACES) :])  # The last ones, so that a line just added is graded.


def _rows(project: Project, data_source: Json) -> Source:
    source, cases = bind(_Rows, data_source).source, None
    if isinstance(source, _File):
        rows.dataset_file(project.store, source.id)
    elif 1 <= len(source.content) <= rows.MAX_ROWS:
        cases = rows.inline(data_source["source"])
    else:
        raise invalid(f"A run needs 1 to {rows.MAX_ROWS:,} rows, and this one has {len(source.content):,}.")
    target = None if data_source["type"] == "jsonl" else bind(_Completions, data_source).target
    if isinstance(target, _Model):
        preflight.require_model(project, f"to answer for the target '{target.model}'")
    elif target and not project.has_agent(target.name):
        raise WorkError(f"Agent '{target.name}' was not found.")
    return Source(cases, is_inline=cases is not None, agent=target if isinstance(target, _Agent) else None)


def _recent_traces(
    project: Project, source: _Traces, window: tuple[float | None, float]
) -> tuple[list[Turn], int | None]:
    if not (source.trace_ids or source.agent_name or source.agent_id):
        raise invalid("A trace source needs 'agent_name', 'agent_id' or 'trace_ids'.")
    turns = conversations.read(project)
    if source.trace_ids:
        return [turn for turn in turns if turn.trace_id in source.trace_ids], len(source.trace_ids)
    name, version = source.agent_name, None
    if source.agent_id:
        name, _, version = source.agent_id.partition(":")
        if not version:
            raise WorkError("No trace data found. An 'agent_id' is NAME:VERSION.")
    start, end = window
    if start is None:
        start = end - (source.lookback_hours or _DEFAULT_HOURS) * 3600
    delay = _DEFAULT_DELAY_SECONDS if source.ingestion_delay_seconds is None else source.ingestion_delay_seconds
    matching = [turn for turn in turns if turn.is_of(name, version) and turn.is_within(start - delay, end - delay)]
    return matching, source.max_traces


def _selected_traces(
    project: Project, selection: _Selection, now: float, window: tuple[float, float] | None
) -> list[Turn]:
    turns = conversations.read(project)
    if selection.type == "trace_id_source":
        return [turn for turn in turns if turn.trace_id in (selection.trace_ids or ())]
    if selection.type == "conversation_id_source":
        return [turn for turn in turns if turn.conversation_id in (selection.conversation_ids or ())]
    if not selection.agent_name:
        raise invalid("An agent filter needs 'agent_name'.")
    start: float = -math.inf if selection.start_time is None else selection.start_time - 1
    end: float = now + 1 if selection.end_time is None else selection.end_time
    if window and selection.start_time and selection.end_time:  # On a timer, the span slides to end at each run.
        start, end = now - (selection.end_time - selection.start_time), now
    elif window:
        start, end = window
    name, version = selection.agent_name, selection.agent_version
    return [turn for turn in turns if turn.is_of(name, version) and turn.is_within(start, end)]


def _responses(project: Project, retrieval: _Retrieval, agent_name: str | None) -> list[Case]:
    by_id = {turn.response_id: turn for turn in conversations.read(project)}
    template = (retrieval.data_mapping or {}).get("response_id", "{{item.response_id}}")
    cases = []
    for entry in retrieval.source.content:
        response_id = entry if isinstance(entry, str) else Case(entry.item, {}).render(template)
        if response_id not in by_id:
            name = project.options.settings.conversations
            raise WorkError(f"Response '{response_id}' was not found. Give a line of {name} that `response_id`.")
        cases.append(conversations.response_case(by_id[response_id], retrieval.max_num_turns, agent_name))
    return cases
