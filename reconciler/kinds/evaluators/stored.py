"""What a stored version of an evaluator holds, set against its stamp and against the files.

The service never stores a definition as it was sent. So the stamp remembers what it stored in answer to our write, and
only a later difference from that is someone's edit.
"""

from typing import Any

from azeval.reconciler.core.diffs import diff_fields
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.stored import changed_paths, comparable
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import (
    UNCONFIRMED,
    evaluator_content,
    evaluator_fingerprint,
    extra_keys,
    known_content,
    verified_stamp,
)
from azeval.schemas.evaluator import CATALOG_FIELDS
from azeval.schemas.plan import FieldChange
from azeval.schemas.remote import EvaluatorVersion


def holds(remote: EvaluatorVersion | None, declared: DesiredEvaluator) -> bool:
    if remote is None or declared.definition is None:
        return False
    if (same_ending := declared.ending_as(remote.definition)) and holds(remote, same_ending):
        return True
    keys = content_keys(remote, declared)
    if stamp := verified_stamp(remote):
        if stamp.fingerprint == declared.fingerprint:
            return True
        return evaluator_fingerprint(remote.definition, keys) == declared.fingerprint
    claimed = Stamp.read(remote.metadata)
    was_read_back = claimed.mark("stored") not in ("", UNCONFIRMED)
    if was_read_back and (claimed.version, claimed.fingerprint) == (remote.version, declared.fingerprint):
        return False  # it held this content once, and has been edited
    same_known = comparable(known_content(remote.definition, ())) == comparable(known_content(declared.definition, ()))
    dropped = any(remote.definition.get(key) for key in keys - set(declared.extras))
    return same_known and not dropped and not changed_values(remote, declared)


def remote_fingerprint(remote: EvaluatorVersion, declared: DesiredEvaluator) -> str | None:
    """The declared fingerprint exactly when the version holds the declared content."""
    if holds(remote, declared):
        return declared.fingerprint
    if stamp := verified_stamp(remote):
        return stamp.fingerprint
    return evaluator_fingerprint(remote.definition, extra_keys(remote.definition))


def changed_values(remote: EvaluatorVersion, declared: DesiredEvaluator) -> list[str]:
    """The paths of the declared values that the version lacks."""
    sent = evaluator_content(declared.definition or {}, declared.extras)
    return list(changed_paths(sent, evaluator_content(remote.definition, declared.extras)))


def content_keys(remote: EvaluatorVersion, declared: DesiredEvaluator) -> set[str]:
    """The stamp's keys reveal one that the author has since removed."""
    return {*declared.extras, *Stamp.read(remote.metadata).declared_keys}


def catalog_after(declared: DesiredEvaluator, remote: EvaluatorVersion | None) -> dict[str, Any]:
    """A new version inherits nothing, so fields that the files leave out are carried over."""
    return {**_catalog(remote), **declared.catalog}


def catalog_diff(remote: EvaluatorVersion, declared: DesiredEvaluator) -> list[FieldChange]:
    return diff_fields(_as_text(_catalog(remote)), _as_text(catalog_after(declared, remote)))


def _catalog(remote: EvaluatorVersion | None) -> dict[str, Any]:
    return {name: value for name in CATALOG_FIELDS if (value := getattr(remote, name, None))}


def _as_text(catalog: dict[str, Any]) -> dict[str, Any]:
    return {
        name: ", ".join(sorted(value)) if isinstance(value, list) else value for name, value in catalog.items() if value
    }
