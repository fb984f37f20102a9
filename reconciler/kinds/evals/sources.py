"""A run's `data_source`, as the service wants it."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any
from urllib.parse import unquote

from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.kinds.datasets.stamp import INLINE_RUN_DATASETS
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.schemas.config import Source

_DATASET_ID = re.compile(r"/data(?:sets)?/([^/]+)/versions/([^/]+)$")


def registered(dataset_id: str) -> Json:
    return {"type": "file_id", "id": dataset_id}


def version_in(data_source: Json) -> tuple[str, str] | None:
    """The name and version of the dataset that holds its rows."""
    source = data_source.get("source")
    match = _DATASET_ID.search(str(source.get("id"))) if isinstance(source, dict) else None
    return (unquote(match[1]), unquote(match[2])) if match else None


def dataset_in(data_source: Json) -> tuple[str, str] | None:
    """The same, unless that dataset is only a copy of a run's rows."""
    found = version_in(data_source)
    return None if found and found[0].startswith(INLINE_RUN_DATASETS) else found


def inline(rows: Iterable[Json]) -> Json:
    return {"type": "file_content", "content": [{"item": row} for row in rows]}


def streamed(rows: Iterable[Json]) -> Json:
    """As `inline`, for a source that is sent once. Rows past a request's limit are then never all in memory."""
    return {"type": "file_content", "content": ({"item": row} for row in rows)}


def rows_source(
    declared: DesiredEval,
    rows: Json,
    columns: Collection[str],
    agent_version: str | None,
    concurrency: int | None = None,
) -> Json:
    if declared.target is None:
        return {"type": "jsonl", "source": rows}
    if declared.target.type == "model":
        target: Json = {"type": "azure_ai_model", "model": declared.target.name}
    else:
        target = _given(type="azure_ai_agent", name=declared.target.name, version=agent_version)
    if simulation := declared.simulation:
        return {
            "type": "azure_ai_user_conversation_simulation",
            "source": rows,
            "target": target,
            "model_configuration": {"model": simulation.model},
            "default_simulation_configuration": {
                "max_num_turns": simulation.max_turns,
                "conversation_repetitions": simulation.num_conversations,
            },
        }
    question = {"type": "message", "role": "user", "content": templates.item(templates.column_for("query", columns))}
    return {
        "type": "azure_ai_target_completions",
        "source": rows,
        "target": target,
        "input_messages": {"type": "template", "template": [question]},
        **_given(item_generation_params=concurrency and {"type": "target_completion", "max_concurrency": concurrency}),
    }


def traces_source(source: Source, agent_version: str | None, cap: int | None, now: float) -> Json:
    """The window is sent as two times, so that the run records which traces it could have seen."""
    start, end = (int(moment.timestamp()) if moment else None for moment in (source.start_time, source.end_time))
    if start or source.lookback_hours:
        end = end or int(now)
        start = start or end - (source.lookback_hours or 0) * 3600
    selection = _given(
        type="agent_filter",
        agent_name=source.agent_name,
        agent_version=agent_version,
        start_time=start,
        end_time=end,
        max_traces=min(filter(None, (source.max_traces, cap)), default=None),
    )
    return {"type": "azure_ai_trace_data_source", "trace_source": selection}


def responses_source(response_ids: Sequence[str], max_turns: int | None) -> Json:
    retrieval = _given(
        type="response_retrieval",
        max_num_turns=max_turns,
        data_mapping={"response_id": templates.item("response_id")},
        source=inline({"response_id": each} for each in response_ids),
    )
    return {"type": "azure_ai_responses", "item_generation_params": retrieval}


def _given(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}
