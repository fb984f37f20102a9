"""Finds the eval that a renamed one used to be.

An eval that is renamed and edited at once starts a new revision history. If its baseline were lost with that, a flag
that excuses a missing baseline would let the same change break the agent unseen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from azeval.reconciler.core.previews import is_same_object, local_name
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.kinds.evals.revisions import RevisionHistory
from azeval.reconciler.runs.pins.run import Found, creation_time
from azeval.schemas.remote import Eval


@dataclass(frozen=True)
class BaselineSources:
    """The revisions that a baseline may come from, newest first."""

    own: Sequence[Eval]
    former: Sequence[Eval] = ()  # from before a rename

    @property
    def revisions(self) -> list[Eval]:
        return [*self.own, *self.former]

    def includes(self, found: Found) -> bool:
        """An eval that went on running beside this one is another eval, at least from then on."""
        if not (self.own and self.former) or found.eval in self.own:
            return True
        return found.started[0] <= creation_time(self.own[-1])


def with_former_name(own: Sequence[Eval], revision: Eval, undeclared: Iterable[RevisionHistory]) -> BaselineSources:
    """Takes the undeclared eval that is most like this one's first revision, and the newest of equals."""
    first = own[-1] if own else revision
    older = (each for each in undeclared if not own or creation_time(each.members[-1].remote) <= creation_time(first))
    best = max(older, key=lambda each: (_likeness(each.head.remote, first), each.head.age), default=None)
    if best is None or not _likeness(best.head.remote, first)[0]:
        return BaselineSources(own)
    return BaselineSources(own, [member.remote for member in best.members])


def _likeness(old: Eval, new: Eval) -> tuple[bool, int, bool]:
    """Whether `old` can be `new` at all, and then how well it fits."""
    before, after = Stamp.read(old.metadata), Stamp.read(new.metadata)
    same_content = before.fingerprint == after.fingerprint
    matches = sum(
        (
            is_same_object(before.dataset, after.dataset),
            before.target == after.target,
            same_content or _evaluators(old) == _evaluators(new),
        )
    )
    return matches >= 2 or same_content, matches, same_content


def _evaluators(remote: Eval) -> set[str]:
    return {local_name(criterion.evaluator_name or criterion.name) for criterion in remote.testing_criteria}
