"""The source that an earlier run had: for a retry, or for an eval that declares no rows of its own."""

import copy
from typing import Self

from azeval.reconciler.core.lenient_json import Json, as_count, as_map
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.sources.base import AnswerSource, ProjectReads, Request
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import Pins


class EarlierRun(AnswerSource):
    """The run must have been read by its id, since a list leaves inline rows out."""

    @classmethod
    def for_run(cls, found: Found, project: ProjectReads) -> Self:
        pins, body = found.pins, copy.deepcopy(found.run.data_source)
        if pins.agent and (target := as_map(body.get("target"))):
            if not pins.agent_version:
                message = f"The run `{found.run.id}` does not say which version of `{pins.agent}` it called."
                raise AzevalError(message, "Start a new run.", code="pins_changed")
            target["version"] = project.agent_version(pins.agent, pins.agent_version)
        return cls(body)

    @classmethod
    def adjusted(cls, last: Found, request: Request, project: ProjectReads) -> Self:
        """With the agent's version and the cap that are asked for."""
        pins, source = last.pins, cls(copy.deepcopy(last.run.data_source))
        if request.dataset:
            message = f"`{pins.eval}` has no rows in the config, so it repeats its last run's."
            raise AzevalError(message, "Declare it with a `dataset`, or leave out --dataset.", code="usage")
        if request.agent_version and not pins.agent:
            raise AzevalError(f"`{pins.eval}` has no agent.", "Leave out --agent-version.", code="usage")
        if request.selection:
            message = f"`{pins.eval}` has no rows in the config to choose from."
            raise AzevalError(message, "Declare it with a `dataset`, or leave out --where and --row.", code="usage")
        if pins.agent and (target := as_map(source.body.get("target"))):
            if version := project.agent_version(pins.agent, request.agent_version or target.get("version")):
                target["version"] = source.pins["agent_version"] = version
        elif request.agent_version:
            _trace_filter(source.body)["agent_version"] = source.pins["agent_version"] = request.agent_version
        if request.max_samples:
            source.pins |= _capped(source.body, pins, request.max_samples, project)
        return source


def _trace_filter(data_source: Json) -> Json:
    return as_map(data_source.get("trace_source")) or data_source


def _capped(data_source: Json, pins: Pins, cap: int, project: ProjectReads) -> Json:
    """Cuts `data_source` down, and returns the pins that change."""
    if pins.is_of_traces:
        selection = _trace_filter(data_source)
        selection["max_traces"] = min(as_count(selection.get("max_traces")) or cap, cap)
        return {}
    holder = data_source if "source" in data_source else as_map(data_source.get("item_generation_params"))
    if isinstance(content := as_map(holder.get("source")).get("content"), list):
        size = len(content)
        del content[cap:]
    elif as_map(holder.get("source")).get("id"):
        sent = list(project.rows_sent(holder["source"]))
        if (size := len(sent)) > cap:
            holder["source"] = sources.inline(sent[:cap])
    else:
        raise AzevalError("The last run's rows cannot be capped.", "Leave out --max-samples.", code="usage")
    each = as_count(as_map(data_source.get("default_simulation_configuration")).get("conversation_repetitions")) or 1
    return {"rows": cap * each, "sampled_from": pins.sampled_from or size * each} if size > cap else {}
