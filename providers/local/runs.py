"""Creating a run, whether a request or a rule asks for it."""

import secrets
import uuid
from dataclasses import asdict, dataclass, field

from azeval.providers.local import data_sources, datasets, preflight, timestamps
from azeval.providers.local.background import Task, WorkerConfig
from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading import rows
from azeval.providers.local.grading.cases import Case, Criterion
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json, encode

NO_COUNTS: Json = {
    "result_counts": {"total": 0, "passed": 0, "failed": 0},
    "per_model_usage": [],
    "per_testing_criteria_results": [],
}
NO_ERROR: Json = dict.fromkeys(("code", "message", "correlation_id", "inner_error"))
_NOTICE = "Graded by azeval's local project. These are not Foundry's scores."


@dataclass(frozen=True)
class NewRun:
    eval_id: str
    name: str
    data_source: Json
    level: str
    time: float
    metadata: dict[str, str]
    properties: dict[str, str] = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"evalrun_{uuid.uuid4().hex}")
    created_by: str | None = None
    window: tuple[float, float] | None = None
    """When a timer starts the run, the span of time whose traces it reads."""

    def document(self) -> Json:
        data_source = self.data_source
        if isinstance(target := data_source.get("target"), dict) and target.get("type") == "azure_ai_agent":
            data_source = data_source | {"target": {"tool_descriptions": []} | target}
        return {
            "object": "eval.run",
            "id": self.id,
            "eval_id": self.eval_id,
            "name": self.name,
            "created_at": int(self.time),
            "created_by": self.created_by,
            "model": None,
            "evaluation_level": self.level,
            "data_source": data_source,
            "metadata": self.metadata,
            "properties": {"notice": _NOTICE} | self.properties,
            "report_url": "",
        }


def queue(project: Project, new: NewRun) -> WorkerConfig | None:
    """Returns what a worker needs, or None if the run has failed already. Raises `ApiError` for a refused one."""
    declared = project.existing_eval(new.eval_id)["testing_criteria"]
    config, failure = preflight.worker_config(project, "runs", new.id), None
    try:
        source = data_sources.read(project, new.data_source, new.level, new.time, new.window, new.properties)
    except WorkError as error:
        source, failure = data_sources.Source(), str(error)
    if source.agent:
        config = preflight.with_agent(project, config, source.agent.name, source.agent.version)
    of_responses = new.data_source["type"] == "azure_ai_responses"
    criteria = [preflight.resolve(project, each, new.level, of_responses=of_responses) for each in declared]
    preflight.check_code_mappings(criteria)
    if failure := failure or preflight.refused_code(criteria):
        record_failure(project, new, failure)
        return None
    task, run = Task(project.store, "runs", new.id), new.document()
    with project.store.writing():
        project.existing_eval(new.eval_id)
        if source.is_inline and source.cases and project.options.inline_rows_as_dataset:
            run = _with_rows_as_dataset(project, run, source.cases)
        _insert(project, run, criteria)
        task.folder.mkdir()
        if source.cases:
            rows.stage(task, source.cases)
    return config


def record_failure(project: Project, new: NewRun, reason: str) -> None:
    with project.store.writing():
        _insert(project, new.document(), [])
        Task(project.store, "runs", new.id).update("failed", error=reason)


def _insert(project: Project, run: Json, criteria: list[Criterion]) -> None:
    store = project.store
    sql = "INSERT INTO runs (id, eval_id, written, status, outcome) VALUES (?, ?, ?, 'queued', ?)"
    seq = store.execute(sql, run["id"], run["eval_id"], project.now(), encode(NO_COUNTS)).lastrowid
    store.execute("INSERT INTO run_inputs VALUES (?, ?, ?)", seq, encode(run), encode([*map(asdict, criteria)]))


def _with_rows_as_dataset(project: Project, run: Json, cases: list[Case]) -> Json:
    """Foundry registers inline rows under a name of its own, and from then on the run names that dataset."""
    now, items = project.now(), [case.item for case in cases]
    name = f"eval-data-{timestamps.formatted(now, '%Y-%m-%d_%H%M%S')}_{secrets.token_hex(3)[:5]}_UTC"
    fields = {"type": "uri_file", "description": ""}
    dataset = datasets.publish(project.store, name, "1", {"data.jsonl": items}, fields, now)
    nested = any(isinstance(value, dict) for item in items for value in item.values())
    return run | {
        "data_source": run["data_source"] | {"source": {"type": "file_id", "id": dataset["id"]}},
        "metadata": run["metadata"] | {"is_inline_dataset": "true", "has_nested_data": str(nested)},
    }
