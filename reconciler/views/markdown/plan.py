"""A plan, an apply and a drift report as Markdown."""

from collections.abc import Iterator

from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.core.wording import count
from azeval.reconciler.views.apply import status_of
from azeval.reconciler.views.markdown.errors import diagnostics_table
from azeval.reconciler.views.markdown.inline import code, prose
from azeval.reconciler.views.markdown.page import Block, Listing, Mood, bullets, fenced_diff, heading, table
from azeval.reconciler.views.plan import (
    change_lines,
    drift_summary,
    finding_lines,
    headline,
    main_summary,
    plan_summary,
    preview_summary,
    state_text,
)
from azeval.schemas.plan import Finding, Plan


def plan_page(plan: Plan) -> Iterator[Block]:
    mood: Mood = "bad" if plan.conflicts else "info" if plan.pending else "good"
    yield heading(mood, plan_summary(plan))
    yield _subject(plan)
    if plan.preview and not plan.options.destroy:
        yield prose(main_summary(plan))
        yield table(
            ("Object", "Change in main"), ((code(item.address), prose(headline(item))) for item in plan.from_main)
        )
        yield Listing(
            [fenced_diff(change_lines(item)) for item in plan.from_main],
            fold="The difference from main",
            separator="\n\n",
        )
        yield prose(preview_summary(plan))
    explained = {change.address for change in plan.pending}
    yield from _findings([item for item in plan.drift if item.conflict or item.address not in explained])
    # A deletion is the last thing that a reviewer should lose to the size limit.
    pending = sorted(plan.pending, key=lambda change: change.action != "delete")
    yield table(("Object", "Change"), ((code(change.address), prose(headline(change))) for change in pending))
    yield _changes(plan)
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
        yield heading("good", f"{verb} complete: {count(applied, 'change')}.")
    else:
        yield heading("bad", f"{verb} incomplete: {applied:,} of {count(len(touched), 'change')}.")
    yield _subject(plan)
    rows = (
        (
            code(change.address),
            status_of(change).text,
            prose(outcome.error or outcome.warning or state_text(change.after)),
        )
        for change, outcome in touched
    )
    yield table(("Object", "Outcome", "Detail"), rows)
    yield _changes(plan)
    yield from _remarks(plan)


def drift_page(plan: Plan) -> Iterator[Block]:
    yield heading("bad" if plan.drift else "good", drift_summary(plan))
    yield _subject(plan)
    yield from _findings(plan.drift)
    yield from _remarks(plan)


def _subject(plan: Plan) -> str:
    preview = f", preview {code(plan.preview)}" if plan.preview else ""
    return f"Project {code(plan.project)}, owner {code(split_owner(plan.owner)[0])}{preview}"


def _changes(plan: Plan) -> Block:
    return Listing(
        [fenced_diff(change_lines(change)) for change in plan.pending], fold="What changes", separator="\n\n"
    )


def _findings(findings: list[Finding]) -> Iterator[Block]:
    rows = ((code(item.address), code(item.finding), prose(item.detail)) for item in findings)
    yield table(("Object", "Finding", "Detail"), rows)
    details = [fenced_diff(finding_lines(item)) for item in findings]
    yield Listing(details, fold="Differences, and how to resolve them", separator="\n\n")


def _remarks(plan: Plan) -> Iterator[Block]:
    notes = (f"{code(notice.address)}: {prose(notice.detail)}" for notice in plan.notices)
    yield bullets(notes, fold=count(len(plan.notices), "note"))
    yield diagnostics_table(plan.warnings, fold=count(len(plan.warnings), "warning"))
