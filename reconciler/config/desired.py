"""The desired graph: what the files declare, checked and in one spelling."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

from reconciler import fingerprints
from reconciler.config.places import Map, Place
from reconciler.config.row_files import RowFile
from reconciler.config.workspace import Workspace
from schemas.config import BUILTIN_PREFIX, Level, Simulation, Source, Target
from schemas.errors import Diagnostic
from schemas.plan import Kind
from schemas.settings import Settings

SourceKind = Literal["dataset", "traces", "responses", "local", "simulation"]


@dataclass(frozen=True)
class Declared:
    kind: ClassVar[Kind]
    name: str
    entry: Map  # as written, for pointing at its lines

    @property
    def address(self) -> str:
        return f"{self.kind}.{self.name}"


@dataclass(frozen=True)
class DesiredDataset(Declared):
    kind = "dataset"
    rows: RowFile | None  # None when it is only named: read, and never written
    version: str | None
    tags: Mapping[str, str]

    @property
    def fingerprint(self) -> str | None:
        return self.rows.summary.fingerprint if self.rows else None


@dataclass(frozen=True)
class DesiredEvaluator(Declared):
    kind = "evaluator"
    definition: Mapping[str, Any] | None  # None when it is only named: read, and never written
    written_at: Place | None  # the map that holds the definition's keys
    version: str | None
    catalog: Mapping[str, Any]  # the declared display name, description, categories and levels

    @cached_property
    def extras(self) -> tuple[str, ...]:
        return fingerprints.extra_keys(self.definition or {})

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprints.evaluator_fingerprint(self.definition, self.extras) if self.definition else None


@dataclass(frozen=True)
class DesiredCriterion:
    label: str
    evaluator: str
    version: str | None  # the pin that the files declare
    content: str | None  # the evaluator's fingerprint, when its definition is in the files and it is not pinned
    parameters: Mapping[str, Any]  # the judge is always under `model`
    mapping: Mapping[str, str]  # only what was written
    entry: Map

    @property
    def builtin(self) -> bool:
        return self.evaluator.startswith(BUILTIN_PREFIX)

    @property
    def judge(self) -> str | None:
        return self.parameters.get("model")

    @property
    def parameters_at(self) -> Map:
        return self.entry.get("initializationParameters") or self.entry.get("initialization_parameters") or self.entry

    @property
    def mapping_at(self) -> Map:
        return self.entry.get("dataMapping") or self.entry.get("data_mapping") or self.entry


@dataclass(frozen=True)
class DesiredEval(Declared):
    kind = "eval"
    id: str | None  # binds an existing eval: read, and never written
    description: str | None
    dataset: str | None
    source: Source | None  # with `agent_name` resolved
    target: Target | None  # with the agent's deployed name; None for sources that invoke nothing
    simulation: Simulation | None
    level: Level
    max_samples: int | None
    criteria: tuple[DesiredCriterion, ...]
    rows: RowFile | None  # of the dataset or the local source, when they are on disk

    @property
    def source_kind(self) -> SourceKind:
        return "simulation" if self.simulation else self.source.type if self.source else "dataset"

    @property
    def shape(self) -> str:
        return f"{self.level}/{self.source_kind}/{self.target.type if self.target else 'none'}"

    @property
    def agent(self) -> str | None:
        """The agent that is called, or whose traces are read."""
        if self.target:
            return self.target.name if self.target.type == "agent" else None
        return self.source.agent_name if self.source else None

    @property
    def subject(self) -> str | None:
        """The agent or model under evaluation."""
        return self.target.name if self.target else self.agent

    @property
    def has_samples(self) -> bool:
        """Whether each run produces the answers, so that `{{sample.*}}` exists."""
        return self.source_kind == "responses" or (self.target is not None and not self.simulation)

    @property
    def grades_rows(self) -> bool:
        """Whether `{{item.*}}` means a column of rows, rather than a part of a trace or a conversation."""
        return self.source_kind in ("dataset", "local")

    @cached_property
    def fingerprint(self) -> str:
        criteria = (
            {
                "name": criterion.label,
                "evaluator": criterion.evaluator,
                "content": criterion.content,
                "version": criterion.version,
                "parameters": fingerprints.parameter_content(criterion.parameters),
                "mapping": criterion.mapping,
            }
            for criterion in self.criteria
        )
        return fingerprints.eval_fingerprint(criteria, self.shape)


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

    def needs(self, declared: DesiredEval) -> list[str]:
        """The addresses that an eval depends on."""
        evaluators = [f"evaluator.{item.evaluator}" for item in declared.criteria if not item.builtin]
        return list(dict.fromkeys(([f"dataset.{declared.dataset}"] if declared.dataset else []) + evaluators))
