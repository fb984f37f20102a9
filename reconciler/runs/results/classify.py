"""What really happened to a row. The service can call a crashed agent or evaluator a completed row, or a failed one."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from azeval.reconciler.core.lenient_json import as_count, as_map, as_maps, as_number, as_text, error_text, last_said
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.answer_columns import HISTORY_COLUMN, as_from_a_target
from azeval.reconciler.kinds.evaluators.shipped.answers import tool_calls
from azeval.reconciler.kinds.evaluators.shipped.expectations import NOTHING_EXPECTED, failures
from azeval.reconciler.rows.summary import id_candidates
from azeval.schemas.comparison import ToolCall
from azeval.schemas.config import BUILTIN_PREFIX, EXPECTATIONS_PREFIX
from azeval.schemas.results import DimensionScore, EvaluatorPin, Outcome, Pins, Row, Scale, Verdict

ROW_COLUMN = "azeval_row"  # in a retry or a regrade: the row of the first run that this one stands for

_PRECEDENCE: tuple[Outcome, ...] = ("errored", "failed", "passed", "skipped")
_BROKEN = ("error", "errored", "failed")  # a status is about execution, never about the verdict
_INJECTED = frozenset(
    "response_id previous_response_id conversation_id agent_id agent_name agent_version trace_id span_id".split()  # noqa: SIM905
)
_IDENTITIES = {"traces": ("trace_id", "span_id"), "responses": ("response_id",)}
_VERDICTS = {"true": True, "false": False}
_STARTS_AS_JSON = re.compile(r"\s*[\[{]")
_NO_SCALE = Scale()
_UNDECLARED = EvaluatorPin(name="", evaluator=BUILTIN_PREFIX)
_ROUNDING = 1e-6
_STRING_ARGUMENTS_FIX = (
    "A hosted agent sends a tool call's arguments as text, which this evaluator refuses. "
    'Add `response: "{{sample.output_text}}"` under its `dataMapping`.'
)
_SKIPPED = Verdict(outcome="skipped", reason="The row expects nothing.", expects_nothing=True)


def combined(outcomes: Collection[Outcome]) -> Outcome:
    """A row passes only when something passed it, and nothing failed it or broke."""
    for outcome in _PRECEDENCE:
        if outcome in outcomes:
            return outcome
    return "errored"


def answer_column(pins: Pins) -> str | None:
    """The column of `Row.input` that holds the answer, where no target gives one."""
    if pins.has_target:
        return None
    mapped = (
        templates.column_of(pin.mapping.get(name)) for name in ("response", "messages") for pin in pins.evaluators
    )
    return next(filter(None, mapped), "response")


class Classifier:
    def __init__(self, pins: Pins, id_column: str | None = None) -> None:
        self._pins = {pin.name: pin for pin in pins.evaluators}
        self._expectations = [pin.name for pin in pins.evaluators if pin.evaluator.startswith(EXPECTATIONS_PREFIX)]
        self._has_target = pins.has_target
        self._answer_column = answer_column(pins)
        self._id_columns = id_candidates(id_column)
        untouched = pins.has_rows and self._answer_column
        injected = frozenset() if untouched else _INJECTED.difference(_IDENTITIES.get(pins.source, ()))
        self._added = injected | {ROW_COLUMN, HISTORY_COLUMN}

    def id_column_of(self, columns: Mapping[str, Any]) -> str | None:
        return next((name for name in self._id_columns if columns.get(name) not in (None, "")), None)

    def row(self, item: dict[str, Any]) -> Row:
        item = as_from_a_target(item)
        data, sample = as_map(item.get("datasource_item")), as_map(item.get("sample"))
        columns = {k: v for k, v in data.items() if not k.startswith("sample.") and k not in self._added}
        answer = (
            last_said(data.get(self._answer_column or ""), "assistant")
            or as_text(data.get("sample.output_text"))
            or last_said(data.get("sample.output_items") or sample.get("output"), "assistant")
        )
        results: dict[str, list[dict[str, Any]]] = {name: [] for name in self._pins}
        for result in as_maps(item.get("results")):
            results.setdefault(str(result.get("name")), []).append(result)
        error = _with_fix(error_text(sample.get("error") or data.get("sample.error")))
        verdicts = {name: _verdict(found, self._pins.get(name, _UNDECLARED), error) for name, found in results.items()}
        if not error:
            verdicts |= {name: _explained(verdicts[name], data) for name in self._expectations}
        outcome = combined([verdict.outcome for verdict in verdicts.values()])

        if not error and outcome in ("passed", "skipped") and str(item.get("status")).lower() in _BROKEN:
            error = f"The service gave the row the status `{item['status']}`, and no reason."
        if error and answer and outcome == "errored":
            error = None  # there was an answer, so the error is that of the evaluators with no verdict
        elif error:  # a verdict on an answer that never came says nothing about the agent
            outcome, verdicts = "errored", dict.fromkeys(verdicts, Verdict(outcome="errored", error=error))
        id_column = self.id_column_of(columns)
        call = sample if self._has_target else {}  # without a target, `sample` is a copy of some judge's call
        return Row(
            id=as_text(item.get("id")) or "",
            index=as_count(item.get("datasource_item_id")),
            key=as_text(columns[id_column]) if id_column else None,
            outcome=outcome,
            input=columns,
            answer=answer,
            tool_calls=_tool_calls(data),
            error=error,
            verdicts=verdicts,
            latency_ms=as_number(call.get("latency_ms")) or None,
            target_tokens=as_count(as_map(call.get("usage")).get("total_tokens")) or None,
            item=item,
        )


def _tool_calls(data: dict[str, Any]) -> list[ToolCall]:
    """Most rows hold only plain text, and the search for calls would take a third of the time to read them."""
    if not any(map(_is_structured, data.values())):
        return []
    return [ToolCall(name=call["name"], arguments=call["arguments"]) for call in tool_calls({}, data) or ()]


def _is_structured(value: Any) -> bool:
    return bool(_STARTS_AS_JSON.match(value)) if isinstance(value, str) else isinstance(value, list | dict)


def _verdict(results: Sequence[dict[str, Any]], pin: EvaluatorPin, row_error: str | None) -> Verdict:
    scale = pin.scale or _NO_SCALE
    results = _joined(results, scale)
    deciding = _deciding(results, scale)
    if not deciding:
        what = f"no `{scale.metric}` result" if results else "no result"
        return Verdict(outcome="errored", error=row_error or f"The evaluator returned {what}.")
    outcomes = [_outcome(result) for result in deciding]
    outcome = combined(outcomes)
    telling = deciding[outcomes.index(outcome)]
    reason = as_text(telling.get("reason"))
    if outcome == "errored":
        return Verdict(
            outcome=outcome, error=_error(telling) or row_error or reason or "The evaluator gave no verdict."
        )
    score = None if outcome == "skipped" else as_number(deciding[0].get("score"))
    threshold = as_number(deciding[0].get("threshold"))
    if outcome == "passed" and score is not None and (conflict := _contradiction(score, threshold, pin, scale)):
        outcome, reason = "failed", f"{conflict} {reason or ''}".strip()
    elif telling is not deciding[0] and not reason:
        reason = f"`{telling.get('metric')}` {outcome}."
    return Verdict(
        outcome=outcome,
        score=score,
        threshold=_declared_threshold(pin, scale) if threshold is None and score is not None else threshold,
        reason=reason,
        dimensions=[_dimension(entry) for entry in as_maps(as_map(telling.get("properties")).get("dimension_scores"))],
        metrics={str(each.get("metric")): as_number(each.get("score")) for each in results} if len(results) > 1 else {},
        off_scale=score is not None and not scale.holds(score),
    )


def _joined(results: Sequence[dict[str, Any]], scale: Scale) -> Sequence[dict[str, Any]]:
    """A custom evaluator can give its score and its verdict as two results. They are made one."""
    if len(results) < 2:
        return results
    sound = [result for result in results if not _is_broken(result)]
    scores = [result for result in sound if result.get("passed") is None and result.get("score") is not None]
    verdicts = [result for result in sound if result.get("passed") is not None and result.get("score") is None]
    if len(scores) != 1 or len(verdicts) != 1:
        return results
    metrics = [part.get("metric") for part in (*verdicts, *scores)]
    if len(set(scale.metrics).intersection(map(str, metrics))) > 1:  # two declared metrics, each lacking something
        return results
    joined = {key: value for part in (*scores, *verdicts) for key, value in part.items() if value is not None}
    joined["metric"] = next((metric for metric in metrics if metric in scale.metrics), metrics[0])
    return [joined, *(result for result in results if result is not scores[0] and result is not verdicts[0])]


def _deciding(results: Sequence[dict[str, Any]], scale: Scale) -> list[dict[str, Any]]:
    """The primary metric's result. With no primary, every metric must pass, and the first gives the score."""
    if scale.metric:
        if primary := [result for result in results if result.get("metric") == scale.metric]:
            return primary
        results = [result for result in results if result.get("metric") not in scale.metrics]
    if len(results) < 2:
        return list(results)
    # ROUGE declares one metric and returns three others, of which F1 sums up the rest.
    order = {name: index for index, name in enumerate((*scale.metrics, "rouge_f1_score"))}
    return sorted(results, key=lambda result: order.get(str(result.get("metric")), len(order)))


