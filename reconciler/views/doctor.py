"""The doctor's checks, and the probe's report."""

import platform
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from azeval import __version__
from azeval.providers.endpoint import Endpoint
from azeval.reconciler.core.wording import count
from azeval.reconciler.views.markdown.page import code, table_row
from azeval.reconciler.views.terminal import Line, Part, Style, Styled, advice, table
from azeval.schemas.doctor import Check, Difference, ProbeResult

_STYLES: dict[str, Style] = {"ok": "good", "failed": "bad", "skipped": "dim"}


def check_lines(checks: Sequence[Check]) -> Iterator[Line]:
    rows: list[list[Part]] = []
    for check in checks:
        rows.append([Styled(check.status, _STYLES[check.status]), check.name, check.detail])
        if check.fix:
            rows.append(["", "", advice(check.fix)])
    yield from ["", *table((), rows, indent="  "), ""]
    if failed := sum(check.status == "failed" for check in checks):
        yield Styled(f"{count(failed, 'check')} failed.", "bad")
    elif skipped := sum(check.status == "skipped" for check in checks):
        yield Styled(f"No check failed; {skipped} could not be made.", "good")
    else:
        yield Styled("Every check passed.", "good")


def probe_question(endpoint: Endpoint) -> str:
    what = "scratch objects, disabled rules and two small runs, with one billed call to a model,"
    return f"Make {what} in {endpoint.label}, and then remove them?"


def probe_report(result: ProbeResult, endpoint: Endpoint, *, interrupted: bool) -> list[str]:
    """Markdown for a bug report."""
    system = f"Python {platform.python_version()} on {platform.system()}"
    assumptions = [(item.assumption, item.status, item.detail) for item in result.assumptions]
    no_failure = "It was interrupted, so what it skipped is untested." if interrupted else "Nothing failed."
    return [
        f"azeval {__version__}, {system}, {'Foundry' if endpoint.kind == 'foundry' else 'the local project'}",
        *_table(("Assumption", "Result", "Detail"), assumptions),
        *_table(("Question", "Answer"), [(item.question, item.answer) for item in result.answers]),
        *_table(("Object", "Field", "Sent", "Read back"), list(_difference_rows(result.differences))),
        "",
        f"{count(len(result.failures), 'failure')}." if result.failures else no_failure,
        *(f"- {failure}" for failure in result.failures),
    ]


def _difference_rows(differences: Iterable[Difference]) -> Iterator[Sequence[str]]:
    """What was changed or dropped gets a row each. The many additions share one."""
    for name, group in groupby(differences, key=lambda item: item.object):
        added = []
        for item in group:
            if item.sent is None:
                added.append(code(f"{item.path}: {item.received}"))
            else:
                yield name, code(item.path), code(item.sent), code(item.received) if item.received else "dropped"
        if added:
            yield name, "added", "", ", ".join(added)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return ["", table_row(header), f"|{'---|' * len(header)}", *map(table_row, rows)] if rows else []
