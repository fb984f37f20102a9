"""Publishes or restamps one evaluator version. Each write follows a fresh read and is verified by another."""

from reconciler.core.fingerprints import digest
from reconciler.core.stamps import Stamp, has_stamp, key_list, without_stamp
from reconciler.core.suggestions import command
from reconciler.core.wording import listed
from reconciler.engine.kind import ApplyContext, raced, stamp_not_kept
from reconciler.kinds.evaluators.config import DesiredEvaluator
from reconciler.kinds.evaluators.content import evaluator_stamp
from reconciler.kinds.evaluators.plan import content_diff
from reconciler.kinds.evaluators.stored import catalog_after, holds
from schemas.errors import AzevalError
from schemas.remote import EvaluatorVersion, next_number


def publish_evaluator(context: ApplyContext, declared: DesiredEvaluator, planned_after: EvaluatorVersion | None) -> str:
    """Returns the version that holds the definition; a concurrent apply may have published it."""
    client, name = context.project.evaluators, declared.name
    is_first = planned_after is None and client.get(name, client.version_after(None)) is None
    after = None if is_first else client.settled_newest(name)
    if after and holds(after, declared):
        return _verified(context, declared, after)
    if after and (
        planned_after is None or (after.version, after.definition) != (planned_after.version, planned_after.definition)
    ):
        raise raced(f"Version {after.version} of `{name}` was published or edited")

    stamp = _stamp(context, declared, client.version_after(after))
    body = {
        "evaluator_type": "custom",
        "categories": ["quality"],
        **catalog_after(declared, after),
        "definition": declared.definition,
        "metadata": stamp.onto(without_stamp(after.metadata) if after else {}, f"Evaluator `{name}`"),
    }
    published = client.publish(name, body, after, lambda item: _is_this_write(item, stamp, declared))
    if not holds(published, declared):
        fields = listed(change.path for change in content_diff(published, declared))
        message = f"The service stored version {published.version} of `{name}` with a different {fields}."
        raise AzevalError(
            message, f"Make the file match: `{command('pull', declared.address, '--force')}`.", code="not_stored"
        )
    version = _verified(context, declared, client.await_listed(name, published.version))
    for skipped in range(next_number(after), next_number(published) - 1):
        if (other := client.get(name, str(skipped))) and not holds(other, declared):
            raise raced(f"Version {version} of `{name}` now follows version {skipped}, which someone else published")
    return version


def restamp_evaluator(context: ApplyContext, declared: DesiredEvaluator, version: str) -> None:
    client, name = context.project.evaluators, declared.name
    current = client.get(name, version)
    if current is None or not holds(current, declared):
        raise raced(f"Version {version} of `{name}` was deleted or overwritten")
    metadata = _stamp(context, declared, version).onto(current.metadata, f"Evaluator `{name}`")
    client.update(name, version, {**declared.catalog, "metadata": metadata})
    if not has_stamp((client.get(name, version) or current).metadata):
        raise stamp_not_kept(f"evaluator `{name}`")


def _stamp(context: ApplyContext, declared: DesiredEvaluator, version: str) -> Stamp:
    return context.stamp(
        declared.fingerprint, version=version, keys=key_list(declared.extras), seal=digest(declared.catalog)
    )


def _is_this_write(stored: EvaluatorVersion, stamp: Stamp, declared: DesiredEvaluator) -> bool:
    """The same content serves as well as the nonce, and is all there is where stamps are not returned."""
    return Stamp.read(stored.metadata).nonce == stamp.nonce or holds(stored, declared)


def _verified(context: ApplyContext, declared: DesiredEvaluator, stored: EvaluatorVersion) -> str:
    """The stamp named a predicted version, which may have been wrong."""
    if not has_stamp(stored.metadata):
        stored = context.project.evaluators.get(stored.name, stored.version) or stored
    if not holds(stored, declared) or evaluator_stamp(stored) is None:
        restamp_evaluator(context, declared, stored.version)
    return stored.version
