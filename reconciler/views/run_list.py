"""Several runs as text: one eval's history, and different evals side by side."""

from collections.abc import Iterable, Iterator

from azeval.reconciler.api.runs import Cancellation, ListedResult, RunListing
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.runs.pins.run import Found, position_of
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views.run import interval_text, percent, started_text, status_part
from azeval.reconciler.views.terminal import Line, Part, Styled, shortened, table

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
                f"{percent(counts.passed / counts.checked)} of {counts.checked:,}"
                if counts and counts.checked
                else "-",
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
        f"only {pins.selection}" if pins.selection else "sample" if pins.sampled_from else "",
    ]
    note = ", ".join(filter(None, notes))
    return f"{found.run.name or ''} ({note})".strip() if note else found.run.name or ""


def side_by_side_lines(runs: Iterable[TrackedRun], unstarted: Iterable[str]) -> Iterator[Line]:
    evals = [(item.eval_name, status_part(item.found.run), item.report) for item in runs]
    evals += [(name, Styled("not started", "bad"), None) for name in unstarted]
    rows: list[list[Part]] = []
    for name, status, report in evals:
        if report is None:
            rows.append([name, status, *["-"] * 5])
            continue
        summary, counts = report.summary, report.summary.counts
        rates = [
            f"{counts.passed:,} of {counts.checked:,}",
            percent(summary.pass_rate),
            interval_text(summary.interval),
        ]
        rows.append([name, status, *rates, f"{counts.errored + counts.missing:,}", _GATES[report.gate]])
    yield ""
    yield from table(("EVAL", "STATUS", "PASSED", "RATE", "95% INTERVAL", "ERRORS", "GATE"), rows)
