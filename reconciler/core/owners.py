"""Whose an object is: an owner's name, and the repository that applied it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from azeval.reconciler.core.stamps import Stamp

if TYPE_CHECKING:
    from azeval.reconciler.core.git import Repository


@dataclass(frozen=True)
class Owners:
    """All that counts as ours. A stamp that names no repository, as those of earlier releases, goes by its owner."""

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
    def commit(self) -> str:
        return self.repository.commit if self.repository else ""

    def owns(self, stamp: Stamp | None) -> bool:
        return stamp is not None and stamp.owner in self.names and self._is_our_repository(stamp) is not False

    def must_hand_over(self, stamp: Stamp) -> bool:
        """Whether it is ours under an earlier name, of the owner or of the repository."""
        if not self.owns(stamp):
            return False
        has_moved = stamp.repository and self.repository_name not in ("", stamp.repository)
        return stamp.owner != self.current or bool(has_moved and self._is_our_repository(stamp))

    def handed_over(self, stamp: Stamp) -> Stamp:
        return replace(stamp, owner=self.current).applied_from(self.repository_name or stamp.repository)

    def doubt(self, stamp: Stamp) -> str | None:
        """Why an object that counts as ours may not be. Such a one is kept in sync, and never deleted."""
        if stamp.owner in self.shared:
            return f"`{stamp.owner}` was also the owner of another service in azure.yaml"
        if self._is_our_repository(stamp) is None:
            return f"git cannot tell whether this is the repository that applied it. {if_moved(stamp.repository)}"
        return None

    def holder(self, stamp: Stamp) -> str:
        """How a message calls somebody else."""
        is_namesake = stamp.owner in self.names and not self.owns(stamp)
        return f"`{stamp.owner}` of the repository `{stamp.repository}`" if is_namesake else f"`{stamp.owner}`"

    def _is_our_repository(self, stamp: Stamp) -> bool | None:
        if not stamp.repository or stamp.repository in self.previous_repositories:
            return True
        return self.repository.is_called(stamp.repository) if self.repository else False


def if_moved(repository: str) -> str:
    return f"If this is `{repository}`, or was, add that name to `previous_owners` in azeval.yaml"


def deciding_stamp(stamps: Iterable[Stamp]) -> Stamp:
    """Of one object's versions, oldest first: the last, with the last repository that any of them names."""
    last = Stamp()
    for stamp in stamps:
        last = stamp.applied_from(stamp.repository or last.repository)
    return last
