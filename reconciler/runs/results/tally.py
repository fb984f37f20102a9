"""Counts rows as they stream past, keeping two numbers of each."""

import math
from array import array
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Context, Decimal
from functools import lru_cache, partial
from typing import NamedTuple

from azeval.reconciler.core.lenient_json import as_count, as_map, as_number
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.results.classify import Classifier, combined
from azeval.reconciler.runs.results.slices import values_of
from azeval.schemas.remote import Run
from azeval.schemas.results import (
    OUTCOMES,
    Counts,
    DimensionTotal,
    EvaluatorSummary,
    Figures,
    Groups,
    Outcome,
    Pins,
    Row,
    Scale,
    Summary,
    Usage,
    Verdict,
)

WORST_KEPT = 5
MOST_SLICES = 1000
NO_RESULT = Verdict(outcome="errored", error="The evaluator returned no result.")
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


def nearest_rank(values: Sequence[float], percentile: int) -> float | None:
    return sorted(values)[math.ceil(len(values) * percentile / 100) - 1] if values else None


def expected_rows(run: Run, pins: Pins) -> int | None:
    """How many were sent, or how many the service counts, whichever is more. None if neither is known."""
    stated = (pins.rows, as_count(run.result_counts.get("total")))
    return max((number for number in stated if number is not None), default=None)


@lru_cache(maxsize=1024)
def _exact(score: float) -> Decimal:
    """The number as it is written, and not the nearest that a float can hold."""
    return Decimal(repr(score))


class _EvaluatorTally:
    def __init__(self) -> None:
        self._outcomes: Counter[Outcome] = Counter()
        self._scored, self._sum = 0, Decimal(0)
        self._dimension_sums: dict[str, Decimal] = defaultdict(Decimal)
        self._dimensions_scored: Counter[str] = Counter()
        self._not_applicable: Counter[str] = Counter()
        self.off_scale = 0

    def add(self, verdict: Verdict) -> None:
        self._outcomes[verdict.outcome] += 1
        if verdict.off_scale:
            self.off_scale += 1
        elif verdict.score is not None:
            self._scored += 1
            self._sum = _EXACT.add(self._sum, _exact(verdict.score))
        if not verdict.dimensions or verdict.outcome == "skipped":
            return
        for name, dimension in {each.id: each for each in verdict.dimensions}.items():
            if not dimension.applicable:
                self._not_applicable[name] += 1
            elif dimension.score is not None:
                self._dimensions_scored[name] += 1
                self._dimension_sums[name] = _EXACT.add(self._dimension_sums[name], _exact(dimension.score))

    def summary(self, name: str, total: int, *, advisory: bool) -> EvaluatorSummary:
        counts = _counts(self._outcomes, total)
        applicable = total - counts.skipped
        dimensions = {
            key: DimensionTotal(
                scored=self._dimensions_scored[key],
                score_sum=self._dimension_sums[key],
                not_applicable=self._not_applicable[key],
            )
            for key in self._dimensions_scored | self._not_applicable
        }
        return EvaluatorSummary(
            name=name,
            counts=counts,
            pass_rate=counts.passed / applicable if applicable else None,
            interval=wilson(counts.passed, applicable),
            scored=self._scored,
            score_sum=self._sum,
            mean=float(self._sum / self._scored) if self._scored else None,
            dimensions={key: float(each.score_sum / each.scored) for key, each in dimensions.items() if each.scored},
            dimension_totals=dimensions,
            advisory=advisory,
        )


