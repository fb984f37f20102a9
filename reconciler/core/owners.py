"""Whose an object is: an owner's name, and the repository that applied it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.core.stamps import Checkout, Stamp

if TYPE_CHECKING:
    from azeval.reconciler.core.git import Repository


@dataclass(frozen=True)
class Owners:
    """All that counts as ours. Earlier releases named no repository, so only their stamps' commits can tell."""

    current: str  # what new stamps say
    previous: frozenset[str] = frozenset()
    repository: "Repository | None" = None
    previous_repositories: frozenset[str] = frozenset()
    shared: frozenset[str] = frozenset()  # of `previous`, those that another config had too

    @classmethod
    def of(cls, stamp: Stamp) -> "Owners":
        """As whoever applied this would see it."""
        return cls(stamp.owner, previous_repositories=frozenset([stamp.repository]))

    @property
    def names(self) -> frozenset[str]:
        return self.previous | {self.current}

    @property
    def repository_name(self) -> str:
        return self.repository.name if self.repository else ""

    @property
    def checkout(self) -> Checkout:
        return self.repository.checkout if self.repository else Checkout()

    def owns(self, stamp: Stamp | None) -> bool:
        return stamp is not None and stamp.owner in self.names and self.is_our_repository(stamp) is not False

    def must_hand_over(self, stamp: Stamp) -> bool:
        """Whether it is ours under an earlier name, of the owner or of the repository."""
        if not self.owns(stamp):
            return False
        has_name = stamp.repository or self._is_claimed(stamp)
        has_moved = has_name and self.repository_name not in ("", stamp.repository)
        return stamp.owner != self.current or bool(has_moved and self.is_our_repository(stamp))

    def handed_over(self, stamp: Stamp) -> Stamp:
        return replace(stamp, owner=self.current).applied_from(self.repository_name or stamp.repository)

    def doubt(self, stamp: Stamp) -> str | None:
        """Why an object that counts as ours may not be. Such a one is kept in sync, and never deleted."""
        if stamp.owner in self.shared:
            return f"`{stamp.owner}` was also the owner of another service in azure.yaml"
        if not self.is_unproved(stamp):
            return None
        if stamp.repository:
            return f"git cannot tell whether this is the repository that applied it. {if_moved(stamp.repository)}"
        return f"commit {stamp.commit[:12]} applied it, and may be another repository's. {if_ours(stamp)}"

    def is_unproved(self, stamp: Stamp) -> bool:
        """Whether another repository with the same owner may have applied it."""
        return self.is_our_repository(stamp) is None

    def weaker(self, part: Stamp, last: Stamp) -> Stamp:
        """The stamp that decides whether one version may go. Publishing over a version does not prove it ours."""
        return part if self.owns(part) and not part.repository and self.is_unproved(part) else last

    def has_commit(self, stamp: Stamp) -> bool | None:
        return self.repository.has_commit(stamp.commit) if self.repository else None

    def holder(self, stamp: Stamp) -> str:
        """How a message calls somebody else."""
        is_namesake = stamp.owner in self.names and not self.owns(stamp)
        return f"`{stamp.owner}` of the repository `{stamp.repository}`" if is_namesake else f"`{stamp.owner}`"

    def is_our_repository(self, stamp: Stamp) -> bool | None:
        if stamp.repository in self.previous_repositories:
            return True
        if stamp.repository:
            return self.repository.is_called(stamp.repository) if self.repository else False
        # A commit that is not here may still be ours: a squash merge leaves none of the branch's.
        return not stamp.commit or self._is_claimed(stamp) or self.has_commit(stamp) or None

    def _is_claimed(self, stamp: Stamp) -> bool:
        """Whether `previous_owners` lists its owner."""
        return split_owner(stamp.owner).main in self.previous_repositories


def if_moved(repository: str) -> str:
    return f"If this is `{repository}`, or was, add that name to `previous_owners` in azeval.yaml"


def if_ours(stamp: Stamp) -> str:
    owner = split_owner(stamp.owner).main
    return f"If it is this one's, fetch the whole history, or add `{owner}` to `previous_owners` in azeval.yaml"


def deciding_stamp(stamps: Iterable[Stamp]) -> Stamp:
    """Of one object's versions, oldest first: the last, with the last repository that any of them names."""
    last = Stamp()
    for stamp in stamps:
        last = stamp.applied_from(stamp.repository or last.repository)
    return last
