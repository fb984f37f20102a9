"""What to do about one dataset."""

from dataclasses import replace

from reconciler.core.diffs import diff_fields
from reconciler.core.stamps import Stamp, key_list, without_stamp
from reconciler.core.suggestions import command
from reconciler.engine.decisions import Decision, PlanInput
from reconciler.engine.observed import DatasetState
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.datasets.stamp import claimed_fingerprint, dataset_stamp
from reconciler.kinds.versioned import Newest, decide_absent, decide_named_only, decide_present
from schemas.plan import FieldChange, Finding, Notice
from schemas.remote import DatasetVersion, next_number, version_order


def decide_dataset(declared: DesiredDataset, inputs: PlanInput) -> Decision:
    state = inputs.observed.datasets[declared.name]
    if declared.rows is None:
        return decide_named_only(declared, state.current, list(inputs.observed.listed_datasets), inputs)
    if state.current is None:
        decision = decide_absent(declared, declared.version or "1.0")
    else:
        decision = decide_present(declared, _newest(declared, state, state.current, inputs), inputs)
        if declared.version and state.fingerprint != declared.fingerprint:
            decision = _refuse_fixed_version(decision, declared, state, inputs)
    change = decision.change.model_copy(update={"row_count": declared.rows.summary.count})
    return replace(decision, change=change, notices=_unordered_versions(declared, state, inputs))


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
    return Newest(
        remote=current,
        fingerprint=state.fingerprint,
        stamp=None if overwritten else stamp,
        claimed=Stamp.read(current.tags),
        keys=key_list(declared.tags),
        following=f"{next_number(current)}.0",
        same_as=next((item.version for item in older if claimed_fingerprint(item) == declared.fingerprint), None),
        ours_before=any(Stamp.read(item.tags).owner in inputs.desired.owners for item in older),
        overwritten=overwritten,
        in_place_diff=Stamp.read(current.tags).unaccepted(tags_diff(current, declared)),
    )


def tags_diff(remote: DatasetVersion, declared: DesiredDataset) -> list[FieldChange]:
    return diff_fields({"tags": without_stamp(remote.tags)}, {"tags": tags_after(declared, remote)})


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


def _unordered_versions(declared: DesiredDataset, state: DatasetState, inputs: PlanInput) -> list[Notice]:
    latest = inputs.observed.listed_datasets.get(declared.name)
    if (
        declared.version
        or not latest
        or not state.current
        or version_order(latest.version) >= version_order(state.current.version)
    ):
        return []
    if Stamp.read(latest.tags).owner in inputs.desired.owners:
        return []
    detail = f"The service calls {latest.version} the latest version; azeval uses the highest, {state.current.version}."
    return [Notice(address=declared.address, notice="unordered_version", detail=detail)]
