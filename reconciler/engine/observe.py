"""Reads a project, all kinds side by side."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.engine.decisions import Observation, Observed
from azeval.reconciler.engine.desired import select
from azeval.reconciler.engine.kind import Depth, Graph, Kind, ObserveContext
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.plan import PlanOptions


def observe(
    project: Project,
    rows: RemoteRows,
    desired: Graph,
    options: PlanOptions,
    depth: Depth,
    lists: Lists | None = None,
) -> Observed:
    selected = [item for item in select(desired, options.targets) if not item.is_left_out]
    results: dict[str, Future[Observation]] = {kind.name: Future() for kind in desired.kinds}
    context = ObserveContext(
        project, rows, desired, options, depth, lambda name: results[name].result(), lists or Lists()
    )

    def observe_kind(kind: Kind[Any]) -> None:
        try:
            results[kind.name].set_result(kind.observe([item for item in selected if item.kind == kind.name], context))
        except BaseException as error:  # the kinds that wait for this one must end too
            results[kind.name].set_exception(error)
            raise

    gather(observe_kind, desired.kinds, len(desired.kinds))
    observed = Observed(project.endpoint.label, {name: result.result() for name, result in results.items()})
    if not options.prune:
        return observed
    observed = replace(observed, stamped=[item for kind in desired.kinds for item in kind.stamped(observed)])
    owned = gather(lambda kind: list(kind.owned(observed, context)), desired.kinds)
    deletable = [
        replace(part, kept=context.why_spared(part.address, part.stamp) or part.kept)
        for parts in owned.values()
        for part in parts
        if not options.targets or part.address in options.targets
    ]
    uses = gather(lambda kind: list(kind.uses(deletable, context)), desired.kinds if deletable else ())
    return replace(observed, deletable=deletable, uses=[use for found in uses.values() for use in found])
