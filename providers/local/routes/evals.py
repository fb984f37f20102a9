"""/openai/v1/evals"""

import re
import uuid
from typing import Any, Literal

from flask import Blueprint, Response
from pydantic import Field

from azeval.providers.local import catalog, evaluators
from azeval.providers.local.errors import ApiError, invalid_eval, not_found, unbindable
from azeval.providers.local.routes import paging
from azeval.providers.local.routes.wire import body, json_response, project
from azeval.providers.local.store import Json, encode
from azeval.providers.local.validation import RequestModel, bind, string_map

routes = Blueprint("evals", __name__, url_prefix="/openai/v1/evals")

_MAPPING = re.compile(r"\{\{(item|sample)(\.[A-Za-z0-9_]+)+\}\}")
_SAMPLE_SCHEMA = {"type": "object", "properties": {"output_text": {"type": "string"}}}


class _Config(RequestModel):
    type: Literal["custom", "azure_ai_source", "logs", "stored_completions"]
    item_schema: dict[str, Any] | None = None
    include_sample_schema: bool | None = None


class _Criterion(RequestModel):
    type: Literal["azure_ai_evaluator", "string_check", "text_similarity", "label_model", "score_model", "python"]
    name: str = Field(min_length=1)


class _EvaluatorCriterion(RequestModel):
    evaluator_name: str = Field(min_length=1)
    evaluator_version: str | None = None
    initialization_parameters: dict[str, Any] | None = None
    data_mapping: dict[str, str] | None = None


class _Update(RequestModel):
    name: str | None = None
    metadata: dict[str, str | None] | None = None


class _NewEval(_Update):
    data_source_config: _Config
    testing_criteria: list[_Criterion] = Field(min_length=1)
    properties: dict[str, str] | None = None


@routes.post("")
def create_eval() -> Response:
    sent, store, now = body(_NewEval), project().store, project().now()
    _check_criteria(sent["testing_criteria"], sent["data_source_config"])
    document = {
        "object": "eval",
        "id": f"eval_{uuid.uuid4().hex}",
        "name": sent.get("name") or "",
        "metadata": string_map("metadata", sent.get("metadata")),
        "properties": {"evals_run_type": "azure_ai"} | string_map("properties", sent.get("properties")),
        "data_source_config": _echo_config(sent["data_source_config"]),
        "testing_criteria": [_echo_criterion(criterion) for criterion in sent["testing_criteria"]],
        "created_by": "local",
        "created_at": int(now),
        "modified_at": int(now),
    }
    text = encode(document)
    with store.writing():
        store.execute(
            "INSERT INTO evals (id, written, updated, doc) VALUES (?, ?, ?, ?)", document["id"], now, now, text
        )
    return json_response(text, 201)


@routes.get("")
def list_evals() -> Response:
    by_update = paging.choice("order_by", "created_at", "updated_at") == "updated_at"
    clause, values = paging.cursor_clause("evals", ("updated", "seq") if by_update else ("seq",))
    rows = project().store.all(f"SELECT id, doc FROM evals WHERE true {clause}", *values)
    return paging.cursor_page([(row["id"], row["doc"]) for row in rows], paging.limit())


@routes.get("/<eval_id>")
def get_eval(eval_id: str) -> Response:
    return json_response(project().existing_eval(eval_id))


@routes.post("/<eval_id>")
def update_eval(eval_id: str) -> Response:
    """Criteria and config are dropped silently. Metadata is merged, so leaving a key out does not remove it."""
    sent, store, now = body(_Update), project().store, project().now()
    with store.writing():
        document = project().existing_eval(eval_id)
        document["name"] = sent.get("name") or document["name"]
        document["metadata"] = string_map("metadata", document["metadata"] | (sent.get("metadata") or {}))
        document["modified_at"] = int(now)
        store.execute("UPDATE evals SET doc = ?, updated = ? WHERE id = ?", encode(document), now, eval_id)
    return json_response(document)


@routes.delete("/<eval_id>")
def delete_eval(eval_id: str) -> Response:
    store = project().store
    with store.writing():
        project().existing_eval(eval_id)
        store.execute("DELETE FROM evals WHERE id = ?", eval_id)
    return json_response({"object": "eval.deleted", "eval_id": eval_id, "deleted": False})  # as Foundry does


def _check_criteria(criteria: list[Json], config: Json) -> None:
    if config["type"] == "custom" and config.get("item_schema") is None:
        raise unbindable("data_source_config.item_schema: Field required")
    if len({criterion["name"] for criterion in criteria}) < len(criteria):
        raise invalid_eval("DuplicateCriterionName", "Each testing criterion needs a name of its own.")
    has_sample = config["type"] != "custom" or bool(config.get("include_sample_schema"))
    for criterion in criteria:
        if criterion["type"] == "azure_ai_evaluator":
            name, bound = criterion["name"], bind(_EvaluatorCriterion, criterion)
            _check_mapping(name, bound.data_mapping or {}, has_sample)
            try:
                definition = evaluators.of_criterion(project(), criterion)["definition"]
            except ApiError as error:  # nobody has recorded whether Foundry's 404 names the evaluator
                raise not_found("The resource") from error
            # The service maps a stored response by itself.
            if bound.data_mapping or config.get("scenario") != "responses":
                _check_inputs(name, bound, definition)
            _check_parameters(name, bound, definition)


def _check_mapping(name: str, mapping: dict[str, str], has_sample: bool) -> None:
    def refuse(problem: str) -> None:
        raise invalid_eval("InvalidDataMapping", f"Criterion '{name}' {problem}")

    if "messages" in mapping and mapping.keys() & {"query", "response"}:
        refuse("maps 'messages' together with 'query' or 'response'.")
    for field, template in mapping.items():
        if not _MAPPING.fullmatch(template):
            refuse(f"maps '{field}' to '{template}', which is not exactly one {{{{item.x}}}} or {{{{sample.x}}}}.")
        if template.startswith("{{sample") and not has_sample:
            refuse(f"maps '{field}' to '{template}', but include_sample_schema is not set.")


def _check_inputs(name: str, criterion: _EvaluatorCriterion, definition: Json) -> None:
    mapped = set(criterion.data_mapping or ())
    if definition["type"] == "code":
        mapped |= {"item", "sample"}  # The arguments of grade(), which need no mapping.
    if missing := evaluators.missing_names(definition.get("data_schema"), mapped):
        raise invalid_eval("MissingRequiredDataMapping", f"Criterion '{name}' does not map: {', '.join(missing)}.")


def _check_parameters(name: str, criterion: _EvaluatorCriterion, definition: Json) -> None:
    given = set(criterion.initialization_parameters or ())
    if "model" in given and criterion.evaluator_name.startswith(catalog.PREFIX):
        given.add("deployment_name")  # Foundry takes it, although the contract does not say so.
    if missing := evaluators.missing_names(definition.get("init_parameters"), given):
        message = f"Criterion '{name}' lacks the initialization parameters: {', '.join(missing)}."
        raise invalid_eval("MissingRequiredInitializationParameter", message)


def _echo_config(config: Json) -> Json:
    if config["type"] != "custom":
        return config
    schema = {"item": config["item_schema"]} | (
        {"sample": _SAMPLE_SCHEMA} if config.get("include_sample_schema") else {}
    )
    return config | {"item_schema": {}, "schema": schema}


def _echo_criterion(criterion: Json) -> Json:
    echo = criterion | {"id": f"{criterion['name']}_{uuid.uuid4()}"}
    if criterion["type"] == "azure_ai_evaluator":
        echo["evaluator_version"] = criterion.get("evaluator_version") or ""
    return echo
