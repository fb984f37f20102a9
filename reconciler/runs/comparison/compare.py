"""Two sides in, a conclusion out. Nothing here reads or writes."""

from collections.abc import Collection, Iterator

from reconciler.runs.comparison import statistics
from reconciler.runs.comparison.comparability import pin_changes, unlike
from reconciler.runs.comparison.evidence import Direction, Evidence
from reconciler.runs.comparison.flips import FLIP, flipped_rows
from reconciler.runs.comparison.pairing import pair
from reconciler.runs.comparison.sides import RunData
from schemas.comparison import Comparison, Conclusion, EvaluatorComparison

LEVEL = 0.05
_GRAVEST_FIRST: tuple[Conclusion, ...] = ("regressed", "improved", "inconclusive", "incomparable")


def compare(baseline: RunData, candidate: RunData, advisory: Collection[str] = ()) -> Comparison:
    rows, pairing = pair(baseline, candidate)
    names = list({**candidate.graders, **baseline.graders})
    results: dict[str, EvaluatorComparison] = {}
    evidence = []
    for name in names:
        reason = unlike(baseline.graders.get(name), candidate.graders.get(name))
        if reason is None and (found := Evidence(name, candidate.graders[name], rows)).rows:
            evidence.append(found)
            continue
        reason = reason or ("the baseline has no verdict on the shared rows" if rows else "the runs share no row")
        results[name] = EvaluatorComparison(
            name=name, conclusion="incomparable", advisory=name in advisory, reason=reason
        )
    for is_advisory in (False, True):  # advisory evaluators must not blunt the test of the others
        family = [item for item in evidence if (item.name in advisory) is is_advisory]
        results |= {result.name: result for result in _conclude(family, advisory=is_advisory)}
    counted = {result.conclusion for result in results.values() if not result.advisory}
    regressed = [name for name, result in results.items() if result.conclusion == "regressed"]
    return Comparison(
        conclusion=gravest(counted),
        level=LEVEL,
        baseline=baseline.about,
        candidate=candidate.about,
        changed=pin_changes(baseline.pins, candidate.pins) if baseline.pins and candidate.pins else [],
        unpinned=[item.name for item in evidence if item.grader.unpinned or baseline.graders[item.name].unpinned],
        rows=pairing,
        evaluators=[results[name] for name in names],
        flipped=flipped_rows(evidence, regressed, baseline, candidate),
    )


def gravest(conclusions: Collection[Conclusion]) -> Conclusion:
    return next((conclusion for conclusion in _GRAVEST_FIRST if conclusion in conclusions), "incomparable")


def _conclude(family: list[Evidence], *, advisory: bool) -> Iterator[EvaluatorComparison]:
    directions: tuple[Direction, ...] = ("worse", "better")
    worse, better = (statistics.holm({item.name: item.p_value(way)[0] for item in family}) for way in directions)
    for item in family:
        conclusion: Conclusion = "inconclusive"
        p_value, decided_by, detectable = worse[item.name], None, None
        if p_value <= LEVEL:
            conclusion, decided_by = "regressed", item.p_value("worse")[1]
        elif better[item.name] <= LEVEL:
            conclusion, p_value, decided_by = "improved", better[item.name], item.p_value("better")[1]
        else:
            level = LEVEL * item.verdict_share / len(family)
            detectable = statistics.detectable_drop(item.moved, item.pass_rate.baseline, level)
        yield EvaluatorComparison(
            name=item.name,
            conclusion=conclusion,
            advisory=advisory,
            lower_is_better=item.grader.lower_is_better,
            pass_rate=item.pass_rate,
            mean=item.mean,
            p_value=p_value,
            decided_by=decided_by,
            broke=sum(moved <= -FLIP for moved in item.moved),
            fixed=sum(moved >= FLIP for moved in item.moved),
            baseline_errors=item.errors("baseline"),
            candidate_errors=item.errors("candidate"),
            left_out=len(item.shared) - len(item.rows),
            skipped_once=item.skipped_once,
            candidate_graded=sum(
                any(mark.status in ("passed", "failed") for mark in row.candidate) for row in item.rows
            ),
            detectable_drop=detectable,
        )
