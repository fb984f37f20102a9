"""Builds `RunData` from runs' rows as they stream past. Their text is put aside until a row is shown."""

import json
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import accumulate
from statistics import fmean
from typing import Any, NamedTuple

from azeval.reconciler.core.lenient_json import as_number, as_text
from azeval.reconciler.core.spool import Spool
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.rows.summary import USUAL_ID_COLUMNS
from azeval.reconciler.runs.comparison.comparability import grader_of
from azeval.reconciler.runs.comparison.sides import NO_TEXT, Attempt, Grader, RowText, RunData, Score
from azeval.reconciler.runs.results.classify import answer_column
from azeval.reconciler.runs.results.tally import nearest_rank, slowest
from azeval.schemas.comparison import ComparedRuns, UsagePerRow
from azeval.schemas.results import Pins, Row, RunReport, Summary, Verdict


class Regrade(NamedTuple):
    """The runs that graded a baseline's stored answers with some of the candidate's evaluators."""

    run_ids: Sequence[str]
    pins: Pins  # the candidate's
    labels: Collection[str]


class RunDataBuilder:
    """Give `add` each row of a run and then of each repeat, and give `side` their reports in the same order."""

    def __init__(self, pins: Pins) -> None:
        self._asked = asked_by(pins)
        self._attempts: list[Attempt] = []
        self._latencies: list[float] = []  # of each answer, or 0 where it was not timed
        self._lower_is_better: set[str] = set()
        self._texts = Spool[tuple[Any, ...]]()  # plain tuples, which are quicker to pickle than `RowText`

    def add(self, row: Row, regraded: Mapping[str, Verdict] | None = None) -> None:
        """`regraded` is what a regrade made of the row's stored answer, by the candidate's labels."""
        if not row.error:
            self._latencies.append(row.latency_ms or 0)
        verdicts = row.verdicts | {_regraded(name): verdict for name, verdict in (regraded or {}).items()}
        self._lower_is_better.update(name for name, verdict in verdicts.items() if _shows_lower_is_better(verdict))
        asked = self._asked(row)
        reasons = {name: verdict.error or verdict.reason for name, verdict in verdicts.items()}
        calls = [call.model_dump() for call in row.tool_calls]
        scores = tuple((name, Score(v.outcome, None if v.off_scale else v.score)) for name, v in verdicts.items())
        self._attempts.append(
            Attempt(
                id=row.key,
                columns=_hashed(asked, row.key),
                number=len(self._attempts) + 1 if row.index is None else row.index + 1,
                scores=_shared_mapping(scores),
                handle=self._texts.put((asked, row.answer, reasons, calls)),
            )
        )

    def side(self, reports: Sequence[RunReport], chosen_by: str = "", regrade: Regrade | None = None) -> RunData:
        first, summaries = reports[0], [report.summary for report in reports]
        about = ComparedRuns(
            run_ids=[str(report.run.get("id")) for report in reports],
            name=str(first.run.get("name") or "") or None,
            eval=first.pins.eval,
            created_at=started_at(first.run),
            labels=first.pins.labels,
            chosen_by=chosen_by,
            regrade_run_ids=list(regrade.run_ids) if regrade else [],
            usage=_usage(summaries, self._latencies if all(self._latencies) else []),
        )
        run_starts = list(accumulate(map(_rows_returned, summaries[:-1])))
        attempts = (item._replace(run=bisect_right(run_starts, index)) for index, item in enumerate(self._attempts))
        return RunData(
            about,
            graders=self._graders(first.pins, regrade),
            attempts=sorted(attempts, key=lambda item: item.number),
            id_column=first.summary.id_column,
            pins=first.pins,
            missing=sum(summary.counts.missing for summary in summaries),
            text_of=self._text_of,
        )

    def _graders(self, pins: Pins, regrade: Regrade | None) -> dict[str, Grader]:
        graders = {pin.name: grader_of(pin, pins) for pin in pins.evaluators}
        if regrade:
            graders |= {
                _regraded(pin.name): grader_of(pin, regrade.pins)._replace(regrade_of=pin.name)
                for pin in regrade.pins.evaluators
                if pin.name in regrade.labels
            }
        for name, grader in graders.items():
            if grader.lower_is_better is None and name in self._lower_is_better:
                graders[name] = grader._replace(lower_is_better=True)
        return graders

    def _text_of(self, item: Attempt) -> RowText:
        return NO_TEXT if item.handle < 0 else RowText(*self._texts.get(item.handle))


