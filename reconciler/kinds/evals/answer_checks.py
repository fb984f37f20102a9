"""Whether an eval with a target grades what the target says. One that grades stored answers passes a broken agent."""

from collections.abc import Collection, Mapping

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evaluators.contracts import Contract
from azeval.reconciler.kinds.evaluators.prompts import placeholders
from azeval.reconciler.kinds.evaluators.python_code import ANSWER_PLACES, BY_KEYWORD, code_reads
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText

_ANSWER_INPUTS = {"response", "tool_calls"}  # filled from the target, unless they are mapped
_ANSWER_COLUMNS = ("response", "answer")
_OR_NO_TARGET = "To grade stored answers, remove the eval's `target`."


def check_answer_is_graded(
    declared: DesiredEval,
    contracts: Mapping[str, Contract],
    texts: Mapping[str, EvaluatorText],
    columns: Collection[str] | None,
    diagnostics: Diagnostics,
) -> None:
    """Both maps are by label, and hold what is known so far. `columns` is None where the rows have not been read."""
    if not (declared.target and declared.has_samples and declared.criteria) or declared.id:
        return
    checks = [
        _AnswerCheck(declared, each, contracts.get(each.label), texts.get(each.label), columns or (), diagnostics)
        for each in declared.criteria
    ]
    refused = [check.refuses_stored_answer() for check in checks]
    if not any(refused) and not any(check.reads_answer() for check in checks):
        message = f"`{declared.name}` has a target, and none of its evaluators reads the target's answer."
        fix = f'Use {{{{response}}}} in a prompt, a `response` keyword in code, or "{templates.sample("output_text")}".'
        diagnostics.error(declared.entry.at("target"), message, f"{fix} {_OR_NO_TARGET}")


class _AnswerCheck:
    def __init__(
        self,
        declared: DesiredEval,
        criterion: DesiredCriterion,
        contract: Contract | None,
        text: EvaluatorText | None,
        columns: Collection[str],
        diagnostics: Diagnostics,
    ) -> None:
        self._eval, self._criterion, self._contract, self._text = declared, criterion, contract, text
        self._columns = {column.lower() for column in columns}
        self._diagnostics = diagnostics
        is_custom = contract is not None and not criterion.builtin
        self._code = code_reads(contract.code) if contract and is_custom and contract.type == "code" else None
        self._placeholders = placeholders(contract.prompt) if contract and is_custom else {}

    def reads_answer(self) -> bool:
        """True where it cannot be told."""
        if self._code:
            names = {read.column for read in self._code.columns}
            return not names or self._code.answer_places > 0 or any(map(self._holds_answer, names))
        in_parameters = [each.text for each in templates.in_parameters(self._criterion)]
        if any(map(templates.sample_field_of, (*in_parameters, *self._criterion.mapping.values()))):
            return True
        if self._placeholders:
            return any(name.startswith("sample.") or self._holds_answer(name) for name in self._placeholders)
        if self._contract is None:
            return not in_parameters and "response" not in self._criterion.mapping
        return "response" not in self._criterion.mapping and any(map(self._holds_answer, self._contract.inputs))

    def refuses_stored_answer(self) -> bool:
        """Reports an evaluator that would grade a stored answer. One that reads it beside the target's is fine."""
        label, mapping = self._criterion.label, self._criterion.mapping
        if self._code and (line := self._line_that_may_read_stored()):
            message = (
                f"The code can read the column `response` in place of what the target of `{self._eval.name}` says."
            )
            self._report(line, message, BY_KEYWORD)
            return True
        if self._code and (own := sorted(self._columns & {"sample.output_text", "sample.output_items"})):
            message = f"The rows have `{own[0]}`, which code cannot tell from what the target says."
            self._report(None, message, "Rename it with `columns` in azeval.yaml.")
            return True
        if self.reads_answer():
            return False
        if column := templates.column_of(mapping.get("response")):
            if self._columns and column.lower() not in self._columns:  # reported as a missing column, with this fix
                return True
            message = f"`{label}` grades {mapping['response']}, not what the target of `{self._eval.name}` says."
            fix = f'Write "{templates.sample("output_text")}". {_OR_NO_TARGET}'
            self._diagnostics.error(self._criterion.mapping_at.at("response"), message, fix)
            return True
        names = {read.column: read.line for read in self._code.columns} if self._code else self._placeholders
        if stored := [name for name in names if name.removeprefix("item.").lower() in _ANSWER_COLUMNS]:
            message = f"`{label}` grades the column `{stored[0]}`, not what the target of `{self._eval.name}` says."
            fix = BY_KEYWORD if self._code else "Write {{response}} for the target's answer."
            self._report(names[stored[0]], message, f"{fix} {_OR_NO_TARGET}")
        return bool(stored)

    def _holds_answer(self, name: str) -> bool:
        """Whether the target's output fills this input."""
        if self._code and self._code.by_keyword:
            is_older_name = name == "answer" and name not in self._columns and name not in self._criterion.mapping
            if is_older_name or name in (*_ANSWER_INPUTS, "output_text", "output_items"):
                return True
        if name in self._criterion.mapping:
            return templates.sample_field_of(self._criterion.mapping[name]) is not None
        is_input = self._contract is not None and name in self._contract.inputs and self._contract.columns is None
        return name in _ANSWER_INPUTS and is_input

    def _line_that_may_read_stored(self) -> int | None:
        """Where `grade` reads `item["response"]`, unless that can only be as a reference or as a last resort."""
        assert self._code
        reads = {read.column: read for read in self._code.columns}
        if self._code.by_keyword or "response" not in reads or self._code.answer_places == ANSWER_PLACES:
            return None
        if any(read.required and read.column.partition(".")[0] == "sample" for read in reads.values()):
            return None  # it raises if the answer is elsewhere
        is_never_the_answer = not self._code.answer_places and not self._holds_answer("response")
        return reads["response"].line if "response" in self._columns or is_never_the_answer else None

    def _report(self, line: int | None, message: str, fix: str) -> None:
        if self._text and line:
            self._text.error(self._diagnostics, line, message, fix)
        else:
            self._diagnostics.error(self._criterion.entry.at("evaluator"), message, fix)
