"""Creates and updates evals. The only way to find one is the whole list, so all workers share each read of it."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from providers.foundry.versioned import LISTED_WITHIN_SECONDS
from reconciler.config.desired import DesiredEval
from reconciler.engine.decisions import Decision, in_place_fields
from reconciler.engine.eval_bodies import eval_body, eval_metadata
from reconciler.engine.eval_diffs import stored_criteria
from reconciler.engine.lines import Line, Revision, find_lines, read_evals
from reconciler.engine.writing import Writer, raced, stamp_not_kept
from reconciler.fingerprints import digest
from reconciler.stamps import Stamp, has_stamp, new_nonce
from reconciler.suggestions import command
from schemas.errors import AzevalError
from schemas.plan import PlannedCriterion, State
from schemas.remote import Eval

_LIST_IS_FRESH_SECONDS = 3


class EvalWriter:
    def __init__(self, writer: Writer, owners: Collection[str]) -> None:
        self._writer = writer
        self._client = writer.project.evals
        self._owners = owners
        self._lock = threading.Lock()
        self._lines: Mapping[str, Line] = {}
        self._fresh_until = float("-inf")
        self._written: dict[str, tuple[DesiredEval, str, Stamp]] = {}

    def write(self, decision: Decision, declared: DesiredEval, criteria: Sequence[PlannedCriterion]) -> State:
        line, after = decision.line, decision.change.after
        assert after and after.revision
        if (
            (head := self._current_head(declared.name))
            and head.number >= after.revision
            and not _is_planned(head, line)
        ):
            return self._accept(head, declared)
        for member in line.members[::-1] if line else ():
            if member.stamp.owner != self._writer.owner:
                self._hand_over(member)
        stamp = self._writer.stamp(
            declared.fingerprint,
            seal=digest(in_place_fields(declared)),
            line=line.head.stamp.line if line else new_nonce(),
            revision=str(after.revision),
            shape=declared.shape,
            dataset=declared.dataset or "",
            target=declared.subject or "",
        )
        if isinstance(decision.remote, Eval):
            remote = self._update(decision.remote, declared, stamp, criteria)
        else:
            body = eval_body(declared, criteria, stamp)
            remote = self._client.create(body, lambda item: _is_this_write(item, stamp, criteria))
        self._written[declared.address] = declared, remote.id, stamp
        return State(id=remote.id, revision=after.revision, fingerprint=declared.fingerprint)

    def settle(self) -> dict[str, State | AzevalError]:
        """Waits until the next process would see every write, and returns what that process would take."""
        outcomes: dict[str, State | AzevalError] = {}
        pending = dict(self._written)
        try:
            for _ in self._writer.project.clock.polls(LISTED_WITHIN_SECONDS) if pending else ():
                evals = {remote.id: remote for remote in read_evals(self._writer.project)}
                lines = find_lines(evals.values(), self._owners)
                for address, (declared, eval_id, stamp) in list(pending.items()):
                    if eval_id in evals and (outcome := self._outcome(declared, evals[eval_id], stamp, lines)):
                        outcomes[address] = outcome
                        del pending[address]
                if not pending:
                    break
            reason = f"was still not listed after {LISTED_WITHIN_SECONDS} s."
        except AzevalError as error:
            reason = f"could not be verified. {error.message}"
        fix = f"Run `{command('plan')}` in a minute."
        return outcomes | {
            address: AzevalError(f"{eval_id} was written, but {reason}", fix, code="not_listed")
            for address, (_, eval_id, _) in pending.items()
        }

    def _outcome(
        self, declared: DesiredEval, listed: Eval, stamp: Stamp, lines: Mapping[str, Line]
    ) -> State | AzevalError | None:
        if Stamp.read(listed.metadata).nonce != stamp.nonce:
            stored = self._client.get(listed.id) or listed
            if not has_stamp(stored.metadata):
                return stamp_not_kept(f"eval `{declared.name}`")
            if stored.metadata != listed.metadata:
                return None  # the list is still behind
        try:
            return self._accept(lines[declared.name].head if declared.name in lines else None, declared)
        except AzevalError as error:
            return error

    def _accept(self, head: Revision | None, declared: DesiredEval) -> State:
        if head is None or head.stamp.fingerprint != declared.fingerprint:
            raise raced(f"Another revision of `{declared.name}` was made")
        return State(id=head.remote.id, revision=head.number, fingerprint=declared.fingerprint)

    def _current_head(self, name: str) -> Revision | None:
        clock = self._writer.project.clock
        with self._lock:
            if clock.now() > self._fresh_until:
                self._lines = find_lines(read_evals(self._writer.project), self._owners)
                self._fresh_until = clock.now() + _LIST_IS_FRESH_SECONDS
            return self._lines[name].head if name in self._lines else None

    def _reread(self, planned: Eval) -> Eval:
        if (current := self._client.get(planned.id)) is None:
            raise raced(f"{planned.id} was deleted")
        if Stamp.read(current.metadata).owner not in (Stamp.read(planned.metadata).owner, *self._owners):
            raise raced(f"{planned.id} was taken by another owner")
        return current

    def _update(self, planned: Eval, declared: DesiredEval, stamp: Stamp, criteria: Sequence[PlannedCriterion]) -> Eval:
        current = self._reread(planned)
        if Revision(current, stamp).floats:
            stamp = replace(stamp, pins=",".join(item.version or "" for item in criteria))
        return self._client.update(current.id, declared.name, eval_metadata(declared, stamp, current.metadata))

    def _hand_over(self, member: Revision) -> None:
        """Earlier revisions move to the new owner too, or the line would lose them with `previous_owners`."""
        current = self._reread(member.remote)
        stamp = replace(Stamp.read(current.metadata), owner=self._writer.owner)
        self._client.update(current.id, current.name, stamp.onto(current.metadata, f"Eval `{current.name}`"))


def _is_this_write(stored: Eval, stamp: Stamp, criteria: Sequence[PlannedCriterion]) -> bool:
    """Where stamps are not returned, the same criteria are all there is to go by."""
    if has_stamp(stored.metadata):
        return Stamp.read(stored.metadata).nonce == stamp.nonce
    return stored_criteria(Revision(stored, stamp)) == list(criteria)


def _is_planned(head: Revision, line: Line | None) -> bool:
    return line is not None and (head.remote.id, head.number) == (line.head.remote.id, line.head.number)
