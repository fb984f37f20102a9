"""What the `accepted` entries of azeval.yaml excuse: the rows that they name, and results down to a level."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, variance
from typing import Any, Literal

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.runs.comparison.evidence import NEGLIGIBLE
from azeval.reconciler.runs.comparison.sides import Attempt, Grader, RunData, Score
from azeval.schemas.run_settings import Acceptance, AcceptedLevel, AcceptedRow

Standing = Literal["met", "unclear", "below"]

_WORST_FIRST: tuple[Standing, ...] = ("below", "unclear", "met")
_QUESTION_LENGTH = 80
_PASSES_THAT_END_IT = 2  # green builds in a row, after which an accepted row is guarded again
_MOST_RECORDED = 20
_STANDARD_ERRORS = 2  # by which results must be under a level to be below it


class Accepted:
    """An entry lapses once the baseline has taken it in, so that one which is left in the file hides nothing later."""

    def __init__(self, entries: Sequence[Acceptance] = (), baseline: Sequence[RunData] = ()) -> None:
        self._rows: dict[str | None, list[tuple[AcceptedRow, Acceptance]]] = defaultdict(list)
        self._recorded = [
            build.pins.rules.accepted_ids if build.pins and build.pins.rules else [] for build in baseline
        ]
        self.levels: dict[tuple[str, str | None], AcceptedLevel] = {}  # by evaluator and slice
        self.new_baseline = False
        for entry in entries:
            for row in entry.rows:
                self._rows[row.id].append((row, entry))
        for entry in with_levels(entries):
            if not self._was_started_with(entry, len(baseline)):
                self.levels |= {(level.evaluator, level.slice): level for level in entry.levels}
            self.new_baseline |= entry.new_baseline and not self._was_started_with(entry, 1)

    @property
    def has_rows(self) -> bool:
        return bool(self._rows)

    def reasons(self, row_id: str | None, columns: Callable[[], Mapping[str, Any]]) -> dict[str, str]:
        """Why each evaluator may fail this row. Its columns are only read if an entry could be about it."""
        return {evaluator: entry.reason for evaluator, entry in self._entries(row_id, columns)}

    def excuses(
        self, side: RunData, attempt: Attempt, evaluator: str, before: Sequence[tuple[int, Score]] = ()
    ) -> bool:
        """Unless the row has since been fixed. `before` are its results in the baseline, each with its build."""
        latest = [(build, score.status) for build, score in before if build < _PASSES_THAT_END_IT]
        is_fixed = set(latest) == {(build, "passed") for build in range(_PASSES_THAT_END_IT)}
        entries = self._entries(attempt.id, lambda: side.text_of(attempt).input)
        return any(
            label == evaluator and not (is_fixed and self._was_started_with(entry, _PASSES_THAT_END_IT))
            for label, entry in entries
        )

    def _entries(self, row_id: str | None, columns: Callable[[], Mapping[str, Any]]) -> list[tuple[str, Acceptance]]:
        if not (entries := self._rows.get(row_id)):
            return []
        name = name_of(row_id, columns())
        return [
            (evaluator, entry)
            for row, entry in entries
            if row.input == name["input"] and row.digest in (None, name.get("digest"))
            for evaluator in row.evaluators
        ]

    def _was_started_with(self, entry: Acceptance, builds: int) -> bool:
        """Whether that many of the baseline's newest builds were."""
        return bool(self._recorded) and all(id_of(entry) in ids for ids in self._recorded[:builds])


def with_levels(entries: Sequence[Acceptance]) -> list[Acceptance]:
    """The entries whose levels no later entry replaces."""
    latest = {(level.evaluator, level.slice): entry for entry in entries for level in entry.levels}
    return [entry for entry in entries if any(entry is each for each in latest.values())]


def id_of(entry: Acceptance) -> str:
    """What a run records of an entry that it was started with."""
    return digest(entry.model_dump(exclude={"reason"}))[:6]


def ids_to_record(entries: Sequence[Acceptance]) -> list[str]:
    """Those with levels, and the newest of the others, as far as there is room."""
    return list(dict.fromkeys(map(id_of, [*with_levels(entries), *reversed(entries)])))[:_MOST_RECORDED]


def name_of(row_id: str | None, columns: Mapping[str, Any]) -> dict[str, str]:
    """The fields by which an entry finds a row."""
    question = columns.get(column_for("query", columns), columns)
    text = " ".join((question if isinstance(question, str) else _as_json(question)).split())
    text = text.replace("${", "$ {")  # it would be read back as a variable
    shown = text if len(text) <= _QUESTION_LENGTH else f"{text[:_QUESTION_LENGTH].rstrip()}..."
    if row_id is not None:
        return {"id": row_id, "input": shown}
    return {"input": shown, "digest": digest(_as_json(columns).split())[:8]}


def _as_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def level_of(evaluator: str, where: str | None, rows: Sequence[Sequence[Score]], runs: int) -> AcceptedLevel | None:
    """The level that these results are at, rounded to be read. None if there is no verdict among them."""
    if not any(score.is_graded for row in rows for score in row):
        return None
    passes, scores = _passes(rows), _scores(rows)
    only_verdicts = all(score.score in (None, float(score.status == "passed")) for row in rows for score in row)
    mean = None if only_verdicts or not scores else round(fmean(map(fmean, scores)), 3)
    rate = round(fmean(map(fmean, passes)), 3)
    return AcceptedLevel(evaluator=evaluator, slice=where, pass_rate=rate, mean=mean, runs=runs)


def standing(level: AcceptedLevel, grader: Grader, rows: Sequence[Sequence[Score]]) -> Standing:
    """Whether one evaluator's results are as good as a level, allowing for the noise in both."""
    found = {_standing(level.pass_rate, _passes(rows), level.runs, 1)}
    if level.mean is not None and not grader.verdicts_only:
        sign = -1 if grader.lower_is_better else 1
        merits = [[sign * score for score in row] for row in _scores(rows)]
        found.add(_standing(sign * level.mean, merits, level.runs, grader.span or abs(level.mean)))
    return min(found, key=_WORST_FIRST.index)


def _standing(level: float, rows: Sequence[Sequence[float]], runs: int, span: float) -> Standing:
    if not rows:
        return "below"
    shortfall = round(level - fmean(map(fmean, rows)), 9)
    if shortfall <= 0 or shortfall < NEGLIGIBLE * span:
        return "met"
    if not (repeated := [row for row in rows if len(row) > 1]):
        return "unclear"  # one run shows nothing of its noise
    noise = fmean(variance(row) * (1 / len(row) + 1 / runs) for row in repeated) / len(rows)
    return "below" if shortfall > _STANDARD_ERRORS * math.sqrt(noise) else "met"


def _passes(rows: Iterable[Sequence[Score]]) -> list[list[float]]:
    """A skip is not a pass, or an agent could reach its level by no longer calling its tools."""
    return [[float(score.status == "passed") for score in row] for row in rows]


def _scores(rows: Iterable[Sequence[Score]]) -> list[list[float]]:
    scored = ([score.score for score in row if score.score is not None and score.is_graded] for row in rows)
    return [row for row in scored if row]
