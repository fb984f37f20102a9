"""`--target`: which objects a command is about."""

from collections.abc import Collection

from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.engine.desired import Desired
from azeval.schemas.errors import AzevalError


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
