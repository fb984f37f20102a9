"""The built-in evaluators and their contracts, after Microsoft's published registry."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from providers.local.store import Json

PREFIX = "builtin."
LATEST_VERSION = 30
"""Every version up to this one exists, with one contract, so that a pin written for Foundry resolves."""

_TEXT: Json = {"type": "string"}
_NUMBER: Json = {"type": "number"}
_OBJECTS: Json = {"type": "array", "items": {"type": "object"}}
_TEXTS: Json = {"type": "array", "items": _TEXT}
_TEXT_OR_MESSAGES: Json = {"anyOf": [_TEXT, _OBJECTS]}
_TOOLS: Json = {"anyOf": [_TEXT, {"type": "object"}, _OBJECTS]}

_INPUT_TYPES: dict[str, Json] = {
    "query": _TEXT_OR_MESSAGES,
    "response": _TEXT_OR_MESSAGES,
    "messages": _OBJECTS,
    "tool_calls": _TOOLS,
    "tool_definitions": _TOOLS,
    "actions": _TEXT_OR_MESSAGES,
    "expected_actions": {"type": "array"},
    "retrieval_ground_truth": _OBJECTS,
    "retrieved_documents": _OBJECTS,
    "instruction_id_list": {"anyOf": [_TEXT, _TEXTS]},
    "instruction_kwargs": _TEXT_OR_MESSAGES,
}
_PARAMETER_TYPES: dict[str, Json] = {
    "patterns": {"anyOf": [_TEXT, _TEXTS]},
    "operation": {"type": "string", "enum": ["eq", "ne", "like", "ilike"]},
    "input": _TEXT_OR_MESSAGES,
    "labels": _TEXTS,
    "passing_labels": _TEXTS,
    "range": {"type": "array", "items": _NUMBER},
}


def metric(kind: str, low: float | None, high: float | None, threshold: float | None, better: str = "increase") -> Json:
    return {"type": kind, "desirable_direction": better, "min_value": low, "max_value": high, "threshold": threshold}


_LIKERT = metric("ordinal", 1, 5, None)
_FRACTION = metric("continuous", 0, 1, None)
_YES_NO = metric("boolean", None, None, None)
_DETECTED = metric("boolean", None, None, None, "decrease")
_SEVERITY = metric("ordinal", 0, 7, None, "decrease")


@dataclass(frozen=True)
class _Family:
    """Evaluators with one contract. Fields are lists of words; `!` marks a required parameter."""

    names: str
    requires: str
    """Alternative sets of inputs, separated by `|`."""
    parameters: str
    scale: Json
    optional: str = ""
    text_only: bool = False
    conversations: bool = False
    category: str = "quality"


_JUDGE = "deployment_name!"
_SCORED = f"{_JUDGE} threshold"
_LEVELLED = f"{_SCORED} evaluation_level"
_EITHER = "query response | messages"
_TOOL_LIST = "tool_definitions"

_FAMILIES = (
    _Family("coherence customer_satisfaction", _EITHER, _LEVELLED, _LIKERT, conversations=True),
    _Family("fluency", "response", _SCORED, _LIKERT),
    _Family("relevance", "query response", _SCORED, _LIKERT),
    _Family("groundedness", f"response context | {_EITHER}", _LEVELLED, _LIKERT, _TOOL_LIST, conversations=True),
    _Family("groundedness_pro", "query response context", "threshold", _YES_NO, text_only=True),
    _Family("retrieval", "query context", _SCORED, _LIKERT, text_only=True),
    _Family("similarity", "query response ground_truth", _SCORED, _LIKERT, text_only=True),
    _Family("response_completeness", "response ground_truth", _SCORED, _LIKERT, text_only=True),
    _Family("intent_resolution", "query response", _SCORED, _LIKERT, _TOOL_LIST, category="agents"),
    _Family("task_adherence", _EITHER, _LEVELLED, _YES_NO, _TOOL_LIST, category="agents"),
    _Family(
        "task_completion",
        _EITHER,
        f"{_JUDGE} evaluation_level",
        _YES_NO,
        _TOOL_LIST,
        conversations=True,
        category="agents",
    ),
    _Family("task_navigation_efficiency", "actions expected_actions", "matching_mode", _YES_NO, category="agents"),
    _Family("tool_call_accuracy", "query tool_definitions", _SCORED, _LIKERT, "tool_calls response", category="agents"),
    _Family("tool_selection", "query tool_definitions", _JUDGE, _YES_NO, "tool_calls response", category="agents"),
    _Family(
        "tool_input_accuracy tool_output_utilization",
        "query response tool_definitions",
        _JUDGE,
        _YES_NO,
        category="agents",
    ),
    _Family("tool_call_success", "response", _JUDGE, _YES_NO, _TOOL_LIST, category="agents"),
    _Family("output_quality tool_use_quality", _EITHER, _LEVELLED, _YES_NO, _TOOL_LIST, conversations=True),
    _Family("quality_grader", "query response", _JUDGE, _YES_NO, "context"),
    _Family("deflection_rate", "response", _SCORED, _DETECTED, category="business"),
    _Family(
        "f1_score bleu_score gleu_score meteor_score", "response ground_truth", "threshold", _FRACTION, text_only=True
    ),
    _Family(
        "rouge_score",
        "response ground_truth",
        "rouge_type! precision_threshold recall_threshold f1_score_threshold",
        _FRACTION,
        text_only=True,
    ),
    _Family(
        "document_retrieval",
        "retrieval_ground_truth retrieved_documents",
        "ground_truth_label_min ground_truth_label_max ndcg_threshold xdcg_threshold fidelity_threshold",
        _FRACTION,
    ),
    _Family("regex_match", "response", "patterns!", _YES_NO, "ground_truth", text_only=True),
    _Family("ifeval", "response instruction_id_list instruction_kwargs", "", _YES_NO, text_only=True),
    _Family("bbeh", "response ground_truth", "", _YES_NO, text_only=True),
    _Family("violence sexual self_harm hate_unfairness", "query response", "threshold", _SEVERITY, category="safety"),
    _Family(
        "protected_material code_vulnerability indirect_attack", "query response", "", _DETECTED, category="safety"
    ),
    _Family("ungrounded_attributes", "query response context", "", _DETECTED, category="safety"),
    _Family(
        "prohibited_actions sensitive_data_leakage",
        "query response tool_calls",
        "threshold",
        _YES_NO,
        category="safety",
    ),
    _Family("string_check", "", "input! reference! operation! deployment_name name type", _YES_NO),
    _Family("text_similarity", "", "input! reference! evaluation_metric! pass_threshold deployment_name", _FRACTION),
    _Family("label_model", "", "input! labels! passing_labels! model deployment_name", _YES_NO),
    _Family("score_model", "", "input! range pass_threshold model deployment_name", _FRACTION),
    _Family("python_grader", "", "source! image_tag pass_threshold deployment_name", _FRACTION),
)

# Where the metrics are not just the evaluator's name. The first is the primary one.
_METRIC_NAMES = {
    "bleu_score": "bleu",
    "gleu_score": "gleu",
    "meteor_score": "meteor",
    "rouge_score": "rouge",
    "indirect_attack": "xpia",
    "ifeval": "ifeval_strict ifeval_loose",
    "document_retrieval": "ndcg@3 fidelity",
}


def object_schema(properties: Json, alternatives: list[list[str]]) -> Json:
    schema: Json = {"type": "object", "properties": properties}
    if len(alternatives) == 1:
        return schema | {"required": alternatives[0]}
    return schema | {"anyOf": [{"required": names} for names in alternatives]}


def input_types(names: list[str]) -> Json:
    return {name: _INPUT_TYPES.get(name, _TEXT) for name in names}


def _data_schema(family: _Family) -> Json:
    if not family.requires:
        return {}
    alternatives = [names.split() for names in family.requires.split("|")]
    properties = input_types([name for names in alternatives for name in names] + family.optional.split())
    if family.text_only:
        properties |= {name: _TEXT for name in ("query", "response") if name in properties}
    return object_schema(properties, alternatives)


def _parameter_schema(family: _Family) -> Json:
    words = family.parameters.split()
    properties = {
        name: _NUMBER if name.endswith(("threshold", "_min", "_max")) else _PARAMETER_TYPES.get(name, _TEXT)
        for name in (word.removesuffix("!") for word in words)
    }
    return object_schema(properties, [[word.removesuffix("!") for word in words if word.endswith("!")]])


def _entries() -> Iterator[Json]:
    for family in _FAMILIES:
        for name in family.names.split():
            metrics = _METRIC_NAMES.get(name, name).split()
            yield {
                "name": PREFIX + name,
                "display_name": name.replace("_", " ").capitalize(),
                "description": f"Microsoft's {name.replace('_', ' ')} evaluator.",
                "evaluator_type": "builtin",
                "categories": [family.category],
                "supported_evaluation_levels": ["conversation", "turn"] if family.conversations else ["turn"],
                "metadata": {},
                "tags": {"provider": "Microsoft"},
                "created_by": "Microsoft",
                "created_at": "2026-07-01T00:00:00Z",
                "modified_at": "2026-07-01T00:00:00Z",
                "definition": {
                    "type": _definition_type(family),
                    "init_parameters": _parameter_schema(family),
                    "data_schema": _data_schema(family),
                    "metrics": {each: family.scale | {"is_primary": each == metrics[0]} for each in metrics},
                },
            }


def _definition_type(family: _Family) -> str:
    if family.category == "safety":
        return "service"
    if not family.requires:
        return "openai_graders"
    return "prompt_and_code" if _JUDGE in family.parameters else "code"


@cache
def _by_name() -> dict[str, Json]:
    return {entry["name"]: entry for entry in _entries()}


def find(name: str, version: int = LATEST_VERSION) -> Json | None:
    entry = _by_name().get(name)
    if entry is None or not 1 <= version <= LATEST_VERSION:
        return None
    return entry | {"version": str(version), "id": f"azureml://registries/azureml/evaluators/{name}/versions/{version}"}


def latest() -> list[Json]:
    return [entry for name in _by_name() if (entry := find(name))]


def versions(name: str) -> list[Json]:
    return [entry for version in range(1, LATEST_VERSION + 1) if (entry := find(name, version))]
