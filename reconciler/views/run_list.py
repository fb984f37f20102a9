"""Several runs as text: one eval's history, and different evals side by side."""

from collections.abc import Iterable, Iterator, Sequence

from reconciler.runs.changes import Change
from reconciler.runs.comparison.repeats import place_of
from reconciler.runs.history import Found
from reconciler.runs.lenient_json import as_count
from reconciler.views.run import interval_text, percent, started_text, status_part
from reconciler.views.terminal import Line, Part, Styled, table
from schemas.results import RunReport

_GATES: dict[str, Part] = {
    "passed": Styled("passed", "good"),
    "breached": Styled("BREACHED", "bad"),
    "unjudged": Styled("UNJUDGED", "bad"),
    "none": "-",
}


def stated_counts(found: Found) -> tuple[int, int] | None:
    """Passed and total, by the service's own counts, but out of at least the rows that were sent."""
    passed, total = (as_count(found.run.result_counts.get(key)) for key in ("passed", "total"))
    total = max(total or 0, found.pins.rows or 0)
    return (passed, total) if found.run.state == "completed" and passed is not None and passed <= total > 0 else None


def history_lines(runs: Iterable[tuple[Found, Sequence[Change]]]) -> Iterator[Line]:
    rows: list[list[Part]] = []
    for found, changes in runs:
        counts = stated_counts(found)
        rows.append(
            [
                found.run.id,
                (found.run.name or "") + (f" ({location})" if (location := place_of(found.pins)) else ""),
                started_text(found.run),
                status_part(found.run),
                f"{percent(counts[0] / counts[1])} of {counts[1]:,}" if counts else "-",
                str(found.pins.revision or "-"),
                Styled(", ".join(change.detail for change in changes), "warn"),
            ]
        )
    yield from table(
        ("RUN", "NAME", "STARTED (UTC)", "STATUS", "PASS RATE", "REV", "CHANGED SINCE THE RUN BEFORE"), rows
    )
    yield Styled("Pass rates are from the service's counts; `run show` counts the rows themselves.", "dim")


def side_by_side_lines(evals: Iterable[tuple[str, Part, RunReport | None]]) -> Iterator[Line]:
    """Each eval's name, status and report."""
    rows: list[list[Part]] = []
    for name, status, report in evals:
        if report is None:
            rows.append([name, status, *["-"] * 5])
            continue
        summary, counts = report.summary, report.summary.counts
        rates = [f"{counts.passed:,} of {counts.total:,}", percent(summary.pass_rate), interval_text(summary.interval)]
        rows.append([name, status, *rates, f"{counts.errored + counts.missing:,}", _GATES[report.gate]])
    yield ""
    yield from table(("EVAL", "STATUS", "PASSED", "RATE", "95% INTERVAL", "ERRORS", "GATE"), rows)
