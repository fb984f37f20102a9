"""The rule that datasets and evaluators share: after an apply, the newest version holds the declared content."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from azeval.reconciler.core.declared import Declared, InPreview
from azeval.reconciler.core.diffs import reversed_diff
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.engine.decisions import NEVER_APPLIED, Decision, PlanInput, change_of, finding_of
from azeval.schemas.plan import Action, Change, FieldChange, Finding, FindingName, Notice, Reason, State
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion

D = TypeVar("D", bound=Declared)
V = TypeVar("V", DatasetVersion, EvaluatorVersion)


@dataclass(frozen=True)
class LatestVersions(Generic[V]):
    """Everybody's latest versions, by name."""

    latest: Mapping[str, V] = field(default_factory=dict)
    is_complete: bool = True

    def notices(self, kind: str, inputs: PlanInput) -> Iterator[Notice]:
        if not self.is_complete and not inputs.options.targets:
            detail = (
                f"The project has many {kind}s, so this plan did not search them for undeclared ones of ours. "
                "`azeval drift` and `azeval plan --prune` do."
            )
            yield Notice(address=f"{kind}.*", notice="not_searched", detail=detail)


@dataclass(frozen=True)
class Newest:
    """The newest remote version, set against the declaration."""

    remote: DatasetVersion | EvaluatorVersion
    fingerprint: str | None  # None when its rows could not be read
    stamp: Stamp | None  # only if it matches the version and its content
    claimed: Stamp  # whatever is written on it
    keys: str  # what `Stamp.keys` should be
    following: str  # the version that a publish would add
    same_as: str | None  # an older version that has the declared content
    ours_before: bool  # whether an older version is ours
    overwritten: bool  # whether its content changed under a stamp written for it
    in_place_diff: Sequence[FieldChange]
    ours_same_as: str | None = None  # as `same_as`, among the versions that are ours
    unconfirmed: bool = False  # whether the apply that published it ended before reading it back
    content_diff: Sequence[FieldChange] = ()  # from the remote to the files
    authorship: dict[str, Any] = field(default_factory=dict)

    @property
    def version(self) -> str:
        return self.remote.version


@dataclass(frozen=True)
class VersionDecision(Decision):
    shareable: str | None = None  # a stamped version that has the declared content


def shared_or_own(declared: D, own: InPreview, on_main: Decision | None) -> D:
    """A preview publishes only content that main does not hold."""
    if declared.fingerprint is None:
        return declared
    if isinstance(on_main, VersionDecision) and on_main.shareable:
        own = replace(own, remote_name=declared.name, shared_version=on_main.shareable)
    elif on_main and on_main.change.action in ("create", "new_version") and on_main.change.after:
        own = replace(own, next_in_main=on_main.change.after.version)
    return replace(declared, in_preview=own)


def decide_shared(declared: Declared) -> Decision:
    state = State(version=declared.shared_version, fingerprint=declared.fingerprint)
    return Decision(change_of(declared, "none", "shared", before=state, after=state), declared)


def decide_absent(declared: Declared, version: str) -> Decision:
    change = change_of(declared, "create", "not_found", after=State(version=version, fingerprint=declared.fingerprint))
    return Decision(change, declared, findings=[finding_of(declared, "missing", "It is not in the project.")])


def decide_named_only(
    declared: Declared,
    remote: DatasetVersion | EvaluatorVersion | None,
    others: Sequence[str],
    inputs: PlanInput,
) -> Decision:
    """An entry with only a name is read and never written."""
    if remote:
        state = State(version=remote.version)
        return Decision(change_of(declared, "none", "external", before=state, after=state), declared, remote)
    key = "file" if declared.kind == "dataset" else "source"
    publish = command(declared.kind, "create", declared.name, "--from-file", "FILE")
    if declared.pin:
        detail, fix = f"Version {declared.pin} of `{declared.name}` is not in the project.", "Pin one that is."
    else:
        detail = f"`{declared.name}` has no {key} and is not in the project."
        fix = f"{did_you_mean(declared.name, others, '')} Add `{key}:`, or publish it: `{publish}`".strip()
        if declared.kind == "dataset":
            fix += f" (or generate it: `{command('generate', '--dataset', '--dataset-name', declared.name)}`)"
    inputs.diagnostics.error(declared.entry.at("version", "name"), detail, fix)
    finding = Finding(address=declared.address, finding="missing", detail=detail, resolve=[publish])
    return Decision(change_of(declared, "none", "not_found"), declared, findings=[finding])


