"""`--target`: which objects a command is about."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from reconciler.core.wording import did_you_mean
from reconciler.engine.desired import Desired
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evaluators.config import DesiredEvaluator
from schemas.errors import AzevalError


@dataclass(frozen=True)
class Selection:
    datasets: Sequence[DesiredDataset]
    evaluators: Sequence[DesiredEvaluator]
    evals: Sequence[DesiredEval]


def select(desired: Desired, targets: Collection[str]) -> Selection:
    """The targets with what they depend on; everything when there are none."""
    chosen = set(targets)
    for declared in desired.evals.values():
        if declared.address in chosen:
            chosen.update(desired.needs(declared))
    return Selection(
        [item for item in desired.datasets.values() if not targets or item.address in chosen],
        [item for item in desired.evaluators.values() if not targets or item.address in chosen],
        [item for item in desired.evals.values() if not targets or item.address in chosen],
    )


def check_targets(targets: Collection[str], known: Collection[str]) -> None:
    for target in targets:
        if target not in known:
            meant = [address for address in known if address.partition(".")[2] == target]
            otherwise = "An address is dataset.NAME, evaluator.NAME or eval.NAME."
            fix = did_you_mean(meant[0] if meant else target, known, otherwise)
            raise AzevalError(f"Nothing is declared at `{target}`.", fix, code="unknown_address")
