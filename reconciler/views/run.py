"""A run: what it graded, how each evaluator did, and what the gates say."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.core.lenient_json import as_map, error_text
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.runs.gates.parse import NO_VALUE_NAME
from azeval.reconciler.runs.gates.verdict import gap_in
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.runs.start.waiting import progress_text
from azeval.reconciler.views.blocks import Block, Facts, Items, Link, Mood, Section, Table
from azeval.reconciler.views.changed_rows import shown_numbers
from azeval.reconciler.views.comparison import comparison_blocks, conclusion_line, repeats_blocks
from azeval.reconciler.views.comparison_words import duration_text, row_label
from azeval.reconciler.views.run_rows import failure_lines, score_text
from azeval.reconciler.views.terminal import Line, Part, Styled, advice, excerpt, quoted, shortened, table
from azeval.schemas.remote import Run
from azeval.schemas.results import (
    Counts,
    EvaluatorPin,
    EvaluatorSummary,
    GateOutcome,
    GateVerdict,
    Groups,
    Pins,
    Row,
    RunReport,
    Scale,
)
from azeval.schemas.run_documents import AcceptedRun, DryRun, Regraded

NOT_REPORTED = "not reported"
GROUPS_SHOWN = 20
MOODS: dict[GateVerdict, Mood] = {"passed": "good", "breached": "bad", "unjudged": "warn", "none": "info"}
_FLIPS_SHOWN = 5
_GATE_WORDS = {
    "held": Styled("held", "good"),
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


def run_lines(item: TrackedRun) -> Iterator[Block]:
    """For a terminal, where the verdict comes last."""
    run = item.found.run
    started = f", started {started_text(run)} UTC" if run.created_at else ""
    yield ""
    yield [Styled(run.name or item.pins.eval, "bold"), "  ", status_part(run)]
    yield Facts([("Run", run.id + started), *pin_facts(item.pins)])
    if item.report:
        yield from (*result_blocks(item.report), *gate_blocks(item.report), *_passed_lines(item.report))
        return
    if not item.error:
        yield from ("", error_text(run.error) or progress_text([item.found]))
    yield Link("Portal", run.report_url)


def part_text(pins: Pins) -> str:
    """Which rows a partial run has. Empty for a whole run."""
    if not (pins.sampled_from and pins.rows):
        return ""
    share = f"{pins.rows:,} of {count(pins.sampled_from, 'row')}"
    return f"{share} ({pins.selection})" if pins.selection else f"the first {share}"


def pin_facts(pins: Pins) -> Iterator[tuple[str, str]]:
    yield "Eval", f"{pins.eval}{f', revision {pins.revision}' if pins.revision else ''} ({pins.eval_id})"
    rows = part_text(pins) or (count(pins.rows, "row") if pins.rows else "")
    fingerprint = f" ({pins.dataset_fingerprint[:15]})" if pins.dataset_fingerprint else ""
    described = ", ".join(filter(None, (_versioned(pins.dataset or pins.source, pins.dataset_version), rows)))
    yield "Dataset" if pins.dataset else "Source", described + fingerprint
    if pins.agent:
        address = f" ({pins.agent_address})" if pins.agent_address else ""
        yield "Agent", _versioned(pins.agent, pins.agent_version) + address
    if pins.model:
        yield "Model", _deployment(pins.model, pins.models.get(pins.model))
    for index, pin in enumerate(pins.evaluators):
        yield "" if index else "Graded by", _grader(pin)
    if pins.commit:
        on_branch = f" on {pins.branch}" if pins.branch else ""
        yield "Commit", pins.commit + on_branch + (", with edits that are not committed" if pins.edits else "")
    if pins.labels:
        yield "Labels", ", ".join(f"{key}={value}" for key, value in pins.labels.items())


def result_blocks(report: RunReport) -> Iterator[Block]:
    yield from ("", evaluators_table(judged_evaluators(report), report.pins.evaluators), "", *total_lines(report))
    yield from (*remark_lines(report), *group_blocks(report.groups), errors_section(report))
    yield failures_section(report, _FLIPS_SHOWN, _FLIPS_SHOWN)
    usage, notice = list(usage_facts(report)), list(service_blocks(report))
    yield from [""] if usage or notice else ()
    for name, text in usage:
        yield [Styled(f"{name}: ", "bold"), text]
    yield from notice
    if report.repeats:
        yield from repeats_blocks(report.repeats)
    if report.comparison:
        yield from ("", Styled("Against the baseline", "bold"), *comparison_blocks(report.comparison, _FLIPS_SHOWN))
        yield conclusion_line(report.comparison)


def judged_evaluators(report: RunReport) -> list[EvaluatorSummary]:
    """Of the run with its repeats. Attempts at one row are not independent, so an interval counts each row once."""
    if not (report.repeats and report.gated):
        return report.summary.evaluators
    intervals = {item.evaluator: item.interval for item in report.repeats.evaluators}
    return [item.model_copy(update={"interval": intervals.get(item.name)}) for item in report.gated.evaluators]


def total_lines(report: RunReport) -> Iterator[Line]:
    summary = report.summary
    if report.repeats and report.gated:
        advisory = ", without advisory evaluators" if any(item.advisory for item in summary.evaluators) else ""
        title = f"Attempts in {len(report.repeats.run_ids)} runs{advisory}: "
        yield [Styled(title, "bold"), counts_text(report.gated.counts, None)]
        return
    yield [Styled("Rows: ", "bold"), counts_text(summary.counts, summary.interval)]
    if summary.gated_counts != summary.counts:
        yield f"Without advisory evaluators: {counts_text(summary.gated_counts, None)}"


def remark_lines(report: RunReport) -> Iterator[Line]:
    """What a reader must know before trusting the figures."""
    summary = report.summary
    if not report.gates and (gap := gap_in(summary)):
        yield Styled(f"Warning: {gap}.", "warn")
    yield from (Styled(text, "warn") for text in summary.discrepancies)
    if summary.retries:
        yield f"With the rows that were retried in {', '.join(summary.retries)}."


def errors_section(report: RunReport) -> Section:
    errors = [(count(rows, "row"), quoted(text)) for text, rows in report.summary.errors.items()]
    blocks: list[Block] = [Table(("Rows", "Error"), errors, is_header_obvious=True)]
    if errors and report.pins.has_rows:
        blocks.append([Styled("To run only those rows again: ", "dim"), command("run", "retry", report.run["id"])])
    return Section("Errors", blocks)


def failures_section(report: RunReport, most_broken: int, most_changed: int) -> Section:
    """Without the rows that the comparison shows, or that are accepted."""
    shown = shown_numbers(report.comparison, most_broken, most_changed) if report.comparison else set()
    accepted = {each.row: each.evaluators for each in report.accepted}

    def is_listed(row: Row) -> bool:
        failed = {name for name, verdict in row.verdicts.items() if verdict.outcome == "failed"}
        return (row.index is not None and row.index + 1 in shown) or failed <= set(accepted.get(row_label(row), ()))

    rows = [row for row in report.failures if not is_listed(row)]
    listing = command("run", "output", "list", report.run["id"], "--failed-only")
    blocks: list[Block] = [Items([list(failure_lines(row)) for row in rows]), [Styled("All of them: ", "dim"), listing]]
    title = "Worst failures" if len(rows) == len(report.failures) else "Other failures"
    return Section(title, blocks if rows else [], is_folded=True)


def service_blocks(report: RunReport) -> Iterator[Block]:
    if link := report.run.get("portal_url"):
        yield Link("Portal", link)
    if notice := as_map(report.run.get("properties")).get("notice"):
        yield Styled(str(notice), "dim")


def compared_lines(report: RunReport, most_rows: int) -> Iterator[Block]:
    if report.comparison:
        yield from ("", *comparison_blocks(report.comparison, most_rows), conclusion_line(report.comparison))
    else:
        yield f"There is nothing to compare with: {report.no_baseline}."
    yield from (*gate_blocks(report), *_passed_lines(report))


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
    passed = f"{counts.passed:,} of {counts.checked:,} passed ({percent(counts.passed / counts.checked)}{within})"
    return ", ".join([passed, *others])


def gate_blocks(report: RunReport) -> Iterator[Block]:
    yield from (*accepted_blocks(report), *other_gate_blocks(report), gates_section("Gates", report.gates))


def other_gate_blocks(report: RunReport) -> Iterator[Block]:
    """How the gates that decide differ from main's, or from those at the start."""
    if report.loosened and report.gate != "passed":
        yield from ("", Styled(f"Warning: {'; '.join(report.loosened)}.", "warn"))
    yield gates_section("Also started with these gates, which do not decide this exit code", report.started_with)


