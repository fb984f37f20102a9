"""A run for a terminal, in parts that its page shares; and a dry run, a regrade and an acceptance."""

from collections.abc import Iterator

from azeval.reconciler.core.lenient_json import as_map, error_text
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.gates.verdict import gap_in
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.runs.start.waiting import progress_text
from azeval.reconciler.views.blocks import Block, Facts, Items, Link, Section, Table
from azeval.reconciler.views.changed_rows import shown_numbers
from azeval.reconciler.views.comparison import comparison_blocks, conclusion_line, repeats_blocks
from azeval.reconciler.views.comparison_words import NOT_REPORTED, duration_text, row_label
from azeval.reconciler.views.figures import (
    GROUPS_SHOWN,
    counts_text,
    evaluators_table,
    group_blocks,
    percent,
)
from azeval.reconciler.views.gates import gate_blocks, gates_section, passed_lines
from azeval.reconciler.views.pins import pin_facts
from azeval.reconciler.views.run_rows import failure_lines, score_text
from azeval.reconciler.views.terminal import Line, Part, Styled, excerpt, quoted, table
from azeval.schemas.remote import Run
from azeval.schemas.results import (
    EvaluatorSummary,
    Row,
    RunReport,
)
from azeval.schemas.run_documents import AcceptedRun, DryRun, Regraded

_FLIPS_SHOWN = 5


def status_part(run: Run) -> Part:
    if not run.finished:
        return Styled(run.state, "info")
    return Styled(run.state, "good" if run.state == "completed" else "bad")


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
        yield from (*result_blocks(item.report), *gate_blocks(item.report), *passed_lines(item.report))
        return
    if not item.error:
        yield from ("", error_text(run.error) or progress_text([item.found]))
    yield Link("Portal", run.report_url)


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
    """The failing rows, without those that the comparison shows or that are accepted."""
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
    yield from (*gate_blocks(report), *passed_lines(report))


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
        figures = {"median": whole.latency_p50_ms, "p95": whole.latency_p95_ms}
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
            f"{item.counts.without_result:,}",
        ]
        for item in regraded.after.evaluators
    ]
    yield from table(("EVALUATOR", "THEN", "NOW", "ERRORS"), rows, indent="  ")
    yield from (Styled(f"  {count(rows, 'row')}: {text}", "warn") for text, rows in regraded.after.errors.items())


def _tokens(used: int | None) -> str:
    return NOT_REPORTED if used is None else f"{used:,}"
