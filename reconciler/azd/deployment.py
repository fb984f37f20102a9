"""Deploys or previews one `azure.ai.eval` service, and puts the result into azd's messages."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from azeval.reconciler.api import reconcile
from azeval.reconciler.api.session import Session
from azeval.reconciler.azd.protocol import ENDPOINT_ARTIFACT, REMOTE_LOCATION, Message, error_message
from azeval.reconciler.config.deploy_hooks import required_extension_warnings
from azeval.reconciler.config.workspace import DEFAULT_CONFIG
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.core.scope import Scope
from azeval.reconciler.core.suggestions import EXTENSION_PROGRAM, Invocation
from azeval.reconciler.engine.plan import conflict_error
from azeval.reconciler.views.apply import ApplyProgress, apply_lines
from azeval.reconciler.views.errors import diagnostic_lines, for_users
from azeval.reconciler.views.plan import plan_lines, remark_lines, scope_lines
from azeval.reconciler.views.terminal import Line, advice, json_data, render
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.plan import Plan, PlanOptions

_NOTE_INDENT = "  "  # azd indents only the first line of a note


def deploy(service: str, report_progress: Callable[[str], None], stop: threading.Event) -> Message:
    with _ServiceSession(service) as session:
        session.reporter = progress = _Progress(report_progress, stop)
        try:
            session.check_service()
            applied = reconcile.apply(session, PlanOptions(), progress)
        except Exception as error:
            return session.failure(for_users(error))
        plan = applied.plan
        if applied.error and not applied.has_started:
            return session.failure(applied.error, plan_lines(plan))
        warnings = diagnostic_lines(required_extension_warnings(session.workspace))
        lines = [*scope_lines(plan), *apply_lines(plan), *remark_lines(plan), *warnings]
        if applied.error:
            return session.failure(applied.error, lines)
        note = session.text(lines).replace("\n", f"\n{_NOTE_INDENT}")
    metadata = {"label": f"Evals ({service})", "clickable": "false", "note": note}
    artifact = {
        "kind": ENDPOINT_ARTIFACT,
        "location": plan.project,
        "location_kind": REMOTE_LOCATION,
        "metadata": [{"key": key, "value": value} for key, value in metadata.items()],
    }
    return {"deployed": {"result": {"artifacts": [artifact]}}}


def preview(service: str) -> Message:
    """A conflict is an error here as it is for `plan`, since the deploy would fail."""
    with _ServiceSession(service) as session:
        try:
            session.check_service()
            plan = reconcile.plan(session, PlanOptions())
        except Exception as error:
            return session.failure(for_users(error))
        if conflict := conflict_error(plan):
            return session.failure(conflict, plan_lines(plan))
        return {"previewed": {"result": {"text": session.text(plan_lines(plan)), "data": json_data(plan)}}}


class _ServiceSession(Session):
    """About one service, in the environment that azd was given."""

    def __init__(self, service: str) -> None:
        super().__init__(Scope(path=service, environment=os.environ.get("AZD_ENVIRONMENT") or None))
        self._repeated = {"-e": self.options.environment} if self.options.environment else {}

    def check_service(self) -> None:
        """Refuses a service that declares nothing, whose key would otherwise be taken for a folder's name."""
        workspace, service = self.workspace, str(self.options.path)
        if workspace.service_key != service:
            fix = f"Add `$ref: ./{DEFAULT_CONFIG}` to it."
            raise AzevalError(f"The service `{service}` declares no evals.", fix, code="no_config")
        if workspace.neighbours:
            self._repeated["--path"] = service

    def text(self, lines: Iterable[Line]) -> str:
        invocation = Invocation(EXTENSION_PROGRAM, lambda _words: self._repeated)
        return "\n".join(filter(None, (render(line, invocation=invocation) for line in lines)))

    def failure(self, error: AzevalError, details: Iterable[Line] = ()) -> Message:
        if isinstance(error, ConfigError):
            details = diagnostic_lines(error.diagnostics)
            error = AzevalError("The eval files have errors.", "Fix them, and run this again.", code=error.code)
        return error_message(self.text([error.message, *details]), self.text([advice(error.suggestion or "")]))


class _Progress(Reporter, reconcile.Operator):
    """azd shows one line for a service, which each report replaces."""

    def __init__(self, report: Callable[[str], None], stop: threading.Event) -> None:
        self._report, self._stop = report, stop

    def say(self, text: str) -> None:
        self._report(render(text))

    def planning(self) -> AbstractContextManager[object]:
        self.say("Planning")
        return nullcontext()

    def applying(self, plan: Plan) -> AbstractContextManager[tuple[ApplyProgress, threading.Event]]:
        return nullcontext((ApplyProgress(self.say, len(plan.pending)), self._stop))
