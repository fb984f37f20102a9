"""A baseline and a candidate in, a conclusion out. Nothing here reads or writes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison import statistics
from azeval.reconciler.runs.comparison.accepted import Accepted, standing
from azeval.reconciler.runs.comparison.comparability import match_evaluators, pin_changes, unlike
from azeval.reconciler.runs.comparison.evidence import (
    Direction,
    Evidence,
    RowScores,
    outages_in,
    overall_pass_rate,
    scores_of,
)
from azeval.reconciler.runs.comparison.flips import flipped_rows
from azeval.reconciler.runs.comparison.pairing import PairedRows, pair
from azeval.reconciler.runs.comparison.row_check import RowCheck
from azeval.reconciler.runs.comparison.sides import RunData, Score, joined
from azeval.schemas.comparison import (
    Comparison,
    Conclusion,
    EvaluatorComparison,
    FailingRow,
    Gap,
    Group,
    GroupRate,
    Look,
    Measure,
)
from azeval.schemas.run_settings import Acceptance

LEVEL = 0.05
# A gate's looks add up to LEVEL. The second has the most runs behind it, and so gets most of it.
LEVELS: dict[Look, float] = {"only": LEVEL, "first": 0.008, "interim": 0.002, "second": 0.04}
# An uncorrected p under this earns another run. Above three evaluators it shrinks, so that the cost does not grow.
SUSPICIOUS: dict[Look, float] = {"first": 0.115, "interim": 0.04}
_WORST_FIRST: tuple[Conclusion, ...] = ("regressed", "improved", "inconclusive", "incomparable")


class Terms(NamedTuple):
    """What a gate adds to a plain comparison."""

    look: Look = "only"
    checked: Collection[str] = ()  # the evaluators whose rows are checked one by one
    accepted: Sequence[Acceptance] = ()


_PLAIN = Terms()


def compare(
    baseline: RunData,
    candidate: RunData,
    advisory: Collection[str] = (),
    *,
    older: Sequence[RunData] = (),
    terms: Terms = _PLAIN,
    group_by: str | None = None,
) -> Comparison:
    """`older` are the other builds of a pooled baseline, newest first."""
    whole = Comparer.of([baseline, *older], candidate, advisory, terms)
    return whole.comparison(group_by)


def gravest(conclusions: Collection[Conclusion]) -> Conclusion:
    return next((conclusion for conclusion in _WORST_FIRST if conclusion in conclusions), "incomparable")


@dataclass(frozen=True)
class Comparer:
    """Compares some rows: all of them, or a slice."""

    rows: PairedRows
    evidence: dict[str, Evidence]  # for each of the candidate's evaluators that the baseline has too
    advisory: Collection[str]
    look: Look
    accepted: Accepted
    checks: Mapping[str, RowCheck]  # of all the rows, by evaluator
    slice: str | None = None
    slice_count: int = 1

    @classmethod
    def of(cls, builds: Sequence[RunData], candidate: RunData, advisory: Collection[str], terms: Terms) -> "Comparer":
        """A second look is at every run of the candidate, those of its earlier red builds too."""
        own_runs, accepted = candidate.runs, Accepted(terms.accepted, builds)
        if terms.look == "second" and candidate.earlier:
            candidate = joined([candidate, *candidate.earlier])
        rows = pair(builds, candidate)
        matches = [match_evaluators(build.graders, candidate.graders) for build in builds]
        evidence = {}
        for name in matches[0]:
            labels = {build: found[name] for build, found in enumerate(matches) if name in found}
            # They have the same content, so any run that knows the scale knows it for all.
            graders = [candidate.graders[name], *(builds[build].graders[label] for build, label in labels.items())]
            grader = next((item for item in graders if item.lower_is_better is not None), graders[0])
            grader = grader._replace(unpinned=any(item.unpinned for item in graders))
            pooled = len(labels) > 1 or terms.look in ("interim", "second")
            shared = _unexcused(rows, name, labels, accepted)
            left_out = len(rows.shared) - len(shared)
            evidence[name] = Evidence(name, grader, labels, shared, outages_in(shared), pooled, left_out)
        checks = {
            name: RowCheck(item, candidate, own_runs, is_exact=bool(candidate.pins and candidate.pins.is_exact(name)))
            for name, item in evidence.items()
            if name in terms.checked
        }
        return cls(rows, evidence, advisory, terms.look, accepted, checks)

    def slices(self, column: str, value: str | None = None) -> dict[str, "Comparer"]:
        """The rows with this value in `column`, or for None those with each value. The slices share one level."""
        chosen = {key: rows for key, rows in self.rows.by_value(column).items() if value in (None, key)}
        return {key: self._only(rows, f"{column}={key}", len(chosen)) for key, rows in chosen.items()}

    def _only(self, rows: PairedRows, name: str, slice_count: int) -> "Comparer":
        """Outages stay those of the whole run, which a slice is too small to tell."""
        evidence = {}
        for label, item in self.evidence.items():
            shared = _unexcused(rows, label, item.labels, self.accepted)
            evidence[label] = replace(item, shared=shared, accepted_rows=len(rows.shared) - len(shared))
        return replace(self, rows=rows, evidence=evidence, slice=name, slice_count=slice_count)

    def candidate_scores(self, evaluator: str) -> list[list[Score]]:
        """Its results on each of the candidate's rows that is not accepted, new rows too."""
        side = self.rows.candidate
        return [
            [attempt.result(evaluator) for attempt in attempts]
            for attempts in (*(row.candidate for row in self.rows.shared), *self.rows.only_candidate)
            if not self.accepted.excuses(side, attempts[0], evaluator)
        ]

    def comparison(self, group_by: str | None = None) -> Comparison:
        (baseline, *older), candidate = self.rows.builds, self.rows.candidate
        compared: dict[str, EvaluatorComparison] = {}
        for is_advisory in (False, True):  # advisory evaluators must not weaken the test of the others
            family = [item for item in self._compared if (item.name in self.advisory) is is_advisory]
            compared |= {result.name: result for result in self._conclude(family)}
        broken = self._here(row for check in self.checks.values() for row in check.broken)
        results = [
            self._with_rows(self._with_level(compared.get(name) or self._incomparable(name)), broken)
            for name in candidate.graders
        ]
        results += self._removed()
        regressed = [result.name for result in results if result.conclusion == "regressed"]
        return Comparison(
            conclusion=gravest({result.conclusion for result in results if not result.advisory}),
            level=self._level,
            look=self.look,
            baseline=baseline.about,
            pooled=[build.about for build in older],
            candidate=candidate.about,
            changed=pin_changes(baseline.pins, candidate.pins) if baseline.pins and candidate.pins else [],
            unpinned=[item.name for item in self._compared if item.grader.unpinned],
            rows=self.rows.summary(),
            evaluators=results,
            pass_rate=overall_pass_rate(self._binding),
            broke=len(self._broke),
            fixed=len(self._fixed),
            flipped=flipped_rows(self._compared, regressed, self.rows),
            broken=broken,
            unproved=self._here(row for check in self.checks.values() for row in check.unproved),
            group_by=group_by,
            groups=[part.group(value) for value, part in self.slices(group_by).items()] if group_by else [],
        )

    def _here(self, failing: Iterable[FailingRow]) -> list[FailingRow]:
        labels = {row.label for row in self.rows.shared}
        return sorted((row for row in failing if row.row in labels), key=lambda row: row.number)

    def _with_rows(self, result: EvaluatorComparison, broken: Sequence[FailingRow]) -> EvaluatorComparison:
        """One broken row is a regression, whatever the rates are."""
        evidence, check = self.evidence.get(result.name), self.checks.get(result.name)
        update: dict[str, object] = {
            "accepted_rows": evidence.accepted_rows if evidence else 0,
            "rows_checked": check is not None,
            "noisy": bool(check and check.is_noisy),
        }
        if result.conclusion != "regressed" and any(row.evaluator == result.name for row in broken):
            update |= {"conclusion": "regressed", "decided_by": "rows", "suspicious": False, "detectable_drop": None}
        return result.model_copy(update=update)

    def _with_level(self, result: EvaluatorComparison) -> EvaluatorComparison:
        """A fall to an accepted level is no regression. With a new baseline, that level is all there is to go by."""
        level = self.accepted.levels.get((result.name, self.slice))
        starts_again = bool(result.gap and result.gap.waivable and self.accepted.new_baseline)
        if level is None or not (starts_again or result.suspicious or result.conclusion == "regressed"):
            return result
        found = standing(level, self.rows.candidate.graders[result.name], self.candidate_scores(result.name))
        update: dict[str, object] = {"gap": None} if starts_again else {}
        if found == "met" or (found == "unclear" and self.look in SUSPICIOUS):
            conclusion = "inconclusive" if result.pass_rate else "incomparable"
            update |= {"conclusion": conclusion, "decided_by": None}
            update |= {"accepted_level": found == "met", "suspicious": found == "unclear"}
        elif starts_again and result.conclusion != "regressed":
            update |= {"conclusion": "regressed", "decided_by": "level"}
        return result.model_copy(update=update)

    def group(self, value: str) -> Group:
        overall = overall_pass_rate(self._binding)
        rates = {item.name: overall_pass_rate([item]) for item in self._compared}
        return Group(
            value=value,
            shared=len(self.rows.shared),
            gone=self.rows.gone,
            broke=len(self._broke),
            fixed=len(self._fixed),
            pass_rate=_rates(overall) if overall else None,
            evaluators={name: _rates(rate) for name, rate in rates.items() if rate},
        )

    @property
    def _level(self) -> float:
        return LEVELS[self.look] / self.slice_count

    @cached_property
    def _compared(self) -> list[Evidence]:
        return [item for item in self.evidence.values() if item.rows]

    @property
    def _binding(self) -> list[Evidence]:
        return [item for item in self._compared if item.name not in self.advisory]

    @property
    def _broke(self) -> set[str]:
        return {row for item in self._binding for row in item.broke}

    @property
    def _fixed(self) -> set[str]:
        return {row for item in self._binding for row in item.fixed} - self._broke

    def _conclude(self, family: list[Evidence]) -> Iterator[EvaluatorComparison]:
        directions: tuple[Direction, ...] = ("worse", "better")
        worse, better = (statistics.holm({item.name: item.p_value(way)[0] for item in family}) for way in directions)
        tests, single_look = len(family) * self.slice_count, LEVEL / self.slice_count
        for item in family:
            detectable = statistics.detectable_drop(
                item.moved, item.pass_rate.baseline, LEVEL * item.verdict_share / tests
            )
            gap = self._gap(item, can_detect=detectable is not None)
            conclusion: Conclusion = "inconclusive"
            p_value, decided_by = worse[item.name], None
            if p_value <= self._level:
                conclusion, decided_by = "regressed", item.p_value("worse")[1]
            elif better[item.name] <= single_look and not gap:
                conclusion, p_value, decided_by = "improved", better[item.name], item.p_value("better")[1]
            close = SUSPICIOUS.get(self.look, 0) * min(1, 3 / tests)
            is_close = worse[item.name] <= single_look or item.p_value("worse")[0] < close
            label = item.labels[0]
            regraded = self.rows.builds[0].graders[label].regrade_of is not None
            yield EvaluatorComparison(
                name=item.name,
                conclusion=conclusion,
                advisory=item.name in self.advisory,
                gap=gap,
                baseline_name=None if regraded or label == item.name else label,
                regraded=regraded,
                pooled_runs=len(item.labels) - 1,
                unchanged=item.unchanged,
                suspicious=self.look in SUSPICIOUS and conclusion != "regressed" and is_close,
                lower_is_better=bool(item.grader.lower_is_better),
                pass_rate=item.pass_rate,
                mean=item.mean,
                p_value=p_value,
                decided_by=decided_by,
                broke=len(item.broke),
                fixed=len(item.fixed),
                baseline_errors=item.baseline_errors,
                candidate_errors=item.candidate_errors,
                left_out=len(item.shared) - len(item.rows),
                skipped_once=item.skipped_once,
                candidate_graded=item.candidate_graded,
                detectable_drop=detectable if conclusion == "inconclusive" else None,
            )

    def _gap(self, item: Evidence, *, can_detect: bool) -> Gap | None:
        if not item.candidate_graded:
            return Gap(kind="not_graded", detail="it graded none of the shared rows")
        if item.grader.lower_is_better is None and not item.unchanged:
            detail = "its scores changed, and its version can no longer be read to tell which direction is better"
            return Gap(kind="unknown_direction", detail=detail)
        rows, compared = self.rows, len(item.rows) + item.accepted_rows
        errored = min(len(item.shared) - len(item.rows), item.baseline_errors)
        never_returned = min(rows.baseline_missing // rows.builds[0].runs, len(rows.only_candidate))
        lacking = rows.gone + errored + never_returned
        if lacking > compared:
            detail = f"only {compared:,} of the baseline's {count(compared + lacking, 'row')} can be compared"
            return Gap(kind="too_few_rows", detail=detail)
        # A small dataset is no gap, and nor is one that grew, as long as the old rows could show a drop.
        if not can_detect and len(rows.only_candidate) + errored > compared:
            total = count(len(rows.shared) + len(rows.only_candidate), "row")
            detail = f"the baseline has a verdict on only {compared:,} of this run's {total}, too few to show a drop"
            return Gap(kind="too_few_rows", detail=detail)
        return None

    def _incomparable(self, name: str) -> EvaluatorComparison:
        before, after = self.rows.builds[0].graders.get(name), self.rows.candidate.graders[name]
        gap: Gap | None
        if name not in self.evidence:
            reason = unlike(before, after) or ""
            gap = Gap(kind="changed" if before else "added", detail=reason)
        elif self.evidence[name].accepted_rows and not self.evidence[name].shared:
            reason, gap = "every shared row is accepted", None
        elif self._is_not_applicable(self.evidence[name]):
            reason, gap = "both sides skipped every shared row", None
        else:
            reason = "the baseline has no verdict on the shared rows" if self.rows.shared else "the runs share no row"
            gap = Gap(kind="too_few_rows", detail=reason)
        return EvaluatorComparison(
            name=name, conclusion="incomparable", advisory=name in self.advisory, reason=reason, gap=gap
        )

    def _is_not_applicable(self, item: Evidence) -> bool:
        """As with a tool evaluator on rows that call no tool. No evidence is missing then."""
        return {row.results.is_skipped for row in item.shared} == {True} and self.rows.gone <= len(item.shared)

    def _removed(self) -> Iterator[EvaluatorComparison]:
        used = {*self.rows.candidate.graders, *(item.labels[0] for item in self.evidence.values())}
        for name, grader in self.rows.builds[0].graders.items():
            if name not in used and grader.regrade_of is None:
                yield EvaluatorComparison(
                    name=name,
                    conclusion="incomparable",
                    advisory=name in self.advisory,
                    reason=unlike(grader, None),
                    removed=True,
                )


def _unexcused(rows: PairedRows, evaluator: str, labels: Mapping[int, str], accepted: Accepted) -> list[RowScores]:
    def is_excused(scores: RowScores) -> bool:
        builds = (attempt.build for attempt in scores.baseline_attempts)
        before = list(zip(builds, scores.results.baseline, strict=True))
        return accepted.excuses(rows.candidate, scores.row.candidate[0], evaluator, before)

    shared = scores_of(rows.shared, evaluator, labels)
    return [scores for scores in shared if not is_excused(scores)] if accepted.has_rows else shared


def _rates(measure: Measure) -> GroupRate:
    return GroupRate(baseline=measure.baseline, candidate=measure.candidate)
