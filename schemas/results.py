"""A run's results as azeval counts them. These are public JSON: fields may be added, and never change meaning."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from schemas.comparison import Comparison, Repeats

FORMAT_VERSION = 1

Outcome = Literal["passed", "failed", "errored", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "failed", "errored", "skipped")


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Scale(Result):
    """What an evaluator says about its scores."""

    metric: str | None = Field(default=None, description="The primary metric, which gives the verdict.")
    metrics: list[str] = []
    minimum: float | None = None
    maximum: float | None = None
    lower_is_better: bool = False
    direction_known: bool = Field(default=True, description="False where only the verdict tells good from bad.")

    @property
    def worst(self) -> float | None:
        if not self.direction_known:
            return None
        return self.maximum if self.lower_is_better else self.minimum

    def holds(self, score: float) -> bool:
        return (self.minimum is None or score >= self.minimum) and (self.maximum is None or score <= self.maximum)


class EvaluatorPin(Result):
    """One criterion of the eval, as it was when the run started."""

    name: str = Field(description="The label in results and gates.")
    evaluator: str
    version: str | None = None
    fingerprint: str | None = Field(default=None, description="Of a custom evaluator's content.")
    digest: str | None = Field(default=None, description="A short hash of that content, recorded as the run started.")
    replaced: bool = Field(default=False, description="Whether this version now holds other content.")
    parameters: dict[str, Any] = Field(default={}, description="Without the judge, and with secrets hidden.")
    hidden_digest: str | None = Field(default=None, description="Differs when the hidden parameters do.")
    mapping: dict[str, Any] = {}
    judge: str | None = Field(default=None, description="The deployment's name.")
    judge_model: str | None = Field(default=None, description="MODEL@VERSION behind that deployment.")
    scale: Scale | None = Field(default=None, description="Null where the evaluator was not, or could not be, read.")


class Pins(Result):
    """What a run graded, and with what. A run that azeval did not start has only some of these."""

    eval: str
    eval_id: str
    revision: int | None = None
    level: str = "turn"
    source: str = Field(default="dataset", description="dataset, local, traces, responses, simulation, or another.")
    dataset: str | None = None
    dataset_version: str | None = None
    dataset_fingerprint: str | None = None
    rows: int | None = Field(default=None, description="How many results the run should have.")
    sampled_from: int | None = Field(default=None, description="The dataset's size, when only some rows were run.")
    selection: str | None = Field(default=None, description="How those rows were chosen, unless they are the first.")
    agent: str | None = None
    agent_version: str | None = None
    model: str | None = Field(default=None, description="The deployment that answers, for a model target.")
    models: dict[str, str] = Field(default={}, description="MODEL@VERSION behind each deployment that the run uses.")
    commit: str | None = None
    labels: dict[str, str] = {}
    repeat: str | None = Field(default=None, description="Ties together runs that were started as repeats.")
    evaluators: list[EvaluatorPin] = []

    @property
    def has_target(self) -> bool:
        """Whether the run called an agent or a model once for each row."""
        return self.source in ("dataset", "local") and bool(self.agent or self.model)


class DimensionScore(Result):
    id: str
    score: float | None = None
    weight: float | None = None
    applicable: bool = True
    reason: str | None = None


class Verdict(Result):
    """What one evaluator made of one row. Only `passed` and `failed` have a score."""

    outcome: Outcome
    score: float | None = None
    threshold: float | None = None
    reason: str | None = None
    error: str | None = None
    dimensions: list[DimensionScore] = Field(default_factory=list)
    metrics: dict[str, float | None] = Field(default_factory=dict, description="Every score, where there are several.")
    off_scale: bool = Field(default=False, description="Whether the score is outside the scale. No mean counts it.")


class Row(Result):
    id: str = Field(description="The output item's id, for `run output show`.")
    index: int | None = Field(default=None, description="The row's place in its source, from 0.")
    key: str | None = Field(default=None, description="The value of the id column.")
    outcome: Outcome
    input: dict[str, Any] = Field(description="The source's own columns, without those that the service adds.")
    answer: str | None = None
    error: str | None = Field(default=None, description="Why the row as a whole has no result.")
    verdicts: dict[str, Verdict] = Field(description="By evaluator label; every evaluator of the eval has one.")
    latency_ms: float | None = Field(default=None, description="The target's. Null when it is not reported.")
    target_tokens: int | None = Field(default=None, description="Null when they are not reported.")
    item: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False, description="As the service sent it.")


class Counts(Result):
    """`total` is the sum of the other five."""

    total: int = 0
    passed: int = 0
    failed: int = 0
    errored: int = 0
    skipped: int = 0
    missing: int = Field(default=0, description="Rows that were sent, and for which the service has no item.")


class EvaluatorSummary(Result):
    name: str
    counts: Counts
    pass_rate: float | None = Field(description="Passed, of the rows that the evaluator did not skip.")
    interval: tuple[float, float] | None = Field(description="Wilson's 95% interval for the pass rate.")
    scored: int
    score_sum: Decimal = Field(description="Exact, so that a mean which equals its limit is not rounded past it.")
    mean: float | None
    dimensions: dict[str, float] = Field(default={}, description="A rubric's mean score per dimension.")
    advisory: bool = False

    @property
    def applicable(self) -> int:
        return self.counts.total - self.counts.skipped


class Usage(Result):
    model: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0


class Summary(Result):
    counts: Counts
    gated_counts: Counts = Field(description="The same, without the verdicts of advisory evaluators.")
    pass_rate: float | None
    interval: tuple[float, float] | None
    size_known: bool = Field(description="Whether anything says how many rows there should be.")
    id_column: str | None = Field(default=None, description="The column that gave every row its `key`.")
    evaluators: list[EvaluatorSummary]
    errors: dict[str, int] = Field(default={}, description="The commonest error messages, with their rows.")
    discrepancies: list[str] = Field(default=[], description="Where the service's counts differ from its items.")
    usage: list[Usage] = Field(default=[], description="By model. Each token is in one entry.")
    target_tokens: int | None = Field(default=None, description="Like the next three, null when not reported.")
    judge_tokens: int | None = None
    latency_p50_ms: float | None = Field(default=None, description="Of the target alone.")
    latency_p95_ms: float | None = None


class GateOutcome(Result):
    gate: str = Field(description="As written, or `complete` for the check that every gated run must pass.")
    held: bool
    figure: float | None = None
    limit: float | None = None
    detail: str
    advisory: bool = Field(default=False, description="Reported, but never fails the command.")
    unjudged: bool = Field(default=False, description="There was nothing to judge by. It holds only if so allowed.")

    @property
    def status(self) -> Literal["held", "waived", "advisory", "unjudged", "breached"]:
        if self.held:
            return "waived" if self.unjudged else "held"
        return "advisory" if self.advisory else "unjudged" if self.unjudged else "breached"


GateVerdict = Literal["unjudged", "breached", "passed", "none"]
_WORST_FIRST: tuple[GateVerdict, ...] = ("unjudged", "breached", "passed", "none")


def worst_verdict(verdicts: Collection[str]) -> GateVerdict:
    return next((verdict for verdict in _WORST_FIRST if verdict in verdicts), "none")


def verdict_of(gates: Iterable[GateOutcome]) -> GateVerdict:
    """A gate that was waived has not passed."""
    return worst_verdict(["passed" if gate.status == "held" else gate.status for gate in gates if not gate.advisory])


class RunReport(Result):
    """A finished run. `-o json` prints these fields beside those of `run`."""

    format_version: int = FORMAT_VERSION
    run: dict[str, Any] = Field(description="The service's run object.")
    pins: Pins
    summary: Summary
    failures: list[Row] = Field(default=[], description="The worst few rows.")
    gates: list[GateOutcome] = Field(default=[], description="Of this run together with its repeats.")
    repeats: Repeats | None = None
    comparison: Comparison | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gate(self) -> GateVerdict:
        return verdict_of(self.gates)


class RunExport(Result):
    """`run output export --format json`. Each item also keeps every field that the service gave it."""

    format_version: Literal[1]
    run: dict[str, Any]
    pins: Pins
    items: list[Row]
    summary: Summary
