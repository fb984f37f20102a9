"""Reads the project's custom evaluators."""

from collections.abc import Sequence

from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.kind import ObserveContext
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import UNCONFIRMED, evaluator_stamp, was_overwritten
from azeval.reconciler.kinds.evaluators.plan import ObservedEvaluators
from azeval.reconciler.kinds.versioned.observe import every_version, read_listing, surely_new, surely_newest
from azeval.reconciler.kinds.versioned.plan import LatestVersions
from azeval.schemas.remote import EvaluatorVersion


def observe_evaluators(selected: Sequence[DesiredEvaluator], context: ObserveContext) -> ObservedEvaluators:
    by_name = {item.name: item for item in selected}
    listing = read_listing("evaluator", context.project.evaluators, selected, context)
    new = surely_new(selected, listing, context.depth)

    def read(name: str) -> list[EvaluatorVersion]:
        declared = by_name[name]
        return [] if name in new else _versions(declared, listing, context)

    return ObservedEvaluators(listing, gather(read, by_name, context.depth.workers))


def _versions(
    declared: DesiredEvaluator, listing: LatestVersions[EvaluatorVersion], context: ObserveContext
) -> list[EvaluatorVersion]:
    client, name = context.project.evaluators, declared.remote_name
    listed = listing.latest.get(name) or (None if listing.is_complete else client.newest(name))
    if listed and _settles(listed, declared) and not context.depth.every_version:
        return [listed]
    versions = every_version(client, name, listing)
    if versions and (was_overwritten(versions[-1]) or _is_unconfirmed(versions[-1])):  # the list may be behind
        versions[-1] = client.get(name, versions[-1].version) or versions[-1]
    return versions


def _settles(listed: EvaluatorVersion, declared: DesiredEvaluator) -> bool:
    if not surely_newest(listed.version) or declared.version not in (None, listed.version):
        return False
    if declared.definition is None:
        return True
    stamp = evaluator_stamp(listed)
    return stamp is not None and stamp.fingerprint == declared.fingerprint and not _is_unconfirmed(listed)


def _is_unconfirmed(remote: EvaluatorVersion) -> bool:
    return Stamp.read(remote.metadata).mark("stored") == UNCONFIRMED
