"""Creates and updates evals. The only way to find one is the whole list, so all workers share each read of it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from azeval.providers.foundry.versioned import LISTED_WITHIN_SECONDS
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import Stamp, has_stamp, new_nonce
from azeval.reconciler.core.stored import changed_paths, is_stored
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.kind import ApplyContext, raced, stamp_not_kept
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.diffs import for_display, in_place_diff, stored_criteria
from azeval.reconciler.kinds.evals.listing import read_evals
from azeval.reconciler.kinds.evals.matching import contradictions
from azeval.reconciler.kinds.evals.plan import EvalDecision
from azeval.reconciler.kinds.evals.revisions import (
    AGENT_KEY,
    DESCRIPTION_KEY,
    NAME_KEY,
    Revision,
    RevisionHistory,
    addition_token,
    find_histories,
    name_mark,
)
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Change, PlannedCriterion, State
from azeval.schemas.remote import Eval

_LIST_IS_FRESH_SECONDS = 3
_MOST_ADDITIONS = 40  # as many as fit in the stamp


@dataclass
class _Write:
    declared: DesiredEval
    eval_id: str
    stamp: Stamp
    sent: Sequence[PlannedCriterion] | None  # the criteria, if this write created the eval
    read_back: bool = False


class EvalWriter:
    def __init__(self, context: ApplyContext) -> None:
        self._context = context
        self._client = context.project.evals
        self._owners = context.owners
        self._lock = threading.Lock()
        self._histories: Mapping[str, RevisionHistory] = {}
        self._fresh_until = float("-inf")
        self._written: dict[str, _Write] = {}

    def write(self, decision: EvalDecision, declared: DesiredEval, needed: Mapping[str, State]) -> Change:
        assigned = {label: needed[address].version for label, address in decision.predicted.items()}
        criteria = [
            item.model_copy(update={"version": assigned.get(item.name, item.version)}) for item in decision.criteria
        ]
        after = self._write(decision, declared, criteria)
        return decision.change.model_copy(update={"after": after, "criteria": for_display(criteria)})

    def _write(self, decision: EvalDecision, declared: DesiredEval, criteria: Sequence[PlannedCriterion]) -> State:
        history, after = decision.history, decision.change.after
        assert after and after.revision
        if (
            (head := self._current_head(declared.name))
            and head.number >= after.revision
            and not _is_planned(head, history)
        ):
            return self._accept(head, declared)
        for member in history.members[::-1] if history else ():
            if self._owners.must_hand_over(member.stamp):
                self._hand_over(member)
        stamp = self._context.stamp(
            declared.fingerprint,
            seal=digest(declared.in_place_fields),
            line=history.head.stamp.line if history else new_nonce(),
            revision=str(after.revision),
            shape=declared.shape,
            dataset=declared.remote_dataset or "",
            target=declared.subject or "",
        ).marked(name=name_mark(declared.name))
        if isinstance(decision.remote, Eval):
            self._written[declared.address] = self._update(decision.remote, declared, stamp, criteria)
        else:
            stamp = stamp.made(self._context.project.clock.now())
            body = eval_body(declared, criteria, stamp)
            remote = self._client.create(body, lambda item: _is_this_write(item, stamp, criteria))
            self._written[declared.address] = _Write(declared, remote.id, stamp, criteria)
        return State(
            id=self._written[declared.address].eval_id, revision=after.revision, fingerprint=declared.fingerprint
        )

    def settle(self) -> dict[str, State | AzevalError]:
        """Waits until the next process would see every write, and returns what that process would take."""
        outcomes: dict[str, State | AzevalError] = {}
        pending = dict(self._written)
        try:
            for _ in self._context.project.clock.polls(LISTED_WITHIN_SECONDS) if pending else ():
                evals = {remote.id: remote for remote in read_evals(self._context.project)}
                histories = find_histories(evals.values(), self._owners)
                for address, write in list(pending.items()):
                    if write.eval_id in evals and (outcome := self._outcome(write, evals[write.eval_id], histories)):
                        outcomes[address] = outcome
                        del pending[address]
                if not pending:
                    break
            reason = f"was still not listed after {LISTED_WITHIN_SECONDS} s."
        except AzevalError as error:
            reason = f"could not be verified. {error.message}"
        fix = f"Run `{command('plan')}` in a minute."
        return outcomes | {
            address: AzevalError(f"{write.eval_id} was written, but {reason}", fix, code="not_listed")
            for address, write in pending.items()
        }

    def _outcome(
        self, write: _Write, listed: Eval, histories: Mapping[str, RevisionHistory]
    ) -> State | AzevalError | None:
        """None until the list shows the write."""
        declared = write.declared
        try:
            if Stamp.read(listed.metadata).nonce != write.stamp.nonce:
                stored = self._client.get(listed.id) or listed
                if not has_stamp(stored.metadata):
                    return stamp_not_kept(f"eval `{declared.name}`")
                if Stamp.read(stored.metadata) != Stamp.read(listed.metadata):
                    return None
            elif not write.read_back and self._remember_stored(write, listed):
                return None
            history = histories.get(declared.name)
            if history and write.sent is not None:
                self._remove_if_duplicate(write.eval_id, history)
            return self._accept(history.head if history else None, declared)
        except AzevalError as error:
            return error

    def _remove_if_duplicate(self, eval_id: str, history: RevisionHistory) -> None:
        """Another apply made the same revision first. Nobody runs the younger eval, unless by its id."""
        is_duplicate = any(member.remote.id == eval_id for member in history.duplicates)
        if is_duplicate and not self._context.project.runs.of(eval_id):
            self._client.delete(eval_id)

    def _remember_stored(self, write: _Write, stored: Eval) -> bool:
        """Restamps an eval that the service did not store as it was sent. Returns whether it had to."""
        declared, write.read_back = write.declared, True
        fields = in_place_diff(Revision(stored, write.stamp), declared)
        stamp, changed = write.stamp.accepting(fields), [change.path for change in fields]
        if write.sent is not None:
            stamp = _with_stored_criteria(stamp, declared, write.sent, stored)
            changed += changed_paths(_by_label(write.sent), _by_label(stored_criteria(Revision(stored, Stamp()))))
        self._context.warn_of_stored(declared, changed)
        if stamp == write.stamp:
            return False
        write.stamp = replace(stamp, nonce=new_nonce())
        self._client.update(stored.id, declared.remote_name, eval_metadata(declared, write.stamp, stored.metadata))
        return True

    def _accept(self, head: Revision | None, declared: DesiredEval) -> State:
        if head is None or head.stamp.fingerprint != declared.fingerprint:
            raise raced(f"Another revision of `{declared.name}` was made")
        return State(id=head.remote.id, revision=head.number, fingerprint=declared.fingerprint)

    def _current_head(self, name: str) -> Revision | None:
        clock = self._context.project.clock
        with self._lock:
            if clock.now() > self._fresh_until:
                self._histories = find_histories(read_evals(self._context.project), self._owners)
                self._fresh_until = clock.now() + _LIST_IS_FRESH_SECONDS
            return self._histories[name].head if name in self._histories else None

    def _reread(self, planned: Eval) -> Eval:
        if (current := self._client.get(planned.id)) is None:
            raise raced(f"{planned.id} was deleted")
        now, then = Stamp.read(current.metadata), Stamp.read(planned.metadata)
        if (now.owner, now.repository) != (then.owner, then.repository) and not self._owners.owns(now):
            raise raced(f"{planned.id} was taken by another owner")
        return current

    def _update(
        self, planned: Eval, declared: DesiredEval, stamp: Stamp, criteria: Sequence[PlannedCriterion]
    ) -> _Write:
        current = self._reread(planned)
        before = Stamp.read(current.metadata)
        stamp = stamp.marked(**{name: before.mark(name) for name in ("criteria", "added", "pins", "made")})
        if Revision(current, stamp).unpinned or stamp.mark("pins"):
            stamp = replace(stamp, pins=",".join(item.version or "" for item in criteria))
        self._client.update(current.id, declared.remote_name, eval_metadata(declared, stamp, current.metadata))
        return _Write(declared, current.id, stamp, None)

    def _hand_over(self, member: Revision) -> None:
        """Earlier revisions move to the new owner too, or the history would lose them with `previous_owners`."""
        current = self._reread(member.remote)
        stamp = self._owners.handed_over(Stamp.read(current.metadata))
        self._client.update(current.id, current.name, stamp.onto(current.metadata, f"Eval `{current.name}`"))


def _with_stored_criteria(stamp: Stamp, declared: DesiredEval, sent: Sequence[PlannedCriterion], stored: Eval) -> Stamp:
    ours = {item.name: item for item in sent}
    criteria = [item for item in Revision(stored, Stamp()).criteria if item.name in ours]
    added = [
        addition_token(item.name, key)
        for item in criteria
        for key in sorted(
            (item.initialization_parameters.keys() - ours[item.name].parameters.keys())
            | (item.data_mapping.keys() - ours[item.name].mapping.keys())
        )
    ]
    stamp = stamp.marked(added=",".join(added[:_MOST_ADDITIONS]))
    if any(item.pin != ours[item.name].version for item in criteria):
        stamp = replace(stamp, pins=",".join(ours[item.name].version or "" for item in criteria)).marked(pins="sent")
    return stamp.marked(criteria=contradictions(declared, Revision(stored, stamp).criteria))


def _by_label(criteria: Sequence[PlannedCriterion]) -> dict[str, Any]:
    return {"criteria": {item.name: item.model_dump() for item in criteria}}


def _is_this_write(stored: Eval, stamp: Stamp, criteria: Sequence[PlannedCriterion]) -> bool:
    """Where stamps are not returned, the same criteria are all there is to go by."""
    if has_stamp(stored.metadata):
        return Stamp.read(stored.metadata).nonce == stamp.nonce
    return is_stored(_by_label(criteria), _by_label(stored_criteria(Revision(stored, stamp))))


def _is_planned(head: Revision, history: RevisionHistory | None) -> bool:
    return history is not None and (head.remote.id, head.number) == (history.head.remote.id, history.head.number)


def eval_body(declared: DesiredEval, criteria: Sequence[PlannedCriterion], stamp: Stamp) -> dict[str, Any]:
    return {
        "name": declared.remote_name,
        "metadata": eval_metadata(declared, stamp, {}),
        "data_source_config": _data_source_config(declared, criteria),
        "testing_criteria": [
            {
                "type": "azure_ai_evaluator",
                "name": item.name,
                "evaluator_name": item.evaluator,
                "evaluator_version": item.version,
                "initialization_parameters": item.parameters,
                "data_mapping": item.mapping,
            }
            for item in criteria
        ],
    }


def eval_metadata(declared: DesiredEval, stamp: Stamp, existing: Mapping[str, str]) -> dict[str, str]:
    """azd's keys are written too, so that its commands and the portal show the same names."""
    azd = {NAME_KEY: declared.name, AGENT_KEY: declared.agent or "", DESCRIPTION_KEY: declared.description or ""}
    labels = {**existing, **{key: value for key, value in azd.items() if value or key in existing}}
    return stamp.onto(labels, f"Eval `{declared.name}`")


def _data_source_config(declared: DesiredEval, criteria: Sequence[PlannedCriterion]) -> dict[str, Any]:
    if declared.source_kind in ("traces", "responses"):
        return {"type": "azure_ai_source", "scenario": declared.source_kind}
    columns = [templates.column_of(template) for item in criteria for template in item.mapping.values()]
    if declared.has_samples:
        columns.append(templates.column_for("query", declared.rows.summary.columns if declared.rows else ()))
    # Rows change under a frozen eval, so the schema names the columns without fixing their types.
    properties = {column: {"type": "array"} if column == "messages" else {} for column in sorted(filter(None, columns))}
    return {
        "type": "custom",
        "item_schema": {"type": "object", "properties": properties},
        "include_sample_schema": declared.has_samples,
    }
