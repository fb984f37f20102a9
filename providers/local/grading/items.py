"""Grading one row with every criterion, and writing that up as an output item."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from azeval.providers.local.background import WorkerConfig
from azeval.providers.local.errors import WorkError
from azeval.providers.local.evaluators import missing_names
from azeval.providers.local.grading import code, judges, library, text
from azeval.providers.local.grading.cases import Case, Criterion, Grader, Verdict, not_applicable
from azeval.providers.local.grading.targets import Target, TargetOutput
from azeval.providers.local.inference import JUDGE_ROLE, Inference, metered
from azeval.providers.local.store import Json, encode

Outcome = Literal["errored", "failed", "passed", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("errored", "failed", "passed", "skipped")
"""A row counts as the first of these that any of its results is."""
_LONGEST_FIELD = 900_000  # The longest that Foundry was seen to keep. It cut one of 1,000,000 characters.
_CUT_FIELD = 1000


@dataclass(frozen=True)
class Item:
    position: int
    outcomes: dict[str, Outcome]
    """By criterion."""
    latency_ms: float | None
    text: str
    code_errors: dict[str, str]
    """By criterion, for those whose code gave no score."""

    @property
    def outcome(self) -> Outcome:
        return min(self.outcomes.values(), key=OUTCOMES.index)


class RowGrader:
    def __init__(
        self,
        run: Json,
        criteria: list[Criterion],
        config: WorkerConfig,
        inference: Inference,
        folder: Path,
        on_print: Callable[[str], None] | None = None,
    ) -> None:
        self._on_print = on_print
        self._run, self._config, self._inference, self._folder = run, config, inference, folder
        self._graders = [(criterion, self._grader(criterion)) for criterion in criteria]
        has_target = run["data_source"]["type"] == "azure_ai_target_completions"
        self.target = Target(run["data_source"], config, inference) if has_target else None

    def grade(self, position: int, row: Case) -> Item:
        error = None
        try:
            output = self.target.call(row.item) if self.target else TargetOutput(row.sample)
        except Exception as failure:
            output, error = TargetOutput({}), {"code": "TargetError", "message": self._inference.describe(failure)}
        case = replace(row, sample=output.sample)
        results = [
            _errored(criterion, error) if error else self._result(criterion, grader, case)
            for criterion, grader in self._graders
        ]
        sample: Json = {"error": error, "finish_reason": "", "input": [], "output": [], "usage": None, **output.details}
        if not self.target:  # Foundry puts a judge's call where the target's would be.
            calls = (each["sample"] for each in results if each.get("sample", {}).get("usage"))
            sample |= next(calls, {}) | {"error": None}
        shown = {} if row.unlisted else {f"sample.{key}": value for key, value in case.sample.items()}
        document = {
            "object": "eval.run.output_item",
            "id": str(position + 1),
            "run_id": self._run["id"],
            "eval_id": self._run["eval_id"],
            # This is about the row's execution. A wrong answer or an errored evaluator leaves it "completed".
            "status": "error" if error else "completed",
            "created_at": int(self._config.now()),
            "datasource_item_id": position,
            "datasource_item": _with_long_fields_cut(row.item | shown | output.identity),
            "sample": sample,
            "results": results,
        }
        outcomes = {result["name"]: _outcome(result) for result in results}
        code_errors = {
            each["name"]: each["sample"]["error"]["message"] for each in results if each["status"] == "error"
        }
        return Item(position, outcomes, output.details.get("latency_ms"), encode(document), code_errors)

    def _result(self, criterion: Criterion, grader: Grader, case: Case) -> Json:
        with metered(JUDGE_ROLE) as meter:
            try:
                verdict = grader(case if criterion.method == "skip" else _with_inputs(criterion, case))
                result = _graded(criterion, verdict)
            except Exception as failure:
                error = {"code": "FAILED_EXECUTION", "message": self._inference.describe(failure)}
                result = _errored(criterion, error)
                if criterion.method == "code" and isinstance(failure, code.CodeError):
                    # Foundry leaves out the exception's text. Here it is kept, for whoever is writing the code.
                    result = _errored(criterion, error | {"code": "ProviderGradingError"}) | {"status": "error"}
        if meter.usage:
            result["sample"] = result.get("sample", {}) | {"model": meter.model, "usage": meter.usage}
        if criterion.method == "code":
            result |= {"metric": criterion.name, "label": None, "threshold": None}
        return result

    def _grader(self, criterion: Criterion) -> Grader:
        level, seconds = self._run["evaluation_level"], self._config.code_timeout_seconds
        match criterion.method:
            case "f1":
                return text.f1_grader(criterion)
            case "regex":
                return text.regex_grader(criterion, seconds, self._folder)
            case "string_check":
                return text.string_grader(criterion)
            case "code":
                return code.code_grader(criterion, self._config, self._folder, self._on_print)
            case "rubric":
                return judges.rubric_grader(criterion, self._inference)
            case "prompt":
                return judges.prompt_grader(criterion, self._inference)
            case "library":
                return library.library_grader(criterion, self._inference, level)
            case "skip":
                return lambda _: not_applicable(f"{criterion.evaluator} does not support the {level} level.")


def _with_long_fields_cut(fields: Json) -> Json:
    """Foundry returns only the start of a very long text, with no sign that it was cut."""
    too_long = (key for key, value in fields.items() if isinstance(value, str) and len(value) > _LONGEST_FIELD)
    return fields | {key: fields[key][:_CUT_FIELD] for key in too_long}


def _with_inputs(criterion: Criterion, case: Case) -> Case:
    mapped = {name: case.lookup(template[2:-2]) for name, template in criterion.mapping.items()}
    inputs = {name: value for name, value in mapped.items() if value is not None}
    required = missing_names(criterion.definition.get("data_schema"), {*inputs, "item", "sample"})
    # Whatever the contract says, there is no verdict on an answer that is not there.
    for name in (*required, "response", "messages"):
        if name in mapped and name not in inputs:
            raise WorkError(f"This row has no value for {criterion.mapping[name]}, the evaluator's '{name}'.")
    return replace(case, inputs=inputs)


def _graded(criterion: Criterion, verdict: Verdict) -> Json:
    return {
        "type": criterion.type,
        "name": criterion.name,
        "metric": criterion.metric,
        "status": "skipped" if verdict.passed is None else "completed",
        "score": verdict.score,
        "threshold": verdict.threshold,
        "label": {True: "pass", False: "fail", None: "not_applicable"}[verdict.passed],
        "passed": verdict.passed,
        "reason": verdict.reason,
    } | ({"properties": verdict.properties} if verdict.properties else {})


def _errored(criterion: Criterion, error: dict[str, str]) -> Json:
    return _graded(criterion, Verdict(None, None)) | {"status": "errored", "label": None, "sample": {"error": error}}


def _outcome(result: Json) -> Outcome:
    if result["passed"] is None:
        return "skipped" if result["status"] == "skipped" else "errored"
    return "passed" if result["passed"] else "failed"
