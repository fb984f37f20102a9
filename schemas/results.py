"""A run's results as azeval counts them. These are public JSON: fields may be added, and never change meaning."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from azeval.schemas.comparison import Comparison, Repeats, ToolCall
from azeval.schemas.run_settings import Acceptance

FORMAT_VERSION = 1

Outcome = Literal["passed", "failed", "errored", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "failed", "errored", "skipped")


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="strings")


class Scale(Result):
    """What an evaluator says about its scores."""

    metric: str | None = Field(default=None, description="The primary metric, which gives the verdict.")
    metrics: list[str] = []
    minimum: float | None = None
    maximum: float | None = None
    threshold: float | None = Field(default=None, description="The default, which a parameter can replace.")
    lower_is_better: bool = False
    direction_known: bool = Field(default=True, description="False where only the verdict tells good from bad.")
    dimensions: list[str] = Field(default=[], description="A rubric's.")
    dimension_range: tuple[float, float] | None = None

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
    calls_judge: bool = Field(default=False, description="Whether grading a row calls a model.")
    scale: Scale | None = Field(default=None, description="Null where the evaluator was not, or could not be, read.")


class GateRules(Result):
    """What a run is judged by. Runs are named by how their ids end. Those of earlier releases keep their own fields."""

    model_config = ConfigDict(extra="allow")

    fail_on: list[str] = Field(default=[], description="The gates of azeval.yaml.")
    flags: list[str] = Field(default=[], description="The gates of --fail-on.")
    advisory: list[str] = []
    baseline: str | None = None
    green_ids: list[str] | None = Field(default=None, description="The baseline's builds. Empty for a first build.")
    red_ids: list[str] = Field(default=[], description="Builds that were left out of it, and not recorded before.")
    rerun_ids: list[str] = Field(default=[], description="The earlier red builds of this same candidate.")
    accepted_ids: list[str] = Field(default=[], description="Digests of the accepted levels that it was started with.")
    loosened: list[str] = Field(default=[], description="How its gates ask less than those of main's last build.")
    regrade: bool = True
    group_by: str | None = None
    accepted: list[Acceptance] = Field(default=[], exclude=True, description="Always those of today's azeval.yaml.")

    @property
    def gate_texts(self) -> list[str]:
        return [*self.fail_on, *self.flags]

    @property
    def has_gates(self) -> bool:
        return bool(self.fail_on or self.flags)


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
    agent_address: str | None = Field(default=None, description="The URL, function or model of one under `agents`.")
    agent_version: str | None = Field(default=None, description="For one under `agents`, a digest of what it was.")
    model: str | None = Field(default=None, description="The deployment that answers, for a model target.")
    models: dict[str, str] = Field(default={}, description="MODEL@VERSION behind each deployment that the run uses.")
    commit: str | None = None
    branch: str | None = Field(default=None, description="As git or the pipeline has it. `pull/...` in a pull request.")
    edits: str | None = Field(default=None, description="A digest of the changes that were not committed.")
    labels: dict[str, str] = {}
    repeat: str | None = Field(default=None, description="Ties together runs that were started as repeats.")
    side_by_side: str | None = Field(default=None, description="GROUP:PLACE/COUNT, among agents started together.")
    confirms: str | None = Field(default=None, description="The run whose suspicious result this one checks.")
    retry_of: str | None = Field(default=None, description="The run whose errored and missing rows this one holds.")
    recheck: bool = Field(default=False, description="With `retry_of`: it holds more tries of rows that failed.")
    regrade_of: str | None = Field(default=None, description="The run whose stored answers this one grades.")
    rules: GateRules | None = Field(default=None, description="The gates and the baseline that it was started with.")
    evaluators: list[EvaluatorPin] = []

    def is_exact(self, label: str) -> bool:
        """Whether a second try would be graded the same: the answers are stored, and no model grades them."""
        calls_judge = any(pin.calls_judge or pin.judge or not pin.scale for pin in self.evaluators if pin.name == label)
        return self.has_rows and not self.has_target and not calls_judge

    @property
    def has_rows(self) -> bool:
        """Whether each result is of one row that can be sent again, unlike a trace or a simulated conversation."""
        return self.source in ("dataset", "local")

    @property
    def is_simulated(self) -> bool:
        return self.source == "simulation"

    @property
    def is_of_traces(self) -> bool:
        return self.source == "traces"

    @property
    def answered_by(self) -> str:
        """Tells apart the runs of one eval that are started side by side."""
        is_deployed = self.agent and self.agent_version and not self.agent_address
        return f"{self.agent}:{self.agent_version}" if is_deployed else self.agent or self.model or self.eval

    @property
    def has_target(self) -> bool:
        """Whether the run called an agent or a model once for each row."""
        return self.has_rows and bool(self.agent or self.model)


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
    expects_nothing: bool = Field(default=False, description="Whether it is skipped because the row expects nothing.")


class Row(Result):
    id: str = Field(description="The output item's id, for `run output show`.")
    index: int | None = Field(default=None, description="The row's place in its source, from 0.")
    key: str | None = Field(default=None, description="The value of the id column.")
    outcome: Outcome
    input: dict[str, Any] = Field(description="The source's own columns, without those that the service adds.")
    answer: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list, description="Those of the answer, in order.")
    error: str | None = Field(default=None, description="Why the row as a whole has no result.")
    verdicts: dict[str, Verdict] = Field(description="By evaluator label; every evaluator of the eval has one.")
    latency_ms: float | None = Field(default=None, description="The target's. Null when it is not reported.")
    target_tokens: int | None = Field(default=None, description="Null when they are not reported.")
    retried_in: str | None = Field(default=None, description="The retry that gave this result.")
    item: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False, description="As the service sent it.")


class Counts(Result):
    """`total` is the sum of the next five."""

    total: int = 0
    passed: int = 0
    failed: int = 0
    errored: int = 0
    skipped: int = 0
    missing: int = Field(default=0, description="Rows that were sent, and for which the service has no item.")
    unchecked: int = Field(default=0, description="Those of `skipped` that expect nothing. No pass rate counts them.")

    @property
    def checked(self) -> int:
        return self.total - self.unchecked

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.checked if self.checked else None

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def without_result(self) -> int:
        """Rows that errored or are missing, which gates and tables count together."""
        return self.errored + self.missing


class DimensionTotal(Result):
    scored: int = 0
    score_sum: Decimal = Decimal(0)
    not_applicable: int = 0


class EvaluatorSummary(Result):
    name: str
    counts: Counts
    pass_rate: float | None = Field(description="Passed, of the rows that the evaluator did not skip.")
    interval: tuple[float, float] | None = Field(description="Wilson's 95% interval for the pass rate.")
    scored: int
    score_sum: Decimal = Field(description="Exact, so that a mean which equals its limit is not rounded past it.")
    mean: float | None
    dimensions: dict[str, float] = Field(default={}, description="A rubric's mean score per dimension.")
    dimension_totals: dict[str, DimensionTotal] = Field(default={}, exclude=True)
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
    conflicting: int = Field(default=0, description="Rows for which the service has two different results.")
    retries: list[str] = Field(default=[], description="The retries whose rows are counted here.")


class Figures(Result):
    """What gates read, for some set of rows. With repeats, each attempt counts as a row."""

    counts: Counts = Field(description="Without the verdicts of advisory evaluators.")
    pass_rate: float | None
    evaluators: list[EvaluatorSummary]
    latency_p50_ms: float | None = None
    latency_p95_ms: float | None = Field(description="The target's. Null when it is not reported.")
    tokens_per_row: float | None = Field(description="The target's, for each answer. Null when they are not reported.")


class Groups(Result):
    """The rows by the value in one column."""

    column: str
    values: dict[str, Figures] = Field(description="Worst first. Rows without a value are under the empty string.")
    complete: bool = Field(default=True, description="False when the column has too many values to keep them all.")


class GateOutcome(Result):
    gate: str = Field(description="As written, or `complete` for the check that every gated run must pass.")
    held: bool
    figure: float | None = None
    limit: float | None = None
    detail: str
    advisory: bool = Field(default=False, description="Reported, but never fails the command.")
    unjudged: bool = Field(default=False, description="There was nothing to judge by, or not yet enough.")
    fix: str | None = Field(default=None, description="What would let it be judged, or accept its breach.")
    caveats: list[str] = Field(default=[], description="Why holding proves less than it seems to, such as rows gone.")

    @property
    def status(self) -> Literal["held", "advisory", "unjudged", "breached"]:
        if self.held:
            return "held"
        if self.advisory:
            return "advisory"
        return "unjudged" if self.unjudged else "breached"

    @property
    def fails_the_command(self) -> bool:
        return self.status in ("breached", "unjudged")


GateVerdict = Literal["unjudged", "breached", "passed", "none"]
_WORST_FIRST: tuple[GateVerdict, ...] = ("unjudged", "breached", "passed", "none")


def worst_verdict(verdicts: Collection[str]) -> GateVerdict:
    return next((verdict for verdict in _WORST_FIRST if verdict in verdicts), "none")


def verdict_of(gates: Iterable[GateOutcome]) -> GateVerdict:
    return worst_verdict(["passed" if gate.status == "held" else gate.status for gate in gates if not gate.advisory])


class AcceptedFailure(Result):
    """A row that azeval.yaml allows to fail."""

    row: str
    evaluators: list[str]
    reason: str
    passes_again: bool = Field(description="Whether it passed them in every attempt, so that its entry can go.")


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
    no_baseline: str | None = Field(default=None, description="Why there is no comparison, if one was asked for.")
    gated: Figures | None = Field(default=None, description="What the gates read: this run together with its repeats.")
    groups: Groups | None = Field(default=None, description="The same by the column of `group_by`.")
    started_with: list[GateOutcome] = Field(
        default=[], description="The gates that the run was started with, where they are not among `gates`."
    )
    accepted: list[AcceptedFailure] = []
    loosened: list[str] = Field(default=[], description="How its gates ask less than those of main's last build.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gate(self) -> GateVerdict:
        return verdict_of(self.gates)

    @property
    def caveats(self) -> list[str]:
        """Those of a verdict that passed. They belong beside it, since few read the details of a gate that held."""
        if self.gate != "passed":
            return []
        of_gates = (caveat for gate in self.gates if not gate.advisory for caveat in gate.caveats)
        return list(dict.fromkeys([*self.loosened, *of_gates]))


class RunExport(Result):
    """`run output export --format json`. Each item also keeps every field that the service gave it."""

    format_version: Literal[1]
    run: dict[str, Any]
    pins: Pins
    items: list[Row]
    summary: Summary
