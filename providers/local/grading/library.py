"""Microsoft's judged built-ins, through the optional azure-ai-evaluation package."""

import copy
import importlib
import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from azeval.providers.local.catalog import PREFIX
from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading.cases import (
    Case,
    Criterion,
    Grader,
    Verdict,
    as_text,
    checked_score,
    not_applicable,
)
from azeval.providers.local.grading.judges import REASON, whole_numbers
from azeval.providers.local.grading.messages import is_text, parts_of, turns_of
from azeval.providers.local.inference import Inference, object_of
from azeval.providers.local.store import Json

CLASSES = {
    "builtin.coherence": "CoherenceEvaluator",
    "builtin.fluency": "FluencyEvaluator",
    "builtin.groundedness": "GroundednessEvaluator",
    "builtin.intent_resolution": "IntentResolutionEvaluator",
    "builtin.relevance": "RelevanceEvaluator",
    "builtin.response_completeness": "ResponseCompletenessEvaluator",
    "builtin.retrieval": "RetrievalEvaluator",
    "builtin.similarity": "SimilarityEvaluator",
    "builtin.task_adherence": "TaskAdherenceEvaluator",
    "builtin.task_completion": "_TaskCompletionEvaluator",
    "builtin.tool_call_accuracy": "ToolCallAccuracyEvaluator",
    "builtin.tool_call_success": "_ToolCallSuccessEvaluator",
    "builtin.tool_input_accuracy": "_ToolInputAccuracyEvaluator",
    "builtin.tool_output_utilization": "_ToolOutputUtilizationEvaluator",
    "builtin.tool_selection": "_ToolSelectionEvaluator",
}
_PACKAGE = "azure.ai.evaluation"
_ASK: ContextVar[Callable[[list[Json]], Json]] = ContextVar("ask")


def is_installed() -> bool:
    try:
        return find_spec(_PACKAGE) is not None
    except ModuleNotFoundError:
        return False


def library_grader(criterion: Criterion, inference: Inference, level: str) -> Grader:
    name = criterion.evaluator.removeprefix(PREFIX)
    _redirect_requests()
    kind = getattr(importlib.import_module(f"{_PACKAGE}._evaluators._{name}"), CLASSES[criterion.evaluator])
    accepted = criterion.definition["data_schema"]["properties"]
    low, high, pass_mark = (1, 5, 3) if criterion.scale["max_value"] == 5 else (0, 1, 1)
    schema = object_of(
        reason=REASON,
        score={"anyOf": [whole_numbers(low, high), {"type": "null"}]},
        status={"type": "string", "enum": ["completed", "skipped"]},
    )
    # The package has no prompts for a whole conversation. A task is judged at its end, a quality at every turn.
    every_turn = level == "conversation" and name != "task_completion"

    def ask(messages: list[Json]) -> Json:
        output = inference.ask_for_json(criterion.deployment, messages, schema)
        if output.get("score") is None and output.get("status") == "skipped":
            return output
        checked_score(output.get("score"), low, high)  # The package would put the lowest score in its place.
        return output | {"status": "completed"}  # A small model calls a row skipped even as it scores it.

    def judge(inputs: Json) -> tuple[float | None, str]:
        _ASK.set(ask)
        # Always a key: without one, the package would look for a key or an Azure sign-in of its own.
        config = {"type": "openai", "base_url": inference.endpoint, "model": "unused", "api_key": "unused"}
        # Its evaluators keep state between calls, so rows do not share one.
        result = kind(config)(**copy.deepcopy(inputs))
        reason = as_text(result.get(f"{name}_reason") or "")
        if result.get(f"{name}_status") == "skipped":
            return None, reason
        return checked_score(result.get(f"{name}_score"), low, high), reason

    def grade(case: Case) -> Verdict:
        inputs = {key: value for key, value in case.inputs.items() if key in accepted and value != []}
        inputs |= {key: _readable(inputs[key]) for key in ("query", "response", "messages") if key in inputs}
        turns = _turns(inputs.pop("messages")) if "messages" in inputs else [{}]
        judged = [judge(inputs | turn) for turn in (turns if every_turn else turns[-1:])]
        scored = [(score, reason) for score, reason in judged if score is not None]
        if not scored:
            return not_applicable(judged[0][1])
        return criterion.verdict(fmean(score for score, _ in scored), pass_mark, min(scored)[1])

    return grade


def _turns(messages: Any) -> list[Json]:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise WorkError("'messages' must be a list of messages.")
    turns = [{"query": query, "response": response} for query, response in turns_of(messages)]
    if not turns:
        raise WorkError("The conversation has no answer to grade.")
    return turns


def _readable(value: Any) -> Any:
    """The package reads what users and assistants say only from parts of the type `text`."""
    if isinstance(value, list):
        return [_readable(message) for message in value]
    if not isinstance(value, dict) or value.get("role") not in ("user", "assistant"):
        return value
    parts = [{"type": "text", "text": part["text"]} if is_text(part) else part for part in parts_of(value)]
    return value | {"content": parts}


@cache
def _redirect_requests() -> None:
    """Sends the package's prompts through `Inference`, which gives every judge the same limits, errors and counts."""
    from openai.types.chat import ChatCompletion

    async def send(_prompty: object, params: Json, **_: object) -> ChatCompletion:
        message = {"role": "assistant", "content": json.dumps(_ASK.get()(params["messages"]))}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return ChatCompletion.model_validate(
            {"id": "", "object": "chat.completion", "created": 0, "model": "", "choices": [choice]}
        )

    importlib.import_module(f"{_PACKAGE}._legacy.prompty").AsyncPrompty._send_with_retries = send
