"""Publishes or restamps one dataset version. Each write follows a fresh read and is verified by another."""

from collections.abc import Mapping

from providers.foundry.datasets import VersionTaken
from reconciler.core.stamps import PAIRS, Stamp, has_stamp, key_list
from reconciler.engine.kind import ApplyContext, raced, stamp_not_kept
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.datasets.plan import tags_after
from reconciler.kinds.datasets.stamp import blob_name, dataset_seal, dataset_stamp, trusted_fingerprint
from schemas.remote import DatasetVersion, newest, version_order

_STAMP_PAIRS = 7


def publish_dataset(context: ApplyContext, declared: DesiredDataset, version: str, after: DatasetVersion | None) -> str:
    """Returns the version that holds the rows; a concurrent apply may have published it."""
    assert declared.rows and declared.fingerprint
    client, name = context.project.datasets, declared.name
    # The service itself refuses a first version that someone else got to first.
    latest = newest([after, *client.listed_versions(name)]) if after else None
    if after and latest and latest.version != after.version:
        return _verified(context, declared, latest)
    try:
        data_uri = client.upload(name, version, blob_name(declared.fingerprint), declared.rows.content())
    except VersionTaken:
        return _verified(context, declared, client.await_listed(name, version))
    inherited = tags_after(declared, after)
    tags = inherited if len(inherited) + _STAMP_PAIRS <= PAIRS else declared.tags
    client.register(name, version, data_uri, _stamped(context, declared, version, data_uri, tags))
    listing = client.await_listing(name, version)
    floor = version_order(after.version if after else "")
    if not declared.version and (others := [key for key in listing if key != version and version_order(key) > floor]):
        raise raced(f"Version {version} of `{name}` was published, and so was version {others[-1]}")
    return _verified(context, declared, listing[version])


def restamp_dataset(context: ApplyContext, declared: DesiredDataset, planned: DatasetVersion) -> None:
    """For a version that is known to hold the declared rows."""
    client = context.project.datasets
    current = client.get(planned.name, planned.version)
    if current is None or current.data_uri != planned.data_uri:  # setting tags is an upsert, and would revive it
        raise raced(f"Version {planned.version} of `{planned.name}` was deleted or replaced")
    client.set_tags(
        current, _stamped(context, declared, current.version, current.data_uri, tags_after(declared, current))
    )
    if not has_stamp((client.get(planned.name, planned.version) or current).tags):
        raise stamp_not_kept(f"dataset `{planned.name}`")


def _stamped(
    context: ApplyContext, declared: DesiredDataset, version: str, data_uri: str, tags: Mapping[str, str]
) -> dict[str, str]:
    seal = dataset_seal(declared.tags, data_uri)
    stamp = context.stamp(declared.fingerprint, version=version, keys=key_list(declared.tags), seal=seal)
    return stamp.onto(tags, f"Dataset `{declared.name}`")


def _verified(context: ApplyContext, declared: DesiredDataset, stored: DatasetVersion) -> str:
    client, version = context.project.datasets, stored.version
    if not _is_declared(dataset_stamp(stored), declared):
        stored = client.get(declared.name, version) or stored
    if _is_declared(dataset_stamp(stored), declared):
        return version
    if trusted_fingerprint(context.rows, stored) != declared.fingerprint:
        raise raced(f"Version {version} of `{declared.name}` was published with other rows")
    restamp_dataset(context, declared, stored)
    return version


def _is_declared(stamp: Stamp | None, declared: DesiredDataset) -> bool:
    return stamp is not None and stamp.fingerprint == declared.fingerprint
