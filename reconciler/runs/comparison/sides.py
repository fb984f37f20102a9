"""What a comparison keeps of a run: a few bytes for each row. The text is fetched again for the rows that are shown."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from azeval.schemas.comparison import ComparedRuns, Status
from azeval.schemas.results import Pins


class Score(NamedTuple):
    status: Status
    score: float | None = None

    @property
    def is_graded(self) -> bool:
        return self.status in ("passed", "failed")


ERRORED = Score("errored")
Content = frozenset[tuple[str, int]]


class Attempt(NamedTuple):
    """One row in one run."""

    id: str | None
    columns: Mapping[str, int]  # a hash of each column of its input, without the id
    number: int  # in its run, from 1
    scores: Mapping[str, Score]
    handle: int = -1  # for `RunData.text_of`
    run: int = 0  # its run's index in `run_ids`
    build: int = 0  # in a pooled baseline, 0 for the newest

    @property
    def label(self) -> str:
        return str(self.number) if self.id is None else self.id

    def result(self, evaluator: str) -> Score:
        return self.scores.get(evaluator, ERRORED)

    def content(self, columns: Collection[str] | None = None) -> Content:
        """Its input, or the given columns of it."""
        if columns is None:
            return frozenset(self.columns.items())
        return frozenset(cell for cell in self.columns.items() if cell[0] in columns)


Attempts = list[Attempt]  # of one row


class RowText(NamedTuple):
    input: dict[str, Any]
    answer: str | None
    reasons: Mapping[str, str | None]
    tool_calls: Sequence[Mapping[str, Any]] = ()


NO_TEXT = RowText({}, None, {})


class Grader(NamedTuple):
    """An evaluator as one run used it. Its scores compare only where each of `facts` is the same.

    A fact is a list of identifiers, from the most exact down. The first that both runs have decides.
    """

    facts: Mapping[str, tuple[str | None, ...]] = {}
    lower_is_better: bool | None = False  # None when nothing says
    worst_score: float | None = None
    span: float | None = None  # of its scale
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
    rechecks: Mapping[int, Sequence[Mapping[str, Score]]] = field(default_factory=dict)  # more tries, by row number
    confirming: int = 0  # how many of its runs were added for a second look
    earlier: Sequence["RunData"] = ()  # the red builds of the same candidate, of which this is a rerun

    @property
    def runs(self) -> int:
        return len(self.about.run_ids)

    @cached_property
    def rows(self) -> list[Attempts]:
        """A row that a dataset holds twice is one row with two attempts. Different rows that share an id stay apart."""
        numbers: dict[str | None, set[int]] = defaultdict(set)
        for attempt in self.attempts:
            numbers[attempt.id].add(attempt.number)
        rows: dict[Hashable, Attempts] = defaultdict(list)
        for attempt in self.attempts:
            id_is_enough = attempt.id is not None and len(numbers[attempt.id]) == 1
            rows[attempt.id if id_is_enough else (attempt.id, attempt.content())].append(attempt)
        return list(rows.values())

    @property
    def has_ids(self) -> bool:
        """Every row has one, and no two different rows share it."""
        ids = {row[0].id for row in self.rows}
        return None not in ids and len(ids) == len(self.rows)


def joined(sides: Sequence[RunData]) -> RunData:
    """The builds of one candidate, as if they were its repeats."""
    first, owners = sides[0], [side for side in sides for _ in range(side.runs)]
    starts = accumulate((side.runs for side in sides), initial=0)
    attempts = [
        attempt._replace(run=attempt.run + start)
        for side, start in zip(sides, starts, strict=False)
        for attempt in side.attempts
    ]
    return replace(
        first,
        about=first.about.model_copy(update={"run_ids": [run_id for side in sides for run_id in side.about.run_ids]}),
        attempts=sorted(attempts, key=lambda attempt: attempt.number),
        text_of=lambda attempt: owners[attempt.run].text_of(attempt),
    )
