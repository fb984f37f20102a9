"""What the files declare, checked and in one format, and the part of it that `--target` selects."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.wording import did_you_mean
from azeval.schemas.errors import AzevalError, Diagnostic
from azeval.schemas.settings import Settings

D = TypeVar("D", bound=Declared)


@dataclass(frozen=True)
class Desired:
    workspace: Workspace
    settings: Settings
    objects: Sequence[Declared]  # in the order of their kinds
    warnings: tuple[Diagnostic, ...] = ()
    cut_short: Collection[str] = ()  # the kinds whose section may have been lost, as in a bad merge
    once_declared: Collection[str] = ()  # addresses that a destroy looks at, even if the lists show nothing of ours
    only_owners: Owners | None = None  # in place of the workspace's, to destroy several previews at once

    @property
    def owner(self) -> str:
        return self.owners.current

    @cached_property
    def owners(self) -> Owners:
        return self.only_owners or self.workspace.owners(self.settings)

    def of(self, kind: type[D]) -> dict[str, D]:
        """The objects of one kind, by name."""
        found: dict[str, Any] = self._by_kind.get(kind.kind, {})
        return found

    @cached_property
    def _by_kind(self) -> dict[str, dict[str, Declared]]:
        found: dict[str, dict[str, Declared]] = {}
        for item in self.objects:
            found.setdefault(item.kind, {})[item.name] = item
        return found


def select(desired: Desired, targets: Collection[str]) -> list[Declared]:
    """The targets with all that they depend on; everything when there are none."""
    chosen = set(targets)
    for declared in reversed(desired.objects):
        if declared.address in chosen:
            chosen.update(declared.needs)
    return [declared for declared in desired.objects if not targets or declared.address in chosen]


def check_targets(targets: Collection[str], known: Collection[str]) -> None:
    for target in targets:
        if target not in known:
            meant = [address for address in known if address.partition(".")[2] == target]
            otherwise = "An address is KIND.NAME, as a plan shows it."
            fix = did_you_mean(meant[0] if meant else target, known, otherwise)
            raise AzevalError(f"Nothing is declared at `{target}`.", fix, code="unknown_address")
