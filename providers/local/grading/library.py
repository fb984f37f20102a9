"""Microsoft's judged built-ins, through the optional azure-ai-evaluation package."""

import copy
import importlib
from functools import cache, partialmethod
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from providers.local.catalog import PREFIX
from providers.local.errors import WorkError
from providers.local.grading.cases import Case, Criterion, Grader, Verdict, as_text, checked_score, not_applicable
from providers.local.remote import RETRIES, Remote, is_reasoning_model
from providers.local.store import Json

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


def is_installed() -> bool:
    try:
        return find_spec(_PACKAGE) is not None
    except ModuleNotFoundError:
        return False


def library_grader(criterion: Criterion, remote: Remote, level: str) -> Grader:
    name = criterion.evaluator.removeprefix(PREFIX)
    _limit_retries()
    kind = getattr(importlib.import_module(f"{_PACKAGE}._evaluators._{name}"), CLASSES[criterion.evaluator])
    accepted = criterion.definition["data_schema"]["properties"]
    boolean = criterion.scale["type"] == "boolean"
    low, high = (0, 1) if boolean else (1, 5)
    # The package has no prompts for a whole conversation. A task is judged at its end, a quality at every turn.
    every_turn = level == "conversation" and name != "task_completion"

    def judge(inputs: Json) -> tuple[float | None, str]:
        model = remote.model_for(criterion.deployment)
        # Always a key: without one, the package would look for a key or an Azure sign-in of its own.
        config = {"type": "openai", "base_url": remote.endpoint, "model": model, "api_key": remote.api_key or "unused"}
        # Its evaluators keep state between calls, so rows do not share one.
        answer = kind(config, is_reasoning_model=is_reasoning_model(model))(**copy.deepcopy(inputs))
        details, reason = answer.get(f"{name}_properties") or {}, as_text(answer.get(f"{name}_reason") or "")
        if details.get("sample_output"):
            remote.count(model, details)
        if answer.get(f"{name}_status") == "skipped":
            return None, reason
        score = checked_score(answer.get(f"{name}_score"), low, high)
        if score == low and '\\"score\\"' not in details.get("sample_output", ""):
            # The package puts the lowest score where the judge gave none.
            raise WorkError(f"The judge gave no score: {remote.excerpt(details.get('sample_output', ''))}")
        return score, reason

    def grade(case: Case) -> Verdict:
        inputs = {key: value for key, value in case.inputs.items() if key in accepted and value != []}
        turns = _turns(inputs.pop("messages")) if "messages" in inputs else [{}]
        judged = [judge(inputs | turn) for turn in (turns if every_turn else turns[-1:])]
        scored = [(score, reason) for score, reason in judged if score is not None]
        if not scored:
            return not_applicable(judged[0][1])
        return criterion.verdict(fmean(score for score, _ in scored), 1 if boolean else 3, min(scored)[1])

    return grade


def _turns(messages: Any) -> list[Json]:
    """Each answer in a conversation, with all that was said before it as the query."""
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise WorkError("'messages' must be a list of messages.")
    messages = [_with_parts(message) for message in messages]
    asked = [index for index, message in enumerate(messages) if message.get("role") == "user"]
    turns = [
        {"query": messages[: start + 1], "response": messages[start + 1 : end]}
        for start, end in zip(asked, [*asked[1:], len(messages)], strict=False)
        if end > start + 1
    ]
    if not turns:
        raise WorkError("The conversation has no answer to grade.")
    return turns


def _with_parts(message: Json) -> Json:
    if message.get("role") in ("user", "assistant") and isinstance(message.get("content"), str):
        return message | {"content": [{"type": "text", "text": message["content"]}]}
    return message


@cache
def _limit_retries() -> None:
    """The package has no setting for this, and would spend six minutes on every row when a model keeps failing."""
    prompty = importlib.import_module(f"{_PACKAGE}._legacy.prompty").AsyncPrompty
    prompty._send_with_retries = partialmethod(prompty._send_with_retries, max_retries=RETRIES)
