"""What to do about one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from azeval.reconciler.core.diffs import diff_fields
from azeval.reconciler.core.stamps import Stamp, key_list, without_stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.decisions import Decision, Observation, PlanInput
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import claimed_fingerprint, dataset_stamp
from azeval.reconciler.kinds.versioned.plan import (
    LatestVersions,
    Newest,
    decide_absent,
    decide_named_only,
    decide_present,
    decide_shared,
)
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import FieldChange, Finding, Notice
from azeval.schemas.remote import DatasetVersion, next_number, version_order
from azeval.schemas.secrets import hidden


@dataclass(frozen=True)
class DatasetState:
    versions: Sequence[DatasetVersion] = ()  # oldest first; the newest alone where that settles the matter
    current: DatasetVersion | None = None  # the newest, or the pinned version, or the one that a new pin would follow
    fingerprint: str | None = None  # of `current`
    unreadable: AzevalError | None = None  # why a download that was needed failed


@dataclass(frozen=True)
class ObservedDatasets(Observation):
    kind = "dataset"
    listing: LatestVersions[DatasetVersion] = field(default_factory=LatestVersions)
    states: Mapping[str, DatasetState] = field(default_factory=dict)  # by declared name


def decide_dataset(declared: DesiredDataset, inputs: PlanInput) -> Decision:
    observed = inputs.observed.of(ObservedDatasets)
    state = observed.states[declared.name]
    if declared.shared_version:
        return _shared(declared, state)
    if declared.rows is None:
        return decide_named_only(declared, state.current, list(observed.listing.latest), inputs)
    if state.current is None:
        decision = decide_absent(declared, declared.version or "1.0")
    else:
        decision = decide_present(declared, _newest(declared, state, state.current, inputs), inputs)
        if declared.version and declared.version != state.current.version:
            # A new pinned version needs nothing from the one before it, but must not bury somebody's work.
            if decision.change.reason not in ("conflict", "overwrite_drift"):
                decision = decide_absent(declared, declared.version)
        elif declared.version and state.fingerprint != declared.fingerprint:
            decision = _refuse_fixed_version(decision, declared, state, inputs)
    notices = _other_latest(declared, state, observed.listing.latest.get(declared.remote_name), inputs)
    return replace(
        decision.amended(row_count=declared.rows.summary.count), notices=notices, unreadable=state.unreadable
    )


def _shared(declared: DesiredDataset, state: DatasetState) -> Decision:
    decision = replace(decide_shared(declared), unreadable=state.unreadable)
    if state.fingerprint in (None, declared.fingerprint):
        return decision
    detail = f"Main's version {declared.shared_version}, which this preview shares, was overwritten in place."
    return replace(decision, findings=[Finding(address=declared.address, finding="content_changed", detail=detail)])


def tags_after(declared: DesiredDataset, remote: DatasetVersion | None) -> dict[str, str]:
    """The declared tags over everyone else's. A key that the files once declared and no longer do is removed."""
    if remote is None:
        return dict(declared.tags)
    dropped = Stamp.read(remote.tags).declared_keys
    return {**{key: value for key, value in without_stamp(remote.tags).items() if key not in dropped}, **declared.tags}


def _newest(declared: DesiredDataset, state: DatasetState, current: DatasetVersion, inputs: PlanInput) -> Newest:
    stamp = dataset_stamp(current)
    overwritten = stamp is not None and stamp.fingerprint != state.fingerprint
    older = [item for item in reversed(state.versions) if item.version != current.version]
    same = [item for item in older if claimed_fingerprint(item) == declared.fingerprint]
    return Newest(
        remote=current,
        fingerprint=state.fingerprint,
        stamp=None if overwritten else stamp,
        claimed=Stamp.read(current.tags),
        keys=key_list(declared.tags),
        following=declared.version or f"{next_number(current)}.0",
        same_as=same[0].version if same else None,
        ours_same_as=next((item.version for item in same if inputs.desired.owners.owns(dataset_stamp(item))), None),
        ours_before=any(inputs.desired.owners.owns(Stamp.read(item.tags)) for item in older),
        overwritten=overwritten,
        in_place_diff=Stamp.read(current.tags).unaccepted(tags_diff(current, declared)),
    )


def tags_diff(remote: DatasetVersion, declared: DesiredDataset) -> list[FieldChange]:
    return diff_fields({"tags": without_stamp(remote.tags)}, {"tags": hidden(tags_after(declared, remote))})


def _refuse_fixed_version(
    decision: Decision, declared: DesiredDataset, state: DatasetState, inputs: PlanInput
) -> Decision:
    how = "has other rows" if state.fingerprint else f"cannot be read ({state.unreadable})"
    detail = f"Version {declared.version} of `{declared.name}` already exists and {how}."
    fix = "Raise `version`, or remove it to let azeval number the versions. A published version is never replaced."
    inputs.diagnostics.error(declared.entry.at("version"), detail, fix)
    name = decision.findings[0].finding
    finding = Finding(
        address=declared.address,
        finding=name,
        detail=f"{detail} {fix}",
        resolve=[command("apply") if name == "unapplied" else command("pull", declared.address)],
    )
    change = decision.change.model_copy(
        update={"action": "none", "reason": "conflict", "after": decision.change.before}
    )
    return replace(decision, change=change, findings=[finding])


def _other_latest(
    declared: DesiredDataset, state: DatasetState, latest: DatasetVersion | None, inputs: PlanInput
) -> list[Notice]:
    """For when the service's latest version is somebody else's, and is not the one that the rule looked at."""
    if not latest or not state.current or inputs.desired.owners.owns(Stamp.read(latest.tags)):
        return []
    if declared.version and version_order(latest.version) > version_order(state.current.version):
        detail = f"Version {latest.version} was published elsewhere; the files pin {declared.version}."
        return [Notice(address=declared.address, notice="newer_version", detail=detail)]
    if not declared.version and version_order(latest.version) < version_order(state.current.version):
        detail = (
            f"The service calls {latest.version} the latest version; azeval uses the highest, {state.current.version}."
        )
        return [Notice(address=declared.address, notice="unordered_version", detail=detail)]
    return []
