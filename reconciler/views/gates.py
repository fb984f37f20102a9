"""What the gates said, what they excuse, and what to do about them."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.views.blocks import Block, Mood, Section, Table
from azeval.reconciler.views.figures import (
    GROUPS_SHOWN,
)
from azeval.reconciler.views.pins import part_text
from azeval.reconciler.views.terminal import Line, Styled, advice, excerpt, quoted
from azeval.schemas.results import (
    GateOutcome,
    GateVerdict,
    RunReport,
)

MOODS: dict[GateVerdict, Mood] = {"passed": "good", "breached": "bad", "unjudged": "warn", "none": "info"}
_GATE_WORDS = {
    "held": Styled("held", "good"),
    "advisory": Styled("advisory", "warn"),
    "unjudged": Styled("UNJUDGED", "bad"),
    "breached": Styled("BREACHED", "bad"),
}


def gate_blocks(report: RunReport) -> Iterator[Block]:
    yield from (*accepted_blocks(report), *other_gate_blocks(report), gates_section("Gates", report.gates))


def other_gate_blocks(report: RunReport) -> Iterator[Block]:
    """How the gates that decide differ from main's, or from those at the start."""
    if report.loosened and report.gate != "passed":
        yield from ("", Styled(f"Warning: {'; '.join(report.loosened)}.", "warn"))
    yield gates_section("Also started with these gates, which do not decide this exit code", report.started_with)


def gates_section(title: str, outcomes: Sequence[GateOutcome]) -> Section:
    return Section(title, [gates_table(outcomes)])


def gates_table(outcomes: Sequence[GateOutcome]) -> Table:
    rows = [(_GATE_WORDS[outcome.status], quoted(outcome.gate), advice(outcome.detail)) for outcome in outcomes]
    return Table(("Result", "Gate", "Detail"), rows, is_header_obvious=True)


def next_steps(outcomes: Sequence[GateOutcome]) -> Section:
    """For a page. In a terminal they follow the error."""
    fixes = dict.fromkeys(each.fix for each in outcomes if each.fix and each.fails_the_command)
    return Section("What to do", [advice(fix) for fix in fixes])


def passed_lines(report: RunReport) -> Iterator[Line]:
    if report.gate == "passed":
        part = f", on only {part_text(report.pins)}" if part_text(report.pins) else ""
        yield from ("", Styled(f"The gate passed{part}{caveats_text(report)}.", "warn" if report.caveats else "good"))


def caveats_text(report: RunReport) -> str:
    """Follows the words that say that the gate passed."""
    return f", but {'; '.join(report.caveats)}" if report.caveats else ""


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
