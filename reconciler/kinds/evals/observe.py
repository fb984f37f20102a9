"""Reads the project's evals, and the evaluator versions, columns, agents and models that they refer to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import is_same_object
from azeval.reconciler.engine.kind import ObserveContext
from azeval.reconciler.kinds.datasets.plan import ObservedDatasets
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.listing import every_eval
from azeval.reconciler.kinds.evals.observed import ObservedEvals, Presence, with_renames
from azeval.reconciler.kinds.evals.presence import needed_by
from azeval.reconciler.kinds.evals.revisions import REGRADES_KEY, RevisionHistory, find_histories
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.plan import ObservedEvaluators
from azeval.reconciler.rows.summary import RowSummary
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import EvaluatorVersion, version_order

_POINT_READS = 4  # with more names than this, one list is cheaper
_LISTED_AHEAD = 100


def observe_evals(selected: Sequence[DesiredEval], context: ObserveContext) -> ObservedEvals:
    project, desired, depth = context.project, context.desired, context.depth
    builtins_used = {item.evaluator for each in selected for item in each.criteria if item.builtin}
    reads: dict[str, Callable[[], Any]] = {
        "evals": lambda: every_eval(project, context.lists),
        "builtins": lambda: _builtins(builtins_used, context) if builtins_used or depth.is_ahead else [],
        "presence": lambda: _presence(selected if depth.notices else (), context),
    }
    lists = gather(lambda key: reads[key](), reads)
    evals = [remote for remote in lists["evals"] if not remote.metadata.get(REGRADES_KEY)]
    custom = context.observed(ObservedEvaluators).versions.values()
    observed = ObservedEvals(
        evals=evals,
        histories=with_renames(find_histories(evals, desired.owners), desired.of(DesiredEval)),
        regrades=[remote for remote in lists["evals"] if remote.metadata.get(REGRADES_KEY)],
        builtins=[item.name for item in lists["builtins"]],
        evaluators={versions[0].name: versions for versions in custom if versions}
        | {item.name: [item] for item in lists["builtins"] if item.name in builtins_used},
        presence=lists["presence"],
    )
    return replace(
        observed,
        evaluators=_with_pinned_versions(observed, selected, context),
        columns=_columns(observed.histories, selected, context),
        last_runs=_last_runs(project, observed, selected),
    )


def _builtins(used: set[str], context: ObserveContext) -> list[EvaluatorVersion]:
    """The latest of each. For a few targets only the first page is read, and then the names that it lacks."""
    client = context.project.evaluators
    if context.options.targets:
        page = context.lists.get("some builtins", lambda: client.latest("builtin", first_page_only=True))
        others = gather(client.newest, used.difference(item.name for item in page)).values()
        if all(others):  # otherwise the error suggests a name from the whole list
            return [*page, *filter(None, others)]
    return context.lists.get("builtins", lambda: client.latest("builtin"))


def _presence(evals: Iterable[DesiredEval], context: ObserveContext) -> Presence:
    project, is_ahead = context.project, context.depth.is_ahead
    needed: dict[tuple[str, str], Location] = {}
    for declared in evals:
        for key, location in needed_by(declared, context.desired):
            needed.setdefault(key, location)
    lists: dict[str, Callable[[], Iterable[Any]]] = {"agent": project.agents, "deployment": project.deployments}
    try:
        if is_ahead or len(needed) > _POINT_READS:
            gather(lambda kind: context.lists.get(kind, lists[kind], _LISTED_AHEAD if is_ahead else None), lists)
        unseen = needed.keys() - {(kind, item.name) for kind in lists for item in context.lists.so_far(kind)}
        found = gather(lambda key: (project.agent if key[0] == "agent" else project.deployment)(key[1]), unseen)
    except AzevalError as error:
        return Presence(error=error)
    return Presence({key: needed[key] for key, value in found.items() if value is None})


def _with_pinned_versions(
    observed: ObservedEvals, selected: Sequence[DesiredEval], context: ObserveContext
) -> dict[str, Sequence[EvaluatorVersion]]:
    """Adds the older versions that the files pin, or that any eval does which may be used."""
    pins = {(item.remote_evaluator, item.version or item.main_version) for each in selected for item in each.criteria}
    for each in selected:
        history = observed.histories.get(each.name)
        for revision in history.revisions if history else ():
            if revision.stamp.fingerprint == each.fingerprint or (history and revision is history.head):
                pins |= {(item.evaluator_name or "", revision.pins[item.name]) for item in revision.criteria}
        for remote in observed.unstamped_evals.get(each.remote_name, ()):
            pins |= {(item.evaluator_name or "", item.pin) for item in remote.testing_criteria}
    custom = context.desired.of(DesiredEvaluator) if context.desired.workspace.preview else {}
    unread = [
        (name, version)
        for name, version in pins
        if version
        and (name in observed.evaluators or any(is_same_object(name, other) for other in custom))
        and not observed.evaluator(name, version)
    ]
    found = dict(observed.evaluators)
    for (name, _), item in gather(
        lambda pin: context.project.evaluators.get(*pin), unread, context.depth.workers
    ).items():
        if item:
            found[name] = sorted([*found.get(name, ()), item], key=lambda known: version_order(known.version))
    return found


def _columns(
    histories: Mapping[str, RevisionHistory], selected: Sequence[DesiredEval], context: ObserveContext
) -> dict[str, RowSummary | AzevalError]:
    """A dataset that is only named is downloaded when mappings must be inferred from it."""
    states = context.observed(ObservedDatasets).states

    def is_current(declared: DesiredEval) -> bool:
        head = histories[declared.name].head.stamp if declared.name in histories else None
        return head is not None and (head.fingerprint, head.dataset) == (declared.fingerprint, declared.remote_dataset)

    def summary(name: str) -> RowSummary | AzevalError:
        current = states[name].current
        assert current
        try:
            return context.rows.scan(current).summary
        except AzevalError as error:
            return error

    unsettled = [each for each in selected if context.options.upgrade or not is_current(each)]
    names = [each.dataset for each in unsettled if each.dataset and not each.rows and states[each.dataset].current]
    return gather(summary, names, context.depth.workers)


def _last_runs(project: Project, observed: ObservedEvals, evals: Iterable[DesiredEval]) -> dict[str, datetime]:
    new = [each for each in evals if each.name not in observed.histories]
    namesakes = [observed.unstamped_evals.get(each.remote_name, ()) for each in new]
    runs = gather(project.runs.of, [remote.id for group in namesakes if len(group) > 1 for remote in group])
    return {eval_id: found[-1].created_at for eval_id, found in runs.items() if found and found[-1].created_at}
