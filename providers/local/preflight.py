"""Deciding how each criterion will be graded, and refusing before any work starts what cannot be."""

import os
import re
from dataclasses import replace

from azeval.providers.local import evaluators
from azeval.providers.local.background import Table, WorkerConfig
from azeval.providers.local.errors import NotAvailableLocally, invalid, invalid_eval
from azeval.providers.local.grading import code, library, text
from azeval.providers.local.grading.cases import Criterion, Method, as_number
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json

_METHODS: dict[str, Method] = {
    "builtin.f1_score": "f1",
    "builtin.regex_match": "regex",
    "builtin.string_check": "string_check",
    "string_check": "string_check",
    **dict.fromkeys(library.CLASSES, "library"),
}
_ADD_MODEL = (
    "Add `local: {model: {endpoint: http://localhost:11434/v1, name: llama3.2}}` to azeval.yaml, with the address of "
    "any OpenAI-compatible server. `api_key_env` beside them names the variable that holds its key."
)
_ADD_AGENT = "Add `local: {agent: http://localhost:8088/responses}` to azeval.yaml; `azd ai agent run` serves it there."


def require_model(project: Project, purpose: str) -> None:
    model = project.options.settings.model
    if model is None:
        raise NotAvailableLocally(f"The local project needs a model {purpose}.", _ADD_MODEL)
    if model.api_key_env and not os.environ.get(model.api_key_env, "").strip():
        raise NotAvailableLocally(
            f"The local project needs a model {purpose}, and the environment variable that local.model.api_key_env "
            f"names in azeval.yaml, {model.api_key_env}, is not set.",
            f"Set {model.api_key_env} to the key, or remove `api_key_env` if the server needs none.",
        )


def worker_config(project: Project, table: Table, task_id: str) -> WorkerConfig:
    settings = project.options.settings
    config = WorkerConfig(
        directory=str(project.store.directory),
        table=table,
        id=task_id,
        clock_offset=project.clock_offset(),
        code_timeout_seconds=settings.code_timeout_seconds,
        deployments=project.options.deployments,
        answer_for_code=project.options.answer_for_code,
    )
    if settings.model is None:
        return config
    return replace(
        config,
        model_endpoint=settings.model.endpoint,
        model_name=settings.model.name,
        api_key_env=settings.model.api_key_env,
        max_tokens=settings.model.max_tokens,
        response_format=settings.model.response_format,
    )


def with_agent(project: Project, config: WorkerConfig, name: str, version: str | None) -> WorkerConfig:
    settings = project.options.settings
    version = version or settings.agent_versions(name)[-1]
    address = settings.agent_address(name, version)
    if address is None and settings.agent_address(name):
        raise NotAvailableLocally(
            f"The local project has no address for version {version} of agent '{name}'.",
            f'Add "{name}:{version}", or "{name}" for any other version, under `local.agents` in azeval.yaml.',
        )
    if address is None:
        raise NotAvailableLocally(f"The local project needs the address of agent '{name}'.", _ADD_AGENT)
    hosted = settings.agent_kind(name) == "hosted"
    return replace(config, agent_address=address, agent_version=version, agent_is_hosted=hosted)


def resolve(project: Project, declared: Json, level: str, *, of_responses: bool = False) -> Criterion:
    name = declared["name"]
    # One of OpenAI's own graders has no evaluator: its settings are on the criterion itself.
    evaluator = evaluators.of_criterion(project, declared) if declared["type"] == "azure_ai_evaluator" else None
    criterion = Criterion(
        name, declared["type"], declared["type"], _method(declared, evaluator, level), {}, declared, {}
    )
    if evaluator:
        criterion = replace(
            criterion,
            evaluator=evaluator["name"],
            definition=evaluator["definition"],
            parameters=declared.get("initialization_parameters") or {},
            mapping=declared.get("data_mapping") or {},
            ignores_direction=project.options.passed_ignores_direction and evaluator["evaluator_type"] == "custom",
        )
        if of_responses and not criterion.mapping and criterion.method != "code":
            criterion = replace(criterion, mapping=_response_mapping(criterion, level))
    if criterion.method == "skip":
        return criterion
    if level == "conversation" and "messages" not in criterion.mapping:
        message = f"Criterion '{name}' must map 'messages' at the conversation level."
        raise invalid_eval("MissingRequiredDataMapping", message)
    if problem := _problem(criterion):
        raise invalid(f"Criterion '{name}' {problem}")
    if criterion.needs_judge:
        _require_judge(project, criterion)
    return criterion