def accepted_blocks(report: RunReport) -> Iterator[Block]:
    failing = [each for each in report.accepted if not each.passes_again]
    rows = [(quoted(each.row), quoted(", ".join(each.evaluators)), excerpt(each.reason)) for each in failing]
    accepted = Table(("Row", "Evaluators", "Reason"), rows[:GROUPS_SHOWN], len(rows))
    yield Section(f"Accepted failures ({len(rows):,})", [accepted], is_folded=True)
    if again := passing_again_text(report):
        yield from ("", again)


def passing_again_text(report: RunReport) -> str:
    if not (again := [each.row for each in report.accepted if each.passes_again]):
        return ""
    verb, them = ("passes", "it") if len(again) == 1 else ("pass", "them")
    which = f"{count(len(again), 'accepted row')} {verb} again: {listed(again)}"
    return f"{which}. Remove {them} from `accepted` in azeval.yaml."


def accepted_lines(accepted: AcceptedRun) -> Iterator[Block]:
    entry = accepted.entry
    yield f"Added to `evals.{accepted.eval}.accepted` in {accepted.file}:"
    rows = [(quoted(row.id or ""), excerpt(row.input), quoted(", ".join(row.evaluators))) for row in entry.rows]
    yield Section("Rows that may fail", [Table(("Row", "Input", "Evaluators"), rows[:GROUPS_SHOWN], len(rows))])
    levels = [
        (quoted(each.evaluator), quoted(each.slice or "all"), percent(each.pass_rate), score_text(each.mean))
        for each in entry.levels
    ]
    yield Section("Levels", [Table(("Evaluator", "Rows", "Pass rate", "Mean"), levels)])
    if entry.new_baseline:
        yield from ("", "The next build is held to these levels, and starts a new baseline.")
    if accepted.gate != "passed":
        yield gates_section("No entry excuses these", [each for each in accepted.gates if not each.held])
    yield from ("", f"Commit {accepted.file}, so that a reviewer sees it and the next build has it.")


