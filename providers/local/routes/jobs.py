"""/data_generation_jobs and /evaluator_generation_jobs"""

import json
import sqlite3
import uuid
from typing import Annotated, Literal

from flask import Blueprint, Response, request
from pydantic import Field

from azeval.providers.local import datasets, evaluators, generation, preflight
from azeval.providers.local.background import Task, fail_orphans, launch
from azeval.providers.local.errors import NotAvailableLocally, invalid, not_found
from azeval.providers.local.routes import paging
from azeval.providers.local.routes.wire import body, json_response, no_content, project, require_feature, require_json
from azeval.providers.local.store import Json, encode
from azeval.providers.local.validation import RequestModel, string_map

_DATA, _RUBRIC = "data_generation_jobs", "evaluator_generation_jobs"
_USE_FOUNDRY = "Generate this on a Foundry project."
_SELECT = "SELECT id, status, error, outcome, doc FROM jobs WHERE kind = ?"

routes = Blueprint("jobs", __name__, url_prefix=f"/<any({_DATA}, {_RUBRIC}):kind>")


class _Prompt(RequestModel):
    type: Literal["prompt"]
    prompt: str = Field(min_length=1)


class _Dataset(RequestModel):
    type: Literal["dataset"]
    name: str
    version: str | None = None


class _OtherSource(RequestModel):
    type: Literal["agent", "traces", "file"]


class _Job(RequestModel):
    sources: list[Annotated[_Prompt | _Dataset | _OtherSource, Field(discriminator="type")]] = Field(min_length=1)


class _ModelOptions(RequestModel):
    model: str


class _Configuration(RequestModel):
    type: str
    max_samples: int
    model_options: _ModelOptions | None = None


class _Output(RequestModel):
    name: str | None = None
    description: str | None = None
    tags: dict[str, str] | None = None


class _DataJob(_Job):
    name: str
    scenario: str
    generation_configuration: _Configuration
    output_configuration: _Output | None = None


class _RubricJob(_Job):
    evaluator_name: str
    model: str
    evaluator_display_name: str | None = None
    evaluator_description: str | None = None
    pass_threshold: float | None = Field(default=None, ge=0, le=1)
    scoring: dict[str, str] | None = None


@routes.post("")
def create_job(kind: str) -> Response:
    model = _DataJob if kind == _DATA else _RubricJob
    sent, store, operation = body(model), project().store, request.headers.get("Operation-Id")
    task = Task(store, "jobs", f"{'datagen' if kind == _DATA else 'evaluatorgen'}-{uuid.uuid4().hex}")
    with store.writing():
        replayed = store.one(f"{_SELECT} AND operation_id = ?", kind, operation)
        if not replayed:
            _check(kind, sent)
            job = {key: sent[key] for key in model.model_fields if key in sent}
            job |= {"id": task.id, "created_at": int(project().now())}
            store.execute(
                "INSERT INTO jobs (id, kind, operation_id, written, status, doc) VALUES (?, ?, ?, ?, 'queued', ?)",
                *(task.id, kind, operation, project().now(), encode(job)),
            )
            task.folder.mkdir()
        job = _render(replayed or _existing(kind, task.id))
    if not replayed:
        launch(store, [preflight.worker_config(project(), "jobs", task.id)])
    response = json_response(job, 201)
    # Foundry spells out even a default port.
    port = "" if ":" in request.host else f":{request.environ['SERVER_PORT']}"
    link = f"{request.scheme}://{request.host}{port}{request.script_root}/{kind}/{job['id']}?api-version=v1"
    response.headers["Location"] = response.headers["Operation-Location"] = link
    return response


@routes.get("")
def list_jobs(kind: str) -> Response:
    fail_orphans(project().store, "jobs")
    clause, values = paging.cursor_clause("jobs")
    rows = project().store.all(f"{_SELECT} {clause}", kind, *values)
    return paging.cursor_page([(row["id"], encode(_render(row))) for row in rows], paging.limit())


@routes.get("/<job_id>")
def get_job(kind: str, job_id: str) -> Response:
    fail_orphans(project().store, "jobs")
    return json_response(_render(_existing(kind, job_id)))


