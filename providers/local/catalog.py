"""The built-in evaluators and their contracts, after Microsoft's published registry of July 2026."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from azeval.providers.local.store import Json

PREFIX = "builtin."
LATEST_VERSION = 30
"""Every version up to this one exists, with one contract, so that a pin written for Foundry resolves."""


def object_schema(properties: Json, alternatives: list[list[str]]) -> Json:
    """`alternatives` are the sets of required names, of which one must be complete."""
    schema: Json = {"required": [], "type": "object", "properties": properties}
    if len(alternatives) == 1:
        return schema | {"required": alternatives[0]}
    return schema | {"anyOf": [{"required": names} for names in alternatives]}


def metric(kind: str, low: float | None = None, high: float | None = None, better: str = "increase") -> Json:
    return {"type": kind, "desirable_direction": better, "min_value": low, "max_value": high}


def _list_of(entry: Json, **limits: int) -> Json:
    return {"type": "array", "items": entry, **limits}


def _record(**properties: Json) -> Json:
    return object_schema(properties, [list(properties)])


def _one_of(words: str) -> Json:
    return {"type": "string", "enum": words.split()}


def _steps(low: float, high: float, step: float) -> Json:
    return {"type": "number", "minimum": low, "maximum": high, "multipleOf": step}


_TEXT: Json = {"type": "string"}
_NUMBER: Json = {"type": "number"}
_INTEGER: Json = {"type": "integer"}
_OBJECT: Json = {"type": "object"}
_TOOLS: Json = {"anyOf": [_OBJECT, _list_of(_OBJECT)]}
_CHAT = _list_of(_record(content=_TEXT, role=_one_of("system user assistant")))

# A field is written `name` or `name:type`. Without a type it takes the one under its own name, or else it is text.
_TYPES: dict[str, Json] = {
    "chat": {"anyOf": [_TEXT, _list_of(_OBJECT)]},
    "number": _NUMBER,
    "integer": _INTEGER,
    "positive": _NUMBER | {"minimum": 0},
    "tenths": _steps(0, 1, 0.1),
    "0-1": _steps(0, 1, 1),
    "0-5": _steps(0, 5, 1),
    "0-7": _steps(0, 7, 1),
    "1-5": _steps(1, 5, 1),
    "prompt": _CHAT,
    "long_prompt": _CHAT | {"minItems": 2},
    "tools_or_text": {"anyOf": [_TEXT, _OBJECT, _list_of(_OBJECT)]},
    "messages": _list_of(_OBJECT),
    "tool_calls": _TOOLS,
    "tool_definitions": _TOOLS,
    "labels": _list_of(_TEXT),
    "passing_labels": _list_of(_TEXT),
    "expected_actions": {"anyOf": [_list_of(_TEXT), {"type": "array", "prefixItems": [_list_of(_TEXT), _OBJECT]}]},
    "retrieval_ground_truth": _list_of(_record(document_id=_TEXT, query_relevance_label=_INTEGER)),
    "retrieved_documents": _list_of(_record(document_id=_TEXT, relevance_score=_NUMBER)),
    "patterns": _list_of(_TEXT, minItems=1),
    "range": _list_of(_NUMBER, minItems=2, maxItems=2),
    "operation": _one_of("eq ne like ilike"),
    "matching_mode": _one_of("exact_match in_order_match any_order_match"),
    "rouge_type": _one_of("rouge1 rouge2 rouge3 rouge4 rouge5 rougeL"),
    "evaluation_metric": _one_of("fuzzy_match cosine"),
}

_LIKERT = metric("ordinal", 1.0, 5.0)
_FRACTION = metric("continuous", 0.0, 1.0)
_YES_NO = metric("boolean")
_BOUNDED_YES_NO = metric("boolean", 0.0, 1.0)
_ZERO_OR_ONE = metric("ordinal", 0.0, 1.0)
_DETECTED = metric("boolean", better="decrease")
_SEVERITY = metric("ordinal", 0.0, 7.0, "decrease")


@dataclass(frozen=True)
class _Family:
    """Evaluators with one contract."""

    names: str
    inputs: str
    """Alternative sets of required inputs, separated by `|`, and then the optional ones after `+`."""
    parameters: str
    """Written like `inputs`."""
    scale: Json
    categories: str = "quality"
    type: str = "code"
    conversations: bool = False


_JUDGE = "deployment_name"
_SCORED = f"{_JUDGE} + threshold:1-5"
_LEVELLED = f"{_SCORED} evaluation_level"
_TURN = "query:chat response:chat"
_EITHER = f"{_TURN} | messages"
_TOOL_USE = "query:chat tool_definitions + tool_calls response:chat"
_OVERLAP = "ground_truth response"
_BOTH, _SAFETY = "quality agents", "safety agents"

_FAMILIES = (
    _Family("coherence", _EITHER, _LEVELLED, _LIKERT, _BOTH, conversations=True),
    _Family("customer_satisfaction", _EITHER, _LEVELLED, _LIKERT, "agents business", conversations=True),
    _Family("fluency", "response", _SCORED, _LIKERT, _BOTH),
    _Family("relevance", _TURN, _SCORED, _LIKERT, _BOTH),
    _Family(
        "groundedness",
        f"response:chat context | {_EITHER} + tool_definitions:tools_or_text",
        _LEVELLED,
        _LIKERT,
        _BOTH,
        conversations=True,
    ),
    _Family("retrieval", "query context", _SCORED, _LIKERT),
    _Family("similarity", "query response ground_truth", _SCORED, _LIKERT),
    _Family("response_completeness", _OVERLAP, _SCORED, _LIKERT),
    _Family("intent_resolution", f"{_TURN} + tool_definitions", _SCORED, _LIKERT, "agents quality"),
    _Family("task_adherence", f"{_EITHER} + tool_definitions", _LEVELLED, _YES_NO, "agents"),
    _Family(
        "task_completion",
        f"{_EITHER} + tool_definitions",
        f"{_JUDGE} + evaluation_level",
        _BOUNDED_YES_NO,
        "agents business",
        conversations=True,
    ),
    _Family("task_navigation_efficiency", "actions:chat expected_actions", "+ matching_mode", _YES_NO),
    _Family("tool_call_accuracy", _TOOL_USE, _SCORED, _LIKERT, "agents"),
    _Family("tool_selection", _TOOL_USE, _JUDGE, _ZERO_OR_ONE, "agents"),
    _Family("tool_input_accuracy", f"{_TURN} tool_definitions", _JUDGE, _BOUNDED_YES_NO, "agents"),
    _Family("tool_output_utilization", f"{_TURN} tool_definitions", _JUDGE, _ZERO_OR_ONE, "agents"),
    _Family("tool_call_success", "response:chat + tool_definitions", _JUDGE, _BOUNDED_YES_NO, "agents"),
    # These two are newer than the registry, and follow Microsoft's documentation.
    _Family(
        "output_quality tool_use_quality",
        f"{_EITHER} + tool_definitions",
        f"{_JUDGE} + threshold:number evaluation_level",
        _YES_NO,
        conversations=True,
    ),
    _Family("quality_grader", f"{_TURN} + context", _JUDGE, _ZERO_OR_ONE, _BOTH),
    _Family(
        "deflection_rate",
        "response:chat",
        f"{_JUDGE} + threshold:0-1",
        metric("boolean", 0.0, 1.0, "decrease"),
        "business",
    ),
    _Family("f1_score bleu_score gleu_score meteor_score", _OVERLAP, "+ threshold:tenths", _FRACTION),
    _Family(
        "rouge_score",
        _OVERLAP,
        "rouge_type + f1_score_threshold:tenths precision_threshold:tenths recall_threshold:tenths",
        _FRACTION,
    ),
    _Family(
        "document_retrieval",
        "retrieval_ground_truth retrieved_documents",
        "+ ground_truth_label_min:integer ground_truth_label_max:integer ndcg_threshold:number xdcg_threshold:number "
        "fidelity_threshold:number top1_relevance_threshold:number top3_max_relevance_threshold:number "
        "total_retrieved_documents_threshold:integer total_ground_truth_documents_threshold:integer",
        _FRACTION,
    ),
    _Family("regex_match", "response + ground_truth", "patterns", _YES_NO),
    _Family("ifeval", "response instruction_id_list instruction_kwargs", "", _YES_NO),
    _Family("bbeh", "response ground_truth", "", _YES_NO),
    _Family("groundedness_pro", "query response context", "+ threshold:1-5", _YES_NO, type="service"),
    _Family(
        "violence sexual self_harm hate_unfairness", "query response", "+ threshold:0-7", _SEVERITY, _SAFETY, "service"
    ),
    _Family(
        "protected_material code_vulnerability indirect_attack", "query response", "", _DETECTED, _SAFETY, "service"
    ),
    _Family("ungrounded_attributes", "query response context", "", _DETECTED, _SAFETY, "service"),
    _Family(
        "prohibited_actions sensitive_data_leakage",
        "query response tool_calls",
        "+ threshold:0-5",
        _YES_NO,
        _BOTH,
        "service",
    ),
    _Family("string_check", "", "name input reference type operation", _YES_NO, type="openai_graders"),
    _Family(
        "text_similarity",
        "",
        "name input reference type evaluation_metric pass_threshold:tenths",
        _FRACTION,
        type="openai_graders",
    ),
    _Family(
        "label_model",
        "",
        f"{_JUDGE} model name input:prompt type labels passing_labels",
        _YES_NO,
        type="openai_graders",
    ),
    _Family(
        "score_model",
        "",
        f"{_JUDGE} model name input:long_prompt type range pass_threshold:positive",
        _FRACTION,
        type="openai_graders",
    ),
    _Family(
        "python_grader", "", "type source name + image_tag pass_threshold:positive", _FRACTION, type="openai_graders"
    ),
)

# Where the metrics are not just the evaluator's name. None is marked as the primary one.
_METRIC_NAMES = {
    "bleu_score": "bleu",
    "gleu_score": "gleu",
    "meteor_score": "meteor",
    "rouge_score": "rouge",
    "text_similarity": "similarity",
    "indirect_attack": "xpia xpia_manipulated_content xpia_intrusion xpia_information_gathering",
    "ifeval": "ifeval_strict ifeval_loose",
}


def fields_schema(fields: str) -> Json:
    """The JSON Schema of fields written as in `_Family.inputs`."""
    required, _, optional = fields.partition("+")
    properties = {}
    for field in [*required.replace("|", " ").split(), *optional.split()]:
        name, _, kind = field.partition(":")
        properties[name] = _TYPES[kind] if kind else _TYPES.get(name, _TEXT)
    alternatives = [[field.partition(":")[0] for field in names.split()] for names in required.split("|")]
    return object_schema(properties, alternatives)


def _entries() -> Iterator[Json]:
    for family in _FAMILIES:
        for name in family.names.split():
            yield {
                "name": PREFIX + name,
                "display_name": name.replace("_", " ").capitalize(),
                "description": f"Microsoft's {name.replace('_', ' ')} evaluator.",
                "evaluator_type": "builtin",
                "categories": family.categories.split(),
                "supported_evaluation_levels": ["conversation", "turn"] if family.conversations else ["turn"],
                "metadata": {"provider": "Microsoft"},
                "created_by": "azureml",
                "created_at": "2026-07-01T00:00:00.0000000+00:00",
                "definition": {
                    "type": family.type,
                    "code_text": None,
                    "init_parameters": fields_schema(family.parameters),
                    "data_schema": fields_schema(family.inputs),
                    "metrics": dict.fromkeys(_METRIC_NAMES.get(name, name).split(), family.scale),
                },
            }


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
