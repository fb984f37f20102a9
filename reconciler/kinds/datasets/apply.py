"""Publishes or restamps one dataset version. Each write follows a fresh read and is verified by another."""

from azeval.providers.foundry.datasets import VersionTaken
from azeval.reconciler.core.stamps import PAIRS, Stamp, has_stamp, key_list
from azeval.reconciler.engine.kind import ApplyContext, raced, stamp_not_kept
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.plan import tags_after, tags_diff
from azeval.reconciler.kinds.datasets.stamp import blob_name, dataset_seal, dataset_stamp, trusted_fingerprint
from azeval.schemas.remote import DatasetVersion, newest, version_order

_STAMP_PAIRS = 7


def publish_dataset(context: ApplyContext, declared: DesiredDataset, version: str, after: DatasetVersion | None) -> str:
    """Returns the version that holds the rows; a concurrent apply may have published it."""
    assert declared.rows and declared.fingerprint
    client, name = context.project.datasets, declared.remote_name
    # The service itself refuses a first version that someone else got to first.
    latest = newest([after, *client.listed_versions(name)]) if after and not declared.version else None
    if after and latest and latest.version != after.version:
        return _verified(context, declared, latest).version
    try:
        data_uri = client.upload(name, version, blob_name(declared.fingerprint), declared.rows.content())
    except VersionTaken:
        return _verified(context, declared, client.await_listed(name, version)).version
    inherited = tags_after(declared, after)
    tags = inherited if len(inherited) + _STAMP_PAIRS <= PAIRS else declared.tags
    stamp = _new_stamp(context, declared, version, data_uri)
    client.register(name, version, data_uri, stamp.onto(tags, f"Dataset `{name}`"))
    listing = client.await_listing(name, version)
    floor = version_order(after.version if after else "")
    others = [key for key in listing if key != version and version_order(key) > floor]
    if others and not declared.version:
        raise raced(f"Version {version} of `{name}` was published, and so was version {others[-1]}")
    stored = _verified(context, declared, listing[version])
    if context.owners.owns(Stamp.read(stored.tags)):
        _stamp(context, declared, stored, highest=version == max(listing, key=version_order), sent=True)
    return version


def restamp_dataset(
    context: ApplyContext, declared: DesiredDataset, planned: DatasetVersion, *, highest: bool = False
) -> DatasetVersion:
    """For a version that is known to hold the declared rows. `highest` says that no version outranks it."""
    client = context.project.datasets
    current = client.get(planned.name, planned.version)
    if current is None or current.data_uri != planned.data_uri:  # setting tags is an upsert, and would revive it
        raise raced(f"Version {planned.version} of `{planned.name}` was deleted or replaced")
    _stamp(context, declared, current, highest=highest, sent=False)
    stored = client.get(planned.name, planned.version) or current
    if not has_stamp(stored.tags):
        raise stamp_not_kept(f"dataset `{planned.name}`")
    if tags_diff(stored, declared):
        _stamp(context, declared, stored, highest=highest, sent=True)
    return stored


def _stamp(
    context: ApplyContext, declared: DesiredDataset, stored: DatasetVersion, *, highest: bool, sent: bool
) -> None:
    """Once the declared tags are `sent`, any difference from them is what the service made of them."""
    changes = tags_diff(stored, declared) if sent else []
    stamp = _new_stamp(context, declared, stored.version, stored.data_uri).accepting(changes)
    tags = stamp.marked(highest="yes" if highest else "").onto(tags_after(declared, stored), f"Dataset `{stored.name}`")
    context.project.datasets.set_tags(stored, tags)
    context.warn_of_stored(declared, [change.path for change in changes])


def _new_stamp(context: ApplyContext, declared: DesiredDataset, version: str, data_uri: str) -> Stamp:
    seal = dataset_seal(declared.tags, data_uri)
    stamp = context.stamp(declared.fingerprint, version=version, keys=key_list(declared.tags), seal=seal)
    return stamp.made(context.project.clock.now())


def _verified(context: ApplyContext, declared: DesiredDataset, stored: DatasetVersion) -> DatasetVersion:
    if not _is_declared(dataset_stamp(stored), declared):
        stored = context.project.datasets.get(stored.name, stored.version) or stored
    if _is_declared(dataset_stamp(stored), declared):
        return stored
    if trusted_fingerprint(context.rows, stored) != declared.fingerprint:
        raise raced(f"Version {stored.version} of `{stored.name}` was published with other rows")
    return restamp_dataset(context, declared, stored)


def _is_declared(stamp: Stamp | None, declared: DesiredDataset) -> bool:
    return stamp is not None and stamp.fingerprint == declared.fingerprint
