"""The documents that `run compare` and `run start --repeat` print."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Conclusion = Literal["regressed", "improved", "inconclusive", "incomparable"]
Status = Literal["passed", "failed", "errored", "skipped"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class ComparedRuns(Part):
    """One side: a run, or the repeats of one."""

    run_ids: list[str]
    name: str | None = None
    eval: str | None = None
    created_at: str | None = None
    labels: dict[str, str] = {}
    chosen_by: str = Field("", description="What named it: an id, `previous`, `latest`, a label or a file.")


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


class Measure(Part):
    baseline: float
    candidate: float
    difference: float
    interval: tuple[float, float] | None = Field(description="95%, for the difference.")
    rows: int
    test: Literal["mcnemar", "wilcoxon"] | None = Field(description="Null for scores that only repeat the verdicts.")
    p_worse: float | None = Field(description="One-sided, before correction.")
    p_better: float | None


class EvaluatorComparison(Part):
    name: str
    conclusion: Conclusion
    advisory: bool = False
    reason: str | None = Field(None, description="Why it is incomparable.")
    lower_is_better: bool = False
    pass_rate: Measure | None = None
    mean: Measure | None = None
    p_value: float | None = Field(None, description="After Holm's correction. For `improved` of a rise, else a drop.")
    decided_by: Literal["pass_rate", "mean"] | None = None
    broke: int = 0
    fixed: int = 0
    baseline_errors: int = Field(0, description="Shared rows with an error in any repeat.")
    candidate_errors: int = 0
    left_out: int = Field(0, description="Shared rows that both sides skipped, or that the baseline lost to errors.")
    skipped_once: int = Field(0, description="Rows skipped in some tries and not in others. A skip is not a pass.")
    candidate_graded: int = Field(0, description="Compared rows on which the candidate has a verdict.")
    detectable_drop: float | None = Field(
        None, description="When inconclusive: the drop in pass rate that would be caught 80% of the time, if any."
    )


class Seen(Part):
    """What one side made of a row. With repeats, the status, score and reason are those of a typical try."""

    status: Status
    passes: int
    tries: int
    score: float | None = None
    reason: str | None = None
    answer: str | None = None


class Flip(Part):
    evaluator: str
    change: Literal["broke", "scored_worse", "fixed"]
    baseline: Seen
    candidate: Seen


class FlippedRow(Part):
    row: str = Field(description="The row's id, or else its number in the run, from 1.")
    input: dict[str, Any]
    flips: list[Flip]


class Comparison(Part):
    """Whether a candidate is worse than a baseline, on the rows and evaluators that they share."""

    format_version: Literal[1] = 1
    conclusion: Conclusion
    level: float = Field(description="The chance of `regressed` when nothing changed is at most this.")
    baseline: ComparedRuns
    candidate: ComparedRuns
    changed: list[PinChange] = []
    unpinned: list[str] = Field(
        [], description="Evaluators that were compared though a run does not pin their version."
    )
    rows: Pairing
    evaluators: list[EvaluatorComparison]
    flipped: list[FlippedRow] = []

    def named(self, conclusion: Conclusion) -> list[str]:
        """The evaluators that count, and came to this."""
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
    errored: list[UnsteadyRow] = Field(description="Rows with an error in some try, and no wrong answer in any.")
