"""The rows as data for the page's script: each row once, with its attempt in every run, and what changed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from azeval.reconciler.core.lenient_json import Json, as_map
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.runs.comparison.wording import proof_text
from azeval.reconciler.runs.gates.verdict import Judgement
from azeval.reconciler.runs.results.classify import answer_column, combined
from azeval.reconciler.runs.results.slices import values_of
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.html.conversations import Turn, last_message, turns_of
from azeval.reconciler.views.html.text import page_text
from azeval.reconciler.views.terminal import shortened
from azeval.reconciler.views.tool_calls import flip_differences
from azeval.schemas.comparison import FailingRow, FlippedRow, Seen, ToolCall
from azeval.schemas.results import AcceptedFailure, Row, RunReport, Verdict

_QUESTION_LENGTH = 300
# Beside the question's own column, those in which the service repeats parts of a conversation.
_ASKING_COLUMNS = ("query_history_list", "last_query_text")
_ANSWERING_COLUMNS = ("messages", "response", "response_text", "tool_calls")


@dataclass
class _ListedRow:
    label: str
    number: int
    input: Json
    attempts: list[Json] = field(default_factory=list)
    flipped: FlippedRow | None = None
    broken: list[FailingRow] = field(default_factory=list)
    accepted: AcceptedFailure | None = None
    address: str = ""  # its label, made unique


class RowList:
    """Give `add` each row of each of the judgement's runs, in order."""

    def __init__(self, judgement: Judgement) -> None:
        self._report = report = judgement.report
        self._run_ids = [results.run.id for results, _ in judgement.runs]
        self._answer_column = answer_column(report.pins)
        self._advisory = advisory_names(report)
        self._evaluators = [page_text(item.name) for item in report.summary.evaluators]
        self._rows: dict[Hashable, _ListedRow] = {}
        self._by_number: dict[int, list[_ListedRow]] = defaultdict(list)
        self._occurrences: Counter[Hashable] = Counter()
        self._added = 0

    def add(self, run: int, row: Row) -> None:
        self._added += 1
        number = self._added if row.index is None else row.index + 1  # as a comparison numbers it
        is_ordered = row.index is not None and (self._report.pins.has_rows or self._report.pins.is_simulated)
        identity = row.index if is_ordered else (row.key, words.input_text(row.input))
        self._occurrences[run, identity] += 1
        place = (identity, self._occurrences[run, identity]) if self._report.repeats else self._added
        listed = self._rows.setdefault(place, _ListedRow(words.row_label(row), number, row.input))
        listed.attempts.append(self._attempt(run, row, listed))
        self._by_number[number].append(listed)

    @cached_property
    def _listed(self) -> list[_ListedRow]:
        """Once every row is added: in order, with what the comparison and the gates say of each."""
        report, rows = self._report, list(self._rows.values())
        for flipped in report.comparison.flipped if report.comparison else ():
            if listed := self._listed_as(flipped):
                listed.flipped = flipped
            else:  # no run returned it
                rows.append(_ListedRow(flipped.row, len(rows) + 1, flipped.input, flipped=flipped))
        changed = {row.flipped.row: row for row in rows if row.flipped}
        for failure in report.comparison.broken if report.comparison else ():
            if listed := changed.get(failure.row) or next(iter(self._by_number[failure.number]), None):
                listed.broken.append(failure)
        rows.sort(key=lambda row: row.number)
        accepted = {each.row: each for each in report.accepted if not each.passes_again}
        for row, address in zip(rows, _unique_labels(rows), strict=True):
            row.address = address
            row.accepted = accepted.get(row.label)
        return rows

    def broken(self) -> list[Json]:
        """The rows that are proved broken, as the page's script gets them."""
        return [self._row(row) for row in self._listed if row.broken]

    def data(self) -> Json:
        report = self._report
        scales = {pin.name: pin.scale for pin in report.pins.evaluators}
        return {
            "runs": list(map(page_text, self._run_ids)),
            "repeated": report.repeats is not None,
            "hasTarget": report.pins.has_target,
            "answerColumn": page_text(self._answer_column),
            "evaluators": self._evaluators,
            "lowerIsBetter": [page_text(name) for name, scale in scales.items() if scale and scale.lower_is_better],
            "retry": [command("run", "retry", page_text(run)) for run in self._run_ids] if report.pins.has_rows else [],
            "advisory": list(map(page_text, self._advisory)),
            "sliceColumn": page_text(report.groups.column) if report.groups else None,
            "slices": list(map(page_text, report.groups.values)) if report.groups else [],
            "rows": list(map(self._row, self._listed)),
        }

    def standings(self, evaluator: str | None = None) -> Counter[str]:
        """How many rows the page lists under each outcome."""
        name = None if evaluator is None else page_text(evaluator)
        return Counter(self._standing(row, name) for row in self._rows.values())

    def _standing(self, row: _ListedRow, evaluator: str | None) -> str:
        """One word for all of a row's attempts, by one evaluator or by all that are not advisory."""
        counted = {evaluator} if evaluator else set(self._evaluators).difference(map(page_text, self._advisory))
        attempts = [[each[1] for each in attempt["verdicts"] if each[0] in counted] for attempt in row.attempts]
        outcomes = [combined(verdicts) if verdicts else "errored" for verdicts in attempts]
        if not self._report.repeats or not outcomes:
            return outcomes[0] if outcomes else "missing"
        if any("failed" in verdicts for verdicts in attempts):
            return "flaky" if "passed" in outcomes else "failed"
        if "errored" in outcomes or len(outcomes) < len(self._run_ids):
            return "errored"
        return "passed" if "passed" in outcomes else "skipped"

    def _listed_as(self, flipped: FlippedRow) -> _ListedRow | None:
        """By number, since ids can repeat. Among copies of a row, it is the one that shows the change."""
        flip = flipped.flips[0]
        shown = [page_text(flip.evaluator), flip.candidate.status]

        def likeness(row: _ListedRow) -> tuple[bool, bool]:
            asked = (
                row.input.get(name) == value for name, value in flipped.input.items() if name != self._answer_column
            )
            return all(asked), any(verdict[:2] == shown for attempt in row.attempts for verdict in attempt["verdicts"])

        numbered = (row for number in flipped.numbers for row in self._by_number[number] if not row.flipped)
        return max(numbered, key=likeness, default=None)

    def _row(self, row: _ListedRow) -> Json:
        data: Json = {
            "id": row.address,
            "question": shortened(_question(row.input), _QUESTION_LENGTH),
            "input": self._input(row.input),
            "attempts": row.attempts,
            "standings": [self._standing(row, evaluator) for evaluator in (None, *self._evaluators)],
        }
        asked = self._asked(row.input)
        answered = [turn for attempt in row.attempts for turn in attempt.get("turns", ())]
        called_before = row.flipped and any(flip.baseline.tool_calls for flip in row.flipped.flips)
        if answered or called_before or len(asked) > 1:
            data["asked"] = [] if any(turn.label == "user" for turn in answered) else asked
            data["input"] = self._input(_without_turns(row.input, [*data["asked"], *answered]))
        if groups := self._report.groups:
            data["slices"] = list(map(page_text, values_of(row.input, groups.column)))
        if row.broken:
            data["proofs"] = [(page_text(each.evaluator), proof_text(each)) for each in row.broken]
            data["history"] = [(name, page_text(text)) for name, text in words.history_facts(row.broken[0])]
        if row.accepted:
            data["accepted"] = page_text(row.accepted.reason)
        if row.flipped:
            data["flips"] = [
                {
                    "evaluator": page_text(flip.evaluator),
                    "change": words.change_text(flip),
                    "before": _seen(flip.baseline),
                    "after": _seen(flip.candidate),
                    "sameAnswer": flip.baseline.answer == flip.candidate.answer,
                    "calls": list(map(page_text, flip_differences(flip))),
                }
                for flip in row.flipped.flips
            ]
        return data

    def _input(self, columns: Json) -> list[tuple[str, str | list[Turn]]]:
        shown = ((name, value) for name, value in columns.items() if name != self._answer_column)
        return [(page_text(name), turns_of(value) or page_text(value)) for name, value in shown]

    def _asked(self, columns: Json) -> list[Turn]:
        """The conversation up to the answer."""
        names = (name for name in (column_for("query", columns), *_ASKING_COLUMNS) if name != self._answer_column)
        asked = next(filter(None, map(columns.get, names)), None)
        return turns_of(asked) or [Turn("message", "user", page_text(asked))] if asked else []

    def _attempt(self, run: int, row: Row, listed: _ListedRow) -> Json:
        stored = row.input.get(self._answer_column or "")
        turns = turns_of(stored or as_map(row.item.get("datasource_item")).get("sample.output_items"))
        if not any(turn.kind == "call" for turn in turns):
            turns = [*_call_turns(row.tool_calls), *turns]
        is_only_the_answer = [turn.text for turn in turns] == [_answer(row.answer)]
        own_input = self._input(row.input) if row.input != listed.input else None
        optional = {
            "turns": None if is_only_the_answer else turns,
            "input": own_input if own_input and own_input != self._input(listed.input) else None,
            "error": page_text(row.error),
            "latency": row.latency_ms,
            "tokens": row.target_tokens,
            "retry": page_text(row.retried_in),
        }
        return {
            "run": run,
            "item": page_text(row.id),
            "outcome": combined([each.outcome for name, each in row.verdicts.items() if name not in self._advisory]),
            "answer": _answer(row.answer),
            "verdicts": [_verdict(name, verdict) for name, verdict in row.verdicts.items()],
            **{key: value for key, value in optional.items() if value},
        }