def _contradiction(score: float, threshold: float | None, pin: EvaluatorPin, scale: Scale) -> str | None:
    """Why a pass cannot stand. Foundry ignores `desirable_direction: decrease` when it judges a custom evaluator."""
    if pin.evaluator.startswith(BUILTIN_PREFIX) or pin.scale is None or not scale.direction_known:
        return None
    if threshold is None and scale.lower_is_better:
        threshold = _declared_threshold(pin, scale)
    said = f"The service passed the score {score:g}, but {'lower' if scale.lower_is_better else 'higher'} is better"
    if threshold is None or not scale.holds(threshold):
        return f"{said} and that is the worst score." if scale.lower_is_better and score == scale.worst else None
    shortfall = score - threshold if scale.lower_is_better else threshold - score
    return f"{said} and the threshold is {threshold:g}." if shortfall > _ROUNDING else None


def _declared_threshold(pin: EvaluatorPin, scale: Scale) -> float | None:
    """A code evaluator's result has none."""
    declared = as_number(pin.parameters.get("pass_threshold", pin.parameters.get("threshold", scale.threshold)))
    return declared if declared is not None and scale.holds(declared) else None


def _is_broken(result: Mapping[str, Any]) -> bool:
    return str(result.get("status")).lower() in ("error", "errored") or bool(_error(result))


