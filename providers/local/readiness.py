"""Deciding how each criterion will be graded, and refusing before any work starts what cannot be."""

import os
import re

from providers.local.background import Order, Table
from providers.local.errors import ApiError, invalid, invalid_eval
from providers.local.grading import library, text
from providers.local.grading.cases import Criterion, Method, as_number
from providers.local.project import Project
from providers.local.store import Json

_METHODS: dict[str, Method] = {
    "builtin.f1_score": "f1",
    "builtin.regex_match": "regex",
    "builtin.string_check": "string_check",
    "string_check": "string_check",
    **dict.fromkeys(library.CLASSES, "library"),
}
_MODEL_LINES = """\
local:
  model:
    endpoint: http://localhost:11434/v1  # Ollama, llama.cpp, Azure OpenAI's /openai/v1, ...
    name: llama3.2
    # api_key_env: OPENAI_API_KEY"""
_AGENT_LINES = """\
local:
  agent: http://localhost:8088/responses  # where `azd ai agent run` serves it"""


def unsupported(message: str) -> ApiError:
    return ApiError(400, "NotAvailableLocally", message)


def require_model(project: Project, purpose: str) -> None:
    model = project.options.settings.model
    if model is None:
        raise unsupported(f"The local project needs a model {purpose}. Add to azeval.yaml:\n\n{_MODEL_LINES}")
    if model.api_key_env and not os.environ.get(model.api_key_env, "").strip():
        raise unsupported(
            f"The local project needs a model {purpose}, and the environment variable that local.model.api_key_env "
            f"names in azeval.yaml, {model.api_key_env}, is not set."
        )


def agent_address(project: Project, name: str) -> str:
    address = project.options.settings.agents.get(name, project.options.settings.agent)
    if address is None:
        raise unsupported(
            f"The local project needs the address of agent '{name}'. Add to azeval.yaml:\n\n{_AGENT_LINES}"
        )
    return address


def order_for(project: Project, table: Table, task_id: str, agent: str | None = None) -> Order:
    settings, model = project.options.settings, project.options.settings.model
    return Order(
        directory=str(project.store.directory),
        table=table,
        id=task_id,
        clock_offset=project.clock_offset(),
        code_timeout_seconds=settings.code_timeout_seconds,
        deployments=project.options.deployments,
        agent_address=agent,
        model_endpoint=model.endpoint if model else None,
        model_name=model.name if model else None,
        api_key_env=model.api_key_env if model else None,
    )


def resolve(project: Project, declared: Json, evaluator: Json | None, level: str) -> Criterion:
    """`evaluator` is None for one of OpenAI's own graders, whose settings are on the criterion itself."""
    name = declared["name"]
    criterion = Criterion(
        name=name,
        type=declared["type"],
        evaluator=evaluator["name"] if evaluator else declared["type"],
        method=_method(declared, evaluator, level),
        definition=evaluator["definition"] if evaluator else {},
        parameters=(declared.get("initialization_parameters") or {}) if evaluator else declared,
        mapping=(declared.get("data_mapping") or {}) if evaluator else {},
    )
    if criterion.method == "skip":
        return criterion
    if level == "conversation" and "messages" not in criterion.mapping:
        message = f"Criterion '{name}' must map 'messages' at the conversation level."
        raise invalid_eval("MissingRequiredDataMapping", message)
    if fault := _fault(criterion):
        raise invalid(f"Criterion '{name}' {fault}")
    if criterion.needs_judge:
        _require_judge(project, criterion)
    return criterion


def _method(declared: Json, evaluator: Json | None, level: str) -> Method:
    if level not in (evaluator["supported_evaluation_levels"] if evaluator else ["turn"]):
        return "skip"
    name = evaluator["name"] if evaluator else declared["type"]
    if evaluator is None or evaluator["evaluator_type"] == "builtin":
        if name in _METHODS:
            return _METHODS[name]
    else:
        match evaluator["definition"]:
            case {"type": "code", "code_text": _}:
                return "code"
            case {"type": "prompt"}:
                return "prompt"
            case {"type": "rubric", "dimensions": dimensions} if all(
                each.get("allowed") is None for each in dimensions
            ):
                return "rubric"
    safety = evaluator and "safety" in evaluator["categories"]
    why = "needs Microsoft's safety service" if safety else "is not one of the evaluators that it has"
    raise unsupported(
        f"The local project cannot grade '{declared['name']}': {name} {why}. "
        "Run this eval on a Foundry project, or take that evaluator out."
    )


def _require_judge(project: Project, criterion: Criterion) -> None:
    require_model(project, f"to judge '{criterion.name}'")
    if criterion.method == "library" and not library.is_installed():
        raise unsupported(
            f"The local project grades {criterion.evaluator} with azure-ai-evaluation, which is not installed. "
            'Install the judges extra: in a clone of azeval, run pip install ".[judges]"'
        )
    model = project.options.settings.model
    if not criterion.deployment and not (model and model.name):
        raise invalid(f"Criterion '{criterion.name}' names no judge. Give it a 'deployment_name' parameter.")


def _fault(criterion: Criterion) -> str | None:
    parameters = criterion.parameters
    for key in ("threshold", "pass_threshold"):
        if parameters.get(key) is not None and as_number(parameters[key]) is None:
            return f"has a '{key}' that is not a number."
    match criterion.method:
        case "regex":
            return _pattern_fault(criterion)
        case "string_check" if not all(isinstance(parameters.get(key), str) for key in ("input", "reference")):
            return "needs text for 'input' and 'reference'."
        case "string_check" if str(parameters.get("operation")) not in text.OPERATIONS:
            return f"needs an 'operation', one of: {', '.join(text.OPERATIONS)}."
        case "rubric" if not criterion.mapping:
            return "maps nothing for the judge to read. Map 'response' or 'messages'."
        case "prompt" if not _has_pass_mark(criterion):
            return "has no pass mark. Give it a 'threshold' parameter, or give its metric a min_value and a max_value."
        case "code":
            return _syntax_fault(criterion.definition["code_text"])
    return None


def _has_pass_mark(criterion: Criterion) -> bool:
    scale, unset = criterion.scale, float("inf")
    bounded = scale.get("min_value") is not None and scale.get("max_value") is not None
    return bounded or scale.get("type") == "boolean" or criterion.threshold(unset) != unset


def _pattern_fault(criterion: Criterion) -> str | None:
    patterns = text.patterns_of(criterion)
    if not patterns or not all(pattern and isinstance(pattern, str) for pattern in patterns):
        return "needs 'patterns': one or more regular expressions."
    for pattern in patterns:
        if text.GROUND_TRUTH in pattern and "ground_truth" not in criterion.mapping:
            return f"uses {text.GROUND_TRUTH} in a pattern, but does not map 'ground_truth'."
        try:
            re.compile(pattern.replace(text.GROUND_TRUTH, "x"))
        except (re.error, OverflowError) as error:
            return f"has a pattern that is not a regular expression, {pattern}: {error}."
    return None


def _syntax_fault(source: str) -> str | None:
    try:
        compile(source, "code_text", "exec")
    except (SyntaxError, ValueError) as error:
        return f"has code that does not compile: {error}."
    return None
