"""A baseline and a candidate in, a conclusion out. Nothing here reads or writes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison import statistics
from azeval.reconciler.runs.comparison.comparability import match_evaluators, pin_changes, unlike
from azeval.reconciler.runs.comparison.evidence import Direction, Evidence, outages_in, overall_pass_rate, scores_of
from azeval.reconciler.runs.comparison.flips import flipped_rows
from azeval.reconciler.runs.comparison.pairing import PairedRows, pair
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.schemas.comparison import Comparison, Conclusion, EvaluatorComparison, Gap, Group, GroupRate, Look, Measure

LEVEL = 0.05
# The two looks of `--confirm` add up to LEVEL. The second has more runs behind it, and so gets most of it.
LEVELS: dict[Look, float] = {"only": LEVEL, "first": 0.01, "second": 0.04}
# An uncorrected p under this earns a second look. Above three evaluators it shrinks, so that the cost does not grow.
SUSPICIOUS = 0.075
CONFIRMING_RUNS = 2
_WORST_FIRST: tuple[Conclusion, ...] = ("regressed", "improved", "inconclusive", "incomparable")


def compare(
    baseline: RunData,
    candidate: RunData,
    advisory: Collection[str] = (),
    *,
    older: Sequence[RunData] = (),
    look: Look = "only",
    group_by: str | None = None,
) -> Comparison:
    """`older` are the other builds of a pooled baseline, newest first. At a second look, `candidate` has every run."""
    whole = _Comparer.of([baseline, *older], candidate, advisory, look)
    groups = [part.group(value) for value, part in whole.slices(group_by).items()] if group_by else []
    return whole.comparison().model_copy(update={"group_by": group_by, "groups": groups})


def compare_slices(
    baseline: RunData,
    candidate: RunData,
    advisory: Collection[str],
    column: str,
    value: str | None,
    *,
    older: Sequence[RunData] = (),
    look: Look = "only",
) -> dict[str, Comparison]:
    """The rows with this value in `column`, or for None those with each value. The slices share one level."""
    slices = _Comparer.of([baseline, *older], candidate, advisory, look).slices(column)
    chosen = {key: part for key, part in slices.items() if value in (None, key)}
    return {key: replace(part, slice_count=len(chosen)).comparison() for key, part in chosen.items()}


def extra_runs(comparison: Comparison, evaluators: Collection[str] | None = None) -> int:
    """How many more runs of the candidate a first look needs. `evaluators` are those that are gated, if not all."""
    gated = comparison.binding if evaluators is None else [e for e in comparison.evaluators if e.name in evaluators]
    if any(item.conclusion == "regressed" for item in gated) or not any(item.suspicious for item in gated):
        return 0
    return max(CONFIRMING_RUNS, len(comparison.candidate.run_ids))


def gravest(conclusions: Collection[Conclusion]) -> Conclusion:
    return next((conclusion for conclusion in _WORST_FIRST if conclusion in conclusions), "incomparable")


@dataclass(frozen=True)
class _Comparer:
    """Compares some rows: all of them, or a slice."""

    rows: PairedRows
    evidence: dict[str, Evidence]  # for each of the candidate's evaluators that the baseline has too
    advisory: Collection[str]
    look: Look
    slice_count: int = 1

    @classmethod
    def of(cls, builds: Sequence[RunData], candidate: RunData, advisory: Collection[str], look: Look) -> "_Comparer":
        rows = pair(builds, candidate)
        matches = [match_evaluators(build.graders, candidate.graders) for build in builds]
        evidence = {}
        for name in matches[0]:
            labels = {build: found[name] for build, found in enumerate(matches) if name in found}
            # They have the same content, so any run that knows the scale knows it for all.
            graders = [candidate.graders[name], *(builds[build].graders[label] for build, label in labels.items())]
            grader = next((item for item in graders if item.lower_is_better is not None), graders[0])
            grader = grader._replace(unpinned=any(item.unpinned for item in graders))
            pooled = len(labels) > 1 or look == "second"
            shared = scores_of(rows.shared, name, labels)
            evidence[name] = Evidence(name, grader, labels, shared, outages_in(shared), pooled)
        return cls(rows, evidence, advisory, look)

    def slices(self, column: str) -> dict[str, "_Comparer"]:
        return {value: self._only(rows) for value, rows in self.rows.by_value(column).items()}

    def _only(self, rows: PairedRows) -> "_Comparer":
        """Outages stay those of the whole run, which a slice is too small to tell."""
        evidence = {
            name: replace(item, shared=scores_of(rows.shared, name, item.labels))
            for name, item in self.evidence.items()
        }
        return replace(self, rows=rows, evidence=evidence)

    def comparison(self) -> Comparison:
        (baseline, *older), candidate = self.rows.builds, self.rows.candidate
        compared: dict[str, EvaluatorComparison] = {}
        for is_advisory in (False, True):  # advisory evaluators must not weaken the test of the others
            family = [item for item in self._compared if (item.name in self.advisory) is is_advisory]
            compared |= {result.name: result for result in self._conclude(family)}
        results = [compared.get(name) or self._incomparable(name) for name in candidate.graders]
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
        )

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
            is_close = worse[item.name] <= single_look or item.p_value("worse")[0] < SUSPICIOUS * min(1, 3 / tests)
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
                suspicious=self.look == "first" and conclusion != "regressed" and is_close,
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
        rows, compared = self.rows, len(item.rows)
        errored = min(len(item.shared) - compared, item.baseline_errors)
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


def _rates(measure: Measure) -> GroupRate:
    return GroupRate(baseline=measure.baseline, candidate=measure.candidate)
