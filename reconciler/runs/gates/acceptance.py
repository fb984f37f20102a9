"""Works out the least that an entry under `accepted` must name for a build's gates to hold."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from azeval.reconciler.runs.comparison.accepted import Accepted, level_of, name_of
from azeval.reconciler.runs.comparison.collect import asked_by
from azeval.reconciler.runs.gates.candidate import Baseline
from azeval.reconciler.runs.gates.parse import Gate
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.gates.verdict import Judge
from azeval.reconciler.runs.results.slices import values_of
from azeval.schemas.comparison import EvaluatorComparison, Measure
from azeval.schemas.results import Row
from azeval.schemas.run_settings import Acceptance, AcceptedRow


def acceptance_for(before: Judge, gating: Gating, baseline: Baseline | None, reason: str) -> Acceptance:
    """Rows are named first. A level is added only for a fall that those rows do not explain.

    `before` is the build as this gating and baseline judged it.
    """
    candidate = before.candidate
    failed = [gate for gate, finding in before.findings.items() if not finding.held and not gate.advisory]
    rows = _rows(before, gating, failed, is_first=bool(baseline and baseline.is_first))
    entry = Acceptance(reason=reason, run=candidate.runs[0].run.id, rows=rows)
    after = Judge(candidate, gating.with_rules(accepted=[*gating.rules.accepted, entry]), baseline)
    levels, new_baseline = {}, False
    for gate in (gate for gate in failed if gate.needs_baseline):
        for value, comparer in after.comparers(gate).items():
            was = {item.name: item for item in before.comparisons(gate)[value].evaluators}
            for item in after.comparisons(gate)[value].evaluators:
                if item.name not in gating.labels_of(gate, candidate.runs[0].pins):
                    continue
                starts_again = bool(item.gap and item.gap.waivable and not (baseline and baseline.regrade_fix))
                starts_again |= was[item.name].decided_by == "level"
                fell = gate.measure == "regression" and _fell(was[item.name], item)
                scores, runs = comparer.candidate_scores(item.name), comparer.rows.candidate.runs
                if (starts_again or fell) and (level := level_of(item.name, comparer.slice, scores, runs)):
                    levels[item.name, comparer.slice] = level
                    new_baseline |= starts_again
    return entry.model_copy(update={"levels": list(levels.values()), "new_baseline": new_baseline})


def _fell(before: EvaluatorComparison, after: EvaluatorComparison) -> bool:
    """Whether its rate or its mean was down, and still is without the named rows."""
    was_down = before.decided_by in ("pass_rate", "mean") or after.suspicious
    worse_mean = after.mean and (after.mean.difference > 0 if after.lower_is_better else after.mean.difference < 0)
    return after.conclusion == "regressed" or (was_down and bool(worse_mean or _is_down(after.pass_rate)))


def _is_down(rate: Measure | None) -> bool:
    return rate is not None and rate.difference < 0


def _rows(judge: Judge, gating: Gating, failed: Sequence[Gate], *, is_first: bool) -> list[AcceptedRow]:
    """A first build has nothing to have broken, and is red for its errors alone."""
    pins = judge.candidate.runs[0].pins
    broken = {
        pair for gate in failed if gate.needs_baseline for pair in _broken(judge, gate, gating.labels_of(gate, pins))
    }
    known, asked = Accepted(gating.rules.accepted), asked_by(pins)
    strict = [gate for gate in failed if gate.measure == "any-failure"]
    named: dict[tuple[tuple[str, str], ...], dict[str, None]] = defaultdict(dict)
    for results in judge.candidate.runs:
        for place, row in enumerate(results.rows()):
            number = (place if row.index is None else row.index) + 1
            labels = [label for label in row.verdicts if (number, label) in broken]
            for gate in strict:
                labels += _failing(row, gate, gating.labels_of(gate, pins))
            if is_first and any(gate.needs_baseline for gate in failed):
                errored = [label for label, verdict in row.verdicts.items() if verdict.outcome == "errored"]
                labels += [label for label in errored if label in gating.compared_labels(pins)]
            for label in labels:
                if (number, label) in broken or label not in known.reasons(row.key, partial(asked, row)):
                    named[tuple(name_of(row.key, asked(row)).items())][label] = None
    return [AcceptedRow(**dict(name), evaluators=list(labels)) for name, labels in named.items()]


def _broken(judge: Judge, gate: Gate, labels: Collection[str]) -> Iterator[tuple[int, str]]:
    """The number and the evaluator of each row that counts against the gate."""
    for comparison in judge.comparisons(gate).values():
        if gate.measure == "regression":
            pairs = [(row.number, row.evaluator) for row in (*comparison.broken, *comparison.unproved)]
        else:
            flips = ((row, flip) for row in comparison.flipped for flip in row.flips if flip.change == "broke")
            pairs = [(number, flip.evaluator) for row, flip in flips for number in row.numbers]
        yield from (pair for pair in pairs if pair[1] in labels)


def _failing(row: Row, gate: Gate, labels: Sequence[str]) -> list[str]:
    if gate.column and gate.value is not None and gate.value not in values_of(row.input, gate.column):
        return []
    return [label for label in labels if label in row.verdicts and row.verdicts[label].outcome in ("failed", "errored")]
