"""Reads versions. The top-level list settles everything that is unchanged; only the rest is read in depth."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from azeval.providers.foundry.versioned import A, VersionedClient
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.owners import Owners, deciding_stamp
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import Stamp, has_stamp
from azeval.reconciler.engine.decisions import Deletable, Observed
from azeval.reconciler.engine.kind import Depth, ObserveContext
from azeval.reconciler.kinds.versioned.plan import LatestVersions

_MOST_SECOND_LOOKS = 16
_LISTED_AT_LEAST, _LISTED_PER_OBJECT = 100, 4


def read_listing(
    kind: str, client: VersionedClient[A], selected: Sequence[Declared], context: ObserveContext
) -> LatestVersions[A]:
    """Pages come one after another, so past a few it is quicker to ask for each declared name."""
    limit = None
    if not (context.options.prune or context.depth.every_version):
        if context.options.targets and len(selected) <= _MOST_SECOND_LOOKS:
            page = context.lists.get(f"some {kind}s", lambda: client.each_latest(first_page_only=True))
            return LatestVersions({item.name: item for item in page}, is_complete=False)
        limit = max(_LISTED_AT_LEAST, _LISTED_PER_OBJECT * len(selected))
    items = context.lists.get(kind, client.each_latest, limit)
    return LatestVersions({item.name: item for item in items}, is_complete=limit is None or len(items) < limit)


def surely_new(selected: Sequence[Declared], listing: LatestVersions[A], depth: Depth) -> set[str]:
    """Lists trail writes, so what they lack gets a second look. On a first plan that is all, and apply looks too."""
    new = {item.name for item in selected if item.fingerprint and item.remote_name not in listing.latest}
    return new if listing.is_complete and len(new) > _MOST_SECOND_LOOKS and not depth.every_version else set()


def surely_newest(listed_version: str) -> bool:
    """A service that compares versions as text would call 9 the latest, long after 10."""
    return not listed_version.startswith("9")


def every_version(client: VersionedClient[A], name: str, listing: LatestVersions[A]) -> list[A]:
    if listing.is_complete and name not in listing.latest and client.get(name, client.version_after(None)) is None:
        return []
    versions = client.versions(name)
    if versions and not has_stamp(versions[-1].labels):  # the list may have left it out
        versions[-1] = client.get(name, versions[-1].version) or versions[-1]
    return versions


def owned_versions(
    kind: str,
    client: VersionedClient[A],
    listed: Mapping[str, A],
    stamp_of: Callable[[A], Stamp | None],
    observed: Observed,
    context: ObserveContext,
) -> Iterator[Deletable]:
    """Every version of each undeclared name that has a version of ours."""
    desired, targets = context.desired, context.options.targets
    declared = {item.remote_name for item in desired.objects if item.kind == kind}
    owners = desired.owners
    lists_have_labels = not listed or bool(targets) or _lists_have_labels(kind, listed, context)
    ours = [item for item in observed.stamped if owners.owns(item.stamp)]
    referred_to = {address for item in ours for address in item.refers_to}.union(desired.once_declared)

    def may_be_ours(name: str) -> bool:
        """The list shows only the latest version, and somebody may have published that over one of ours."""
        if targets:
            return f"{kind}.{name}" in targets
        is_ours = owners.owns(Stamp.read(listed[name].labels))
        return is_ours or f"{kind}.{name}" in referred_to or not lists_have_labels

    def stamps(name: str) -> dict[str, Stamp | None]:
        return {
            item.version: stamp_of(item if has_stamp(item.labels) else client.get(name, item.version) or item)
            for item in client.versions(name)
        }

    names = sorted(name for name in listed if name not in declared and may_be_ours(name))
    for name, found in gather(stamps, names, context.depth.workers).items():
        last = deciding_stamp(stamp for stamp in found.values() if stamp and stamp.owner in owners.names)
        if owners.owns(last):
            for version, stamp in found.items():
                judged_by = owners.weaker(stamp or last, last)
                yield Deletable(kind, name, version, f"Version {version}", _not_ours(stamp, owners), stamp=judged_by)


def _lists_have_labels(kind: str, listed: Mapping[str, A], context: ObserveContext) -> bool:
    """Whether an entry with no tags or metadata has none. Where this list cannot tell, the project's others do."""
    if any(item.labels for item in listed.values()):
        return True
    if any(item.fingerprint and item.remote_name in listed for item in context.desired.objects if item.kind == kind):
        return False  # an apply would have stamped that one
    project = context.project
    return (
        any(item.labels for item in context.lists.get("dataset", project.datasets.each_latest))
        or any(item.labels for item in context.lists.get("evaluator", project.evaluators.each_latest))
        or any(item.metadata for item in project.evals.all())
    )


def _not_ours(stamp: Stamp | None, owners: Owners) -> str | None:
    if stamp is None:
        return "azeval did not publish it"
    return None if owners.owns(stamp) else f"it belongs to {owners.holder(stamp)}"
