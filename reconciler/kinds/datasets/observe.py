"""Reads the project's datasets. A version is downloaded only when it does not say which rows it holds."""

from collections.abc import Sequence
from dataclasses import replace

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.engine.kind import Depth, ObserveContext
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.plan import DatasetState, ObservedDatasets
from azeval.reconciler.kinds.datasets.stamp import claimed_fingerprint, dataset_stamp
from azeval.reconciler.kinds.versioned.observe import every_version, read_listing, surely_new, surely_newest
from azeval.reconciler.kinds.versioned.plan import LatestVersions
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import DatasetVersion, newest, version_order


def observe_datasets(selected: Sequence[DesiredDataset], context: ObserveContext) -> ObservedDatasets:
    by_name = {item.name: item for item in selected}
    listing = read_listing("dataset", context.project.datasets, selected, context)
    new = surely_new(selected, listing, context.depth)

    def read(name: str) -> DatasetState:
        declared = by_name[name]
        if declared.shared_version and context.depth.every_blob:
            return _read(replace(declared, version=declared.shared_version), listing, context)
        return DatasetState() if name in new or declared.shared_version else _read(declared, listing, context)

    return ObservedDatasets(listing, gather(read, by_name, context.depth.workers))


def _read(declared: DesiredDataset, listing: LatestVersions[DatasetVersion], context: ObserveContext) -> DatasetState:
    versions = _versions(context.project, declared, listing, context.depth)
    current = newest(versions)
    if current is None or declared.rows is None:
        return DatasetState(versions, current)
    claimed = claimed_fingerprint(current)
    if claimed and not context.depth.every_blob:
        return DatasetState(versions, current, claimed)
    try:
        return DatasetState(versions, current, context.rows.fingerprint(current))
    except AzevalError as error:
        return DatasetState(versions, current, claimed, unreadable=error)


def _versions(
    project: Project, declared: DesiredDataset, listing: LatestVersions[DatasetVersion], depth: Depth
) -> list[DatasetVersion]:
    """Up to the version that the files pin, or else the highest."""
    client, name = project.datasets, declared.remote_name
    listed = listing.latest.get(name)
    if listed and _settles(listed, declared) and not depth.every_version:
        return [listed]
    if not declared.version:
        return every_version(client, name, listing)
    if exact := client.get(name, declared.version):
        return [exact]
    if declared.rows is None:
        return []
    below = [item for item in client.versions(name) if version_order(item.version) < version_order(declared.version)]
    return [*below[:-1], client.get(name, below[-1].version) or below[-1]] if below else []


def _settles(listed: DatasetVersion, declared: DesiredDataset) -> bool:
    """The service's latest is the last one written, so only our own stamp can say that it is also the highest."""
    stamp = dataset_stamp(listed)
    if declared.rows and not (stamp and stamp.fingerprint == declared.fingerprint):
        return False
    if declared.version:
        return listed.version == declared.version
    return surely_newest(listed.version) and (declared.rows is None or bool(stamp and stamp.mark("highest")))
