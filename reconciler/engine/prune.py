"""Which of our undeclared objects can be deleted, because nothing that stays needs them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from azeval.reconciler.config.sections import earlier_value
from azeval.reconciler.config.workspace import DEFAULT_OWNER
from azeval.reconciler.core.owners import Owners, if_moved, if_ours
from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.decisions import Decision, Deletable, Observed, Use
from azeval.reconciler.engine.kind import Graph
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import UNPROVED, Change, Notice, PlanOptions

PartKey = tuple[str, str]  # an address, and one of its versions or ids


def check_can_prune(desired: Graph) -> None:
    if desired.owner == DEFAULT_OWNER:
        message = "Deleting needs an owner: every project without one shares `default`, and its objects."
        raise AzevalError(message, "Set `owner:` in azeval.yaml, or `name:` in azure.yaml.", code="no_owner")
    if len(desired.cut_short) == len(desired.kinds):
        message = "The config is empty, so pruning would delete everything that it ever declared."
        raise AzevalError(message, "If that is what you want, write `evals: []` in it.", code="empty_config")


def reasons_to_keep(
    desired: Graph, observed: Observed, planned: Collection[PartKey] | None = None
) -> dict[Deletable, str | None]:
    """None for each part that can go, dependants first. With `planned`, no other part goes."""
    uses: dict[tuple[str, str | None], list[Use]] = defaultdict(list)
    for use in observed.uses:
        uses[use.kind, use.name].append(use)
    reasons: dict[Deletable, str | None] = {}
    going: set[tuple[str, str]] = set()
    for kind in reversed(desired.kinds):
        for part in (part for part in observed.deletable if part.kind == kind.name):
            users = (*uses[part.kind, part.name], *uses[part.kind, None])
            needed = next((use.reason for use in users if use.needs(part) and use.holder not in going), None)
            unplanned = planned is not None and (part.address, part.id) not in planned
            reasons[part] = part.kept or needed or ("the plan did not show it" if unplanned else None)
            if reasons[part] is None:
                going.add((part.kind, part.id))
    return reasons


def deletions(desired: Graph, reasons: Mapping[Deletable, str | None], options: PlanOptions) -> Iterator[Decision]:
    free: dict[str, list[Deletable]] = defaultdict(list)
    for part in (part for part, reason in reasons.items() if reason is None):
        free[part.address].append(part)
    for address, parts in free.items():
        first = parts[0]
        if first.kind in desired.cut_short:
            section = desired.kind(first.kind).section
            message = f"There is nothing under `{section}:`, as if a file was cut short, so {address} is not pruned."
            raise AzevalError(message, f"If you mean it, write `{section}: []`.", code="empty_config")
        change = Change(
            address=address,
            kind=first.kind,
            name=first.name,
            action="delete",
            reason="destroy" if options.destroy else first.reason,
            deletes=[part.id for part in parts],
            notes=[f"{part.label} goes with {part.loses}." for part in parts if part.loses],
        )
        yield Decision(change)


def kept_notices(reasons: Mapping[Deletable, str | None], owners: Owners, options: PlanOptions) -> Iterator[Notice]:
    for part, reason in reasons.items():
        if reason:
            notice = UNPROVED if owners.is_unproved(part.stamp) else "kept"
            yield Notice(address=part.address, notice=notice, detail=f"{part.label} is kept: {reason}.")
    if options.destroy and not options.delete_runs and any(part.loses for part in reasons):
        detail = f"`{command('destroy', '--delete-runs')}` also deletes the evals that have runs, and what those pin."
        yield Notice(address="eval.*", notice="has_runs", detail=detail)


def undeclared_notices(desired: Graph, observed: Observed, explained: Collection[str]) -> Iterator[Notice]:
    """From the top-level lists alone, so it costs no request."""
    # Every project without an owner shares `default`, so those objects may well be someone else's.
    if desired.owner == DEFAULT_OWNER:
        return
    addresses: set[str] = set()
    for kind in desired.kinds:
        ours = {item.name for item in kind.stamped(observed) if desired.owners.owns(item.stamp)}
        addresses.update(f"{kind.name}.{name}" for name in ours.difference(kind.claimed(desired, observed)))
    for address in sorted(addresses.difference(explained)):
        detail = f"It is no longer declared. `{command('plan', '--prune')}` shows whether it can be deleted."
        yield Notice(address=address, notice="undeclared", detail=detail)


def other_repositories(desired: Graph, observed: Observed) -> Iterator[Notice]:
    """Two repositories made from one template have one owner's name. So has a repository before and after a move."""
    owners = desired.owners
    stamps = [item.stamp for kind in desired.kinds for item in kind.stamped(observed)]
    for name in sorted(
        {stamp.repository for stamp in stamps if stamp.owner in owners.names and not owners.owns(stamp)}
    ):
        detail = (
            f"The repository `{name}` has objects under this owner's name too, which are left alone. {if_moved(name)} "
            "and apply. Otherwise give one of the two another `owner`."
        )
        yield Notice(address=f"owner.{desired.owner}", notice="other_repository", detail=detail)


def check_first_use(desired: Graph, observed: Observed, *, writes: bool) -> None:
    """Until a stamp names this repository, makes sure whose the objects under its owner's name are.

    After a move, starting afresh would drop every baseline and leave the monitors billing.
    """
    owners = desired.owners
    names = {split_owner(name).main for name in owners.names}
    stamped = [item.stamp for kind in desired.kinds for item in kind.stamped(observed)]
    stamps = [stamp for stamp in stamped if split_owner(stamp.owner).main in names]
    if not stamps:
        _check_name_is_unchanged(desired, stamped)
    if any(stamp.repository and owners.is_our_repository(stamp) is not False for stamp in stamps):
        return
    otherwise = "Otherwise give this project another `owner`."
    if moved := next((each for each in stamps if each.repository and owners.has_commit(each) is not False), None):
        message = f"The repository `{moved.repository}` applied this owner's objects, and this may be it, renamed."
        raise AzevalError(message, f"{if_moved(moved.repository)}. {otherwise}", code="other_repository")
    earlier = [stamp for stamp in stamps if stamp.commit and not stamp.repository]
    if writes and earlier and all(owners.is_unproved(each) and owners.has_commit(each) is False for each in earlier):
        message = "This repository has none of the commits that applied this owner's objects."
        raise AzevalError(message, f"{if_ours(earlier[0])}. {otherwise}", code="other_repository")


def _check_name_is_unchanged(desired: Graph, stamps: Iterable[Stamp]) -> None:
    """Whoever changes `name` in azure.yaml seldom knows that it is the owner too."""
    manifest, git = desired.workspace.manifest, desired.owners.repository
    if desired.settings.owner or not (git and manifest and manifest.name):
        return
    commits = {stamp.owner: stamp.commit for stamp in stamps if stamp.repository in ("", git.name)}
    for owner, commit in commits.items():
        name = git.has_commit(commit) and earlier_value(git.text_at(commit, manifest.path), manifest.path, "name")
        if name and owner == desired.owner.replace(manifest.name, str(name), 1):
            message = f"`name` in {manifest.path.name} has changed, and this config's objects belong to `{owner}`."
            fix = f"Add `{owner}` to `previous_owners` in azeval.yaml. To leave them running, set `owner` there."
            raise AzevalError(message, fix, code="owner_changed")
