"""An eval whose rows the files do not declare runs again on the data source of its last run."""

import copy
from itertools import islice
from typing import Any

from reconciler.rows.remote import RemoteRows
from reconciler.runs import sources
from reconciler.runs.history import Found
from reconciler.runs.lenient_json import as_count, as_map
from reconciler.runs.preflight import Preflight
from reconciler.runs.prepare import Prepared, Request, pin_graders
from schemas.errors import AzevalError
from schemas.results import Pins


def prepare_rerun(last: Found, request: Request, preflight: Preflight, remote_rows: RemoteRows) -> Prepared:
    pins, data_source = last.pins, copy.deepcopy(last.run.data_source)
    if request.dataset:
        message = f"`{pins.eval}` has no rows in the config, so it repeats its last run's."
        raise AzevalError(message, "Declare it with a `dataset`, or leave out --dataset.", code="usage")
    if request.agent_version and not pins.agent:
        raise AzevalError(f"`{pins.eval}` has no agent.", "Leave out --agent-version.", code="usage")
    pinned: dict[str, Any] = {"repeat": None}
    if pins.agent and (target := as_map(data_source.get("target"))):
        if version := preflight.agent_version(pins.agent, request.agent_version or target.get("version")):
            target["version"] = pinned["agent_version"] = version
    elif request.agent_version:
        _trace_filter(data_source)["agent_version"] = pinned["agent_version"] = request.agent_version
    if request.max_samples:
        pinned |= _capped(data_source, pins, request.max_samples, preflight, remote_rows)
    simulator = as_map(data_source.get("model_configuration")).get("model")
    pins, _ = pin_graders(pins.model_copy(update=pinned), last.eval, request, preflight, simulator)
    return Prepared(last.eval, pins, data_source, request)


def _trace_filter(data_source: dict[str, Any]) -> dict[str, Any]:
    return as_map(data_source.get("trace_source")) or data_source


def _capped(
    data_source: dict[str, Any], pins: Pins, cap: int, preflight: Preflight, remote_rows: RemoteRows
) -> dict[str, Any]:
    """Cuts `data_source` down, and returns the pins that change."""
    if pins.source == "traces":
        selection = _trace_filter(data_source)
        selection["max_traces"] = min(as_count(selection.get("max_traces")) or cap, cap)
        return {}
    holder = data_source if "source" in data_source else as_map(data_source.get("item_generation_params"))
    if isinstance(content := as_map(holder.get("source")).get("content"), list):
        size = len(content)
        del content[cap:]
    elif pins.dataset and (version := preflight.project.datasets.get(pins.dataset, pins.dataset_version or "")):
        rows = remote_rows.scan(version)
        if (size := rows.summary.count) > cap:
            holder["source"] = sources.inline(islice(rows.rows(), cap))
    else:
        raise AzevalError("The last run's rows cannot be capped.", "Leave out --max-samples.", code="usage")
    each = as_count(as_map(data_source.get("default_simulation_configuration")).get("conversation_repetitions")) or 1
    return {"rows": cap * each, "sampled_from": pins.sampled_from or size * each} if size > cap else {}
