"""What a stored version of an evaluator holds, set against the files."""

from typing import Any

from reconciler.core.stamps import Stamp
from reconciler.kinds.evaluators.config import DesiredEvaluator
from reconciler.kinds.evaluators.content import evaluator_fingerprint, evaluator_stamp
from schemas.evaluator import CATALOG_FIELDS
from schemas.remote import EvaluatorVersion


def remote_fingerprint(remote: EvaluatorVersion, declared: DesiredEvaluator) -> str:
    return evaluator_fingerprint(remote.definition, content_keys(remote, declared))


def holds(remote: EvaluatorVersion | None, declared: DesiredEvaluator) -> bool:
    return remote is not None and remote_fingerprint(remote, declared) == declared.fingerprint


def was_overwritten(remote: EvaluatorVersion) -> bool:
    return Stamp.read(remote.metadata).version == remote.version and evaluator_stamp(remote) is None


def catalog_after(declared: DesiredEvaluator, remote: EvaluatorVersion | None) -> dict[str, Any]:
    """A new version inherits nothing, so fields that the files leave out are carried over."""
    return {**catalog_of(remote), **declared.catalog}


def catalog_of(remote: EvaluatorVersion | None) -> dict[str, Any]:
    return {name: value for name in CATALOG_FIELDS if (value := getattr(remote, name, None))}


def content_keys(remote: EvaluatorVersion, declared: DesiredEvaluator) -> set[str]:
    """The stamp's keys reveal one that the author has since removed."""
    return {*declared.extras, *Stamp.read(remote.metadata).declared_keys}
