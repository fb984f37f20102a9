"""Sees jobs through, from submitting to collecting. When one job fails, the other's result is still collected."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from azeval.reconciler.authoring import detection
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.detection import DetectedAgent
from azeval.reconciler.authoring.downloads import file_holds, stamp_of
from azeval.reconciler.authoring.generate.collect import Collected, collect, destination, existing_file, placeholder_in
from azeval.reconciler.authoring.generate.jobs import WAIT_SECONDS, JobHistory, read_history, submit, wait_for
from azeval.reconciler.authoring.generate.requests import GenerateOptions, job_requests, output_names
from azeval.reconciler.authoring.session import Prompter, Surroundings, pick_agent
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.schemas.authoring import JobStatus
from azeval.schemas.errors import AzevalError
from azeval.schemas.jobs import Job, JobKind


@dataclass
class FinishedJob:
    kind: JobKind
    name: str
    job: Job | None = None  # None when the service refused it
    collected: Collected | None = None
    error: AzevalError | None = None
    recovery: str = ""  # the command that collects it

    @property
    def status(self) -> JobStatus:
        if self.collected:
            return "succeeded"
        unusable = self.error is not None and self.error.code == "placeholder"
        if self.job is None or self.job.state in ("failed", "cancelled") or unusable:
            return "failed"
        return "catalog_failed" if self.error and self.job.state == "succeeded" else "submitted"


class Generator:
    def __init__(self, session: Surroundings, prompter: Prompter, folder: Path | None, *, force: bool) -> None:
        self._session = session
        self._prompter = prompter
        self._folder = folder
        self._force = force
        self._agent: DetectedAgent | None = None
        self.outcomes: dict[JobKind, FinishedJob] = {}
        self.interrupted = False

    def generate(self, options: GenerateOptions, *, wait: bool) -> AzevalError | None:
        """Raises before any job is submitted. An error after that is returned, beside the `outcomes`."""
        session, config = self._session, ConfigFile(self._session.workspace)
        in_config = [agent for entry in config.entries("evals") if (agent := detection.agent_of(entry, config))]
        candidates = in_config or detection.agents(session.workspace)
        self._agent = agent = pick_agent(self._prompter, session.workspace, options.target, candidates)
        paths = {
            kind: destination(config, kind, name, self._folder) for kind, name in output_names(options, agent).items()
        }
        requests = job_requests(session, config, options, agent, self._prompter)
        self._require_local_model()
        histories = [read_history(session.project, request) for request in requests]
        resumed = [self._earlier_job(config, history, paths[history.request.kind]) for history in histories]
        self._confirm([history for history, job in zip(histories, resumed, strict=True) if job is None])
        with self._interruptible():
            for history, job in zip(histories, resumed, strict=True):
                self._start(history, job)
            if wait:
                self._wait()
        return self._error(waited=wait)

    def follow(self, kind: JobKind, job: Job, *, wait: bool) -> AzevalError | None:
        """For a job that was submitted earlier. That it failed is an error only for someone who waits."""
        self._track(kind, job.name, job)
        with self._interruptible():
            self._wait() if wait else self._update(kind, job)
        return None if job.state in ("failed", "cancelled") and not wait else self._error(waited=wait)

    def _require_local_model(self) -> None:
        session = self._session
        if session.endpoint.kind == "embedded" and session.settings.local.model is None:
            settings = session.workspace.shown(session.workspace.settings_path)
            fix = f"Name an OpenAI-compatible server in {settings}: local: {{model: {{endpoint: URL, name: MODEL}}}}"
            raise AzevalError("The local project needs a model to generate with.", fix, code="no_model")

    def _earlier_job(self, config: ConfigFile, history: JobHistory, path: Path) -> Job | None:
        """The job to resume, if any. Without `force`, it refuses to replace a file or to publish over other work."""
        kind, name, latest = history.request.kind, history.request.name, history.newest
        if self._force:
            return history.resumable
        if existing := existing_file(config, kind, name, path):
            if latest and history.finished and file_holds(existing, self._session.apply_context.rows, latest):
                return history.finished
            other = "evaluator" if kind == "dataset" else "dataset"
            fix = f"Pass --force to replace it, --{kind}-name for another name, or --{other} to generate only that."
            message = f"{config.workspace.shown(existing)} already exists. Nothing was submitted."
            raise AzevalError(message, fix, code="file_exists")
        if history.resumable or not latest or (history.publisher and placeholder_in(latest)):
            return history.resumable
        if not (owners := self._session.owners).owns(stamp := stamp_of(latest)):
            whose = f"belongs to {owners.holder(stamp)}" if stamp.owner else "was not published from these files"
            message = f"Version {latest.version} of the {kind} `{name}` {whose}. Nothing was submitted."
            fix = f"Pass --{kind}-name for another name, or --force to publish after it."
            raise AzevalError(message, fix, code="conflict")
        return None

    def _confirm(self, new: list[JobHistory]) -> None:
        if not new:
            return
        for history in new:
            self._prompter.say(f"  {history.request.summary}")
        self._prompter.say("Generation jobs are billed, for the tokens that the model uses.", warning=True)
        if self._prompter.interactive and not self._prompter.confirm(f"Submit {count(len(new), 'job')}?"):
            raise AzevalError("Generation was declined. Nothing was submitted.", code="declined")

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """The jobs keep running after Ctrl-C, so the output must still say how to collect them."""
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = True

    def _start(self, history: JobHistory, earlier: Job | None) -> None:
        kind, name = history.request.kind, history.request.name
        try:
            job = earlier or submit(self._session.project, history)
        except AzevalError as error:
            self.outcomes[kind] = FinishedJob(kind, name, error=error)
            return
        how = f"resuming the earlier job {job.id}, at no new cost" if earlier else f"submitted {job.id}"
        self._prompter.say(f"{kind} {name}: {how}")
        self._track(kind, name, job)

    def _track(self, kind: JobKind, name: str, job: Job) -> None:
        words = ["job", "show", job.id, f"--{kind}", "--wait"]
        if self._force:
            words.append("--force")
        if self._folder:
            words += ["--output-dir", str(self._folder)]
        self.outcomes[kind] = FinishedJob(kind, name, job, recovery=command(*words))

    def _wait(self) -> None:
        project, jobs = self._session.project, {kind: item.job for kind, item in self.outcomes.items() if item.job}
        started = project.clock.now()
        with self._prompter.status("Generating") as set_status:

            def on_poll(kind: JobKind, job: Job) -> None:
                outcome = self.outcomes[kind]
                if outcome.job and job.status != outcome.job.status:
                    self._prompter.say(f"{kind} {outcome.name}: {(job.status or 'running').replace('_', ' ')}")
                self._update(kind, job)
                minutes, seconds = divmod(int(project.clock.now() - started), 60)
                set_status(f"Generating {listed(item.name for item in self._running())} ({minutes}:{seconds:02})")

            try:
                wait_for(project, jobs, on_poll)
            except AzevalError as error:
                for outcome in self._running():
                    outcome.error = error

    def _running(self) -> list[FinishedJob]:
        return [outcome for outcome in self.outcomes.values() if outcome.status == "submitted"]

    def _update(self, kind: JobKind, job: Job) -> None:
        outcome = self.outcomes[kind]
        outcome.job = job
        if job.state in ("failed", "cancelled"):
            how = "was cancelled" if job.state == "cancelled" else "failed"
            reason = f": {job.failure}" if job.failure else "."
            outcome.error = AzevalError(f"The job {job.id} {how}{reason}", code=f"job_{job.state}")
        elif job.state == "succeeded":
            try:
                outcome.collected = collect(self._session, kind, job, self._agent, self._folder, force=self._force)
            except AzevalError as error:
                outcome.error = error
            except FileError as error:
                message = f"{error.location.file.name}: {error.message}"
                outcome.error = AzevalError(message, error.fix, code="invalid_file")

    def _error(self, *, waited: bool) -> AzevalError | None:
        if self.interrupted:
            return AzevalError("Interrupted. The jobs that were submitted keep running.", code="interrupted")
        if failed := [outcome for outcome in self.outcomes.values() if outcome.error]:
            errors = [outcome.error for outcome in failed if outcome.error]
            message = " ".join(dict.fromkeys(error.message for error in errors))
            fixes = [error.suggestion for error in errors if error.suggestion]
            if len(self.outcomes) > len(failed) and failed[0].status == "failed":
                fixes.append(f"The other job is unaffected. To retry only this one, add --{failed[0].kind}.")
            return AzevalError(message, " ".join(dict.fromkeys(fixes)) or None, code=errors[0].code)
        if waited and self._running():
            return AzevalError(f"Stopped waiting after {WAIT_SECONDS // 3600} hours.", code="timeout")
        return None
