"""What to do about one evaluator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reconciler.config.desired import DesiredEvaluator
from reconciler.engine.asset_rules import Newest, decide_absent, decide_named_only, decide_present
from reconciler.engine.decisions import Decision, Situation, who_and_when
from reconciler.engine.diffs import diff_definitions, diff_fields, new_definition
from reconciler.fingerprints import evaluator_content, evaluator_fingerprint
from reconciler.stamps import Stamp, evaluator_stamp, key_list
from schemas.evaluator import CATALOG_FIELDS
from schemas.plan import FieldChange, Notice
from schemas.remote import EvaluatorVersion, next_number


def decide_evaluator(declared: DesiredEvaluator, situation: Situation) -> Decision:
    observed, name = situation.observed, declared.name
    if declared.definition is None:
        remote = observed.evaluator(name, declared.version) if declared.version else observed.newest_evaluator(name)
        return decide_named_only(declared, remote, list(observed.listed_evaluators), situation)
    if not (versions := observed.evaluators[name]):
        decision = decide_absent(declared, "1")
        return replace(decision, change=decision.change.model_copy(update={"diff": content_diff(None, declared)}))
    decision = decide_present(declared, _newest(declared, versions, situation), situation)
    detail = "Version {} was overwritten in place, so runs pinned to it were graded on other content."
    notices = [
        Notice(address=declared.address, notice="old_version_changed", detail=detail.format(item.version))
        for item in versions[:-1]
        if was_overwritten(item)
    ]
    return replace(decision, notices=notices)


def remote_fingerprint(remote: EvaluatorVersion, declared: DesiredEvaluator) -> str:
    return evaluator_fingerprint(remote.definition, _extras(remote, declared))


def holds(remote: EvaluatorVersion | None, declared: DesiredEvaluator) -> bool:
    return remote is not None and remote_fingerprint(remote, declared) == declared.fingerprint


def was_overwritten(remote: EvaluatorVersion) -> bool:
    return Stamp.read(remote.metadata).version == remote.version and evaluator_stamp(remote) is None


def content_diff(remote: EvaluatorVersion | None, declared: DesiredEvaluator) -> list[FieldChange]:
    after = evaluator_content(declared.definition or {}, declared.extras)
    if remote is None:
        return new_definition(after)
    return diff_definitions(evaluator_content(remote.definition, _extras(remote, declared)), after)


def catalog_after(declared: DesiredEvaluator, remote: EvaluatorVersion | None) -> dict[str, Any]:
    """A new version inherits nothing, so fields that the files leave out are carried over."""
    return {**_catalog(remote), **declared.catalog}


def _catalog(remote: EvaluatorVersion | None) -> dict[str, Any]:
    return {name: value for name in CATALOG_FIELDS if (value := getattr(remote, name, None))}


def _comparable(catalog: dict[str, Any]) -> dict[str, Any]:
    return {
        name: ", ".join(sorted(value)) if isinstance(value, list) else value for name, value in catalog.items() if value
    }


def _extras(remote: EvaluatorVersion, declared: DesiredEvaluator) -> set[str]:
    """The stamp's keys reveal one that the author has since removed."""
    return {*declared.extras, *Stamp.read(remote.metadata).declared_keys}


def _newest(declared: DesiredEvaluator, versions: Sequence[EvaluatorVersion], situation: Situation) -> Newest:
    *older, remote = versions
    fingerprint, stamp = remote_fingerprint(remote, declared), evaluator_stamp(remote)
    return Newest(
        remote=remote,
        fingerprint=fingerprint,
        stamp=stamp,
        claimed=Stamp.read(remote.metadata),
        keys=key_list(declared.extras),
        following=str(next_number(remote)),
        same_as=next((item.version for item in reversed(older) if holds(item, declared)), None),
        ours_before=any(Stamp.read(item.metadata).owner in situation.desired.owners for item in older),
        overwritten=was_overwritten(remote),
        in_place_diff=diff_fields(_comparable(_catalog(remote)), _comparable(catalog_after(declared, remote))),
        content_diff=() if fingerprint == declared.fingerprint else content_diff(remote, declared),
        authorship=who_and_when(remote, modified=Stamp.read(remote.metadata).version == remote.version),
    )
