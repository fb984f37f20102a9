"""Carrying out a generation job with the configured model, and publishing what it wrote."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from providers.local import datasets, evaluators
from providers.local.background import Order, Task
from providers.local.blobs import Blobs
from providers.local.errors import WorkError
from providers.local.grading import rows
from providers.local.grading.cases import as_text
from providers.local.remote import TOKEN_COUNTS, Remote
from providers.local.store import Json, Store, encode

JOB_TAG = "data_generation_job_id"

_BATCH = 15
_FRUITLESS_BATCHES = 3
_EXAMPLE_ROWS = 20
_RECENT_ROWS = 60
_ROWS = """\
You write test cases for an AI assistant. The user's message is JSON: "about" describes the assistant, "count" is how \
many cases to write, and "avoid" lists cases that exist already. Make them varied and realistic, and some of them hard.
Answer with one JSON object: {{"rows": [{row}]}}"""
_ROW_FORMS = {
    "simple_qna": {"query": "what a user asks", "ground_truth": "the right answer"},
    "simulation_seed": {"test_case_description": "who the user is and what they want from the conversation"},
}
_RUBRIC = """\
You write a rubric for grading an AI assistant's answers. The user's message is JSON: "about" describes the assistant, \
and "previous" holds the dimensions of an earlier rubric to improve on, if there is one. Write three to seven \
dimensions that do not overlap, each with a weight from 1 to 10.
Answer with one JSON object:
{"dimensions": [{"id": "short_snake_case", "description": "what a good answer does", "weight": 5}]}"""


def carry_out(task: Task, order: Order, remote: Remote) -> None:
    job = task.store.document("SELECT doc FROM jobs WHERE id = ?", task.id) or {}
    generate = _generate_rubric if "evaluator_name" in job else _generate_dataset
    publish = generate(task.store, job, remote)
    # In one transaction with the status, so that a cancelled job never publishes.
    with task.store.writing():
        if task.is_active():
            now = order.now()
            task.update("succeeded", publish(now) | {"finished_at": int(now)})


def _generate_dataset(store: Store, job: Json, remote: Remote) -> Callable[[float], Json]:
    kind, output = job["generation_configuration"]["type"], job.get("output_configuration") or {}
    generated = _write_rows(job["generation_configuration"], _about(store, job), remote)
    service_tags = {
        JOB_TAG: job["id"],
        "data_generation_type": kind.replace("simulation_seed", "conversation_simulation"),
    }
    fields = {"description": output.get("description") or "", "tags": (output.get("tags") or {}) | service_tags}

    def publish(now: float) -> Json:
        dataset = _publish_rows(store, output.get("name") or job["name"], generated, fields, now)
        summary = {key: dataset[key] for key in ("id", "name", "version", "description", "tags")}
        outputs = [{"type": "dataset"} | summary]
        return {"result": {"outputs": outputs, "generated_samples": len(generated), "token_usage": _tokens(remote)}}

    return publish


def _write_rows(configuration: Json, about: list[Any], remote: Remote) -> list[Json]:
    """Up to `max_samples` distinct rows: fewer when the model has nothing new to add."""
    form, wanted = _ROW_FORMS[configuration["type"]], configuration["max_samples"]
    model, instructions = (configuration.get("model_options") or {}).get("model", ""), _ROWS.format(row=as_text(form))
    found: dict[str, Json] = {}
    fruitless = 0
    while len(found) < wanted and fruitless < _FRUITLESS_BATCHES:
        before = len(found)
        question = {"about": about, "count": min(_BATCH, wanted - before), "avoid": list(found)[-_RECENT_ROWS:]}
        answer = remote.ask_for_json(model, instructions, as_text(question), temperature=0.8)
        for row in _entries(answer.get("rows"), *form):
            found.setdefault(row[next(iter(form))], {column: row[column] for column in form})
        fruitless = 0 if len(found) > before else fruitless + 1
    if not found:
        raise WorkError(f"The model wrote no rows with {' and '.join(form)}. Try a more capable one.")
    return list(found.values())[:wanted]


def _generate_rubric(store: Store, job: Json, remote: Remote) -> Callable[[float], Json]:
    name, about = job["evaluator_name"], _about(store, job)
    previous = (evaluators.find(store, name, None) or {}).get("definition", {})
    question = as_text({"about": about, "previous": previous.get("dimensions")})
    written = _entries(remote.ask_for_json(job["model"], _RUBRIC, question).get("dimensions"), "id", "description")
    if not written:
        raise WorkError("The model wrote no dimensions. Try a more capable one.")
    weighted = all(type(each.get("weight")) is int and 1 <= each["weight"] <= 10 for each in written)
    keys = ("id", "description", "weight") if weighted else ("id", "description")
    dimensions = list({each["id"]: {key: each[key] for key in keys} for each in written}.values())
    threshold = previous.get("pass_threshold") if job.get("pass_threshold") is None else job["pass_threshold"]

    def publish(now: float) -> Json:
        provenance_name = re.sub(r"[.~]", "-", name)[:240] + "-provenance"
        sources = [{"kind": "context", "content": entry} for entry in about]
        provenance = _publish_rows(store, provenance_name, sources, {"tags": {"generation_job_id": job["id"]}}, now)
        fields = {
            "display_name": job.get("evaluator_display_name") or name,
            "description": job.get("evaluator_description"),
            "categories": ["quality"],
            "supported_evaluation_levels": ["turn", "conversation"],
            "generation_job_id": job["id"],
            "generation_artifacts": {
                "dataset": {key: provenance[key] for key in ("name", "version")},
                "kinds": ["context"],
            },
            "definition": {"type": "rubric", "dimensions": dimensions, "pass_threshold": threshold},
        }
        usage = dict(zip(("input_tokens", "output_tokens", "total_tokens"), _tokens(remote).values(), strict=True))
        return {"result": evaluators.publish(store, name, fields, now), "usage": usage}

    return publish


def source_dataset(store: Store, source: Json) -> Json | None:
    if source.get("version"):
        return datasets.find(store, source["name"], source["version"])
    return store.document("SELECT doc FROM datasets WHERE name = ? ORDER BY seq DESC LIMIT 1", source["name"])


def _about(store: Store, job: Json) -> list[Any]:
    about: list[Any] = []
    for source in job["sources"]:
        if source["type"] == "prompt":
            about.append(source["prompt"])
        elif source["type"] == "dataset" and (dataset := source_dataset(store, source)):
            examples = islice(rows.read(store, {"type": "file_id", "id": dataset["id"]}), _EXAMPLE_ROWS)
            about.append({"examples": [case.item for case in examples]})
    return about


def _entries(value: Any, *keys: str) -> list[Json]:
    """The objects in a model's list that have text for every key."""
    objects = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    return [each for each in objects if all(isinstance(each.get(key), str) and each[key].strip() for key in keys)]


def _tokens(remote: Remote) -> Json:
    return {name: sum(model.get(name, 0) for model in remote.usage()) for name in TOKEN_COUNTS}


def _publish_rows(store: Store, name: str, content: list[Json], fields: Json, now: float) -> Json:
    """Registers the next version as a container that has `_meta.json` beside the rows, as Foundry does."""
    versions = [row[0] for row in store.all("SELECT version FROM containers WHERE dataset = ?", name)]
    versions += [row[0] for row in store.all("SELECT version FROM datasets WHERE name = ?", name)]
    numbers = [int(match[1]) for version in versions if (match := re.fullmatch(r"([0-9]+)(\.[0-9]+)?", version))]
    version, blobs = f"{max(numbers, default=0) + 1}.0", Blobs(store)
    container = blobs.container_for(name, version)
    files = {"_meta.json": [{"rows": len(content)}], "generated.jsonl": content}
    for file_name, lines in files.items():
        with blobs.receive((f"{encode(line)}\n".encode() for line in lines), now) as blob:
            blobs.commit(container, file_name, blob)
    dataset = datasets.new_document(name, version, "uri_folder", f"/{container}") | {"isSingleFile": True} | fields
    datasets.save(store, dataset, now)
    return dataset
