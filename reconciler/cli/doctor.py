"""`doctor`."""

import click

from azeval.reconciler.api.doctor import can_probe, run_checks
from azeval.reconciler.cli.base import Command, preview_option
from azeval.reconciler.cli.interrupts import graceful_stop
from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.doctor.probe import Probe
from azeval.reconciler.views.doctor import check_lines, probe_question, probe_report
from azeval.schemas.doctor import DoctorResult, ProbedDoctorResult
from azeval.schemas.errors import AzevalError

_LEFT_BEHIND = (
    "The scratch objects remain. To remove them, put their prefix as `owner:` in evals/azeval.yaml of an empty folder, "
    "and run `azeval destroy --delete-runs` there. Any with no stamp must be deleted by name."
)


@click.command(cls=Command, example=["azeval doctor", "azeval doctor --probe"])
@click.option("--probe", is_flag=True, help="Also apply, run and remove a scratch config, and report how that went.")
@click.option("--auto-approve", "--force", is_flag=True, help="Probe without asking.")
@preview_option
def doctor(session: CliSession, probe: bool, auto_approve: bool) -> int:
    """Check the files, endpoint, sign-in, permissions, judge deployments and agents.

    It only reads, so only --probe shows whether you may write. Exits 1 if a check or an assumption fails.
    """
    output = session.output
    with output.status("Checking"):
        checks = list(run_checks(session))
    output.show(check_lines(checks))
    ok = all(check.status != "failed" for check in checks)
    if probe and not can_probe(checks):
        probe = False
        output.say("The probe was not run, since it needs a project that answers.")
    if not probe or not (auto_approve or session.confirm(probe_question(session.endpoint), "--auto-approve")):
        output.result(DoctorResult(ok=ok, checks=checks), ())
        return 0 if ok else 1

    with graceful_stop(json_output=output.is_json, remedy=_LEFT_BEHIND) as stop, output.status("Probing") as set_status:
        result = Probe(session.project, stop, say=output.say, set_status=set_status).run()
    report = probe_report(result, session.endpoint, interrupted=stop.is_set())
    ok = ok and not result.failures and not stop.is_set()
    document = ProbedDoctorResult(ok=ok, checks=checks, probe=result.model_copy(update={"report": "\n".join(report)}))
    output.result(document, ["", *report], AzevalError("Interrupted.", code="interrupted") if stop.is_set() else None)
    if stop.is_set():
        return INTERRUPTED
    return 0 if ok else 1