def gates_section(title: str, outcomes: Sequence[GateOutcome]) -> Section:
    return Section(title, [gates_table(outcomes)])


def gates_table(outcomes: Sequence[GateOutcome]) -> Table:
    rows = [(_GATE_WORDS[outcome.status], quoted(outcome.gate), advice(outcome.detail)) for outcome in outcomes]
    return Table(("Result", "Gate", "Detail"), rows, is_header_obvious=True)


def next_steps(outcomes: Sequence[GateOutcome]) -> Section:
    """For a page. In a terminal they follow the error."""
    fixes = dict.fromkeys(each.fix for each in outcomes if each.fix and each.status in ("breached", "unjudged"))
    return Section("What to do", [advice(fix) for fix in fixes])


def _passed_lines(report: RunReport) -> Iterator[Line]:
    if report.gate == "passed":
        part = f", on only {part_text(report.pins)}" if part_text(report.pins) else ""
        yield from ("", Styled(f"The gate passed{part}{caveats_text(report)}.", "warn" if report.caveats else "good"))


def caveats_text(report: RunReport) -> str:
    """Follows the words that say that the gate passed."""
    return f", but {'; '.join(report.caveats)}" if report.caveats else ""


def evaluators_table(evaluators: Sequence[EvaluatorSummary], pins: Sequence[EvaluatorPin] = ()) -> Table:
    scales = {pin.name: pin.scale for pin in pins}
    rows = [row for item in evaluators for row in _evaluator_rows(item, scales.get(item.name))]
    return Table(("Evaluator", "Passed", "Rate", "95% interval", "Mean", "Errors", ""), rows)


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


def groups_note(groups: Groups, most: int = GROUPS_SHOWN) -> str:
    if not groups.complete:
        return f"These are the worst of the first {len(groups.values):,} values; the column has more."
    return f"These are the worst {most} of {len(groups.values):,} values." if len(groups.values) > most else ""


def direction_text(scale: Scale | None) -> str:
    if scale and not scale.direction_known:
        return "only its verdicts count"
    return "lower is better" if scale and scale.lower_is_better else ""


