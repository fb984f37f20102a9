"""`doctor`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

from reconciler.cli.base import Command
from reconciler.cli.session import Session
from reconciler.doctor.checks import Check, attempt, check_project
from reconciler.doctor.probe import Probe
from reconciler.views.doctor import check_lines, probe_report

_QUESTION = "Make a scratch dataset, an evaluator, a few evals and a one-row run in {}, and then remove them?"


@click.command(cls=Command, example=["azeval doctor", "azeval doctor --probe"])
@click.option("--probe", is_flag=True, help="Also test writes and the service's quirks, with scratch objects.")
@click.option("--auto-approve", "--force", is_flag=True, help="Probe without asking.")
def doctor(session: Session, probe: bool, auto_approve: bool) -> int:
    """Check the files, endpoint, sign-in, permissions, judge deployments and agents.

    It only reads, so only --probe shows whether you may write. Exits 1 if a check fails.
    """
    with session.output.status("Checking"):
        checks = list(_checks(session))
    document: dict[str, Any] = {"checks": [asdict(check) for check in checks]}
    healthy = all(check.status != "failed" for check in checks)
    session.output.show(check_lines(checks))
    report = []
    reachable = any(check.name == "evals" and check.status == "ok" for check in checks)
    if (
        probe
        and reachable
        and (auto_approve or session.confirm(_QUESTION.format(session.endpoint.label), "--auto-approve"))
    ):
        prober = Probe(session.project)
        with session.output.status(f"Probing with `{prober.name}`"):
            prober.run()
        report, healthy = probe_report(prober), healthy and not prober.failures
        answers = [asdict(answer) for answer in prober.answers]
        document["probe"] = {"answers": answers, "failures": prober.failures, "report": "\n".join(report)}
    session.output.result({"ok": healthy, **document}, ["", *report] if report else [])
    return 0 if healthy else 1


def _checks(session: Session) -> Iterator[Check]:
    def files() -> str:
        config = session.workspace.shown(session.workspace.config_path)
        return f"{config} is valid; its owner is `{session.desired.owner}`."

    yield (config := attempt("files", files))
    yield (
        endpoint := attempt("endpoint", lambda: f"{session.project.endpoint.label}, from {session.endpoint.origin}.")
    )
    if endpoint.status == "ok":
        yield from check_project(session.project, session.desired if config.status == "ok" else None)
