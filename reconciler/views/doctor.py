"""The doctor's checks, and the probe's report."""

import platform
from collections.abc import Iterator, Sequence

import httpx

from reconciler import __version__
from reconciler.core.wording import count
from reconciler.doctor.checks import Check
from reconciler.doctor.probe import Probe
from reconciler.views.terminal import Line, Part, Style, Styled, table

_STYLES: dict[str, Style] = {"ok": "good", "failed": "bad", "skipped": "dim"}


def check_lines(checks: Sequence[Check]) -> Iterator[Line]:
    rows: list[list[Part]] = []
    for check in checks:
        rows.append([Styled(check.status, _STYLES[check.status]), check.name, check.detail])
        rows += [["", "", check.fix]] if check.fix else []
    yield from ["", *table((), rows, indent="  "), ""]
    if failed := sum(check.status == "failed" for check in checks):
        yield Styled(f"{count(failed, 'check')} failed.", "bad")
    else:
        yield Styled("Every check passed.", "good")


def probe_report(probe: Probe) -> list[str]:
    """Markdown for a bug report. It names neither the account nor the project."""
    endpoint = probe.project.endpoint
    address = httpx.URL(endpoint.url)
    system = f"Python {platform.python_version()} on {platform.system()}"
    return [
        f"azeval {__version__}, {system}, {'Foundry' if endpoint.kind == 'foundry' else 'the local project'}",
        "",
        "| Question | Answer |",
        "|---|---|",
        *(f"| {item.question} | {item.answer} |" for item in probe.answers),
        *(
            line
            for failure in probe.failures
            for line in ("", "    " + failure.replace(address.path, "/PROJECT").replace(address.host, "ACCOUNT"))
        ),
    ]
