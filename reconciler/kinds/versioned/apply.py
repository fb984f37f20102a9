"""Writes that datasets and evaluators share."""

from collections.abc import Callable

from azeval.providers.foundry.versioned import A, VersionedClient
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.kind import ApplyContext


def hand_over(
    client: VersionedClient[A],
    newest: A | None,
    stamp_of: Callable[[A], Stamp | None],
    write: Callable[[A, dict[str, str]], object],
    context: ApplyContext,
) -> None:
    """Every version moves to the new owner, or a later prune would take the earlier ones for somebody else's."""
    owners = context.owners
    if newest is None or not owners.must_hand_over(Stamp.read(newest.labels)):
        return
    for listed in client.versions(newest.name):
        current = client.get(listed.name, listed.version)
        if current and (stamp := stamp_of(current)) and owners.must_hand_over(stamp):
            write(current, owners.handed_over(stamp).onto(current.labels, f"`{current.name}`"))
