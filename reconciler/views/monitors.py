"""`monitor status`, as text and as Markdown."""

from collections.abc import Iterator

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.kinds.monitors.timing import time_text
from azeval.reconciler.views.markdown import page
from azeval.reconciler.views.markdown.comparison import gates_table
from azeval.reconciler.views.markdown.inline import code, prose
from azeval.reconciler.views.markdown.run import failure_cells
from azeval.reconciler.views.run import counts_text, gate_table, group_columns, group_rows, interval_text, percent
from azeval.reconciler.views.run_rows import failure_lines, score_text
from azeval.reconciler.views.terminal import Line, Style, Styled, advice, table
from azeval.schemas.monitor_status import MonitorStatus, RevisionResults, StatusReport
from azeval.schemas.results import GateVerdict

_COLUMNS = ("Evaluator", "Passed", "Rate", "95% interval", "Mean", "Errors")
_MOODS: dict[GateVerdict, page.Mood] = {"passed": "good", "breached": "bad", "unjudged": "warn", "none": "info"}
_VERDICTS: dict[GateVerdict, str] = {
    "passed": "gate passed",
    "breached": "gate breached",
    "unjudged": "cannot be judged",
    "none": "grading, with no gate",
}


def status_lines(report: StatusReport) -> Iterator[Line]:
    yield Styled(_window(report), "dim")
    for monitor in report.monitors:
        yield from ("", *_monitor_lines(monitor))
    yield ""
    if report.gate == "passed":
        yield Styled("The gate passed.", "good")


def status_page(report: StatusReport) -> Iterator[page.Block]:
    yield page.heading(_MOODS[report.gate], f"Monitors: {_VERDICTS[report.gate]}")
    yield _window(report)
    rows = (
        (code(each.name), _state(each), f"{page.mark(_MOODS[each.gate])} {each.gate}", _runs_text(each))
        for each in report.monitors
    )
    yield page.table(("Monitor", "State", "Gate", "Runs"), rows)
    for monitor in report.monitors:
        if monitor.health.state != "off":
            yield from _monitor_page(monitor)


def _monitor_lines(monitor: MonitorStatus) -> Iterator[Line]:
    health = monitor.health
    styles: dict[str, Style] = {"grading": "good", "off": "dim", "waiting": "warn"}
    yield [Styled(monitor.name, "bold"), "  ", Styled(_state(monitor), styles.get(health.state, "bad"))]
    if health.state == "off":
        return
    yield f"  {health.detail}"
    if health.fix:
        yield advice(f"  {health.fix}")
    yield from table((), [[Styled(name, "dim"), value] for name, value in _facts(monitor)], indent="  ")
    yield from (Styled(f"  {note}", "warn") for note in monitor.notes)
    for results in monitor.results:
        yield ""
        yield [Styled(f"{_title(monitor, results)}: ", "bold"), counts_text(results.figures.counts, None)]
        yield from table([title.upper() for title in _COLUMNS], list(_evaluator_rows(results)), indent="  ")
        yield from (Styled(f"  {text}", "dim") for text in _usage(results))
        if results.groups:
            yield from ("", *table(group_columns(results.groups), group_rows(results.groups), indent="  "))
        if results.failures:
            yield from ("", Styled("Recent failures", "bold"))
            yield from (line for failed in results.failures for line in failure_lines(failed.row))
            listing = command("run", "output", "list", results.failures[0].run_id, "--failed-only")
            yield advice(f"  The first one's run: {listing}", "dim")
            if results.figures.counts.failed and monitor.watches != "dataset":
                adding = command("dataset", "add", "DATASET", "--from-monitor", monitor.name, "--failed-only")
                yield advice(f"  To test them from now on: {adding}", "dim")
        if results.gates:
            yield from gate_table("Gates", results.gates)


def _monitor_page(monitor: MonitorStatus) -> Iterator[page.Block]:
    verdict = _VERDICTS[monitor.gate] if monitor.health.state == "grading" else _state(monitor)
    yield page.heading(_MOODS[monitor.gate], f"{code(monitor.name)}: {verdict}")
    yield page.bullets(prose(text) for text in (monitor.health.detail, monitor.health.fix, *monitor.notes) if text)
    for results in monitor.results:
        yield f"**{_title(monitor, results)}:** {counts_text(results.figures.counts, None)}"
        yield gates_table(results.gates)
        yield page.table(_COLUMNS, ((code(name), *figures) for name, *figures in _evaluator_rows(results)))
        yield page.bullets(map(prose, _usage(results)))
        if results.groups:
            rows = ((code(value), *figures) for value, *figures in group_rows(results.groups))
            yield page.table([code(title) for title in group_columns(results.groups)], rows)
        failures = (failure_cells(failed.row) for failed in results.failures)
        yield page.table(("Row", "Input", "Answer", "Why"), failures, fold="Recent failures")
    yield page.table(("Fact", "Value"), ((name, code(value)) for name, value in _facts(monitor)), fold="The rule")


def _window(report: StatusReport) -> str:
    return f"From {time_text(report.since)} to {time_text(report.until)}."


def _state(monitor: MonitorStatus) -> str:
    state = monitor.health.state
    return state if state in ("grading", "off") else f"not grading ({state.replace('_', ' ')})"


def _title(monitor: MonitorStatus, results: RevisionResults) -> str:
    return "Rows" if len(monitor.results) == 1 or not results.revision else f"Rows on revision {results.revision}"


def _facts(monitor: MonitorStatus) -> Iterator[tuple[str, str]]:
    yield "Eval", monitor.eval
    if monitor.rule_id:
        yield from (("Rule", monitor.rule_id), ("Runs", _runs_text(monitor)))
    if monitor.next_run_at:
        yield "Next run", time_text(monitor.next_run_at)


def _runs_text(monitor: MonitorStatus) -> str:
    runs = monitor.runs
    counts = {
        "completed": runs.completed,
        "failed": runs.failed,
        "with no traces": runs.no_traces,
        "running": runs.running,
    }
    return ", ".join(f"{number:,} {word}" for word, number in counts.items() if number) or "none"


def _evaluator_rows(results: RevisionResults) -> Iterator[list[str]]:
    for item in results.figures.evaluators:
        yield [
            f"{item.name} (advisory)" if item.advisory else item.name,
            f"{item.counts.passed:,} of {item.applicable:,}",
            percent(item.pass_rate),
            interval_text(item.interval),
            score_text(item.mean),
            f"{item.counts.errored + item.counts.missing:,}",
        ]


def _usage(results: RevisionResults) -> Iterator[str]:
    if results.agent_versions:
        yield f"Agent version on these rows: {', '.join(results.agent_versions)}."
    for role, tokens in (("The judges", results.judge_tokens), ("The target", results.target_tokens)):
        if tokens:
            yield f"{role} used {count(tokens, 'token')}."
