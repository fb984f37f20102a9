"""An eval as the files declare it, checked and in one format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.fingerprints import fingerprint
from azeval.reconciler.core.locations import Map
from azeval.reconciler.rows.summary import RowFile
from azeval.schemas.config import BUILTIN_PREFIX, Level, Simulation, Source, Target
from azeval.schemas.scalars import Unquoted, typed

SourceKind = Literal["dataset", "traces", "responses", "local", "simulation"]


@dataclass(frozen=True)
class DesiredCriterion:
    label: str
    evaluator: str
    version: str | None  # the pin that the files declare
    content: str | None  # the evaluator's fingerprint, when its definition is in the files and it is not pinned
    parameters: Mapping[str, Any]  # the judge is always under `model`
    mapping: Mapping[str, str]  # only what was written
    entry: Map
    preview_evaluator: str | None = None  # the evaluator's remote name in a preview
    main_version: str | None = None  # in a preview, the version that main would pin, so that scores compare

    @property
    def builtin(self) -> bool:
        return self.evaluator.startswith(BUILTIN_PREFIX)

    @property
    def remote_evaluator(self) -> str:
        return self.preview_evaluator or self.evaluator

    def in_preview(self, evaluator: Declared | None, main_version: str | None) -> "DesiredCriterion":
        """A pin of the version that a merge would publish means the preview's own copy."""
        own = evaluator.in_preview if evaluator else None
        if evaluator and own and (self.content or (self.version and self.version == own.next_in_main)):
            return replace(self, version=None, content=evaluator.fingerprint, preview_evaluator=own.remote_name)
        return replace(self, main_version=main_version)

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
    preview_dataset: str | None = None  # the dataset's remote name in a preview

    @property
    def needs(self) -> list[str]:
        evaluators = [f"evaluator.{item.evaluator}" for item in self.criteria if not item.builtin]
        return list(dict.fromkeys(([f"dataset.{self.dataset}"] if self.dataset else []) + evaluators))

    @property
    def pin(self) -> str | None:
        return self.id

    @property
    def in_place_fields(self) -> Mapping[str, Any]:
        return {
            "name": self.remote_name,
            "description": self.description,
            "dataset": self.remote_dataset,
            "target": self.subject,
        }

    @property
    def remote_dataset(self) -> str | None:
        return self.preview_dataset or self.dataset

    @property
    def source_kind(self) -> SourceKind:
        if self.simulation:
            return "simulation"
        return self.source.type if self.source else "dataset"

    @property
    def is_continuous(self) -> bool:
        """Whether it grades an agent's responses as they end. Only a monitor can run it."""
        return self.source is not None and self.source.type == "responses" and not self.source.response_ids

    @property
    def shape(self) -> str:
        source = "continuous" if self.is_continuous else self.source_kind
        return f"{self.level}/{source}/{self.target.type if self.target else 'none'}"

    @property
    def agent(self) -> str | None:
        """The agent that is called, or whose traces or responses are read."""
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
                "parameters": parameter_content(criterion.parameters),
                "mapping": criterion.mapping,
            }
            for criterion in self.criteria
        )
        return eval_fingerprint(criteria, self.shape)


def parameter_content(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A threshold is a number, in quotes or not. Any other text may mean something as text, such as `1.10`."""
    return {
        name: typed(Unquoted(value)) if name.endswith("threshold") and isinstance(value, str) else value
        for name, value in parameters.items()
    }


def eval_fingerprint(criteria: Iterable[Mapping[str, Any]], shape: str) -> str:
    """The order of criteria changes no score, so it is not content."""
    return fingerprint({"criteria": sorted(criteria, key=lambda criterion: criterion["name"]), "shape": shape})