def _outcome(result: Mapping[str, Any]) -> Outcome:
    status, score = str(result.get("status")).lower(), result.get("score")
    if _is_broken(result):
        return "errored"
    if status == "skipped" or result.get("label") == "not_applicable":
        return "skipped"
    passed = _VERDICTS.get(str(result.get("passed")).lower())
    if passed is None or str(score).lower() == "nan":  # a crashed judge scores NaN, which compares as a failure
        return "errored"
    return "passed" if passed else "failed"


def _error(result: Mapping[str, Any]) -> str | None:
    of_call, own = as_map(result.get("sample")).get("error"), result.get("error")
    return _with_fix(error_text(of_call) or error_text(own)) if of_call or own else None


def _with_fix(error: str | None) -> str | None:
    """The fix goes first, since lists cut long errors short."""
    if error and "must be a dictionary" in error and "arguments" in error.lower():
        return f"{_STRING_ARGUMENTS_FIX} The service said: {error}"
    return error


def _dimension(entry: Mapping[str, Any]) -> DimensionScore:
    applicable = str(entry.get("applicable")).lower() != "false"
    return DimensionScore(
        id=str(entry.get("id")),
        score=as_number(entry.get("score")) if applicable else None,
        weight=as_number(entry.get("weight")),
        applicable=applicable,
        reason=as_text(entry.get("reason")),
    )


def _explained(verdict: Verdict, row: dict[str, Any]) -> Verdict:
    """Adds why `azeval.expectations` gave its score. Foundry returns only the number, so the same code runs here.

    The outcome always follows the score, which the pinned version gave. `row` holds the answer too.
    """
    if verdict.score == NOTHING_EXPECTED:
        return _SKIPPED
    if verdict.outcome == "passed":
        return verdict
    try:
        reason = "; ".join(failures({}, row))
    except (ValueError, RecursionError) as error:
        return verdict.model_copy(update={"error": str(error)}) if verdict.outcome == "errored" else verdict
    return verdict.model_copy(update={"reason": reason}) if reason and verdict.outcome == "failed" else verdict
