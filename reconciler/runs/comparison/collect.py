"""Makes a side from runs' rows as they stream past. Their text waits in a temporary file."""

import json
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from reconciler.runs.classify import answer_column
from reconciler.runs.comparison.comparability import grader_of
from reconciler.runs.comparison.sides import NO_TEXT, Attempt, RowText, RunData, Score
from reconciler.runs.lenient_json import as_number
from schemas.comparison import ComparedRuns
from schemas.results import Pins, Row, RunReport


class Collector:
    """Give `add` each row of a run and its repeats, then `side` their reports."""

    def __init__(self, pins: Pins) -> None:
        self._answer_column = answer_column(pins)
        self._is_simulated = pins.source == "simulation"
        self._tries: list[Attempt] = []
        self._texts = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._texts.close)

    def add(self, row: Row) -> None:
        asked = _asked(row, self._answer_column, simulated=self._is_simulated)
        reasons = {name: verdict.error or verdict.reason for name, verdict in row.verdicts.items()}
        self._tries.append(
            Attempt(
                id=row.key,
                columns={name: hash(json.dumps(value, sort_keys=True)) for name, value in asked.items()},
                number=len(self._tries) + 1 if row.index is None else row.index + 1,
                marks={name: Score(verdict.outcome, verdict.score) for name, verdict in row.verdicts.items()},
                handle=self._texts.tell(),
            )
        )
        self._texts.write(json.dumps(RowText(asked, row.answer, reasons)).encode() + b"\n")

    def side(self, reports: Sequence[RunReport], chosen_by: str = "") -> RunData:
        first = reports[0]
        about = ComparedRuns(
            run_ids=[str(report.run.get("id")) for report in reports],
            name=str(first.run.get("name") or "") or None,
            eval=first.pins.eval,
            created_at=started_at(first.run),
            labels=first.pins.labels,
            chosen_by=chosen_by,
        )
        return RunData(
            about,
            graders={pin.name: grader_of(pin, first.pins) for pin in first.pins.evaluators},
            tries=sorted(self._tries, key=lambda item: item.number),
            id_column=first.summary.id_column,
            pins=first.pins,
            missing=sum(report.summary.counts.missing for report in reports),
            text_of=self._text_of,
        )

    def _text_of(self, item: Attempt) -> RowText:
        if item.handle < 0:
            return NO_TEXT
        self._texts.seek(item.handle)
        return RowText(*json.loads(self._texts.readline()))


def _asked(row: Row, answer: str | None, *, simulated: bool) -> dict[str, Any]:
    """The row without its stored answer, which differs between runs. A real user's turns stay."""
    asked = {name: value for name, value in row.input.items() if name != answer}
    if answer and not simulated and isinstance(turns := row.input.get(answer), list):
        said = [turn for turn in turns if isinstance(turn, dict) and turn.get("role") == "user"]
        asked |= {answer: said} if said else {}
    return asked or row.input


def started_at(run: Mapping[str, Any]) -> str | None:
    if (seconds := as_number(created := run.get("created_at"))) is not None and 0 < seconds < 1e11:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return created if isinstance(created, str) else None
