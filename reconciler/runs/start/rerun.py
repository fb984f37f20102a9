"""Runs that are made from an earlier run: the same again, a retry of its errors, or an eval with no rows of its own."""

import copy
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lenient_json import as_count, as_map, as_maps
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.rows.remote import RemoteRows
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.pins.changes import changes_between
from azeval.reconciler.runs.pins.metadata import Origin
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import ROW_COLUMN
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.start.preflight import Preflight
from azeval.reconciler.runs.start.prepare import Prepared, Request, pin_graders
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import Pins

_DATASET_ID = re.compile(r"/data(?:sets)?/([^/]+)/versions/([^/]+)$")
_UNLINKED = dict.fromkeys(("repeat", "confirms", "retry_of", "rules"))


def prepare_rerun(last: Found, request: Request, preflight: Preflight, remote_rows: RemoteRows) -> Prepared:
    pins, data_source = last.pins, copy.deepcopy(last.run.data_source)
    if request.dataset:
        message = f"`{pins.eval}` has no rows in the config, so it repeats its last run's."
        raise AzevalError(message, "Declare it with a `dataset`, or leave out --dataset.", code="usage")
    if request.agent_version and not pins.agent:
        raise AzevalError(f"`{pins.eval}` has no agent.", "Leave out --agent-version.", code="usage")
    if request.selection:
        message = f"`{pins.eval}` has no rows in the config to choose from."
        raise AzevalError(message, "Declare it with a `dataset`, or leave out --where and --row.", code="usage")
    pinned: dict[str, Any] = dict(_UNLINKED)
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


def prepare_same(found: Found, origin: Origin, preflight: Preflight) -> Prepared:
    """On the same pins, or not at all. `found` must have been read by its id, with any inline rows."""
    pins, data_source = found.pins, copy.deepcopy(found.run.data_source)
    request = Request(labels=pins.labels, commit=pins.commit or "", origin=origin)
    if pins.agent and (target := as_map(data_source.get("target"))):
        if not pins.agent_version:
            message = f"The run `{found.run.id}` does not say which version of `{pins.agent}` it called."
            raise AzevalError(message, "Start a new run.", code="pins_changed")
        target["version"] = preflight.agent_version(pins.agent, pins.agent_version)
    return Prepared(found.eval, same_graders(found, request, preflight), data_source, request).with_pins(**_UNLINKED)


def same_graders(found: Found, request: Request, preflight: Preflight) -> Pins:
    """The run's pins, checked to be what a run that starts now would get."""
    simulator = as_map(found.run.data_source.get("model_configuration")).get("model")
    pins, _ = pin_graders(found.pins, found.eval, request, preflight, simulator)
    if changes := changes_between(found.pins, pins):
        message = f"What `{found.run.id}` was run with has changed: {', '.join(item.detail for item in changes)}."
        raise AzevalError(message, "Start a new run.", code="pins_changed")
    return pins


def prepare_retry(
    lookup: Lookup, results: ProjectResults, same: Prepared, advisory: Collection[str]
) -> Prepared | None:
    """Only rows that errored or never came back. One that a binding evaluator failed has its answer."""
    present: set[int | None] = set()
    rows: dict[int, dict[str, Any]] = {}
    for row in results.rows():
        present.add(row.index)
        failed = any(each.outcome == "failed" and name not in advisory for name, each in row.verdicts.items())
        if row.outcome == "errored" and not failed and row.index is not None:
            rows[row.index] = row.input
    expected = results.pins.rows or as_count(results.run.result_counts.get("total")) or 0
    missing = set() if None in present else set(range(expected)) - present
    if not rows and not missing:
        return None
    if results.pins.source not in ("dataset", "local"):
        message = f"The rows of a {results.pins.source} run cannot be sent again one by one."
        raise AzevalError(message, "Start a new run.", code="usage")
    if missing:
        sent = _sent_rows(as_map(same.data_source.get("source")), lookup.session.remote_rows, lookup.project)
        rows |= {index: row for index, row in enumerate(sent) if index in missing}
    source = sources.inline(row | {ROW_COLUMN: str(index)} for index, row in sorted(rows.items()))
    kind = "jsonl" if same.data_source.get("type") == "csv" else same.data_source.get("type")
    retry = replace(
        same,
        data_source=same.data_source | {"type": kind, "source": source},
        request=replace(same.request, name=f"{results.run.name or results.pins.eval}-retry"),
    )
    return retry.with_pins(
        retry_of=results.run.id, rows=len(rows), sampled_from=expected, selection="errored or missing"
    )


def _sent_rows(source: dict[str, Any], remote_rows: RemoteRows, project: Project) -> Iterable[dict[str, Any]]:
    """The service may have moved inline rows into a dataset of its own."""
    if isinstance(content := source.get("content"), list):
        return [as_map(entry.get("item")) or entry for entry in as_maps(content)]
    named = _DATASET_ID.search(str(source.get("id")))
    if not named or not (version := project.datasets.get(unquote(named[1]), unquote(named[2]))):
        raise AzevalError("The run's rows are no longer in the project.", "Start a new run.", code="not_found")
    return remote_rows.scan(version).rows()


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
    elif as_map(holder.get("source")).get("id"):
        sent = list(_sent_rows(holder["source"], remote_rows, preflight.project))
        if (size := len(sent)) > cap:
            holder["source"] = sources.inline(sent[:cap])
    else:
        raise AzevalError("The last run's rows cannot be capped.", "Leave out --max-samples.", code="usage")
    each = as_count(as_map(data_source.get("default_simulation_configuration")).get("conversation_repetitions")) or 1
    return {"rows": cap * each, "sampled_from": pins.sampled_from or size * each} if size > cap else {}
