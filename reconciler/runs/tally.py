"""Counts rows as they stream past, in memory that does not grow with them."""

import math
from array import array
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from decimal import Context, Decimal
from typing import Any

from reconciler.core.wording import count
from reconciler.runs.classify import Classifier, combined
from reconciler.runs.lenient_json import as_count, as_map, as_number
from schemas.remote import Run
from schemas.results import OUTCOMES, Counts, EvaluatorSummary, Outcome, Pins, Row, Scale, Summary, Usage, Verdict

WORST_KEPT = 5
_ERRORS_TRACKED, _ERRORS_SHOWN, _ERROR_LENGTH = 200, 3, 400
_Z = 1.959964  # 95%
_EXACT = Context(prec=700)  # enough digits for any sum of floats
_JUDGES_ROLE = "azure_ai_evaluation"
_TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")


def wilson(passed: int, total: int) -> tuple[float, float] | None:
    if not total:
        return None
    centre = passed + _Z**2 / 2
    spread = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4)
    low, high = ((centre + sign * spread) / (total + _Z**2) for sign in (-1, 1))
    return low if passed else 0.0, high if passed < total else 1.0


class _EvaluatorTally:
    def __init__(self) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self._scored, self._sum = 0, Decimal(0)
        self._dimensions: dict[str, list[float]] = defaultdict(lambda: [0, 0])  # sum and count

    def add(self, verdict: Verdict) -> None:
        self.outcomes[verdict.outcome] += 1
        if verdict.score is not None and not verdict.off_scale:
            self._scored += 1
            self._sum = _EXACT.add(self._sum, Decimal(repr(verdict.score)))
        for dimension in verdict.dimensions:
            if dimension.score is not None:
                self._dimensions[dimension.id][0] += dimension.score
                self._dimensions[dimension.id][1] += 1

    def summary(self, name: str, total: int, advisory: bool) -> EvaluatorSummary:
        counts = _counts(self.outcomes, total)
        applicable = total - counts.skipped
        return EvaluatorSummary(
            name=name,
            counts=counts,
            pass_rate=counts.passed / applicable if applicable else None,
            interval=wilson(counts.passed, applicable),
            scored=self._scored,
            score_sum=self._sum,
            mean=float(self._sum / self._scored) if self._scored else None,
            dimensions={key: added / scored for key, (added, scored) in self._dimensions.items()},
            advisory=advisory,
        )


