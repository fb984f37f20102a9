"""Several runs as text: one eval's history, and different evals side by side."""

from collections.abc import Iterable, Iterator

from azeval.reconciler.api.run_list import ListedResult, RunListing
from azeval.reconciler.api.runs import Cancellation
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.pins.run import Found, position_of
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views.blocks import Block, Headline, Table
from azeval.reconciler.views.figures import interval_text, percent
from azeval.reconciler.views.gates import MOODS, caveats_text
from azeval.reconciler.views.run import started_text, status_part
from azeval.reconciler.views.terminal import Line, Part, Styled, quoted, shortened, table
from azeval.schemas.results import RunReport, worst_verdict

_GATES: dict[str, Part] = {
    "passed": Styled("passed", "good"),
    "breached": Styled("BREACHED", "bad"),
    "unjudged": Styled("UNJUDGED", "bad"),
    "accepted": Styled("accepted", "warn"),
    "none": "-",
}


def history_lines(runs: Iterable[ListedResult]) -> Iterator[Line]:
    rows: list[list[Part]] = []
    for found, changes, counts, verdict in runs:
        rows.append(
            [
                found.run.id,
                _name(found),
                started_text(found.run),
                status_part(found.run),
                _GATES[verdict],
                f"{percent(counts.pass_rate)} of {counts.checked:,}" if counts and counts.checked else "-",
                str(found.pins.revision or "-"),
                (found.pins.commit or "")[:7],
                shortened(", ".join(f"{key}={value}" for key, value in found.pins.labels.items()), 60),
                Styled(", ".join(change.detail for change in changes), "warn"),
            ]
        )
    if not rows:
        yield "No runs."
        return
    yield from table(
        (
            "RUN",
            "NAME",
            "STARTED (UTC)",
            "STATUS",
            "GATE",
            "PASS RATE",
            "REV",
            "COMMIT",
            "LABELS",
            "CHANGED SINCE THE RUN BEFORE",
        ),
        rows,
    )


def history_notes(listing: RunListing) -> Iterator[Line]:
    page = listing.page
    if page.token:
        of = f" of {page.total:,}" if page.total else ""
        yield f"Showing {len(page.items)}{of}. For more, pass --all, or --after {page.token}."
    if listing.monitors_left_out:
        yield "The runs of monitors and schedules are left out. --monitors lists them."


def cancellation_lines(done: Cancellation) -> Iterator[Line]:
    for run in done.stopped:
        yield f"Cancelled {run.id}." if run.finished else f"Asked the service to cancel {run.id}; it is still stopping."
    for found in done.still_going:
        yield ["Its repeat goes on: ", command("run", "cancel", found.run.id)]


def _name(found: Found) -> str:
    pins = found.pins
    notes = [
        position_of(pins),
        "confirming" if pins.confirms else "",
        f"only {pins.selection}" if pins.selection else "",
        "sample" if pins.sampled_from and not pins.selection else "",
    ]
    note = ", ".join(filter(None, notes))
    return f"{found.run.name or ''} ({note})".strip() if note else found.run.name or ""


def overview_blocks(runs: Iterable[TrackedRun], unstarted: Iterable[str]) -> Iterator[Block]:
    """The verdict on several evals, and a line for each."""
    evals = [(item.eval_name, status_part(item.found.run), item.report) for item in runs]
    evals += [(name, Styled("not started", "bad"), None) for name in unstarted]
    gates = [report.gate if report else "unjudged" for _, _, report in evals]
    names = {"passed": "passed", "breached": "breached", "unjudged": "unjudged", "none": "without a gate"}
    totals = ", ".join(f"{gates.count(gate)} {name}" for gate, name in names.items() if gate in gates)
    worst = worst_verdict(gates)
    has_caveats = worst == "passed" and any(report and report.caveats for _, _, report in evals)
    yield from ("", Headline("warn" if has_caveats else MOODS[worst], f"{count(len(evals), 'eval')}: {totals}"))
    rows = [[quoted(name), status, *_overview_cells(report)] for name, status, report in evals]
    yield Table(("Eval", "Status", "Passed", "Rate", "95% interval", "Errors", "Gate"), rows)


def _overview_cells(report: RunReport | None) -> list[Line]:
    if report is None:
        return ["-"] * 5
    summary, counts = report.summary, report.summary.counts
    rates = [f"{counts.passed:,} of {counts.checked:,}", percent(summary.pass_rate), interval_text(summary.interval)]
    return [*rates, f"{counts.without_result:,}", [_GATES[report.gate], caveats_text(report)]]
