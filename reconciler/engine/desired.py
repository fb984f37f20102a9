"""The desired graph: what the files declare, checked and in one spelling."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from reconciler.config.workspace import Workspace
from reconciler.core.declared import Declared
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evaluators.config import DesiredEvaluator
from schemas.errors import Diagnostic
from schemas.settings import Settings

D = TypeVar("D", bound=Declared)


@dataclass(frozen=True)
class Desired:
    workspace: Workspace
    settings: Settings
    owner: str
    datasets: Mapping[str, DesiredDataset]
    evaluators: Mapping[str, DesiredEvaluator]
    evals: Mapping[str, DesiredEval]
    warnings: tuple[Diagnostic, ...] = ()
    blank: bool = False  # the config has no keys at all, as after a bad merge

    @property
    def owners(self) -> frozenset[str]:
        return frozenset((self.owner, *self.settings.previous_owners))

    @property
    def objects(self) -> list[Declared]:
        return [*self.datasets.values(), *self.evaluators.values(), *self.evals.values()]

    def of(self, kind: type[D]) -> dict[str, D]:
        """The objects of one kind, by name."""
        return {item.name: item for item in self.objects if isinstance(item, kind)}

    def needs(self, declared: DesiredEval) -> list[str]:
        """The addresses that an eval depends on."""
        evaluators = [f"evaluator.{item.evaluator}" for item in declared.criteria if not item.builtin]
        return list(dict.fromkeys(([f"dataset.{declared.dataset}"] if declared.dataset else []) + evaluators))