def advisory_names(report: RunReport) -> list[str]:
    """The evaluators that a row's outcome leaves out. Where all are advisory, all count."""
    names = [item.name for item in report.summary.evaluators if item.advisory]
    return names if len(names) < len(report.summary.evaluators) else []


def _without_turns(columns: Json, conversation: Sequence[Turn]) -> Json:
    """Leaves out the columns that only repeat what the conversation shows."""
    texts = {turn.text for turn in conversation}

    def is_shown(value: Any) -> bool:
        turns = turns_of(value)
        return set(turns) <= set(conversation) if turns else not value or page_text(value) in texts

    repeating = {column_for("query", columns), *_ASKING_COLUMNS, *_ANSWERING_COLUMNS}
    return {name: value for name, value in columns.items() if not (name in repeating and is_shown(value))}


def _unique_labels(rows: Sequence[_ListedRow]) -> Iterator[str]:
    """A row's label is also its address, so no two rows share one."""
    uses = Counter(row.label for row in rows)
    taken: Counter[str] = Counter()
    for row in rows:
        label = page_text(row.label if uses[row.label] == 1 else f"{row.label} (row {row.number})")
        taken[label] += 1
        yield label if taken[label] == 1 else f"{label} #{taken[label]}"


def _question(columns: Json) -> str:
    if question := words.question_of(columns):
        return last_message(question, "user") or page_text(question)
    asked = (last_message(value, "user") for value in columns.values())
    return next(filter(None, asked), "") or page_text(columns)


def _answer(answer: str | None) -> str:
    return last_message(answer, "assistant") or page_text(answer)


def _verdict(name: str, verdict: Verdict) -> list[Any]:
    """A list, since the keys would be a large part of the page."""
    parts = [
        *([page_text(part.id), part.score, page_text(part.reason)] for part in verdict.dimensions),
        *([page_text(metric), score, ""] for metric, score in verdict.metrics.items()),
    ]
    reason = page_text(verdict.error or verdict.reason)
    return [page_text(name), verdict.outcome, verdict.score, verdict.threshold, reason, parts]


def _seen(seen: Seen) -> Json:
    texts = {"reason": page_text(seen.reason), "answer": _answer(seen.answer), "run": page_text(seen.run_id)}
    figures = {"outcome": seen.status, "score": seen.score, "passes": seen.passes, "attempts": seen.tries}
    return figures | texts | ({"turns": _call_turns(seen.tool_calls)} if seen.tool_calls else {})


def _call_turns(calls: Sequence[ToolCall]) -> list[Turn]:
    return [Turn("call", page_text(call.name), page_text(call.arguments)) for call in calls]
