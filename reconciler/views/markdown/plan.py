"""A plan, an apply and a drift report as a page: the verdict, a table, and the differences folded away."""

from collections.abc import Iterable, Iterator

from azeval.reconciler.core.wording import count
from azeval.reconciler.views.apply import status_of
from azeval.reconciler.views.blocks import Block, Diff, Headline, Mood, Section, Table, notes
from azeval.reconciler.views.errors import diagnostics_table
from azeval.reconciler.views.plan import (
    change_lines,
    drift_summary,
    finding_lines,
    headline,
    loosened_gates,
    main_summary,
    plan_summary,
    preview_summary,
    scope_facts,
    state_text,
)
from azeval.reconciler.views.terminal import Line, advice, quoted
from azeval.schemas.plan import Change, Finding, Plan


def plan_page(plan: Plan) -> Iterator[Block]:
    mood: Mood = "info" if plan.pending else "good"
    mood = "warn" if loosened_gates(plan) else mood
    yield Headline("bad" if plan.conflicts else mood, plan_summary(plan))
    yield _subject(plan)
    if plan.preview and not plan.options.destroy:
        yield main_summary(plan)
        yield Table(("Object", "Change in main"), [(quoted(item.address), headline(item)) for item in plan.from_main])
        yield _differences("The difference from main", plan.from_main)
        yield preview_summary(plan)
    explained = {change.address for change in plan.pending}
    yield from _findings([item for item in plan.drift if item.conflict or item.address not in explained])
    # A deletion is the last thing that a reviewer should lose to the size limit.
    pending = sorted(plan.pending, key=lambda change: change.action != "delete")
    yield Table(("Object", "Change"), [(quoted(change.address), headline(change)) for change in pending])
    yield _differences("What changes", plan.pending)
    yield from _remarks(plan)


def apply_page(plan: Plan) -> Iterator[Block]:
    verb = "Destroy" if plan.options.destroy else "Apply"
    outcomes = [(change, change.outcome) for change in plan.changes if change.outcome]
    touched = sorted(
        ((change, outcome) for change, outcome in outcomes if outcome.status != "unchanged"),
        key=lambda pair: pair[1].status == "applied",
    )
    applied = sum(outcome.status == "applied" for _, outcome in touched)
    if applied == len(touched):
        yield Headline("good", f"{verb} complete: {count(applied, 'change')}.")
    else:
        yield Headline("bad", f"{verb} incomplete: {applied:,} of {count(len(touched), 'change')}.")
    yield _subject(plan)
    rows = [
        (quoted(change.address), status_of(change), outcome.error or outcome.warning or state_text(change.after))
        for change, outcome in touched
    ]
    yield Table(("Object", "Outcome", "Detail"), rows)
    yield _differences("What changes", plan.pending)
    yield from _remarks(plan)


def drift_page(plan: Plan) -> Iterator[Block]:
    yield Headline("bad" if plan.drift else "good", drift_summary(plan))
    yield _subject(plan)
    yield from _findings(plan.drift)
    yield from _remarks(plan)


def _subject(plan: Plan) -> Line:
    facts: list[Line] = [[f", {name.lower()} ", quoted(value)] for name, value in scope_facts(plan).items()]
    return ["Project ", quoted(plan.project), *facts]


def _differences(title: str, changes: Iterable[Change]) -> Block:
    return Section(title, [Diff(list(change_lines(change))) for change in changes], is_folded=True)


def _findings(findings: list[Finding]) -> Iterator[Block]:
    rows = [(quoted(item.address), quoted(item.finding), advice(item.detail)) for item in findings]
    yield Table(("Object", "Finding", "Detail"), rows)
    details = [Diff(list(finding_lines(item))) for item in findings]
    yield Section("Differences, and how to resolve them", details, is_folded=True)


def _remarks(plan: Plan) -> Iterator[Block]:
    notices = notes([quoted(notice.address), ": ", advice(notice.detail)] for notice in plan.notices)
    yield Section(count(len(plan.notices), "note"), [notices], is_folded=not loosened_gates(plan))
    yield Section(count(len(plan.warnings), "warning"), [diagnostics_table(plan.warnings)], is_folded=True)
