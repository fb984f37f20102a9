"""Submits generation jobs, each of which is billed, and waits for them."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from providers.foundry.errors import ServiceError
from providers.foundry.project import Project
from reconciler.authoring.subsets import covers
from reconciler.core.fingerprints import fingerprint
from reconciler.core.stamps import Stamp
from reconciler.kinds.datasets.stamp import dataset_stamp
from reconciler.kinds.evaluators.content import evaluator_stamp
from schemas.config import Level
from schemas.errors import AzevalError
from schemas.jobs import Job, JobKind
from schemas.remote import DatasetVersion, EvaluatorVersion, newest

FEWEST_SAMPLES, MOST_SAMPLES = 15, 1000
DEFAULT_TRACE_DAYS = 7
WAIT_SECONDS = 2 * 3600
_LONGEST_PAUSE = 5
_HOUR = 3600


@dataclass(frozen=True)
class JobRequest:
    """One job to submit."""

    kind: JobKind
    name: str
    body: dict[str, Any]
    summary: str


def sources(
    kinds: Collection[str], agent: str, instructions: str | None, days: int, now: float
) -> list[dict[str, Any]]:
    """Known instructions always go as a prompt: Foundry has failed on an `agent` source and on lone traces."""
    found: list[dict[str, Any]] = [{"type": "prompt", "prompt": instructions}] if instructions else []
    if "agent" in kinds or not instructions:
        found.append({"type": "agent", "agent_name": agent})
    if "traces" in kinds:  # from a whole hour, so that a retry asks for the same
        found.append({"type": "traces", "agent_name": agent, "start_time": (int(now) // _HOUR - 24 * days) * _HOUR})
    return found


def dataset_order(name: str, model: str, about: list[dict[str, Any]], samples: int, level: Level) -> JobRequest:
    kind = "simple_qna" if level == "turn" else "simulation_seed"
    body = {
        "name": name,
        "scenario": "evaluation",
        "sources": about,
        "generation_configuration": {"type": kind, "max_samples": samples, "model_options": {"model": model}},
        "output_configuration": {"name": name},
    }
    rows = f"up to {samples} {'questions' if level == 'turn' else 'scenarios'}"
    return JobRequest("dataset", name, body, f"The dataset `{name}`: {rows}, written by {model} from {_named(about)}")


def evaluator_order(name: str, model: str, about: list[dict[str, Any]]) -> JobRequest:
    body = {"evaluator_name": name, "model": model, "sources": about}
    return JobRequest("evaluator", name, body, f"The rubric `{name}`, written by {model} from {_named(about)}")


def _named(about: list[dict[str, Any]]) -> str:
    names = {"prompt": "the instructions", "agent": "the deployed agent", "traces": "its traces"}
    return " and ".join(names[source["type"]] for source in about)


@dataclass(frozen=True)
class Precedent:
    """What the project already holds under an order's name."""

    jobs: Sequence[Job]
    newest: DatasetVersion | EvaluatorVersion | None

    @property
    def stamp(self) -> Stamp | None:
        return stamp_of(self.newest) if self.newest else None

    def reusable(self, order: JobRequest) -> Job | None:
        """The same job, still running or never collected. Taking it up again costs nothing."""
        uncollected = (order.name, self.newest.version) if self.newest and not self.stamp else None
        unfinished = [job for job in self.jobs if job.state == "running" or (uncollected and job.output == uncollected)]
        wanted = _timeless(order.body)
        return next((job for job in unfinished if _asks_the_same(job, wanted)), None)


def read_precedent(project: Project, order: JobRequest) -> Precedent:
    jobs = [job for job in project.jobs.all(order.kind) if job.name == order.name]
    if order.kind == "dataset":
        dataset = newest(project.datasets.versions(order.name))
        return Precedent(jobs, dataset and project.datasets.get(order.name, dataset.version))
    evaluator = newest(project.evaluators.versions(order.name))
    return Precedent(jobs, evaluator and project.evaluators.get(order.name, evaluator.version))


def stamp_of(remote: DatasetVersion | EvaluatorVersion) -> Stamp | None:
    return dataset_stamp(remote) if isinstance(remote, DatasetVersion) else evaluator_stamp(remote)


def submit(project: Project, order: JobRequest, precedent: Precedent) -> Job:
    """The operation id follows from the request and from what came before it, so a job that is not yet listed is
    not started again either. The hour is in it so that a deleted job's id is not replayed for ever.
    """
    before = [sorted(job.id for job in precedent.jobs), precedent.newest and precedent.newest.version]
    key = fingerprint([order.body, before, int(project.clock.now()) // _HOUR])
    if order.kind == "evaluator":
        project.evaluators.settled_newest(order.name)  # a hasty second version would overwrite the first
    return project.jobs.submit(order.kind, order.body, str(uuid.uuid5(uuid.NAMESPACE_OID, key)))


def wait_for(project: Project, jobs: Mapping[JobKind, Job], on_poll: Callable[[JobKind, Job], None]) -> None:
    """Reports every reading until each job has ended or the time is up. It sits out outages."""
    running, clock = dict(jobs), project.clock
    deadline, pause = clock.now() + WAIT_SECONDS, 0.1
    while True:
        for kind, job in list(running.items()):
            try:
                job = running[kind] = project.jobs.get(kind, job.id) or _deleted(job)
            except ServiceError as error:
                if not error.transient:
                    raise
            on_poll(kind, job)
            if job.state != "running":
                del running[kind]
        if not running or clock.now() >= deadline:
            return
        clock.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)


def failure_of(job: Job) -> AzevalError:
    how = "was cancelled" if job.state == "cancelled" else "failed"
    return AzevalError(
        f"The job {job.id} {how}" + (f": {job.failure}" if job.failure else "."), code=f"job_{job.state}"
    )


def _deleted(job: Job) -> Job:
    return job.model_copy(update={"status": "failed", "error": "it was deleted."})


def _timeless(body: dict[str, Any]) -> dict[str, Any]:
    about = [{key: value for key, value in source.items() if key != "start_time"} for source in body["sources"]]
    return {**body, "sources": about}


def _asks_the_same(job: Job, wanted: dict[str, Any]) -> bool:
    return covers(job.request, wanted) and len(job.request["sources"]) == len(wanted["sources"])
