"""Evals: `list`, `show` and `delete`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from azeval.reconciler.api.catalog.versions import Hidden, Visible, readable_config, visible
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.kinds.evals.listing import every_eval, read_evals, runs_with_stand_ins, without_companions
from azeval.reconciler.kinds.evals.revisions import DESCRIPTION_KEY, REGRADES_KEY, eval_stamp, find_histories
from azeval.reconciler.kinds.evals.row_copies import RowCopies
from azeval.reconciler.kinds.monitors.listing import refuse_if_monitored
from azeval.schemas.authoring import DeletedEvals, EvalItem
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run


@dataclass(frozen=True)
class EvalInfo:
    remote: Eval
    stamp: Stamp  # empty for an eval that azeval does not manage
    current: bool

    @property
    def description(self) -> str | None:
        return self.remote.metadata.get(DESCRIPTION_KEY)

    @property
    def document(self) -> EvalItem:
        owner, revision = self.stamp.owner or None, self.stamp.revision_number or None
        added = {"owner": owner, "revision": revision, "current": self.current if owner else None}
        return EvalItem.model_validate(self.remote.as_json() | added)


@dataclass(frozen=True)
class EvalDeletion:
    evals: Sequence[EvalInfo]  # newest first
    runs: Mapping[str, Sequence[Run]]
    owners: Owners
    still_declared: bool
    companions: Sequence[str]  # the evals that hold some of those runs, or their regrades


def list_evals(session: Session, name: str | None, *, previews: bool) -> Visible[EvalInfo]:
    """Newest first."""
    evals = read_evals(session.project)
    found = [item for item in _described(evals, evals) if (name or "").casefold() in item.remote.name.casefold()]
    found.sort(key=lambda item: (bool(item.remote.created_at), item.remote.created_at, item.stamp.revision_number))

    def hidden_as(item: EvalInfo) -> Hidden | None:
        return "previews" if split_owner(item.stamp.owner).preview not in (None, session.preview) else None

    return visible(reversed(found), hidden_as, previews=previews)


def find_eval(session: Session, reference: str) -> list[EvalInfo]:
    """The eval, then its earlier revisions if `reference` is a name."""
    ours, others = _matches(session, reference)
    if not ours and len(others) > 1:
        raise _ambiguous(reference, others, "Pass one of these ids.")
    return ours or others


def plan_deletion(session: Session, reference: str, *, all_revisions: bool) -> EvalDeletion:
    ours, others = _matches(session, reference)
    evals = ours if ours and all_revisions else [*ours, *others]
    if len(evals) > 1 and not (ours and all_revisions):
        fix = "Pass one of these ids, or --all-revisions." if len(ours) > 1 else "Pass one of these ids."
        raise _ambiguous(reference, evals, fix)
    if session.preview and not all(session.owners.owns(item.stamp) for item in evals):
        message = f"`{reference}` is not an eval of the preview `{session.preview}`. Nothing was deleted."
        raise AzevalError(
            message, "To delete it, leave out --preview, and unset AZEVAL_PREVIEW.", code="not_in_preview"
        )
    everything = every_eval(session.project, session.lists)
    ids = [item.remote.id for item in evals]
    runs = gather(lambda eval_id: runs_with_stand_ins(session.project, eval_id, everything), ids)
    companions = [each.id for each in everything if each.metadata.get(REGRADES_KEY) in ids]
    config = readable_config(session)
    still_declared = bool(ours and config and config.entry("evals", reference))
    _refuse_if_monitored(session, evals)
    return EvalDeletion(evals, runs, session.owners, still_declared, companions)


def delete(session: Session, deletion: EvalDeletion) -> DeletedEvals:
    ids = [item.remote.id for item in deletion.evals]
    _refuse_if_monitored(session, deletion.evals)  # again, since the confirmation may have taken long
    copies = RowCopies(session.project)
    # Oldest first, so that an earlier revision never becomes the current one.
    for eval_id in (*deletion.companions, *reversed(ids)):
        copies.delete_eval(eval_id)
    return DeletedEvals(id=ids[0], ids=ids, runs_deleted=sum(map(len, deletion.runs.values())))


def _refuse_if_monitored(session: Session, evals: Sequence[EvalInfo]) -> None:
    refuse_if_monitored(
        session.project,
        f"the eval `{evals[0].remote.name}`",
        lambda rules: (rule for item in evals for rule in rules.naming_eval(item.remote.id)),
    )


def _matches(session: Session, reference: str) -> tuple[list[EvalInfo], list[EvalInfo]]:
    """Our revisions of that name, newest first, and any other eval that it could mean. One list has entries."""
    evals, config = without_companions(every_eval(session.project, session.lists)), readable_config(session)
    entry = config.entry("evals", reference) if config else None
    bound_id = config.text(entry.get("id")) if config and entry else None
    history = None if bound_id else find_histories(evals, session.owners).get(reference)
    ours = [member.remote for member in history.members] if history else []
    others = [item for item in evals if item.name == reference and item not in ours and not bound_id]
    others = [] if session.preview else others  # those of that very name are main's
    if not ours and not others and (by_id := session.project.evals.get(bound_id or reference)):
        others = [by_id]
    if ours or others:
        return _described(ours, evals), _described(others, evals)
    fix = did_you_mean(reference, {item.name for item in evals}, f"`{command('list')}` shows them.")
    if entry and not bound_id:
        fix = f"It is declared but not yet registered; run `{command('apply')}`."
    holder = f"The preview `{session.preview}`" if session.preview else "The project"
    message = f"{holder} has no eval with the name or id `{bound_id or reference}`."
    raise AzevalError(message, fix, code="unknown_eval")


def _described(chosen: Sequence[Eval], evals: Sequence[Eval]) -> list[EvalInfo]:
    stamps = [eval_stamp(item) or Stamp() for item in chosen]
    histories = (find_histories(evals, owners) for owners in set(map(Owners.of, stamps)))
    current = {history.head.remote.id for by_name in histories for history in by_name.values()}
    return [EvalInfo(item, stamp, item.id in current) for item, stamp in zip(chosen, stamps, strict=True)]


def _ambiguous(name: str, evals: Sequence[EvalInfo], fix: str) -> AzevalError:
    message = f"{len(evals)} evals are called `{name}`: {listed(item.remote.id for item in evals)}."
    return AzevalError(message, fix, code="ambiguous_eval")
