"""Grading one row with every criterion, and writing that up as an output item."""

from dataclasses import dataclass, replace
from pathlib import Path

from providers.local.background import Order
from providers.local.errors import WorkError
from providers.local.evaluators import missing_names
from providers.local.grading import code, judges, library, text
from providers.local.grading.cases import Case, Criterion, Grader, Verdict, not_applicable
from providers.local.grading.targets import Answer, Target
from providers.local.remote import Remote
from providers.local.store import Json, encode

OUTCOMES = ("errored", "failed", "passed", "skipped")
"""A row counts as the first of these that any of its results is."""


@dataclass(frozen=True)
class Item:
    position: int
    status: str
    outcomes: dict[str, str]
    """By criterion."""
    text: str


class ItemMaker:
    def __init__(self, run: Json, criteria: list[Criterion], order: Order, remote: Remote, folder: Path) -> None:
        self._run, self._order, self._remote, self._folder = run, order, remote, folder
        self._graders = [(criterion, self._grader(criterion)) for criterion in criteria]
        has_target = run["data_source"]["type"] == "azure_ai_target_completions"
        self.target = Target(run["data_source"], remote) if has_target else None

    def make(self, position: int, row: Case) -> Item:
        error = None
        try:
            answer = self.target.answer(row.item) if self.target else Answer(row.sample)
        except Exception as failure:
            answer, error = Answer({}), {"code": "TargetError", "message": self._remote.describe(failure)}
        case = Case(row.item, answer.sample)
        results = [
            _errored(criterion, error) if error else self._result(criterion, grader, case)
            for criterion, grader in self._graders
        ]
        outcomes = {result["name"]: _outcome(result) for result in results}
        # An item's status is about execution: a wrong answer is still "completed".
        status = "error" if "errored" in outcomes.values() else "completed"
        output = [{"role": "assistant", "content": answer.sample["output_text"]}] if answer.messages else []
        document = {
            "object": "eval.run.output_item",
            "id": str(position + 1),
            "run_id": self._run["id"],
            "eval_id": self._run["eval_id"],
            "status": status,
            "created_at": int(self._order.now()),
            "datasource_item_id": position,
            "datasource_item": row.item
            | {f"sample.{key}": value for key, value in case.sample.items()}
            | answer.identity,
            "sample": {"input": answer.messages, "output": output, "usage": answer.usage, "error": error},
            "results": results,
        }
        return Item(position, status, outcomes, encode(document))

    def _result(self, criterion: Criterion, grader: Grader, case: Case) -> Json:
        try:
            return _graded(criterion, grader(case if criterion.method == "skip" else _with_inputs(criterion, case)))
        except Exception as failure:
            return _errored(criterion, {"code": "EvaluatorError", "message": self._remote.describe(failure)})

    def _grader(self, criterion: Criterion) -> Grader:
        level, seconds = self._run["evaluation_level"], self._order.code_timeout_seconds
        match criterion.method:
            case "f1":
                return text.f1_grader(criterion)
            case "regex":
                return text.regex_grader(criterion, seconds, self._folder)
            case "string_check":
                return text.string_grader(criterion)
            case "code":
                return code.code_grader(criterion, seconds, self._folder)
            case "rubric":
                return judges.rubric_grader(criterion, self._remote)
            case "prompt":
                return judges.prompt_grader(criterion, self._remote)
            case "library":
                return library.library_grader(criterion, self._remote, level)
            case "skip":
                return lambda _: not_applicable(f"{criterion.evaluator} does not support the {level} level.")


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


def _outcome(result: Json) -> str:
    if result["status"] != "completed":
        return str(result["status"])
    return "passed" if result["passed"] else "failed"
