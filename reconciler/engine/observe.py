"""Reads a project. The top-level lists settle everything that is unchanged; only the rest is read in depth."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from providers.foundry.project import Project
from providers.foundry.versioned import A, Versioned
from reconciler.core.parallel import gather
from reconciler.core.stamps import Stamp, has_stamp
from reconciler.engine.desired import Desired
from reconciler.engine.kind import Depth
from reconciler.engine.observed import DatasetState, Observed
from reconciler.engine.selection import Selection
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.datasets.stamp import claimed_fingerprint, dataset_stamp
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evals.presence import read_presence
from reconciler.kinds.evals.revisions import RevisionHistory, find_histories, read_evals
from reconciler.kinds.evaluators.config import DesiredEvaluator
from reconciler.kinds.evaluators.content import UNCONFIRMED, evaluator_stamp, was_overwritten
from reconciler.kinds.versioned import labels_of
from reconciler.rows.remote import RemoteRows
from schemas.errors import AzevalError
from schemas.remote import DatasetVersion, EvaluatorVersion, newest, version_order

_MOST_SECOND_LOOKS = 32


def observe(project: Project, rows: RemoteRows, desired: Desired, selection: Selection, depth: Depth) -> Observed:
    builtins_used = [item.evaluator for each in selection.evals for item in each.criteria if item.builtin]
    reads: dict[str, Callable[[], Any]] = {
        "datasets": project.datasets.latest,
        "evaluators": project.evaluators.latest,
        "builtins": lambda: project.evaluators.latest("builtin") if builtins_used else [],
        "evals": lambda: read_evals(project),
        "presence": lambda: read_presence(project, selection.evals),
    }
    lists = gather(lambda key: reads[key](), reads)
    datasets = {item.name: item for item in lists["datasets"]}
    evaluators = {item.name: item for item in lists["evaluators"]}
    builtins = {item.name: item for item in lists["builtins"]}
    histories = find_histories(lists["evals"], desired.owners)
    needs_columns = {each.dataset for each in selection.evals if depth.every_column or not _current(each, histories)}
    # Lists trail writes, so what they lack gets a second look. On a first plan that is everything, and apply looks too.
    new = {item.address for item in selection.datasets if item.rows and item.name not in datasets}
    new |= {item.address for item in selection.evaluators if item.definition and item.name not in evaluators}
    absent = new if len(new) > _MOST_SECOND_LOOKS and not depth.every_version else set()

    def dataset(name: str) -> DatasetState:
        if f"dataset.{name}" in absent:
            return DatasetState()
        state = read_dataset(project, rows, desired.datasets[name], datasets.get(name), depth)
        return _with_summary(state, rows) if desired.datasets[name].rows is None and name in needs_columns else state

    def evaluator(name: str) -> list[EvaluatorVersion]:
        if f"evaluator.{name}" in absent:
            return []
        if name in desired.evaluators:
            return _read_evaluator(project, desired.evaluators[name], evaluators.get(name), depth)
        return [builtins[name]] if name in builtins else []

    observed = Observed(
        listed_datasets=datasets,
        listed_evaluators=evaluators,
        builtins=list(builtins),
        datasets=gather(dataset, [item.name for item in selection.datasets], depth.workers),
        evaluators=gather(evaluator, [item.name for item in selection.evaluators] + builtins_used, depth.workers),
        evals=lists["evals"],
        histories=histories,
        presence=lists["presence"],
    )
    return replace(
        observed,
        evaluators=_with_pinned_versions(project, observed, desired, selection, depth),
        last_runs=_last_runs(project, observed, selection.evals),
    )


def read_dataset(
    project: Project, rows: RemoteRows, declared: DesiredDataset, listed: DatasetVersion | None, depth: Depth
) -> DatasetState:
    versions = _dataset_versions(project, declared, listed, depth)
    if (current := newest(versions)) is None or declared.rows is None:
        return DatasetState(versions, current)
    claimed = claimed_fingerprint(current)
    if claimed and not depth.every_blob:
        return DatasetState(versions, current, claimed)
    try:
        return DatasetState(versions, current, rows.fingerprint(current))
    except AzevalError as error:
        return DatasetState(versions, current, claimed, unreadable=error)


def _dataset_versions(
    project: Project, declared: DesiredDataset, listed: DatasetVersion | None, depth: Depth
) -> list[DatasetVersion]:
    client, stamp = project.datasets, listed and dataset_stamp(listed)
    settled = declared.rows is None or (stamp and stamp.fingerprint == declared.fingerprint)
    wanted = listed and (listed.version == declared.version if declared.version else _surely_newest(listed.version))
    if listed and settled and wanted and not depth.every_version:
        return [listed]
    if declared.version:
        return [exact] if (exact := client.get(declared.name, declared.version)) else []
    return _every_version(client, declared.name, listed)


def _read_evaluator(
    project: Project, declared: DesiredEvaluator, listed: EvaluatorVersion | None, depth: Depth
) -> list[EvaluatorVersion]:
    client, stamp = project.evaluators, listed and evaluator_stamp(listed)
    settled = declared.definition is None or (stamp and stamp.fingerprint == declared.fingerprint)
    if (
        listed
        and settled
        and _surely_newest(listed.version)
        and not depth.every_version
        and not _is_unconfirmed(listed)
    ):
        return [listed]
    versions = _every_version(client, declared.name, listed)
    if versions and (was_overwritten(versions[-1]) or _is_unconfirmed(versions[-1])):  # the list may be behind
        versions[-1] = client.get(declared.name, versions[-1].version) or versions[-1]
    return versions


def _is_unconfirmed(remote: EvaluatorVersion) -> bool:
    return Stamp.read(remote.metadata).mark("stored") == UNCONFIRMED


def _every_version(client: Versioned[A], name: str, listed: A | None) -> list[A]:
    if listed is None and client.get(name, client.version_after(None)) is None:
        return []
    versions = client.versions(name)
    if versions and not has_stamp(labels_of(versions[-1])):  # the list may have left it out
        versions[-1] = client.get(name, versions[-1].version) or versions[-1]
    return versions


def _surely_newest(listed_version: str) -> bool:
    """A service that compares versions as text would call 9 the latest, long after 10."""
    return not listed_version.startswith("9")


def _current(declared: DesiredEval, histories: Mapping[str, RevisionHistory]) -> bool:
    head = histories[declared.name].head.stamp if declared.name in histories else None
    return head is not None and (head.fingerprint, head.dataset) == (declared.fingerprint, declared.dataset)


def _with_summary(state: DatasetState, rows: RemoteRows) -> DatasetState:
    try:
        return replace(state, summary=rows.scan(state.current).summary) if state.current else state
    except AzevalError as error:
        return replace(state, unreadable=error)


def _with_pinned_versions(
    project: Project, observed: Observed, desired: Desired, selection: Selection, depth: Depth
) -> dict[str, Sequence[EvaluatorVersion]]:
    """Adds the older versions that the files, or any eval that might serve, pin."""
    pins = {(item.name, item.version) for item in selection.evaluators}
    pins |= {(item.evaluator, item.version) for each in selection.evals for item in each.criteria}
    wanted = {each.fingerprint for each in selection.evals}
    for name, history in observed.histories.items():
        for revision in history.revisions:
            if revision.stamp.fingerprint in wanted or (revision is history.head and name in desired.evals):
                pins |= {
                    (item.evaluator_name or "", revision.pins[item.name]) for item in revision.remote.testing_criteria
                }
    for each in selection.evals:
        for remote in observed.unstamped_evals.get(each.name, ()):
            pins |= {(item.evaluator_name or "", item.pin) for item in remote.testing_criteria}
    unread = [
        (name, version)
        for name, version in pins
        if version and observed.evaluators.get(name) and not observed.evaluator(name, version)
    ]
    found = dict(observed.evaluators)
    for (name, _), item in gather(lambda pin: project.evaluators.get(*pin), unread, depth.workers).items():
        if item:
            found[name] = sorted([*found[name], item], key=lambda known: version_order(known.version))
    return found


def _last_runs(project: Project, observed: Observed, evals: Iterable[DesiredEval]) -> dict[str, datetime]:
    namesakes = [observed.unstamped_evals.get(each.name, ()) for each in evals if each.name not in observed.histories]
    runs = gather(project.runs.of, [remote.id for group in namesakes if len(group) > 1 for remote in group])
    return {eval_id: found[-1].created_at for eval_id, found in runs.items() if found and found[-1].created_at}