def check_code_mappings(criteria: list[Criterion]) -> None:
    """Every code evaluator of a run gets the same item, so a mapped name has one source."""
    sources: dict[str, str] = {}
    for criterion in [each for each in criteria if each.method == "code"]:
        for name, source in criterion.mapping.items():
            if (other := sources.setdefault(name, source)) != source:
                raise invalid(f"Code grader '{criterion.name}' maps '{name}' from {source}, and another from {other}.")


def refused_code(criteria: list[Criterion]) -> str | None:
    """Foundry creates such a run, and then fails it."""
    for criterion in criteria:
        if criterion.method == "code" and (reason := code.refusal(criterion.definition["code_text"])):
            return f"invalid_grader: The code of '{criterion.name}' was refused: {reason}."
    return None


def _response_mapping(criterion: Criterion, level: str) -> dict[str, str]:
    """What the service binds for a criterion on stored responses that maps nothing itself."""
    if level == "conversation":
        return {"messages": "{{item.messages}}"}
    declared = (criterion.definition.get("data_schema") or {}).get("properties") or {"query": {}, "response": {}}
    takes_messages = {name for name, schema in declared.items() if isinstance(schema, dict) and "anyOf" in schema}
    sources = {
        "query": "item.query_history_list" if "query" in takes_messages else "item.last_query_text",
        "response": "item.response" if "response" in takes_messages else "item.response_text",
        "tool_calls": "sample.tool_calls",
        "tool_definitions": "item.tool_definitions",
    }
    # Nothing provides any other required input, and each row's error then says so.
    names = [name for name in declared if name in sources]
    names += evaluators.missing_names(criterion.definition.get("data_schema"), set(names))
    return {name: f"{{{{{sources.get(name, f'item.{name}')}}}}}" for name in names}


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
    safety = evaluator and (evaluator["definition"]["type"] == "service" or "safety" in evaluator["categories"])
    why = "needs Microsoft's safety service" if safety else "is not one of the evaluators that it has"
    raise NotAvailableLocally(
        f"The local project cannot grade '{declared['name']}': {name} {why}.",
        "Run this eval on a Foundry project, or take that evaluator out.",
    )


def _require_judge(project: Project, criterion: Criterion) -> None:
    require_model(project, f"to judge '{criterion.name}'")
    if criterion.method == "library" and not library.is_installed():
        raise NotAvailableLocally(
            f"The local project grades {criterion.evaluator} with azure-ai-evaluation, which is not installed.",
            'Install the judges extra: in a clone of azeval, run pip install ".[judges]", '
            'or pipx install --force ".[judges]"',
        )
    model = project.options.settings.model
    if not criterion.deployment and not (model and model.name):
        raise invalid(f"Criterion '{criterion.name}' names no judge. Give it a 'deployment_name' parameter.")


def _problem(criterion: Criterion) -> str | None:
    parameters = criterion.parameters
    for key in ("threshold", "pass_threshold"):
        if parameters.get(key) is not None and as_number(parameters[key]) is None:
            return f"has a '{key}' that is not a number."
    match criterion.method:
        case "regex":
            return _pattern_problem(criterion)
        case "string_check" if not all(isinstance(parameters.get(key), str) for key in ("input", "reference")):
            return "needs text for 'input' and 'reference'."
        case "string_check" if str(parameters.get("operation")) not in text.OPERATIONS:
            return f"needs an 'operation', one of: {', '.join(text.OPERATIONS)}."
        case "rubric" if not criterion.mapping:
            return "maps nothing for the judge to read. Map 'response' or 'messages'."
        case "prompt" if not _has_pass_mark(criterion):
            return "has no pass mark. Give it a 'threshold' parameter, or give its metric a min_value and a max_value."
        case "code":
            return _syntax_problem(criterion.definition["code_text"])
    return None


def _has_pass_mark(criterion: Criterion) -> bool:
    scale, unset = criterion.scale, float("inf")
    bounded = scale.get("min_value") is not None and scale.get("max_value") is not None
    return bounded or scale.get("type") == "boolean" or criterion.threshold(unset) != unset


def _pattern_problem(criterion: Criterion) -> str | None:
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


def _syntax_problem(source: str) -> str | None:
    try:
        compile(source, "code_text", "exec")
    except (SyntaxError, ValueError) as error:
        return f"has code that does not compile: {error}."
    return None