def usage_facts(report: RunReport) -> Iterator[tuple[str, str]]:
    """A figure that the service does not report is never shown as zero."""
    summary, pins = report.summary, report.pins
    roles = {"target": summary.target_tokens} if pins.has_target else {}
    if summary.judge_tokens or any(pin.calls_judge for pin in pins.evaluators):
        roles["judges"] = summary.judge_tokens
    if roles:
        yield "Tokens", "; ".join(f"{role} {_tokens(used)}" for role, used in roles.items())
    models = [
        f"{item.model} {item.total_tokens:,} ({item.prompt_tokens:,} in, {item.completion_tokens:,} out)"
        for item in summary.usage
    ]
    if models:
        yield "Tokens by model", "; ".join(models)
    if pins.has_target:
        whole = report.gated or summary
        figures = {"median": summary.latency_p50_ms, "p95": whole.latency_p95_ms}
        timed = ", ".join(f"{name} {duration_text(ms)}" for name, ms in figures.items() if ms)
        yield "Target's latency", timed or NOT_REPORTED


def dry_run_lines(plan: DryRun) -> Iterator[Block]:
    def calls(number: int | None) -> str:
        return "not known before the run" if number is None else f"{number:,}"

    facts = [*pin_facts(plan.pins), ("Runs", str(plan.runs))]
    facts += [("Target calls", calls(plan.target_calls)), ("Judge calls", calls(plan.judge_calls))]
    if plan.tokens and plan.tokens.total:
        roles = f"target {_tokens(plan.tokens.target)}; judges {_tokens(plan.tokens.judges)}"
        facts.append(("Tokens", f"about {plan.tokens.total:,} ({roles}), going by {plan.tokens.run_id}"))
    else:
        facts.append(("Tokens", f"{NOT_REPORTED} by the last run" if plan.tokens else "no earlier run to go by"))
    facts.append(("Gates", ", ".join(plan.gates) or "none"))
    if plan.baseline_run_ids:
        facts.append(("Baseline", ", ".join(plan.baseline_run_ids)))
    for each in plan.regrades:
        cost = f"{count(each.rows, 'answer')}, {count(each.judge_calls, 'judge call')}"
        facts.append(("Regrade", f"{each.run_id} with {', '.join(each.evaluators)}: {cost}"))
    if plan.confirming_runs:
        facts.append(("Confirm", f"{count(plan.confirming_runs, 'more run')}, only if a regression is suspected"))
    if plan.rows and plan.most_rows and plan.most_rows > plan.rows * plan.runs:
        most = f"at most {plan.most_rows:,}, if every retry and further try is needed"
        facts.append(("Rows paid for", f"at least {plan.rows * plan.runs:,}; {most}"))
    yield ""
    yield [Styled(plan.pins.eval, "bold"), "  ", Styled("every check passed; nothing was started", "good")]
    yield Facts(facts)


def regraded_lines(regraded: Regraded) -> Iterator[Line]:
    if regraded.after is None:
        yield f"{regraded.run_id} was graded by these evaluators, so there is nothing to regrade."
        return
    how = "was already regraded" if regraded.reused else "is regraded"
    yield from ("", f"{regraded.run_id} {how} in {regraded.regrade_run_id}. Comparisons with it use these results.")
    before = {item.name: percent(item.pass_rate) for item in regraded.before.evaluators}
    rows = [
        [
            item.name,
            before.get(item.name, "-"),
            percent(item.pass_rate),
            f"{item.counts.errored + item.counts.missing:,}",
        ]
        for item in regraded.after.evaluators
    ]
    yield from table(("EVALUATOR", "THEN", "NOW", "ERRORS"), rows, indent="  ")
    yield from (Styled(f"  {count(rows, 'row')}: {text}", "warn") for text, rows in regraded.after.errors.items())


def _tokens(used: int | None) -> str:
    return NOT_REPORTED if used is None else f"{used:,}"


def _evaluator_rows(summary: EvaluatorSummary, scale: Scale | None) -> Iterator[list[Line]]:
    counts, errors = summary.counts, f"{summary.counts.errored + summary.counts.missing:,}"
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


def _versioned(name: str, version: str | None) -> str:
    return f"{name} version {version}" if version else name


def _deployment(name: str, model: str | None) -> str:
    return f"{name} ({model})" if model else name


def _grader(pin: EvaluatorPin) -> str:
    label = "" if pin.evaluator in (pin.name, f"builtin.{pin.name}") else f"{pin.name}: "
    judge = f", judge {_deployment(pin.judge, pin.judge_model)}" if pin.judge else ""
    replaced = " (since replaced)" if pin.replaced else ""
    return label + _versioned(pin.evaluator, pin.version) + replaced + judge