def decide_present(declared: Declared, newest: Newest, inputs: PlanInput) -> Decision:
    same = newest.fingerprint == declared.fingerprint
    action, reason, notes, finding = (_same_content if same else _other_content)(declared, newest, inputs)
    before = State(version=newest.version, fingerprint=newest.fingerprint)
    publishing = action == "new_version"
    labels = newest.remote.labels
    change = change_of(
        declared,
        action,
        reason,
        before=before,
        after=State(version=newest.following, fingerprint=declared.fingerprint) if publishing else before,
        diff=[] if action == "none" else [*newest.content_diff, *newest.in_place_diff],
        notes=notes,
        remote_digest=digest(
            [newest.version, newest.fingerprint, labels, [item.before for item in newest.in_place_diff]]
        ),
    )
    shareable = newest.version if same and newest.stamp else newest.ours_same_as
    return VersionDecision(change, declared, newest.remote, findings=[finding] if finding else [], shareable=shareable)


_Ruling = tuple[Action, Reason, list[str], Finding | None]


def _same_content(declared: Declared, newest: Newest, inputs: PlanInput) -> _Ruling:
    stamp, version = newest.stamp, newest.version
    if stamp is None:
        if newest.overwritten:
            name: FindingName = "content_changed"
            detail = f"Version {version} was overwritten in place, with what the files now declare."
        else:
            name = "foreign_version" if newest.ours_before else "metadata_changed"
            detail = f"Version {version} has the declared content, but no stamp from azeval."
        return "adopt", "unstamped", [], finding_of(declared, name, detail, **newest.authorship)
    owners = inputs.desired.owners
    if not owners.owns(stamp):
        note = f"Version {version} has this content and belongs to {owners.holder(stamp)}."
        return "none", "other_owner", [note], None
    if owners.must_hand_over(stamp):
        previous = stamp.repository if stamp.owner == owners.current else stamp.owner
        detail = f"Version {version} is still stamped for the previous owner `{previous}`."
        return "update", "owner_changed", [detail], finding_of(declared, "unapplied", detail)
    if newest.unconfirmed:
        detail = f"The apply that published version {version} was interrupted before it could finish the stamp."
        return "update", "unconfirmed", [detail], finding_of(declared, "unapplied", detail)
    if not newest.in_place_diff and stamp.keys == newest.keys:
        return "none", "up_to_date", [], None
    if stamp.seals(declared.in_place_fields):
        detail, diff = f"Version {version} was edited in the project.", reversed_diff(newest.in_place_diff)
        finding = finding_of(declared, "metadata_changed", detail, diff=diff, **newest.authorship)
    else:
        finding = finding_of(declared, "unapplied", NEVER_APPLIED, diff=newest.in_place_diff)
    return "update", "metadata_changed", [], finding


def _other_content(declared: Declared, newest: Newest, inputs: PlanInput) -> _Ruling:
    stamp, version = newest.stamp, newest.version
    if stamp and inputs.desired.owners.owns(stamp):
        notes = [f"Goes back to the content of version {newest.same_as}."] if newest.same_as else []
        if stamp.commit:
            notes.append(f"Replaces what commit {stamp.commit[:12]} applied.")
        detail = f"Version {version} is ours, but the files differ from it."
        finding = finding_of(declared, "unapplied", detail, diff=newest.content_diff)
        return "new_version", "reverted" if newest.same_as else "content_changed", notes, finding

    resolve = [command("pull", declared.address), command("apply", "--overwrite-drift", "--target", declared.address)]
    if declared.in_preview:  # `pull` takes only main's
        del resolve[0]
    if stamp:
        # Pulling would undo the edit, and overwriting would take the object from its owner.
        resolve, holder = [], inputs.desired.owners.holder(stamp)
        detail = (
            f"Version {version} belongs to {holder} and differs from the files. If both projects declare it, "
            f"`{stamp.owner}` must apply this content first. To use whatever it publishes, declare only the name."
        )
    elif newest.overwritten:
        detail = f"Version {version} was overwritten in place after azeval published it."
    else:
        copied = f" (its stamp was copied from version {newest.claimed.version})" if newest.claimed.version else ""
        how = "differs from the files" if newest.fingerprint else "its rows cannot be read"
        detail = f"Version {version} was not published by an apply{copied}, and {how}."
    overwrite = inputs.options.overwrite_drift
    finding = Finding(
        address=declared.address,
        finding="content_changed" if newest.overwritten else "foreign_version",
        detail=detail,
        conflict=not overwrite,
        diff=reversed_diff(newest.content_diff),
        resolve=resolve,
        **newest.authorship,
    )
    if overwrite:
        return "new_version", "overwrite_drift", [f"{detail} It stays in the version history."], finding
    return "none", "conflict", [], finding


def with_version(change: Change, version: str) -> Change:
    """The service may give another number than the plan predicted."""
    assert change.after
    return change.model_copy(update={"after": change.after.model_copy(update={"version": version})})