class RowTally:
    """Any set of rows: a run, a slice of one, or several runs together."""

    def __init__(self, pins: Pins, advisory: Collection[str] = ()) -> None:
        self._advisory = advisory
        self._outcomes: Counter[Outcome] = Counter()
        self.evaluators = {pin.name: _EvaluatorTally() for pin in pins.evaluators}
        self.answered = self._unchecked = 0
        self._tokens, self._latencies = array("d"), array("d")

    def add(self, row: Row) -> None:
        verdicts = dict.fromkeys(self.evaluators, NO_RESULT) | row.verdicts
        binding = [each for name, each in verdicts.items() if name not in self._advisory] or [*verdicts.values()]
        self._outcomes[outcome := combined([each.outcome for each in binding])] += 1
        self._unchecked += outcome == "skipped" and _expect_nothing(binding)
        for name, tally in self.evaluators.items():
            tally.add(verdicts[name])
        if not row.error:
            self.answered += 1
            if row.latency_ms:
                self._latencies.append(row.latency_ms)
            if row.target_tokens:
                self._tokens.append(row.target_tokens)

    @property
    def target_tokens(self) -> int | None:
        """Only when every answer has them."""
        return int(sum(self._tokens)) if len(self._tokens) == self.answered > 0 else None

    def latency(self, percentile: int) -> float | None:
        """By nearest rank, and only when every answer was timed."""
        return nearest_rank(self._latencies, percentile) if len(self._latencies) == self.answered else None

    def figures(self, runs: Sequence[Summary] = ()) -> Figures:
        """`runs` are the whole runs that these rows make up. They add what is missing, and the service's figures."""
        total = sum(run.counts.total for run in runs) or self._outcomes.total()
        counts = self.counts(total)
        tokens = [run.target_tokens or 0 for run in runs]
        used = self.target_tokens or (sum(tokens) if all(tokens) else 0)
        return Figures(
            counts=counts,
            pass_rate=counts.pass_rate,
            evaluators=[
                tally.summary(name, total, advisory=name in self._advisory) for name, tally in self.evaluators.items()
            ],
            latency_p50_ms=self.latency(50) or slowest([run.latency_p50_ms for run in runs]),
            latency_p95_ms=self.latency(95) or slowest([run.latency_p95_ms for run in runs]),
            tokens_per_row=used / self.answered if used and self.answered else None,
        )

    def counts(self, total: int) -> Counts:
        return _counts(self._outcomes, total, self._unchecked)


class SliceTally:
    """A `RowTally` for each value of one column."""

    def __init__(self, column: str, pins: Pins, advisory: Collection[str], named: Iterable[str] = ()) -> None:
        self._column, self._new = column, partial(RowTally, pins, advisory)
        self._named = set(named)  # kept however many values there are
        self._tallies: dict[str, RowTally] = {}
        self._complete = True

    def add(self, row: Row) -> None:
        for value in values_of(row.input, self._column):
            if value not in self._tallies:
                if len(self._tallies) >= MOST_SLICES and value not in self._named:
                    self._complete = False
                    continue
                self._tallies[value] = self._new()
            self._tallies[value].add(row)

    def groups(self) -> Groups:
        figures = {value: tally.figures() for value, tally in self._tallies.items()}
        worst_first = sorted(
            figures.items(), key=lambda entry: (entry[1].pass_rate is None, entry[1].pass_rate or 0, entry[0])
        )
        return Groups(column=self._column, values=dict(worst_first), complete=self._complete)


