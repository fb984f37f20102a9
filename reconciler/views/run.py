"""A run as text: what it graded, how each evaluator did, and what the gates say."""

from collections.abc import Iterator, Sequence

from reconciler.core.wording import count
from reconciler.runs.gates import gap_in
from reconciler.runs.history import Found
from reconciler.runs.lenient_json import as_count, as_map
from reconciler.views.comparison import comparison_lines, repeats_lines
from reconciler.views.run_rows import OUTCOME_STYLES, failure_lines, score_text
from reconciler.views.terminal import Line, Part, Styled, table
from schemas.remote import Run
from schemas.results import Counts, EvaluatorPin, EvaluatorSummary, Pins, RunReport, Scale

_FLIPS_SHOWN = 5
_GATE_WORDS = {
    "held": Styled("held", "good"),
    "waived": Styled("waived", "warn"),
    "advisory": Styled("advisory", "warn"),
    "unjudged": Styled("UNJUDGED", "bad"),
    "breached": Styled("BREACHED", "bad"),
}


def percent(rate: float | None) -> str:
    """Never rounded up to 100% or down to 0%."""
    if rate is None:
        return "-"
    return f"{rate if rate in (0, 1) else min(max(rate, 0.001), 0.999):.1%}"


def interval_text(interval: tuple[float, float] | None) -> str:
    return f"{interval[0] * 100:.0f}-{interval[1]:.0%}" if interval else "-"


def status_part(run: Run) -> Part:
    return Styled(run.state, "good" if run.state == "completed" else "bad" if run.finished else "info")


def started_text(run: Run) -> str:
    return f"{run.created_at:%Y-%m-%d %H:%M}" if run.created_at else ""


def progress_text(runs: Sequence[Found]) -> str:
    def one(found: Found) -> str:
        counts = found.run.result_counts
        done = sum(as_count(counts.get(key)) or 0 for key in OUTCOME_STYLES)
        total = found.pins.rows or as_count(counts.get("total"))
        rows = f", {done:,} of {count(total, 'row')}" if total and counts and not found.run.finished else ""
        return f"{found.pins.eval}: {found.run.state.replace('_', ' ')}{rows}"

    return "; ".join(map(one, runs))


def heading_lines(run: Run, pins: Pins) -> Iterator[Line]:
    yield ""
    yield [Styled(run.name or pins.eval, "bold"), "  ", status_part(run)]
    started = f", started {started_text(run)} UTC" if run.created_at else ""
    facts = [("Run", run.id + started), *pin_facts(pins)]
    yield from table((), [[Styled(name, "dim"), value] for name, value in facts], indent="  ")


def pin_facts(pins: Pins) -> Iterator[tuple[str, str]]:
    yield "Eval", f"{pins.eval}{f', revision {pins.revision}' if pins.revision else ''} ({pins.eval_id})"
    rows = count(pins.rows, "row") if pins.rows else ""
    rows = f"the first {pins.rows:,} of {count(pins.sampled_from, 'row')}" if pins.sampled_from and pins.rows else rows
    fingerprint = f" ({pins.dataset_fingerprint[:15]})" if pins.dataset_fingerprint else ""
    described = ", ".join(filter(None, (_versioned(pins.dataset or pins.source, pins.dataset_version), rows)))
    yield "Dataset" if pins.dataset else "Source", described + fingerprint
    if pins.agent:
        yield "Agent", _versioned(pins.agent, pins.agent_version)
    if pins.model:
        yield "Model", _deployment(pins.model, pins.models.get(pins.model))
    for index, pin in enumerate(pins.evaluators):
        yield "" if index else "Graded by", _grader(pin)
    if pins.commit:
        yield "Commit", pins.commit
    if pins.labels:
        yield "Labels", ", ".join(f"{key}={value}" for key, value in pins.labels.items())


