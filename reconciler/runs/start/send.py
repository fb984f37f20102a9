"""The one place that sends a run to the project."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain, islice

from azeval.providers.foundry.errors import OutcomeUnknown, ServiceError
from azeval.providers.foundry.runs import fits_in_a_request
from azeval.reconciler.core.lenient_json import Json, as_map
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.kinds.evals.row_copies import upload_rows
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.metadata import NONCE_KEY, run_metadata
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.start.companions import companion_eval
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval


def send(history: History, prepared: Prepared) -> Found:
    """Starts one run. Each call is paid for."""
    holder, found = prepared.eval, None
    if prepared.source.criteria:
        holder = companion_eval(history, prepared.eval, prepared.source.criteria, for_regrades=False)
    history.check_writable(holder)
    try:
        found = _send(history, prepared, holder, prepared.source.data_source())
    finally:
        prepared.source.finish(started=found is not None)
    return found


def _send(history: History, prepared: Prepared, holder: Eval, data_source: Json) -> Found:
    project, pins = history.project, prepared.pins
    now = project.clock.now()
    metadata = run_metadata(pins, prepared.eval, history.origin, now)
    body: Json = {
        "name": prepared.name or f"{pins.eval}-{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S}",
        "data_source": data_source,
        "evaluation_level": pins.level,
        "metadata": metadata,
    }
    try:
        with _within_the_limit(history, holder, body) as body:
            run = project.runs.start(holder.id, body, lambda run: run.metadata.get(NONCE_KEY) == metadata[NONCE_KEY])
    except OutcomeUnknown as error:
        message = f"The run may or may not have started, so it was not sent again. {error.message}"
        fix = f"Look for `{body['name']}` in `{command('run', 'list', '--eval', pins.eval)}` before you start another."
        raise AzevalError(message, fix, code=error.code) from error
    data_source = run.data_source or body["data_source"]
    sent = {"eval_id": holder.id, "metadata": run.metadata or metadata, "data_source": data_source}
    found = Found(prepared.eval, run.model_copy(update=sent))
    history.catalog.remember(found, just_started=True)
    return found


@contextmanager
def _within_the_limit(history: History, holder: Eval, body: Json) -> Iterator[Json]:
    """The request, with its rows moved to a dataset if it is too large. That is deleted if the run is refused."""
    project, data_source = history.project, body["data_source"]
    unread = iter(as_map(data_source.get("source")).get("content") or ())  # it may be a stream
    if first := _up_to_the_limit(unread):
        body = body | {"data_source": data_source | {"source": data_source["source"] | {"content": first}}}
    if fits_in_a_request(body):
        yield body
        return
    if not first:
        message = "The run names more responses than fit in one request, and Foundry takes them in no other way."
        raise AzevalError(message, "Split them among several evals, or pass --max-samples.", code="too_large")
    stamp = Stamp(owner=history.owner_of_regrades(holder)).applied_from(history.owners.repository_name)
    with history.reporter.progress("Uploading the rows"):
        copy = upload_rows(project, holder.id, (entry.get("item", entry) for entry in chain(first, unread)), stamp)
    try:
        yield body | {"data_source": data_source | {"source": sources.registered(copy.id or "")}}
    except OutcomeUnknown:  # the run may be reading it
        raise
    except AzevalError:
        with suppress(ServiceError):  # then it goes with the eval
            project.datasets.delete(copy.name, copy.version)
        raise


def _up_to_the_limit(rows: Iterator[Json]) -> list[Json]:
    """Takes all of them, or else too many for one request."""
    taken: list[Json] = []
    while fits_in_a_request({"content": taken}) and (more := list(islice(rows, len(taken) or 1))):
        taken += more
    return taken


def send_each(history: History, runs: Sequence[Prepared]) -> list[Found]:
    """Starts the runs in turn. An error names those that had already started."""
    started: list[Found] = []
    for prepared in runs:
        try:
            started.append(found := send(history, prepared))
        except AzevalError as error:
            if not started:
                raise
            message = f"{error.message} Of its {len(runs)} runs, {listed(item.run.id for item in started)} had started."
            raise AzevalError(message, error.suggestion, code=error.code) from error
        history.reporter.say(f"Started {found.run.id} for {prepared.pins.eval}.")
    return started
