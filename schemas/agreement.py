"""The document that `run agreement` prints."""

from typing import Any, Literal

from pydantic import Field, computed_field

from azeval.schemas.results import GateOutcome, GateVerdict, Result, verdict_of


class Confusion(Result):
    """Rows that have both a label and a verdict."""

    both_pass: int = 0
    both_fail: int = 0
    too_lenient: int = Field(default=0, description="The label is fail, and the evaluator passed the row.")
    too_strict: int = Field(default=0, description="The label is pass, and the evaluator failed the row.")

    @property
    def agreed(self) -> int:
        return self.both_pass + self.both_fail

    @property
    def total(self) -> int:
        return self.agreed + self.too_lenient + self.too_strict


class Dispute(Result):
    row: str = Field(description="The row's id, or else its number in the run, from 1.")
    input: dict[str, Any]
    answer: str | None
    label: Literal["pass", "fail"]
    verdict: Literal["passed", "failed"]
    score: float | None
    reason: str | None


class FittedThreshold(Result):
    """The threshold that agrees best with these labels. It was fitted to them, so expect less on other rows."""

    threshold: float
    kappa: float
    confusion: Confusion
    fitted_to_these_rows: Literal[True] = True


class EvaluatorAgreement(Result):
    name: str
    column: str = Field(description="The column that holds its labels.")
    confusion: Confusion
    unlabelled: int
    ungraded_pass: int = Field(description="Rows labelled pass on which the evaluator errored or skipped.")
    ungraded_fail: int
    kappa: float | None = Field(description="Cohen's. Null unless there are labels of both kinds.")
    interval: tuple[float, float] | None = Field(description="95%, for kappa.")
    threshold: float | None = Field(description="The one that gave the verdicts, where the results name one.")
    best_threshold: FittedThreshold | None = Field(description="Null where the scores offer no choice.")
    disputes: list[Dispute] = Field(description="Those that the evaluator passed come first.")

    @property
    def ungraded(self) -> int:
        return self.ungraded_pass + self.ungraded_fail


class Agreement(Result):
    """How far a run's evaluators agree with labels that its rows carry."""

    format_version: Literal[1] = 1
    run_id: str
    eval: str
    rows: int
    missing: int = Field(description="Rows that were sent, and for which the service has no item.")
    sampled_from: int | None = Field(description="The dataset's size, when only some rows were run.")
    new_answers: bool = Field(description="A target answered during the run, so the labels are older than the answers.")
    evaluators: list[EvaluatorAgreement]
    gates: list[GateOutcome] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gate(self) -> GateVerdict:
        return verdict_of(self.gates)
