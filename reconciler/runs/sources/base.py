"""What a source of answers is, and what it may ask of the project."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from azeval.reconciler.config.agents import ChosenAgent
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.rows.summary import RowFile
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.sources.agents.collect import Agents
from azeval.reconciler.runs.sources.selection import Selection
from azeval.schemas.remote import DatasetVersion, Eval, EvaluatorVersion

Evaluators = Mapping[str, EvaluatorVersion | None]  # by label


@dataclass(frozen=True)
class Request:
    """What the command line asks of a run."""

    name: str | None = None
    dataset: str | None = None
    max_samples: int | None = None  # 0 lifts the eval's own cap
    selection: Selection | None = None
    agent_version: str | None = None
    agent: str | Callable[..., Any] | None = None  # a name under `agents`, or a function
    resume: bool = False  # whether to use the answers that an interrupted command saved
    labels: Mapping[str, str] = field(default_factory=dict)


class ProjectReads(Protocol):
    @property
    def agents(self) -> Agents: ...
    def now(self) -> float: ...
    def evaluators_of(self, found: Found) -> Evaluators: ...
    def agent_version(self, name: str, wanted: str | None) -> str | None: ...
    def dataset(self, declared: DesiredDataset, owner: str) -> DatasetVersion: ...
    def rows_of(self, version: DatasetVersion, *, needed: bool) -> RowFile | None: ...
    def rows_sent(self, source: Json) -> Iterable[Json]: ...


@dataclass(frozen=True)
class SourceContext:
    """A declared eval, as it was applied, and what is asked of its run."""

    desired: Desired
    declared: DesiredEval
    revision: Eval
    evaluators: Evaluators
    request: Request
    project: ProjectReads
    agent: ChosenAgent | None = None  # stands in for the eval's target

    @property
    def concurrency(self) -> int | None:
        return self.desired.settings.of_eval(self.declared.name).concurrency

    @property
    def cap(self) -> int | None:
        """The most rows to run. The eval's own cap would silently drop rows that were asked for by name."""
        uses_own_cap = self.request.max_samples is None and not self.request.selection
        return (self.declared.max_samples if uses_own_cap else self.request.max_samples) or None

    @property
    def agent_version(self) -> str | None:
        source, settings = self.declared.source, self.desired.settings.of_eval(self.declared.name)
        in_files = (source and source.agent_version) or settings.agent_version
        return self.request.agent_version or in_files or None


@dataclass
class AnswerSource:
    """Where a run's answers come from. A new kind is a subclass in a file of its own, and an entry in `SOURCES`."""

    body: Json  # the run's `data_source`
    pins: Json = field(default_factory=dict)  # what it adds to the run's pins
    columns: Collection[str] = ()  # of the rows, where they were read
    criteria: list[Json] | None = None  # copies of the eval's, where its own could not read these answers
    rows: Callable[[], Iterable[Json]] = list  # those that it is for, where they were read

    @classmethod
    def for_eval(cls, context: SourceContext) -> Self | None:
        """Checks the request and returns its source, or None if it is for another kind. Nothing is written or paid."""
        return None

    @classmethod
    def for_run(cls, found: Found, project: ProjectReads) -> Self | None:
        """The source that repeats this run on the same pins, or None if it was of another kind."""
        return None

    def data_source(self) -> Json:
        """Called once for each run, just before it is sent."""
        return self.body

    def finish(self, *, started: bool) -> None:
        """Called after each `data_source`, whatever became of the run."""

    def only(self, rows: Iterable[Json], run_id: str) -> Self:
        """The same source, for only these rows of that run."""
        kind = "jsonl" if self.body.get("type") == "csv" else self.body.get("type")
        return replace(self, body=self.body | {"type": kind, "source": sources.inline(rows)})