@lru_cache(maxsize=4096)
def _shared_mapping(scores: tuple[tuple[str, Score], ...]) -> Mapping[str, Score]:
    """Rows with the same results share one mapping, which saves much of a large run's memory."""
    return dict(scores)


def _regraded(label: str) -> str:
    """Kept apart from the baseline's own results under that label, which a renamed evaluator may need."""
    return f"{label}\0regraded"


def _shows_lower_is_better(verdict: Verdict) -> bool:
    """The opposite cannot be shown: the service may pass a high score even where a lower one is better."""
    if verdict.score is None or verdict.threshold is None:
        return False
    return verdict.outcome == "passed" and verdict.score < verdict.threshold


def asked_by(pins: Pins) -> Callable[[Row], dict[str, Any]]:
    """Gives what each row of a run with these pins asks."""
    return partial(_asked, answer=answer_column(pins), simulated=pins.is_simulated)


def _asked(row: Row, answer: str | None, *, simulated: bool) -> dict[str, Any]:
    """The row without its stored answer, which differs between runs. A real user's turns stay."""
    asked = {name: value for name, value in row.input.items() if name != answer}
    if answer and not simulated and isinstance(turns := row.input.get(answer), list):
        said = [turn for turn in turns if isinstance(turn, dict) and turn.get("role") == "user"]
        asked |= {answer: said} if said else {}
    return asked or row.input


def _hashed(asked: Mapping[str, Any], key: str | None) -> dict[str, int]:
    """A hash of each column but the id, so that a row can be found under a new id. A question used as the id stays."""
    holding_key = [name for name, value in asked.items() if key is not None and as_text(value) == key]
    id_column = min(holding_key, key=lambda name: name not in USUAL_ID_COLUMNS, default=None)
    left_out = None if id_column == column_for("query", asked) else id_column
    return {name: hash(_as_words(value)) for name, value in asked.items() if name != left_out}


def _as_words(value: Any) -> str:
    """A row that gains a space is still that row."""
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _rows_returned(summary: Summary) -> int:
    return summary.counts.total - summary.counts.missing


def _usage(summaries: Sequence[Summary], latencies: Sequence[float]) -> UsagePerRow:
    """Latency is over the rows of every repeat, where they were timed. Tokens are the mean of the runs' figures."""

    def mean(figures: list[float | None]) -> float | None:
        reported = [figure for figure in figures if figure is not None]
        return fmean(reported) if len(reported) == len(figures) else None

    def per_row(tokens: int | None, summary: Summary) -> float | None:
        return tokens / _rows_returned(summary) if tokens is not None and _rows_returned(summary) else None

    return UsagePerRow(
        latency_p50_ms=nearest_rank(latencies, 50) or slowest([summary.latency_p50_ms for summary in summaries]),
        latency_p95_ms=nearest_rank(latencies, 95) or slowest([summary.latency_p95_ms for summary in summaries]),
        target_tokens=mean([per_row(summary.target_tokens, summary) for summary in summaries]),
        judge_tokens=mean([per_row(summary.judge_tokens, summary) for summary in summaries]),
    )


def started_at(run: Mapping[str, Any]) -> str | None:
    created = run.get("created_at")
    if (seconds := as_number(created)) is not None and 0 < seconds < 1e11:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return created if isinstance(created, str) else None
