"""What the `run` commands print with `-o json`. Fields may be added, and never change meaning."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from azeval.schemas.comparison import Comparison, PinChange, Repeats
from azeval.schemas.results import (
    FORMAT_VERSION,
    AcceptedFailure,
    Figures,
    GateOutcome,
    GateVerdict,
    Groups,
    Pins,
    Result,
    Row,
    Summary,
)
from azeval.schemas.run_settings import Acceptance

T = TypeVar("T")
BuildVerdict = GateVerdict | Literal["accepted"]


class ServiceObject(Result):
    """The service's own fields stand beside those that are declared, as in azd."""

    model_config = ConfigDict(extra="allow")


class RunDocument(ServiceObject):
    """`run start`, `run show` and `run retry`. The fields are those of `RunReport`."""

    format_version: int = FORMAT_VERSION
    pins: Pins
    summary: Summary | None = Field(None, description="Null unless the run completed.")
    failures: list[Row] = Field(default_factory=list)
    gates: list[GateOutcome] = Field(default_factory=list)
    repeats: Repeats | None = None
    comparison: Comparison | None = None
    no_baseline: str | None = None
    gated: Figures | None = None
    groups: Groups | None = None
    started_with: list[GateOutcome] = Field(default_factory=list)
    accepted: list[AcceptedFailure] = Field(default_factory=list)
    loosened: list[str] = Field(default_factory=list)
    gate: GateVerdict


class StartedRun(Result):
    """`run start --no-wait`. A field with no value is left out."""

    run_id: str
    run_ids: list[str]
    id: str
    name: str | None
    status: str | None
    created_at: Any
    portal_url: str | None
    eval_id: str
    eval_name: str
    dataset: str | None
    dataset_version: str | None
    pins: Pins


class UnstartedRun(Result):
    eval_name: str
    status: Literal["not_started"] = "not_started"
    error: dict[str, Any]


class ListedRun(ServiceObject):
    pass_rate: float | None = Field(description="As in `run show`. Null unless it completed.")
    gate: BuildVerdict = Field(description="By the gates that it was started with.")
    pins: Pins
    changes: list[PinChange] = Field(description="Since the run listed after it.")


class Items(Result, Generic[T]):
    items: list[T]
    count: int


class RowList(Items[dict[str, Any]]):
    """Each item is the service's, with the fields of `Row` beside its own."""

    continuation_token: str | None


class RunList(Items[ListedRun]):
    total_count: int | None = Field(description="Null when the history is too long to count for one page.")
    continuation_token: str | None


class ComparisonDocument(Comparison):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    gates: list[GateOutcome]
    gate: GateVerdict


class NoComparison(Result):
    """`run compare`, of a first build."""

    format_version: int = FORMAT_VERSION
    conclusion: Literal["incomparable"] = "incomparable"
    baseline: None = None
    reason: str
    gates: list[GateOutcome]
    gate: GateVerdict


class RegradeCost(Result):
    run_id: str
    evaluators: list[str]
    rows: int
    judge_calls: int


class TokenEstimate(Result):
    """Null where that run did not report them."""

    run_id: str = Field(description="The run that they are scaled from.")
    total: int | None
    target: int | None
    judges: int | None


class DryRun(Result):
    """Counts are null where they cannot be known before the run, as with traces."""

    dry_run: Literal[True] = True
    pins: Pins
    runs: int
    rows: int | None = Field(description="Of each run.")
    target_calls: int | None
    judge_calls: int | None
    tokens: TokenEstimate | None
    gates: list[str]
    baseline_run_ids: list[str]
    regrades: list[RegradeCost]
    confirming_runs: int = Field(description="Started only if a regression is suspected.")
    most_rows: int | None = Field(description="That can be paid for, with every retry, confirming run and further try.")


class Regraded(Result):
    run_id: str
    regrade_run_id: str | None = Field(description="Null when no evaluator has changed.")
    reused: bool = False
    before: Summary
    after: Summary | None = Field(None, description="Of the evaluators that changed or are new.")


class AcceptedRun(Result):
    """`run accept`."""

    file: str
    eval: str
    entry: Acceptance
    gates: list[GateOutcome] = Field(description="Of the run, with the entry.")
    gate: GateVerdict


class WrittenFile(Result):
    output_file: str
    format: str
    count: int


class WrittenReport(Result):
    output_file: str
    format: Literal["html"] = "html"
    run_id: str
    gate: GateVerdict


class DeletedRun(Result):
    id: str
    eval_id: str
    status: Literal["deleted"] = "deleted"