def result_lines(report: RunReport, more_failures: str) -> Iterator[Line]:
    """`more_failures` is the command that lists them all."""
    summary, scales = report.summary, {pin.name: pin.scale for pin in report.pins.evaluators}
    header = ("EVALUATOR", "PASSED", "RATE", "95% INTERVAL", "MEAN", "ERRORS", "")
    yield ""
    yield from table(header, [row for item in summary.evaluators for row in _evaluator_rows(item, scales[item.name])])
    yield ""
    yield [Styled("Rows: ", "bold"), counts_text(summary.counts, summary.interval)]
    if summary.gated_counts != summary.counts:
        yield f"Without advisory evaluators: {counts_text(summary.gated_counts, None)}"
    if not report.gates and (gap := gap_in(summary)):
        yield Styled(f"Warning: {gap}.", "warn")
    yield from (Styled(text, "warn") for text in summary.discrepancies)
    if summary.errors:
        yield from ("", Styled("Errors", "bold"))
        yield from table((), [[count(rows, "row"), text] for text, rows in summary.errors.items()], indent="  ")
    if report.failures:
        yield from ("", Styled("Worst failures", "bold"))
        yield from (line for row in report.failures for line in failure_lines(row))
        yield Styled(f"  All of them: {more_failures}", "dim")
    yield from _footer(report)
    if report.repeats:
        yield from ("", *repeats_lines(report.repeats))
    if report.comparison:
        yield from ("", Styled("Against the baseline", "bold"), *comparison_lines(report.comparison, _FLIPS_SHOWN))
    yield from gate_lines(report)


def counts_text(counts: Counts, interval: tuple[float, float] | None) -> str:
    if not counts.total:
        return "none"
    within = f", 95% interval {interval_text(interval)}" if interval else ""
    others = [
        f"{number:,} {key}" for key in ("failed", "errored", "skipped", "missing") if (number := getattr(counts, key))
    ]
    passed = f"{counts.passed:,} of {counts.total:,} passed ({percent(counts.passed / counts.total)}{within})"
    return ", ".join([passed, *others])


def gate_lines(report: RunReport) -> Iterator[Line]:
    if not report.gates:
        return
    rows: list[list[Part]] = [[_GATE_WORDS[outcome.status], outcome.gate, outcome.detail] for outcome in report.gates]
    yield from ("", Styled("Gates", "bold"), *table((), rows, indent="  "))
    if report.gate == "passed":
        yield from ("", Styled("The gate passed.", "good"))


def _evaluator_rows(summary: EvaluatorSummary, scale: Scale | None) -> Iterator[list[Part]]:
    counts, errors = summary.counts, f"{summary.counts.errored + summary.counts.missing:,}"
    bounded = scale and scale.minimum is not None and scale.maximum is not None and summary.mean is not None
    notes = [
        "advisory" if summary.advisory else "",
        "lower is better" if scale and scale.lower_is_better else "",
        f"{counts.skipped:,} skipped" if counts.skipped else "",
    ]
    yield [
        summary.name,
        f"{counts.passed:,} of {summary.applicable:,}",
        percent(summary.pass_rate),
        interval_text(summary.interval),
        score_text(summary.mean) + (f" ({scale.minimum:g}-{scale.maximum:g})" if scale and bounded else ""),
        errors if errors == "0" else Styled(errors, "warn"),
        Styled(", ".join(filter(None, notes)), "dim"),
    ]
    for name, mean in summary.dimensions.items():
        yield [Styled(f"  {name}", "dim"), "", "", "", Styled(score_text(mean), "dim"), "", ""]


def _footer(report: RunReport) -> Iterator[Line]:
    used = "; ".join(
        f"{item.model} {item.total_tokens:,} ({item.prompt_tokens:,} in, {item.completion_tokens:,} out)"
        for item in report.summary.usage
    )
    link, notice = report.run.get("portal_url"), as_map(report.run.get("properties")).get("notice")
    lines: list[Line] = [
        [Styled(name, "bold"), str(text)] for name, text in (("Tokens: ", used), ("Portal: ", link)) if text
    ]
    lines += [Styled(str(notice), "dim")] if notice else []
    yield from ["", *lines] if lines else []


def _versioned(name: str, version: str | None) -> str:
    return f"{name} version {version}" if version else name


def _deployment(name: str, model: str | None) -> str:
    return f"{name} ({model})" if model else name


def _grader(pin: EvaluatorPin) -> str:
    label = "" if pin.evaluator in (pin.name, f"builtin.{pin.name}") else f"{pin.name}: "
    judge = f", judge {_deployment(pin.judge, pin.judge_model)}" if pin.judge else ""
    return label + _versioned(pin.evaluator, pin.version) + " (since replaced)" * pin.replaced + judge
