"""Executing a generation job with the configured model, and publishing what it wrote."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from azeval.providers.local import datasets, evaluators
from azeval.providers.local.background import Task, WorkerConfig
from azeval.providers.local.errors import ModelOutputError, WorkError
from azeval.providers.local.grading import rows
from azeval.providers.local.grading.cases import as_text
from azeval.providers.local.grading.judges import whole_numbers
from azeval.providers.local.inference import TOKEN_COUNTS, Inference, object_of, prompt, text_of
from azeval.providers.local.store import Json, Store

JOB_TAG = "data_generation_job_id"

_BATCH = 15
_FRUITLESS_REQUESTS = 3
_EXAMPLE_ROWS = 20
_RECENT_ROWS = 60
_MOST_DIMENSIONS = 7
_TEMPERATURE = 0.8
# The prompts show no example values, because a weak model would return them as its output.
_ROWS = """\
You write test cases for an AI assistant. The user's message is JSON: "about" describes the assistant, "count" is how \
many cases to write, and "avoid" lists cases that exist already. Make them varied and realistic, and some of them hard.
Answer with one JSON object. Its key "rows" is a list of objects with {columns}."""
_COLUMNS = {
    "simple_qna": {"query": "what a user asks", "ground_truth": "the right answer"},
    "simulation_seed": {"test_case_description": "who the user is and what they want from the conversation"},
}
_RUBRIC = """\
You write a rubric for grading an AI assistant's answers. The user's message is JSON: "about" describes the assistant, \
and "previous" holds the dimensions of an earlier rubric to improve on, if there is one. Write three to seven \
dimensions that do not overlap.
Answer with one JSON object. Its key "dimensions" is a list of objects with "id" (a short_snake_case name), \
"description" (one sentence on what a good answer does) and "weight" (1 to 10)."""
_DIMENSION = object_of(
    id={"type": "string", "pattern": "^[a-z][a-z0-9_]{1,39}$"}, description=text_of(300), weight=whole_numbers(1, 10)
)


def execute(task: Task, config: WorkerConfig, inference: Inference) -> None:
    job = task.store.document("SELECT doc FROM jobs WHERE id = ?", task.id) or {}
    generate = _generate_rubric if "evaluator_name" in job else _generate_dataset
    publish = generate(task.store, job, inference)
    # In one transaction with the status, so that a cancelled job never publishes.
    with task.store.writing():
        if task.is_active():
            now = config.now()
            task.update("succeeded", publish(now) | {"finished_at": int(now)})


def _generate_dataset(store: Store, job: Json, inference: Inference) -> Callable[[float], Json]:
    kind, output = job["generation_configuration"]["type"], job.get("output_configuration") or {}
    generated = _write_rows(job["generation_configuration"], _about(store, job), inference)
    service_tags = {
        JOB_TAG: job["id"],
        "data_generation_type": kind.replace("simulation_seed", "conversation_simulation"),
    }
    fields = {"description": output.get("description") or "", "tags": (output.get("tags") or {}) | service_tags}

    def publish(now: float) -> Json:
        dataset = _publish_rows(store, output.get("name") or job["name"], generated, fields, now)
        summary = {key: dataset[key] for key in ("id", "name", "version", "description", "tags")}
        outputs = [{"type": "dataset"} | summary]
        return {"result": {"outputs": outputs, "generated_samples": len(generated), "token_usage": _tokens(inference)}}

    return publish


def _write_rows(configuration: Json, about: list[Any], inference: Inference) -> list[Json]:
    """Up to `max_samples` distinct rows: fewer when the model has nothing new to add, or keeps failing."""
    columns, wanted = _COLUMNS[configuration["type"]], configuration["max_samples"]
    model = (configuration.get("model_options") or {}).get("model", "")
    instructions = _ROWS.format(columns=" and ".join(f'"{name}" ({meaning})' for name, meaning in columns.items()))
    row_schema = object_of(**dict.fromkeys(columns, text_of(1000)))
    found: dict[str, Json] = {}
    batch, fruitless, last_error = _BATCH, 0, ""
    while len(found) < wanted and fruitless < _FRUITLESS_REQUESTS:
        before, count = len(found), min(batch, wanted - len(found))
        messages = prompt(instructions, as_text({"about": about, "count": count, "avoid": list(found)[-_RECENT_ROWS:]}))
        schema = object_of(rows={"type": "array", "items": row_schema, "minItems": 1, "maxItems": count})
        try:
            written = inference.ask_for_json(model, messages, schema, _TEMPERATURE).get("rows")
        except WorkError as error:
            if not found and not isinstance(error, ModelOutputError):
                raise
            # Fewer rows at a time are less likely to be cut off.
            written, last_error, batch = [], f" {error}", max(1, batch // 3)
        for row in _usable(written, list(columns), instructions):
            found.setdefault(row[next(iter(columns))], {column: row[column] for column in columns})
        fruitless = 0 if len(found) > before else fruitless + 1
    if not found:
        raise WorkError(f"The model wrote no rows with {' and '.join(columns)}. Try a more capable one.{last_error}")
    return list(found.values())[:wanted]


def _write_dimensions(model: str, about: list[Any], previous: Any, inference: Inference) -> list[Json]:
    question = as_text({"about": about, "previous": previous})
    sources = [_words(entry) for entry in about if isinstance(entry, str)]
    schema = object_of(dimensions={"type": "array", "items": _DIMENSION, "minItems": 3, "maxItems": _MOST_DIMENSIONS})
    last_error = ""
    for attempt in range(_FRUITLESS_REQUESTS):
        try:
            output = inference.ask_for_json(model, prompt(_RUBRIC, question), schema, _TEMPERATURE if attempt else 0)
        except ModelOutputError as error:
            output, last_error = {}, f" {error}"
        usable = _usable(output.get("dimensions"), ["id", "description"], _RUBRIC)
        by_id = {each["id"]: each for each in usable if _words(each["description"]) not in sources}
        written = list({tuple(_words(each["description"])): each for each in by_id.values()}.values())
        if len(written) > 1:  # A model that could fill only one of three has not understood the task.
            return written
    raise WorkError(
        f"The model wrote no usable rubric: it needs two different dimensions. Try a more capable one.{last_error}"
    )


def _generate_rubric(store: Store, job: Json, inference: Inference) -> Callable[[float], Json]:
    name, about = job["evaluator_name"], _about(store, job)
    previous = (evaluators.find(store, name, None) or {}).get("definition", {})
    written = _write_dimensions(job["model"], about, previous.get("dimensions"), inference)
    weighted = all(type(each.get("weight")) is int and 1 <= each["weight"] <= 10 for each in written)
    keys = ("id", "description", "weight") if weighted else ("id", "description")
    dimensions = [{key: each[key] for key in keys} for each in written]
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
        usage = dict(zip(("input_tokens", "output_tokens", "total_tokens"), _tokens(inference).values(), strict=True))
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
            examples = islice(rows.of_dataset(store, dataset["id"]), _EXAMPLE_ROWS)
            about.append({"examples": [case.item for case in examples]})
    return about


def _usable(value: Any, keys: list[str], instructions: str) -> list[Json]:
    """The objects in a model's list that have text for every key, and do not just repeat the instructions."""
    objects = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    complete = [each for each in objects if all(isinstance(each.get(key), str) and _words(each[key]) for key in keys)]
    return [each for each in complete if not any(_repeats(each[key], instructions) for key in keys)]


def _repeats(text: str, instructions: str) -> bool:
    """Whether the text is one of the keys that the instructions name, or a phrase from them."""
    words = _words(text)
    if len(words) == 1:
        return f'"{words[0]}"' in instructions
    return f" {' '.join(words)} " in f" {' '.join(_words(instructions))} "


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _tokens(inference: Inference) -> Json:
    return {name: sum(model.get(name, 0) for model in inference.usage()) for name in TOKEN_COUNTS}


def _publish_rows(store: Store, name: str, content: list[Json], fields: Json, now: float) -> Json:
    """Registers the next version as a container that has `_meta.json` beside the rows, as Foundry does."""
    versions = [row[0] for row in store.all("SELECT version FROM containers WHERE dataset = ?", name)]
    versions += [row[0] for row in store.all("SELECT version FROM datasets WHERE name = ?", name)]
    numbers = [int(match[1]) for version in versions if (match := re.fullmatch(r"([0-9]+)(\.[0-9]+)?", version))]
    files: dict[str, Iterable[Json]] = {"_meta.json": [{"rows": len(content)}], "generated.jsonl": content}
    return datasets.publish(
        store, name, f"{max(numbers, default=0) + 1}.0", files, {"isSingleFile": True} | fields, now
    )
