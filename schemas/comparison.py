"""The documents that `run compare` and `run start --repeat` print."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Conclusion = Literal["regressed", "improved", "inconclusive", "incomparable"]
Status = Literal["passed", "failed", "errored", "skipped"]
Look = Literal["only", "first", "interim", "second"]
Change = Literal["broke", "scored_worse", "flaky", "fixed"]
DecidedBy = Literal["pass_rate", "mean", "rows", "level"]
TestName = Literal["mcnemar", "wilcoxon", "permutation"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class UsagePerRow(Part):
    """What a row took. Null means that the service did not report it."""

    latency_p50_ms: float | None = Field(None, description="Of the target.")
    latency_p95_ms: float | None = None
    target_tokens: float | None = None
    judge_tokens: float | None = None


class ComparedRuns(Part):
    """One side: a run, or the repeats of one."""

    run_ids: list[str]
    name: str | None = None
    eval: str | None = None
    created_at: str | None = None
    labels: dict[str, str] = {}
    chosen_by: str = Field("", description="What named it: an id, `previous`, `latest`, a label or a file.")
    regrade_run_ids: list[str] = Field([], description="The runs that graded its stored answers again.")
    usage: UsagePerRow = Field(default_factory=UsagePerRow)


class PinChange(Part):
    what: str = Field(description="eval, dataset, evaluator, judge, agent, model or commit.")
    detail: str


class Pairing(Part):
    id_column: str | None = Field(description="Null when rows were paired by their input.")
    shared: int
    only_baseline: int
    only_candidate: int
    edited: int = Field(0, description="Shared rows whose id is the same and whose input is not.")
    lost: int = Field(0, description="Shared rows that the candidate should have returned. They count as errors.")
    baseline_missing: int = Field(0, description="Results that the baseline should hold, and does not.")
    new_ids: int = Field(0, description="Shared rows whose input is the same and whose id is not.")
    baseline_rows: int = Field(0, description="Rows in the baseline; with pooled runs, in the newest.")
    gone: int = Field(0, description="Rows only in the baseline, less those that a partial run did not ask for.")


class Measure(Part):
    baseline: float
    candidate: float
    difference: float
    interval: tuple[float, float] | None = Field(description="95%, for the difference.")
    rows: int
    test: TestName | None = Field(description="Null for scores that only repeat the verdicts.")
    p_worse: float | None = Field(description="One-sided, before correction.")
    p_better: float | None


class Gap(Part):
    """Why the comparison cannot clear an evaluator. A gate on it is `unjudged`, unless it is breached."""

    kind: Literal["changed", "added", "too_few_rows", "unknown_direction", "not_graded"]
    detail: str

    @property
    def waivable(self) -> bool:
        """Whether it is the baseline that falls short. Accepting a new one never excuses a candidate."""
        return self.kind in ("changed", "added", "too_few_rows")


class EvaluatorComparison(Part):
    name: str
    conclusion: Conclusion
    advisory: bool = False
    reason: str | None = Field(None, description="Why it is incomparable.")
    gap: Gap | None = None
    removed: bool = Field(False, description="Only the baseline has it.")
    baseline_name: str | None = Field(None, description="Its label in the baseline, if that was another.")
    regraded: bool = Field(False, description="The baseline's results are from grading its stored answers again.")
    pooled_runs: int = Field(0, description="How many of `pooled` have this evaluator.")
    unchanged: bool = Field(False, description="Every compared row has the same verdicts and scores on both sides.")
    suspicious: bool = Field(False, description="At a first look: close enough to a regression to run again.")
    lower_is_better: bool = False
    pass_rate: Measure | None = None
    mean: Measure | None = None
    p_value: float | None = Field(None, description="After Holm's correction. For `improved` of a rise, else a drop.")
    decided_by: DecidedBy | None = None
    accepted_rows: int = Field(0, description="Rows that are left out, since azeval.yaml accepts that they fail.")
    accepted_level: bool = Field(False, description="It fell or cannot be compared, and meets an accepted level.")
    rows_checked: bool = Field(False, description="Whether a gate checked its rows one by one.")
    noisy: bool = Field(False, description="Where rows are checked: some of them got better, or went both ways.")
    broke: int = 0
    fixed: int = 0
    baseline_errors: int = Field(0, description="Shared rows with an error in any repeat.")
    candidate_errors: int = 0
    left_out: int = Field(0, description="Shared rows that both sides skipped, or that the baseline lost to errors.")
    skipped_once: int = Field(0, description="Rows skipped in some attempts and not in others. A skip is not a pass.")
    candidate_graded: int = Field(0, description="Compared rows on which the candidate has a verdict.")
    detectable_drop: float | None = Field(
        None, description="When inconclusive: the drop in pass rate that would be caught 80% of the time, if any."
    )


class ToolCall(Part):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    name: str
    arguments: dict[str, Any]


class Seen(Part):
    """What one side made of a row. With repeats, the rest is of one attempt: on the worse side, a failing one."""

    status: Status
    passes: int
    tries: int
    score: float | None = None
    reason: str | None = None
    answer: str | None = None
    tool_calls: list[ToolCall] = []
    run_id: str | None = Field(None, description="The run that this attempt is from.")


class Flip(Part):
    evaluator: str
    change: Change
    baseline: Seen
    candidate: Seen


class FlippedRow(Part):
    row: str = Field(description="The row's id, or else its number in the run, from 1. Both if the id is not unique.")
    numbers: list[int] = Field([], description="Its number in the candidate, and those of any copies.")
    input: dict[str, Any]
    flips: list[Flip]


class BuildName(Part):
    run_id: str
    commit: str | None = None
    created_at: str | None = None


class FailingRow(Part):
    """A row that one evaluator used to pass, and now fails."""

    row: str = Field(description="As in `flipped`.")
    number: int = Field(description="In the candidate, from 1.")
    input: dict[str, Any]
    evaluator: str
    builds_passed: int
    builds: int = Field(description="Those of the baseline that have the row.")
    failures: int
    tries: int
    more_tries: int = Field(0, description="That it needs next, until it is proved broken.")
    only_errors: bool = Field(False, description="Whether every try ended in an error.")
    last_passed: BuildName | None = None
    first_failed: BuildName | None = None
    changed: list[PinChange] = Field([], description="Between those two builds.")


class GroupRate(Part):
    baseline: float
    candidate: float


class Group(Part):
    """The rows that have one value in the `group_by` column, on either side."""

    value: str = Field(description="Empty for rows that have none.")
    shared: int
    gone: int
    broke: int
    fixed: int
    pass_rate: GroupRate | None = Field(description="Of rows that pass every binding evaluator.")
    evaluators: dict[str, GroupRate]


class Comparison(Part):
    """Whether a candidate is worse than a baseline, on the rows and evaluators that they share."""

    format_version: Literal[1] = 1
    conclusion: Conclusion
    level: float = Field(description="The chance of `regressed` when nothing changed is at most this.")
    look: Look = Field("only", description="A gate looks again as it adds runs. Its looks share the 5%.")
    baseline: ComparedRuns
    pooled: list[ComparedRuns] = Field([], description="Older runs that count as part of the baseline, newest first.")
    candidate: ComparedRuns
    changed: list[PinChange] = []
    unpinned: list[str] = Field(
        [], description="Evaluators that were compared though a run does not pin their version."
    )
    rows: Pairing
    evaluators: list[EvaluatorComparison]
    pass_rate: Measure | None = Field(None, description="Of rows that pass every binding evaluator that is compared.")
    broke: int = Field(0, description="Rows that broke for at least one binding evaluator.")
    fixed: int = Field(0, description="Rows that were fixed for at least one, and broke for none.")
    group_by: str | None = None
    groups: list[Group] = []
    flipped: list[FlippedRow] = []
    broken: list[FailingRow] = Field([], description="Under a `regression` gate: rows that now fail every time.")
    unproved: list[FailingRow] = Field([], description="Those that have failed so far, in too few tries to tell.")

    @property
    def binding(self) -> list[EvaluatorComparison]:
        """The candidate's evaluators that can fail a gate."""
        return [item for item in self.evaluators if not item.advisory and not item.removed]

    @property
    def needs_regrade(self) -> list[str]:
        return [item.name for item in self.binding if item.gap and item.gap.kind in ("changed", "added")]

    def named(self, conclusion: Conclusion) -> list[str]:
        """The binding evaluators with this conclusion."""
        return [item.name for item in self.evaluators if item.conclusion == conclusion and not item.advisory]


class UnsteadyRow(Part):
    row: str
    input: dict[str, Any]
    passes: int
    errors: int
    tries: int
    evaluators: list[str] = Field(description="Those that failed or errored at least once.")


class RepeatedRate(Part):
    evaluator: str
    pass_rate: float
    interval: tuple[float, float] = Field(description="95%, counting each row once.")
    rows: int


class Repeats(Part):
    """What several runs of one eval say about each row."""

    run_ids: list[str]
    pass_rates: list[float | None] = Field(description="Of each run.")
    rows: int
    evaluators: list[RepeatedRate]
    always_passing: int
    always_failing: list[UnsteadyRow]
    flaky: list[UnsteadyRow]
    errored: list[UnsteadyRow] = Field(description="Rows with an error in some attempt, and no wrong answer in any.")
