"""Counts and rates, as a run, a slice and a monitor all show them."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.runs.gates.parse import NO_VALUE_NAME
from azeval.reconciler.views.blocks import Block, Table
from azeval.reconciler.views.run_rows import score_text
from azeval.reconciler.views.terminal import Line, Styled, quoted, shortened
from azeval.schemas.results import (
    Counts,
    EvaluatorPin,
    EvaluatorSummary,
    Groups,
    Scale,
)

GROUPS_SHOWN = 20


def percent(rate: float | None) -> str:
    """A share as a percentage, which is never rounded up to 100% or down to 0%."""
    if rate is None:
        return "-"
    return f"{rate if rate in (0, 1) else min(max(rate, 0.001), 0.999):.1%}"


def interval_text(interval: tuple[float, float] | None) -> str:
    return f"{interval[0] * 100:.0f}-{interval[1]:.0%}" if interval else "-"


def counts_text(counts: Counts, interval: tuple[float, float] | None) -> str:
    if not counts.checked:
        return "none expects anything" if counts.total else "none"
    within = f", 95% interval {interval_text(interval)}" if interval else ""
    numbers = {
        "failed": counts.failed,
        "errored": counts.errored,
        "skipped": counts.skipped - counts.unchecked,
        "missing": counts.missing,
        "more with nothing expected": counts.unchecked,
    }
    others = [f"{number:,} {what}" for what, number in numbers.items() if number]
    passed = f"{counts.passed:,} of {counts.checked:,} passed ({percent(counts.pass_rate)}{within})"
    return ", ".join([passed, *others])


def direction_text(scale: Scale | None) -> str:
    if scale and not scale.direction_known:
        return "only its verdicts count"
    return "lower is better" if scale and scale.lower_is_better else ""


def evaluators_table(evaluators: Sequence[EvaluatorSummary], pins: Sequence[EvaluatorPin] = ()) -> Table:
    scales = {pin.name: pin.scale for pin in pins}
    rows = [row for item in evaluators for row in _evaluator_rows(item, scales.get(item.name))]
    return Table(("Evaluator", "Passed", "Rate", "95% interval", "Mean", "Errors", ""), rows)


def _evaluator_rows(summary: EvaluatorSummary, scale: Scale | None) -> Iterator[list[Line]]:
    counts, errors = summary.counts, f"{summary.counts.without_result:,}"
    bounded = scale and scale.minimum is not None and scale.maximum is not None and summary.mean is not None
    remarks = [
        "advisory" if summary.advisory else "",
        direction_text(scale),
        f"{counts.skipped:,} skipped" if counts.skipped else "",
    ]
    yield [
        quoted(summary.name),
        f"{counts.passed:,} of {summary.applicable:,}",
        percent(summary.pass_rate),
        interval_text(summary.interval),
        score_text(summary.mean) + (f" ({scale.minimum:g}-{scale.maximum:g})" if scale and bounded else ""),
        errors if errors == "0" else Styled(errors, "warn"),
        Styled(", ".join(filter(None, remarks)), "dim"),
    ]
    for name, mean in summary.dimensions.items():
        yield [["  ", quoted(name, "dim")], "", "", "", Styled(score_text(mean), "dim"), "", ""]


def group_blocks(groups: Groups | None) -> Iterator[Block]:
    if not groups or not groups.values:
        return
    names = [quoted(item.name) for item in next(iter(groups.values.values())).evaluators]
    rows: list[list[Line]] = [[quoted(value), *figures] for value, *figures in group_rows(groups)]
    yield from ("", Table([quoted(groups.column), "Passed", "Rate", "Errors", *names], rows))
    yield from filter(None, [groups_note(groups)])


def group_rows(groups: Groups, most: int = GROUPS_SHOWN) -> Iterator[list[str]]:
    """Worst first. Each evaluator's cell is its pass rate."""
    for value, figures in list(groups.values.items())[:most]:
        counts = figures.counts
        rates = [percent(item.pass_rate) for item in figures.evaluators]
        passed = f"{counts.passed:,} of {counts.checked:,}"
        yield [shortened(value, 60) or NO_VALUE_NAME, passed, percent(figures.pass_rate), f"{counts.errored:,}", *rates]


def groups_note(groups: Groups) -> str:
    total = len(groups.values)
    if not groups.complete:
        return f"These are the worst of the first {total:,} values; the column has more."
    return f"These are the worst {GROUPS_SHOWN} of {total:,} values." if total > GROUPS_SHOWN else ""
