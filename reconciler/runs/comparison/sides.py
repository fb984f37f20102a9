"""What a comparison keeps of a run: a few bytes for each row. The text is fetched again for the rows that are shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from schemas.comparison import ComparedRuns, Status
from schemas.results import Pins


class Score(NamedTuple):
    status: Status
    score: float | None = None


ERRORED = Score("errored")


class Attempt(NamedTuple):
    """One row in one run."""

    id: str | None
    columns: Mapping[str, int]  # a hash of each column of its input
    number: int  # in its run, from 1
    marks: Mapping[str, Score]
    handle: int = -1  # for `Side.text_of`

    def mark(self, evaluator: str) -> Score:
        return self.marks.get(evaluator, ERRORED)


class RowText(NamedTuple):
    input: dict[str, Any]
    answer: str | None
    reasons: Mapping[str, str | None]


NO_TEXT = RowText({}, None, {})


class Grader(NamedTuple):
    """An evaluator as one side used it. Its scores compare only where each of `facts` is the same.

    A fact is a list of ways to tell, from the surest down. The first that both sides know decides.
    """

    facts: Mapping[str, tuple[str | None, ...]] = {}
    lower_is_better: bool = False
    worst_score: float | None = None
    unpinned: bool = False  # the run does not say which version graded it


@dataclass(frozen=True)
class RunData:
    about: ComparedRuns
    graders: Mapping[str, Grader]
    tries: list[Attempt]
    id_column: str | None = None
    pins: Pins | None = None
    missing: int = 0  # rows that its runs should have returned, and did not
    text_of: Callable[[Attempt], RowText] = lambda _: NO_TEXT