@routes.post("/<job_id>:cancel")
def cancel_job(kind: str, job_id: str) -> Response:
    require_json()
    _existing(kind, job_id)
    Task(project().store, "jobs", job_id).update("cancelled", {"finished_at": int(project().now())})
    return get_job(kind, job_id)


@routes.delete("/<job_id>")
def delete_job(kind: str, job_id: str) -> Response:
    """A data job takes its dataset with it. A rubric job leaves its evaluator."""
    store = project().store
    with store.writing():
        job = _render(_existing(kind, job_id))
        store.execute("DELETE FROM jobs WHERE id = ?", job_id)
    for output in job.get("result", {}).get("outputs", ()):
        dataset = datasets.find(store, output["name"], output["version"])
        # The version may have been deleted and its number used again.
        if dataset and dataset["tags"].get(generation.JOB_TAG) == job_id:
            datasets.delete(store, output["name"], output["version"])
    return no_content()


def _existing(kind: str, job_id: str) -> sqlite3.Row:
    row = project().store.one(f"{_SELECT} AND id = ?", kind, job_id)
    if row is None:
        raise not_found(f"Job '{job_id}'")
    return row


def _render(row: sqlite3.Row) -> Json:
    error = {"error": {"code": "GenerationFailed", "message": row["error"]}} if row["error"] else {}
    job = json.loads(row["doc"])
    if "generation_configuration" in job:
        job.pop("output_configuration", None)  # Foundry does not return it.
        job["generation_configuration"].setdefault("question_types", [])
        job["result"] = {}
    return {**job, **json.loads(row["outcome"] or "{}"), "status": row["status"], **error}


def _check(kind: str, sent: Json) -> None:
    if kind == _DATA and _has_preview_options(sent):
        require_feature("DataGenerationJobs=V1Preview")
    preflight.require_model(project(), f"to generate a {'dataset' if kind == _DATA else 'rubric'}")
    (_check_data_job if kind == _DATA else _check_rubric_job)(sent)
    types = {source["type"] for source in sent["sources"]}
    if unreadable := sorted(types & {"traces", "file"}):
        raise NotAvailableLocally(
            f"The local project cannot generate from a '{unreadable[0]}' source.",
            "Generate from the agent's instructions (--agent-instruction), or use a Foundry project.",
        )
    if types == {"agent"}:
        raise NotAvailableLocally(
            "The local project cannot read an agent's instructions.",
            "Pass them with --agent-instruction or --agent-instruction-file.",
        )
    for source in sent["sources"]:
        if source["type"] == "dataset" and not generation.source_dataset(project().store, source):
            raise invalid(f"The source dataset '{source['name']}' was not found.")


def _has_preview_options(sent: Json) -> bool:
    return bool(sent["scenario"].endswith("_preview") or sent["generation_configuration"]["type"] == "conversations")


def _check_data_job(sent: Json) -> None:
    configuration, output = sent["generation_configuration"], sent.get("output_configuration") or {}
    datasets.check_name(name := output.get("name") or sent["name"])
    string_map("tags", output.get("tags"))
    if len(name) > 50:
        raise invalid("A generated dataset's name has at most 50 characters.")
    if not 15 <= configuration["max_samples"] <= 1000:
        raise invalid("'max_samples' must be from 15 to 1000.")
    supported = sent["scenario"] == "evaluation" and configuration["type"] in ("simple_qna", "simulation_seed")
    if not supported or output.get("write_mode") == "merge":
        raise NotAvailableLocally(
            "The local project generates only new evaluation datasets of type simple_qna or simulation_seed.",
            _USE_FOUNDRY,
        )


def _check_rubric_job(sent: Json) -> None:
    evaluators.check_name(name := sent["evaluator_name"])
    existing = evaluators.find(project().store, name, None)
    if existing and existing["definition"]["type"] != "rubric":
        raise invalid(f"Evaluator '{name}' exists and is not a rubric.")
    if sent.get("category") == "safety" or sent.get("dimensions") or evaluators.is_boolean_rubric(sent):
        raise NotAvailableLocally(
            "The local project generates only Likert quality rubrics, with no fixed dimensions.", _USE_FOUNDRY
        )
