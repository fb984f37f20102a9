"""Publishes or restamps one evaluator version. Each write follows a fresh read and is verified by another."""

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import Stamp, has_stamp, key_list, without_stamp
from azeval.reconciler.core.stored import comparable, is_stored
from azeval.reconciler.engine.kind import ApplyContext, raced, stamp_not_kept
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import UNCONFIRMED, evaluator_stamp, known_content, stored_mark
from azeval.reconciler.kinds.evaluators.stored import catalog_after, catalog_diff, changed_values, holds
from azeval.schemas.remote import EvaluatorVersion, next_number


def publish_evaluator(context: ApplyContext, declared: DesiredEvaluator, planned_after: EvaluatorVersion | None) -> str:
    """Returns the version that holds the definition; a concurrent apply may have published it."""
    client, name = context.project.evaluators, declared.remote_name
    is_first = planned_after is None and client.get(name, client.version_after(None)) is None
    after = None if is_first else client.settled_newest(name)
    if after and not has_stamp(after.metadata):  # the list may have left it out
        after = client.get(name, after.version) or after
    if after and holds(after, declared):
        if (found := evaluator_stamp(after)) is None or found.mark("stored") == UNCONFIRMED:
            restamp_evaluator(context, declared, after.version)
        return after.version
    if after and not _is_as_planned(after, planned_after):
        raise raced(f"Version {after.version} of `{name}` was published or edited")

    stamp = _stamp(context, declared, client.version_after(after)).marked(stored=UNCONFIRMED)
    body = {
        "evaluator_type": "custom",
        "categories": ["quality"],
        **catalog_after(declared, after),
        "definition": declared.definition,
        "metadata": stamp.onto(without_stamp(after.metadata) if after else {}, f"Evaluator `{name}`"),
    }
    published = client.publish(name, body, after, lambda item: _is_this_write(item, stamp, declared))
    stored = client.await_listed(name, published.version)
    if not has_stamp(stored.metadata) or not is_stored(published.definition, stored.definition):
        stored = client.get(name, stored.version) or stored
    if not _is_this_write(stored, stamp, declared):
        raise raced(f"Version {stored.version} of `{name}` was overwritten")
    _confirm(context, declared, stored)
    for skipped in range(next_number(after), next_number(published) - 1):
        if (other := client.get(name, str(skipped))) and not holds(other, declared):
            what = f"Version {stored.version} of `{name}` now follows version {skipped}, which someone else published"
            raise raced(what)
    return stored.version


def restamp_evaluator(context: ApplyContext, declared: DesiredEvaluator, version: str) -> None:
    client, name = context.project.evaluators, declared.remote_name
    current = client.get(name, version)
    if current is None or not holds(current, declared):
        raise raced(f"Version {version} of `{name}` was deleted or overwritten")
    if catalog_diff(current, declared):
        client.update(name, version, declared.catalog)
        # Only the catalog fields are taken from this read, so an edit of the definition in between stays an edit.
        current = (client.get(name, version) or current).model_copy(update={"definition": current.definition})
    _confirm(context, declared, current)


def _confirm(context: ApplyContext, declared: DesiredEvaluator, stored: EvaluatorVersion) -> None:
    """Writes the stamp that remembers what the service stored. The first one could only predict that."""
    client, name, before = context.project.evaluators, stored.name, Stamp.read(stored.metadata)
    catalog_changes = catalog_diff(stored, declared)
    mark = stored_mark(stored, declared.extras, context.project.clock.now())
    stamp = _stamp(context, declared, stored.version).marked(stored=mark).accepting(catalog_changes)
    updated = client.set_metadata(stored, stamp.onto(stored.metadata, f"Evaluator `{name}`"))
    if not has_stamp(updated.metadata) and not has_stamp((client.get(name, stored.version) or updated).metadata):
        raise stamp_not_kept(f"evaluator `{name}`")
    changed = changed_values(stored, declared) if before.mark("stored") == UNCONFIRMED else []
    context.warn_of_stored(declared, changed + [change.path for change in before.unaccepted(catalog_changes)])


def _stamp(context: ApplyContext, declared: DesiredEvaluator, version: str) -> Stamp:
    return context.stamp(
        declared.fingerprint, version=version, keys=key_list(declared.extras), seal=digest(declared.catalog)
    )


def _is_as_planned(newest: EvaluatorVersion, planned: EvaluatorVersion | None) -> bool:
    if planned is None or newest.version != planned.version:
        return False
    if stamp := evaluator_stamp(planned):
        return (evaluator_stamp(newest) or Stamp()).fingerprint == stamp.fingerprint
    return newest.modified_at == planned.modified_at and _known(newest) == _known(planned)


def _known(remote: EvaluatorVersion) -> object:
    return comparable(known_content(remote.definition, ()))


def _is_this_write(stored: EvaluatorVersion, stamp: Stamp, declared: DesiredEvaluator) -> bool:
    """The same content serves as well as the nonce, and is all there is where stamps are not returned."""
    return Stamp.read(stored.metadata).nonce == stamp.nonce or holds(stored, declared)
