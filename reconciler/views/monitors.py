"""`monitor status`: whether each monitor is grading, and what it found."""

from collections.abc import Iterator

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.kinds.monitors.timing import time_text
from azeval.reconciler.views.blocks import Block, Facts, Headline, Items, Section, Table, notes
from azeval.reconciler.views.figures import counts_text, evaluators_table, group_blocks
from azeval.reconciler.views.gates import MOODS, gates_section, next_steps
from azeval.reconciler.views.run_rows import failure_lines
from azeval.reconciler.views.terminal import Style, Styled, advice, quoted
from azeval.schemas.monitor_status import MonitorStatus, RevisionResults, StatusReport
from azeval.schemas.results import GateVerdict

_STYLES: dict[str, Style] = {"grading": "good", "off": "dim", "waiting": "warn"}
_VERDICTS: dict[GateVerdict, str] = {
    "passed": "gate passed",
    "breached": "gate breached",
    "unjudged": "cannot be judged",
    "none": "grading, with no gate",
}


def status_lines(report: StatusReport) -> Iterator[Block]:
    yield Styled(_window(report), "dim")
    for monitor in report.monitors:
        state = Styled(_state(monitor), _STYLES.get(monitor.health.state, "bad"))
        yield ""
        yield [Styled(monitor.name, "bold"), "  ", state]
        yield from _monitor_blocks(monitor)
    yield ""
    if report.gate == "passed":
        yield Styled("The gate passed.", "good")


def status_page(report: StatusReport) -> Iterator[Block]:
    yield Headline(MOODS[report.gate], f"Monitors: {_VERDICTS[report.gate]}")
    yield _window(report)
    rows = [(quoted(each.name), _state(each), each.gate, _runs_text(each)) for each in report.monitors]
    yield Table(("Monitor", "State", "Gate", "Runs"), rows)
    for monitor in report.monitors:
        if blocks := list(_monitor_blocks(monitor)):
            verdict = _VERDICTS[monitor.gate] if monitor.health.state == "grading" else _state(monitor)
            yield from (Headline(MOODS[monitor.gate], [quoted(monitor.name), f": {verdict}"]), *blocks)
            yield next_steps(monitor.gates)


def _monitor_blocks(monitor: MonitorStatus) -> Iterator[Block]:
    health = monitor.health
    if health.state == "off":
        return
    yield f"  {health.detail}"
    if health.fix:
        yield advice(f"  {health.fix}")
    yield Facts(list(_facts(monitor)))
    yield notes(Styled(f"  {note}", "warn") for note in monitor.notes)
    for results in monitor.results:
        usage = notes(Styled(text, "dim") for text in _usage(results))
        title = f"{_title(monitor, results)}: {counts_text(results.figures.counts, None)}"
        yield Section(title, [evaluators_table(results.figures.evaluators), usage, *group_blocks(results.groups)])
        yield Section("Recent failures", list(_failures(monitor, results)), is_folded=True)
        yield gates_section("Gates", results.gates)


def _failures(monitor: MonitorStatus, results: RevisionResults) -> Iterator[Block]:
    if not results.failures:
        return
    yield Items([list(failure_lines(failed.row)) for failed in results.failures])
    listing = command("run", "output", "list", results.failures[0].run_id, "--failed-only")
    yield [Styled("The first one's run: ", "dim"), listing]
    if results.figures.counts.failed and monitor.watches != "dataset":
        adding = command("dataset", "add", "DATASET", "--from-monitor", monitor.name, "--failed-only")
        yield [Styled("To test them from now on: ", "dim"), adding]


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


def _usage(results: RevisionResults) -> Iterator[str]:
    if results.agent_versions:
        yield f"Agent version on these rows: {', '.join(results.agent_versions)}."
    for role, tokens in (("The judges", results.judge_tokens), ("The target", results.target_tokens)):
        if tokens:
            yield f"{role} used {count(tokens, 'token')}."