class Tally:
    def __init__(self, run: Run, pins: Pins, classifier: Classifier, advisory: Collection[str] = ()) -> None:
        self._run, self._pins, self._classifier, self._advisory = run, pins, classifier, advisory
        self._scales = {pin.name: pin.scale for pin in pins.evaluators}
        self._rows: Counter[Outcome] = Counter()
        self._gated: Counter[Outcome] = Counter()
        self._evaluators = {pin.name: _EvaluatorTally() for pin in pins.evaluators}
        self._errors: Counter[str] = Counter()
        self._id_columns: set[str | None] = set()
        self._off_scale: Counter[str] = Counter()
        self._answered, self._target_tokens, self._latencies = 0, array("q"), array("d")
        self._worst: list[tuple[tuple[float, ...], Row]] = []

    @property
    def worst(self) -> list[Row]:
        """The rows that most evaluators failed, and by the widest margin."""
        return [row for _, row in self._worst]

    def add(self, row: Row) -> None:
        self._rows[row.outcome] += 1
        binding = [verdict.outcome for name, verdict in row.verdicts.items() if name not in self._advisory]
        self._gated[combined(binding)] += 1
        self._id_columns.add(self._classifier.id_column_of(row.input))
        for name, tally in self._evaluators.items():
            tally.add(row.verdicts[name])
            self._off_scale[name] += row.verdicts[name].off_scale
        self._answered += not row.error
        if row.latency_ms:
            self._latencies.append(row.latency_ms)
        if row.target_tokens:
            self._target_tokens.append(row.target_tokens)
        errors = [row.error] if row.error else [f"{name}: {v.error}" for name, v in row.verdicts.items() if v.error]
        for error in (error[:_ERROR_LENGTH] for error in errors):
            if error in self._errors or len(self._errors) < _ERRORS_TRACKED:
                self._errors[error] += 1
        if failed := [
            _shortfall(v, self._scales.get(name)) for name, v in row.verdicts.items() if v.outcome == "failed"
        ]:
            rank = (-binding.count("failed"), -len(failed), -sum(failed), row.index or 0)
            insort(self._worst, (rank, row), key=lambda entry: entry[0])
            del self._worst[WORST_KEPT:]

    def summary(self) -> Summary:
        stated = [self._pins.rows, as_count(self._run.result_counts.get("total"))]
        total = max(self._rows.total(), *(number or 0 for number in stated))
        counts = _counts(self._rows, total)
        evaluators = [tally.summary(name, total, name in self._advisory) for name, tally in self._evaluators.items()]
        usage = [_usage(entry) for entry in self._run.per_model_usage]
        notes = list(_discrepancies(self._run, counts)) if self._run.state == "completed" else []
        notes += [
            f"`{name}` scored {count(rows, 'row')} off its own scale. No mean counts those scores."
            for name, rows in self._off_scale.items()
            if rows
        ]
        by_row = sum(self._target_tokens) if len(self._target_tokens) >= self._answered else 0
        return Summary(
            counts=counts,
            gated_counts=_counts(self._gated, total),
            pass_rate=counts.passed / total if total else None,
            interval=wilson(counts.passed, total),
            size_known=stated != [None, None],
            id_column=next(iter(self._id_columns)) if len(self._id_columns) == 1 else None,
            evaluators=evaluators,
            errors=dict(self._errors.most_common(_ERRORS_SHOWN)),
            discrepancies=notes,
            usage=[item for item in usage if item.model != _JUDGES_ROLE and not _is_target_role(item)],
            target_tokens=sum(item.total_tokens for item in usage if _is_target_role(item)) or by_row or None,
            judge_tokens=sum(item.total_tokens for item in usage if item.model == _JUDGES_ROLE) or None,
            latency_p50_ms=self._latency(50),
            latency_p95_ms=self._latency(95),
        )

    def _latency(self, percentile: int) -> float | None:
        """By nearest rank when every answer was timed, and otherwise the service's own figure."""
        if self._latencies and len(self._latencies) >= self._answered:
            return sorted(self._latencies)[math.ceil(len(self._latencies) * percentile / 100) - 1]
        stated = as_map(as_map(self._run.as_json().get("latency")).get("target"))
        return as_number(stated.get(f"p{percentile}_ms")) or None


def _is_target_role(usage: Usage) -> bool:
    """The service lists each token twice: under its model, and under the role of the judges or the target."""
    return usage.model.startswith("azure_ai_") and usage.model.endswith("_target")


def _counts(outcomes: Counter[Outcome], total: int) -> Counts:
    return Counts(total=total, missing=total - outcomes.total(), **{str(key): outcomes[key] for key in OUTCOMES})


def _shortfall(verdict: Verdict, scale: Scale | None) -> float:
    """How far the score is from the best one, from 0 to 1."""
    if (
        verdict.score is None
        or scale is None
        or not scale.direction_known
        or scale.minimum is None
        or scale.maximum is None
    ):
        return 0.5
    height = (verdict.score - scale.minimum) / (scale.maximum - scale.minimum or 1)
    return height if scale.lower_is_better else 1 - height


def _discrepancies(run: Run, counts: Counts) -> Iterator[str]:
    stated = {key: as_count(run.result_counts.get(key)) for key in ("total", *OUTCOMES)}
    if all(number is None for number in stated.values()):
        yield "The service gave no counts; these come from its items."
    elif differing := [key for key, number in stated.items() if number not in (None, getattr(counts, key))]:
        theirs = ", ".join(f"{stated[key]:,} {key}" for key in differing)
        ours = ", ".join(f"{getattr(counts, key):,} {key}" for key in differing)
        yield f"The service reports {theirs}; counted row by row, there are {ours}."


def _usage(entry: Mapping[str, Any]) -> Usage:
    tokens = {key: as_count(entry.get(key)) or 0 for key in _TOKENS}
    return Usage(model=str(entry.get("model_name") or "unknown"), **tokens)
