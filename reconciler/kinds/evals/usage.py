"""Which evals and runs depend on a version, and would be left without it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from azeval.reconciler.core.parallel import gather
from azeval.reconciler.kinds.evals.sources import dataset_in, version_in
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run

if TYPE_CHECKING:
    from azeval.providers.foundry.project import Project

DATASET_KEY, DATASET_VERSION_KEY = "azd_dataset", "azd_dataset_version"


@dataclass(frozen=True)
class EvalRuns:
    """Every eval in the project, whoever owns it, with its runs."""

    evals: Sequence[Eval]
    runs: Mapping[str, Sequence[Run]]

    def runs_on_dataset(self, name: str, version: str) -> list[Run]:
        """A run that names the dataset but no version could have used any of them."""
        return [
            run for runs in self.runs.values() for run in runs if dataset_of(run) in ((name, version), (name, None))
        ]

    def evals_on_evaluator(self, name: str, version: str) -> list[Eval]:
        """A criterion that is not pinned could have used any version."""
        return [
            remote
            for remote in self.evals
            if any(item.evaluator_name == name and item.pin in (version, None) for item in remote.testing_criteria)
        ]


def read_usage(project: "Project", evals: Iterable[Eval]) -> EvalRuns:
    def runs_of(eval_id: str) -> list[Run]:
        try:
            return project.runs.of(eval_id)
        except AzevalError:
            if project.evals.get(eval_id):
                raise
            return []  # it was deleted after it was listed, perhaps by another worker of this command

    evals = list(evals)
    return EvalRuns(evals, gather(runs_of, [remote.id for remote in evals]))


def dataset_of(run: Run) -> tuple[str, str | None] | None:
    """The dataset version that a run pins."""
    if found := dataset_in(run.data_source):
        return found
    name = run.metadata.get(DATASET_KEY)
    return (name, run.metadata.get(DATASET_VERSION_KEY) or None) if name else None


def row_copy_of(run: Run) -> tuple[str, str] | None:
    """The dataset version that was made only to hold its rows. One that a config names is never that."""
    found = version_in(run.data_source)
    return None if found is None or found == dataset_of(run) else found
