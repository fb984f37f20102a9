"""Finds the runs that graded a run's stored answers with other evaluators."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from azeval.reconciler.core.lenient_json import as_count
from azeval.reconciler.runs.history.catalog import RunCatalog
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import answer_column
from azeval.reconciler.runs.results.project import original_row
from azeval.reconciler.runs.results.rows import Results
from azeval.schemas.remote import Eval
from azeval.schemas.results import EvaluatorPin, Pins, Row, Verdict


@dataclass(frozen=True)
class RegradeRequest:
    answers: Results
    revision: Eval  # whose criteria are to grade them
    pins: Pins  # of a run on that revision
    labels: Collection[str]

    @property
    def evaluators(self) -> list[EvaluatorPin]:
        return [pin for pin in self.pins.evaluators if pin.name in self.labels]

    @property
    def obstacle(self) -> str | None:
        """Why the stored answers cannot be used."""
        before = self.answers.pins
        if before.level != self.pins.level:
            return f"they are of the {before.level} level, and not the {self.pins.level} level"
        if answer_column(self.pins) not in (None, answer_column(before)):
            return f"they are not in the column `{answer_column(self.pins)}`"
        return None

    def answered_rows(self) -> Iterator[Row]:
        return (row for row in self.answers.rows() if not row.error)

    def cost(self) -> tuple[int, int]:
        """Answers, and calls to a judge."""
        answers = sum(1 for _ in self.answered_rows())
        return answers, answers * sum(pin.calls_judge for pin in self.evaluators)


def find_regrade(catalog: RunCatalog, request: RegradeRequest) -> Found | None:
    """The newest that graded these answers with the same evaluators and judge models, in whatever state it is."""

    def fits(found: Found) -> bool:
        is_of_these = found.pins.regrade_of == request.answers.run.id
        return is_of_these and all(covers(found, request.pins, label) for label in request.labels)

    found = (
        next(filter(fits, catalog.runs_of(remote)), None)
        for remote in catalog.regrading_evals(request.revision)
        if {criterion.name for criterion in remote.testing_criteria}.issuperset(request.labels)
    )
    return max(filter(None, found), key=lambda run: run.started, default=None)


def is_reusable(found: Found, *, errors_allowed: float = 0.5) -> bool:
    """One that an outage spoiled is made again."""
    if not found.run.finished:
        return True
    graded = sum(as_count(found.run.result_counts.get(key)) or 0 for key in ("passed", "failed", "skipped"))
    return found.completed and graded >= (found.pins.rows or 0) * (1 - errors_allowed)


def regraded_verdicts(results: Results) -> dict[str | None, dict[str, Verdict]]:
    """By the item id in the run that was regraded."""
    return {original_row(row): row.verdicts for row in results.rows()}


def covers(regrade: Found, pins: Pins, label: str) -> bool:
    """Whether the regrade used this evaluator as `pins` have it."""
    used, wanted = (next((pin for pin in each.evaluators if pin.name == label), None) for each in (regrade.pins, pins))
    if used is None or wanted is None:
        return False
    same_content = used.digest == wanted.digest or None in (used.digest, wanted.digest)
    same_judge = used.judge_model == wanted.judge_model or not wanted.calls_judge
    return same_content and same_judge and used.version == wanted.version
