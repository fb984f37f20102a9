"""What a comparison keeps of a run: a few bytes for each row. The text is fetched again for the rows that are shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from azeval.schemas.comparison import ComparedRuns, Status
from azeval.schemas.results import Pins


class Score(NamedTuple):
    status: Status
    score: float | None = None


ERRORED = Score("errored")


class Attempt(NamedTuple):
    """One row in one run."""

    id: str | None
    columns: Mapping[str, int]  # a hash of each column of its input, without the id
    number: int  # in its run, from 1
    scores: Mapping[str, Score]
    handle: int = -1  # for `RunData.text_of`
    run: int = 0  # its run's index in `run_ids`
    build: int = 0  # in a pooled baseline, 0 for the newest

    def result(self, evaluator: str) -> Score:
        return self.scores.get(evaluator, ERRORED)


class RowText(NamedTuple):
    input: dict[str, Any]
    answer: str | None
    reasons: Mapping[str, str | None]


NO_TEXT = RowText({}, None, {})


class Grader(NamedTuple):
    """An evaluator as one run used it. Its scores compare only where each of `facts` is the same.

    A fact is a list of identifiers, from the most exact down. The first that both runs have decides.
    """

    facts: Mapping[str, tuple[str | None, ...]] = {}
    lower_is_better: bool | None = False  # None when nothing says
    worst_score: float | None = None
    unpinned: bool = False  # the run does not say which version graded it
    verdicts_only: bool = False  # by design, its scores do not tell good from bad
    regrade_of: str | None = None  # the candidate's label, where these results come from a regrade


@dataclass(frozen=True)
class RunData:
    """One build: a run, or the repeats of one."""

    about: ComparedRuns
    graders: Mapping[str, Grader]
    attempts: list[Attempt]
    id_column: str | None = None
    pins: Pins | None = None
    missing: int = 0  # results that its runs should have returned, and did not
    text_of: Callable[[Attempt], RowText] = lambda _: NO_TEXT

    @property
    def runs(self) -> int:
        return len(self.about.run_ids)
