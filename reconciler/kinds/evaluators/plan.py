"""What to do about one evaluator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from azeval.reconciler.core.diffs import diff_fields
from azeval.reconciler.core.stamps import Stamp, key_list
from azeval.reconciler.core.stored import comparable, is_empty
from azeval.reconciler.engine.decisions import Decision, Observation, PlanInput
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import (
    SCHEMA_KEYS,
    UNCONFIRMED,
    evaluator_content,
    evaluator_stamp,
    extra_keys,
    known_content,
    was_overwritten,
)
from azeval.reconciler.kinds.evaluators.keyword_code import without_added_code
from azeval.reconciler.kinds.evaluators.stored import catalog_diff, content_keys, holds, remote_fingerprint
from azeval.reconciler.kinds.versioned.plan import (
    LatestVersions,
    Newest,
    decide_absent,
    decide_named_only,
    decide_present,
    decide_shared,
)
from azeval.schemas.plan import FieldChange, Notice
from azeval.schemas.remote import EvaluatorVersion, newest, next_number, who_and_when
from azeval.schemas.secrets import hidden


@dataclass(frozen=True)
class ObservedEvaluators(Observation):
    kind = "evaluator"
    listing: LatestVersions[EvaluatorVersion] = field(default_factory=LatestVersions)
    versions: Mapping[str, Sequence[EvaluatorVersion]] = field(default_factory=dict)  # by declared name, oldest first


def decide_evaluator(declared: DesiredEvaluator, inputs: PlanInput) -> Decision:
    if declared.shared_version:
        return decide_shared(declared)
    observed = inputs.observed.of(ObservedEvaluators)
    versions = observed.versions[declared.name]
    if declared.definition is None:
        remote = newest(item for item in versions if declared.version in (None, item.version))
        return decide_named_only(declared, remote, list(observed.listing.latest), inputs)
    if not versions:
        return decide_absent(declared, "1").amended(diff=content_diff(None, declared))
    decision = decide_present(declared, _newest(declared, versions, inputs), inputs)
    detail = "Version {} was overwritten in place, so runs pinned to it were graded on other content."
    notices = [
        Notice(address=declared.address, notice="old_version_changed", detail=detail.format(item.version))
        for item in versions[:-1]
        if was_overwritten(item)
    ]
    return replace(decision, notices=notices)


def content_diff(remote: EvaluatorVersion | None, declared: DesiredEvaluator) -> list[FieldChange]:
    """What differs, without the service's additions, unless an addition is all that differs."""
    after = evaluator_content(declared.definition or {}, declared.extras)
    if remote is None:
        if "code_text" in after:  # a reviewer needs only the code that the team wrote
            after["code_text"] = without_added_code(after["code_text"]) if declared.written_at else "azeval's own"
        return new_definition(after)
    whole = evaluator_content(remote.definition, {*extra_keys(remote.definition), *declared.extras})
    known = known_content(remote.definition, content_keys(remote, declared))
    diff = diff_definitions(_without_additions(whole, after, known), after)
    completed = {f"{key}.type" for key in SCHEMA_KEYS}
    return diff or [
        item for item in diff_definitions(_without_additions(whole, after, whole), after) if item.path not in completed
    ]


def _without_additions(stored: Any, declared: Any, known: Any) -> Any:
    """`stored`, with only the keys that are declared, or that have a value in `known`."""
    if isinstance(stored, dict):
        declared, known = (side if isinstance(side, dict) else {} for side in (declared, known))
        return {
            key: _without_additions(item, declared.get(key), known.get(key))
            for key, item in stored.items()
            if key in declared or not is_empty(comparable(known.get(key)))
        }
    is_list_of_words = isinstance(stored, list) and all(isinstance(item, str) for item in stored)
    return declared if is_list_of_words and comparable(stored) == comparable(declared) else stored


def _newest(declared: DesiredEvaluator, versions: Sequence[EvaluatorVersion], inputs: PlanInput) -> Newest:
    *older, remote = versions
    stamp = evaluator_stamp(remote)
    is_unchanged = stamp is not None and stamp.fingerprint == declared.fingerprint
    fingerprint = declared.fingerprint if is_unchanged else remote_fingerprint(remote, declared)
    claimed = Stamp.read(remote.metadata)
    same = [item for item in reversed(older) if holds(item, declared)]
    return Newest(
        remote=remote,
        fingerprint=fingerprint,
        stamp=stamp,
        claimed=claimed,
        keys=key_list(declared.extras),
        following=str(next_number(remote)),
        same_as=same[0].version if same else None,
        ours_same_as=next((item.version for item in same if inputs.desired.owners.owns(evaluator_stamp(item))), None),
        ours_before=any(inputs.desired.owners.owns(Stamp.read(item.metadata)) for item in older),
        overwritten=stamp is None and was_overwritten(remote),
        in_place_diff=claimed.unaccepted(catalog_diff(remote, declared)),
        unconfirmed=claimed.mark("stored") == UNCONFIRMED,
        content_diff=() if fingerprint == declared.fingerprint else content_diff(remote, declared),
        authorship=who_and_when(remote, modified=claimed.version == remote.version),
    )


def diff_definitions(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    """Dimensions are matched by id, so that inserting one does not show as a change to all that follow."""
    old, new = _dimensions_by_id(before), _dimensions_by_id(after)
    changes = diff_fields(old, new)
    orders = [list(side["dimensions"]) if side.get("type") == "rubric" else [] for side in (old, new)]
    if orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]):
        changes.append(FieldChange(path="dimensions (order)", change="changed", before=orders[0], after=orders[1]))
    return changes


def new_definition(content: Mapping[str, Any]) -> list[FieldChange]:
    """Every field, as added."""
    fields = _dimensions_by_id(content)
    if content.get("type") == "rubric":
        del fields["type"]
        fields |= {f"dimensions.{name}": item for name, item in fields.pop("dimensions").items()}
    return [FieldChange(path=path, change="added", after=fields[path]) for path in sorted(fields)]


def _dimensions_by_id(content: Mapping[str, Any]) -> dict[str, Any]:
    content = hidden(dict(content))
    if content.get("type") != "rubric":
        return dict(content)
    by_id = {str(item.get("id")): {key: item[key] for key in item if key != "id"} for item in content["dimensions"]}
    return {**content, "dimensions": by_id}
