"""Grades with a function that takes columns as keywords, as azure-ai-evaluation would call it."""

import numbers
from typing import Any

from azeval.reconciler.kinds.evaluators.shipped.answers import answer_text, column, target_output, tool_calls

OLDER_KEYWORDS = {"question": "query", "answer": "response"}  # for a row with no column of that name


def grade_by_keywords(evaluator: Any, names: list[str], takes_rest: bool, sample: Any, item: dict[str, Any]) -> float:
    values = {**item, **(target_output(sample, item) or {})}
    values |= {"response": answer_text(sample, item), "tool_calls": tool_calls(sample, item)}
    for older, name in OLDER_KEYWORDS.items():
        if older in names and name not in names and column(values, older) is None:
            values[older] = column(values, name)
    given = {name: column(values, name) for name in names}
    keywords = {name: value for name, value in (values | given if takes_rest else given).items() if value is not None}
    return score_in(awaited(evaluator(**keywords)))


def awaited(result: Any) -> Any:
    """Runs a coroutine to its end. With no network, it has nothing to wait for."""
    if not hasattr(result, "__await__"):
        return result
    try:
        while True:
            result.send(None)
    except StopIteration as finished:
        return finished.value


def score_in(result: Any) -> float:
    """A number from 0 to 1: the result's verdict of pass or fail, or else its only number, or else its `score`."""
    fields = result if isinstance(result, dict) else {"score": result}
    fields = {str(key): value.item() if hasattr(value, "item") else value for key, value in fields.items()}  # numpy's
    scores = {key: float(value) for key, value in fields.items() if isinstance(value, numbers.Real)}
    scores = {key: value for key, value in scores.items() if not key.endswith("threshold")}
    if len(scores) > 1:
        named = ["score"] if "score" in scores else [key for key in scores if key.endswith("_score")]
        scores = {key: scores[key] for key in named}
    verdicts = [value for key, value in fields.items() if key.endswith("result") and value in ("pass", "fail")]
    if len(verdicts) == 1:  # its own threshold and direction decide
        return float(verdicts[0] == "pass")
    if len(scores) != 1:
        raise ValueError(f"The result must have one number, or one named `score`, and it is {result!r}")
    (score,) = scores.values()
    if not 0 <= score <= 1:
        raise ValueError(f"The score must be from 0 to 1, and it is {score:g}")
    return score