class Tally:
    """One run, with its errors and its worst rows."""

    def __init__(self, run: Run, pins: Pins, classifier: Classifier, advisory: Collection[str] = ()) -> None:
        self._run, self._pins, self._classifier, self._advisory = run, pins, classifier, advisory
        self._scales = {pin.name: pin.scale for pin in pins.evaluators}
        self._outcomes: Counter[Outcome] = Counter()
        self._as_reported: Counter[Outcome] = Counter()  # the service fails a row that expects nothing
        self._unchecked = 0
        self._errors: Counter[str] = Counter()
        self._id_columns: set[str | None] = set()
        self._worst: list[tuple[tuple[float, ...], Row]] = []
        self.rows = RowTally(pins, advisory)

    @property
    def worst(self) -> list[Row]:
        """The rows that most evaluators failed, and by the widest margin."""
        return [row for _, row in self._worst]

    def add(self, row: Row) -> None:
        self._outcomes[row.outcome] += 1
        if any(verdict.expects_nothing for verdict in row.verdicts.values()):
            self._unchecked += _expect_nothing(row.verdicts.values())
            self._as_reported[combined([row.outcome, "failed"])] += 1
        else:
            self._as_reported[row.outcome] += 1
        self.rows.add(row)
        self._id_columns.add(self._classifier.id_column_of(row.input))
        if row.outcome in ("errored", "failed"):
            self._note_problems(row)

    def _note_problems(self, row: Row) -> None:
        errors = [row.error] if row.error else [f"{name}: {v.error}" for name, v in row.verdicts.items() if v.error]
        for error in (error[:_ERROR_LENGTH] for error in errors):
            if error in self._errors or len(self._errors) < _ERRORS_TRACKED:
                self._errors[error] += 1
        if failed := {name: verdict for name, verdict in row.verdicts.items() if verdict.outcome == "failed"}:
            binding = sum(name not in self._advisory for name in failed)
            shortfall = sum(_shortfall(verdict, self._scales.get(name)) for name, verdict in failed.items())
            insort(self._worst, ((-binding, -len(failed), -shortfall, row.index or 0), row), key=lambda entry: entry[0])
            del self._worst[WORST_KEPT:]

    def summary(self, retries: Sequence[Run] = (), conflicting: int = 0) -> Summary:
        """`retries` are the runs that some of the rows came from."""
        expected = expected_rows(self._run, self._pins)
        total = max(self._outcomes.total(), expected or 0)
        counts, reported = _counts(self._outcomes, total, self._unchecked), _counts(self._as_reported, total)
        runs, evaluators = [self._run, *retries], self.rows.evaluators
        # The service grades a row whose call failed here as if its answer were empty.
        has_failed_calls = self._pins.agent_address and self.rows.answered < self._outcomes.total()
        should_agree = self._run.state == "completed" and not retries and not has_failed_calls
        notes = list(_discrepancies(self._run, reported)) if should_agree else []
        notes += [
            f"`{name}` scored {count(tally.off_scale, 'row')} off its own scale. No mean counts those scores."
            for name, tally in evaluators.items()
            if tally.off_scale
        ]
        tokens = tokens_of(runs)
        return Summary(
            counts=counts,
            gated_counts=self.rows.counts(total),
            pass_rate=counts.pass_rate,
            interval=wilson(counts.passed, counts.checked),
            size_known=expected is not None,
            id_column=next(iter(self._id_columns)) if len(self._id_columns) == 1 else None,
            evaluators=[
                tally.summary(name, total, advisory=name in self._advisory) for name, tally in evaluators.items()
            ],
            errors=dict(self._errors.most_common(_ERRORS_SHOWN)),
            discrepancies=notes,
            usage=tokens.by_model,
            target_tokens=tokens.target or self.rows.target_tokens,
            judge_tokens=tokens.judges,
            latency_p50_ms=self.rows.latency(50) or _stated_latency(runs, 50),
            latency_p95_ms=self.rows.latency(95) or _stated_latency(runs, 95),
            conflicting=conflicting,
            retries=[run.id for run in retries],
        )


class Tokens(NamedTuple):
    by_model: list[Usage]
    target: int | None
    judges: int | None


def tokens_of(runs: Iterable[Run]) -> Tokens:
    """The service lists each token twice: under its model, and under the role of the judges or the target."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in (entry for run in runs for entry in run.per_model_usage):
        totals[str(entry.get("model_name") or "unknown")].update(
            {key: as_count(entry.get(key)) or 0 for key in _TOKENS}
        )
    judges = totals.pop(_JUDGES_ROLE, Counter())["total_tokens"]
    roles = [name for name in totals if name.startswith("azure_ai_") and name.endswith("_target")]
    target = sum(totals.pop(name)["total_tokens"] for name in roles)
    return Tokens([Usage(model=name, **used) for name, used in totals.items()], target or None, judges or None)


def slowest(stated: Sequence[float | None]) -> float | None:
    """Of the service's own figures for several runs, which stand in where the rows are not timed."""
    return max(filter(None, stated), default=None) if all(stated) else None


def _stated_latency(runs: Iterable[Run], percentile: int) -> float | None:
    targets = (as_map(as_map((run.model_extra or {}).get("latency")).get("target")) for run in runs)
    return slowest([as_number(target.get(f"p{percentile}_ms")) for target in targets])


def _counts(outcomes: Counter[Outcome], total: int, unchecked: int = 0) -> Counts:
    by_outcome = {str(key): outcomes[key] for key in OUTCOMES}
    return Counts(total=total, missing=total - outcomes.total(), unchecked=unchecked, **by_outcome)


def _expect_nothing(verdicts: Collection[Verdict]) -> bool:
    """A skip by the service is different: an agent can bring that about, so it counts against the pass rate."""
    return bool(verdicts) and all(verdict.expects_nothing for verdict in verdicts)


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
