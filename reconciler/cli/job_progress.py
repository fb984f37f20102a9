"""Sees jobs through for `generate` and `job show`. One job's failure never costs the other its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reconciler.authoring import generation
from reconciler.authoring.collecting import attaching_lines, collect
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.detection import Agent
from reconciler.authoring.generation import JobRequest, Precedent
from reconciler.cli.session import Session
from reconciler.core.diagnostics import FileError
from reconciler.core.suggestions import command
from reconciler.core.wording import listed
from reconciler.views.jobs import Outcome, outcome_lines
from reconciler.views.terminal import Line
from schemas.errors import AzevalError
from schemas.jobs import Job, JobKind


class Tracker:
    def __init__(self, session: Session, agent: Agent | None, folder: Path | None, force: bool) -> None:
        self._session = session
        self._agent = agent
        self._folder = folder
        self._force = force
        self.outcomes: dict[JobKind, Outcome] = {}
        self.interrupted = False

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """The jobs go on, so Ctrl-C must still say how to collect them."""
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = True

    def start(self, order: JobRequest, precedent: Precedent) -> None:
        earlier = precedent.reusable(order)
        try:
            job = earlier or generation.submit(self._session.project, order, precedent)
        except AzevalError as error:
            self.outcomes[order.kind] = Outcome(order.kind, order.name, error=error)
            return
        how = "taking up the earlier job {}, at no new cost" if earlier else "submitted {}"
        self._session.output.say(f"{order.kind} {order.name}: {how.format(job.id)}")
        self.follow(order.kind, order.name, job)

    def follow(self, kind: JobKind, name: str, job: Job) -> None:
        words = ["job", "show", job.id, f"--{kind}", "--wait", *(["--force"] if self._force else [])]
        words += ["--output-dir", str(self._folder)] if self._folder else []
        self.outcomes[kind] = Outcome(kind, name, job, recovery=command(*words))

    def wait(self) -> None:
        session, jobs = self._session, {kind: item.job for kind, item in self.outcomes.items() if item.job}
        started = session.project.clock.now()
        with session.output.status("Generating") as set_status:

            def on_poll(kind: JobKind, job: Job) -> None:
                outcome = self.outcomes[kind]
                if outcome.job and job.status != outcome.job.status:
                    session.output.say(f"{kind} {outcome.name}: {(job.status or 'running').replace('_', ' ')}")
                self.settle(kind, job)
                running = [item.name for item in self.outcomes.values() if item.status == "submitted"]
                minutes, seconds = divmod(int(session.project.clock.now() - started), 60)
                set_status(f"Generating {listed(running)} ({minutes}:{seconds:02})")

            try:
                generation.wait_for(session.project, jobs, on_poll)
            except AzevalError as error:
                for outcome in self.outcomes.values():
                    outcome.error = error if outcome.status == "submitted" else outcome.error

    def settle(self, kind: JobKind, job: Job) -> None:
        """Collects a job that has succeeded, into the config as it is now: it may have been edited meanwhile."""
        outcome, session = self.outcomes[kind], self._session
        outcome.job = job
        if job.state in ("failed", "cancelled"):
            outcome.error = generation.failure_of(job)
        elif job.state == "succeeded":
            try:
                config, owners = ConfigFile(session.workspace), session.owners
                outcome.collected = collect(config, session.apply_context, owners, kind, job, self._folder, self._force)
            except AzevalError as error:
                outcome.error = error
            except FileError as fault:
                outcome.error = AzevalError(
                    f"{fault.location.file.name}: {fault.message}", fault.fix, code="invalid_file"
                )

    def error(self, *, waited: bool) -> AzevalError | None:
        if self.interrupted:
            return AzevalError("Interrupted. The jobs that were submitted go on.", code="interrupted")
        if failed := [outcome for outcome in self.outcomes.values() if outcome.error]:
            errors = [outcome.error for outcome in failed if outcome.error]
            message = " ".join(dict.fromkeys(error.message for error in errors))
            fixes = [error.suggestion for error in errors if error.suggestion]
            if len(self.outcomes) > len(failed) and failed[0].status == "failed":
                fixes.append(f"The other job is unaffected. To retry only this one, add --{failed[0].kind}.")
            return AzevalError(message, " ".join(dict.fromkeys(fixes)) or None, code=errors[0].code)
        if waited and any(outcome.status == "submitted" for outcome in self.outcomes.values()):
            return AzevalError(f"Stopped waiting after {generation.WAIT_SECONDS // 3600} hours.", code="timeout")
        return None

    def lines(self) -> Iterator[Line]:
        workspace = self._session.workspace
        for outcome in self.outcomes.values():
            yield from outcome_lines(outcome, workspace)
        for collected in [outcome.collected for outcome in self.outcomes.values() if outcome.collected]:
            if advice := list(attaching_lines(ConfigFile(workspace), collected, self._agent)):
                yield from ("", *advice)
