"""/evaluators"""

from typing import Annotated, Any, Literal

from flask import Blueprint, Response
from pydantic import Field

from azeval.providers.local import catalog, evaluators, timestamps
from azeval.providers.local.errors import invalid, not_found
from azeval.providers.local.routes import paging
from azeval.providers.local.routes.wire import body, json_response, no_content, project
from azeval.providers.local.store import Json, encode
from azeval.providers.local.validation import RequestModel, bind, string_map

routes = Blueprint("evaluators", __name__, url_prefix="/evaluators")

_VERSIONS_ON_A_PAGE = 10


class _Contract(RequestModel):
    required: list[str] | None = None
    properties: dict[str, Any] | None = None
    any_of: list["_Contract"] | None = Field(default=None, alias="anyOf")


class _Metric(RequestModel):
    type: Literal["ordinal", "continuous", "boolean"] | None = None
    desirable_direction: Literal["increase", "decrease", "neutral"] | None = None
    min_value: float | None = None
    max_value: float | None = None
    threshold: float | None = None


class _Definition(RequestModel):
    type: Literal["rubric", "prompt", "code", "endpoint", "service", "openai_graders", "prompt_and_code"]
    data_schema: _Contract | None = None
    init_parameters: _Contract | None = None
    metrics: dict[str, _Metric] | None = None
    prompt_text: str | None = None
    code_text: str | None = None


class _Dimension(RequestModel):
    id: str = Field(min_length=1)
    description: str = Field(min_length=1)
    weight: Any = None
    always_applicable: bool | None = None


class _Scoring(RequestModel):
    mode: Literal["likert", "boolean"] = "likert"


class _Rubric(RequestModel):
    dimensions: list[_Dimension] = Field(min_length=1)
    pass_threshold: float | None = Field(default=None, ge=0, le=1)
    scoring: _Scoring | None = None


class _CatalogFields(RequestModel):
    display_name: str | None = None
    description: str | None = None
    categories: list[Literal["quality", "safety", "agents", "business"]] | None = None
    supported_evaluation_levels: Annotated[list[Literal["turn", "conversation"]], Field(min_length=1)] | None = None
    metadata: dict[str, str | None] | None = None
    tags: dict[str, str | None] | None = None


class _NewVersion(_CatalogFields):
    definition: _Definition


@routes.get("")
def list_latest() -> Response:
    kind, size = paging.choice("type", "custom", "builtin", "all"), paging.limit()
    entries = [(entry["name"], encode(entry)) for entry in catalog.latest()] if kind != "custom" else []
    if kind != "builtin":
        rows = project().store.all(
            "SELECT name, doc, max(version) FROM evaluators WHERE name < ? AND written <= ? "
            "GROUP BY name ORDER BY name DESC LIMIT ?",
            *(paging.link_token(), project().listed_until(), size + 1),
        )
        entries += [(row["name"], row["doc"]) for row in rows]
    return paging.link_page(entries, size, last_link="")


@routes.get("/<name>/versions")
def list_versions(name: str) -> Response:
    """Newest first. A name that has no version lists as empty."""
    sql = "SELECT version, doc FROM evaluators WHERE name = ? AND written <= ?"
    entries = [(str(row["version"]), row["doc"]) for row in project().store.all(sql, name, project().listed_until())]
    entries += [(entry["version"], encode(entry)) for entry in catalog.versions(name)]
    by_number = [(version.zfill(10), text) for version, text in entries]
    return paging.link_page(by_number, min(paging.limit(), _VERSIONS_ON_A_PAGE), last_link="")


@routes.get("/<name>/versions/<version>")
def get_version(name: str, version: str) -> Response:
    return json_response(_existing(name, version))


@routes.post("/<name>/versions")
def create_version(name: str) -> Response:
    evaluators.check_name(name)
    sent = body(_NewVersion)
    fields = _catalog_fields(sent) | {"definition": sent["definition"]}
    _check_definition(sent["definition"])
    _check_levels(fields)
    return json_response(
        evaluators.publish(project().store, name, fields, project().now(), project().listed_until()), 201
    )


@routes.patch("/<name>/versions/<version>")
def update_version(name: str, version: str) -> Response:
    """Each field that is sent replaces the old one whole, the definition included."""
    evaluators.check_name(name)
    sent, store = body(_CatalogFields), project().store
    changes = _catalog_fields(sent) | {"modified_at": timestamps.dotnet(project().now())}
    if sent.get("definition") is not None:
        bind(_NewVersion, sent)
        _check_definition(sent["definition"])
        changes["definition"] = evaluators.enrich(name, sent["definition"])
    with store.writing():
        evaluator = _existing(name, version) | changes
        _check_levels(evaluator)
        sql = "UPDATE evaluators SET doc = ? WHERE name = ? AND version = ?"
        store.execute(sql, encode(evaluator), name, int(version))
    return json_response(evaluator)


@routes.delete("/<name>/versions/<version>")
def delete_version(name: str, version: str) -> Response:
    store = project().store
    with store.writing():
        store.execute("DELETE FROM evaluators WHERE name = ? AND version = ?", name, evaluators.ordinal(version))
    return no_content()


def _existing(name: str, version: str) -> Json:
    evaluator = evaluators.find(project().store, name, version) if evaluators.ordinal(version) else None
    if evaluator is None:
        raise not_found(f"Version '{version}' of evaluator '{name}'")
    return evaluator


def _catalog_fields(sent: Json) -> Json:
    fields = {key: sent[key] for key in _CatalogFields.model_fields if sent.get(key) is not None}
    return fields | {key: string_map(key, fields[key]) for key in ("metadata", "tags") if key in fields}


def _check_definition(definition: Json) -> None:
    if definition["type"] == "rubric":
        _check_rubric(bind(_Rubric, definition))
    elif definition["type"] == "prompt" and not definition.get("prompt_text"):
        raise invalid("A prompt evaluator needs 'prompt_text'.")
    elif definition["type"] == "code" and not (definition.get("code_text") or definition.get("blob_uri")):
        raise invalid("A code evaluator needs 'code_text'.")


def _check_rubric(rubric: _Rubric) -> None:
    weights = [dimension.weight for dimension in rubric.dimensions if dimension.weight is not None]
    if any(type(weight) is not int or not 1 <= weight <= 10 for weight in weights):
        raise invalid("A dimension's weight must be an integer from 1 to 10.")
    if len({dimension.id for dimension in rubric.dimensions}) < len(rubric.dimensions):
        raise invalid("Each dimension needs an id of its own.")
    if rubric.scoring and rubric.scoring.mode == "boolean":
        if weights or rubric.pass_threshold not in (None, 1):
            raise invalid("A boolean rubric has no weights, and its pass_threshold is 1.")
    elif 0 < len(weights) < len(rubric.dimensions):
        raise invalid("Give a weight to every dimension or to none.")


def _check_levels(evaluator: Json) -> None:
    kind, levels = evaluator["definition"]["type"], set(evaluator.get("supported_evaluation_levels", ["turn"]))
    if kind == "code" and levels != {"turn"}:
        raise invalid("A code evaluator supports only the turn level.")
    if kind == "prompt" and len(levels) != 1:
        raise invalid("A prompt evaluator supports exactly one level.")
