"""Whether an eval gives its own evaluators what their code or prompt reads."""

from collections.abc import Mapping, Sequence

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.wording import closest, count
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval, parameter_content
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.prompts import placeholders
from azeval.reconciler.kinds.evaluators.python_code import column_reads
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText
from azeval.reconciler.rows.missing_columns import missing_columns_fix
from azeval.reconciler.rows.summary import RowFile, RowSummary

_FROM_TARGET = ("response", "tool_calls", "tool_definitions")
_READ_RESPONSE = 'Read the target\'s response as `item["sample"]["output_text"]`.'


def check_evaluator_inputs(
    declared: DesiredEval, evaluators: Mapping[str, DesiredEvaluator | None], diagnostics: Diagnostics
) -> None:
    rows = declared.rows if declared.grades_rows else None
    for criterion in declared.criteria:
        evaluator = evaluators.get(criterion.evaluator)
        if not (evaluator and evaluator.text and criterion.content):  # a pinned version may read something else
            continue
        if evaluator.text.form == "source":
            _check_threshold(criterion, evaluator, diagnostics)
        if rows and evaluator.text.key == "code_text":
            _check_code(declared, criterion, evaluator.text, rows, diagnostics)
        elif rows:
            _check_prompt(declared, criterion, evaluator.text, rows, diagnostics)


def _check_threshold(criterion: DesiredCriterion, evaluator: DesiredEvaluator, diagnostics: Diagnostics) -> None:
    metric = (evaluator.definition or {})["metrics"]["result"]
    low, high = metric.get("min_value", 0), metric.get("max_value", 1)
    (ours,) = evaluator.default_parameters
    given, at = parameter_content(criterion.parameters), criterion.parameters_at
    if isinstance(given[ours], int | float) and not low <= given[ours] <= high:
        message = f"`{ours}` is {given[ours]:g}, and `{evaluator.name}` scores from {low:g} to {high:g}."
        diagnostics.error(at.at(ours), message, "Choose a value on that scale.")
    for other in {"threshold", "pass_threshold"}.intersection(given) - {ours}:
        message = f"`{evaluator.name}` takes `{ours}`, so `{other}` would leave it at {given[ours]}."
        diagnostics.error(at.at(other), message, f"Write `{ours}`.")


def _check_code(
    declared: DesiredEval, criterion: DesiredCriterion, code: EvaluatorText, file: RowFile, diagnostics: Diagnostics
) -> None:
    """Only warns: the line that reads a column may never run."""
    reads, rows = column_reads(code.text), file.summary
    reads_sample = any(read.column == "sample" for read in reads)
    for read in reads:
        missing = rows.lacking(read.column)[0]
        if read.column in criterion.mapping:  # the plan says what a mapping can do for code
            continue
        if read.column == "sample":
            if read.required and missing and not declared.has_samples:
                message = f'The code reads `item["sample"]`, and `{declared.name}` calls no target.'
                code.warn(diagnostics, read.line, message, 'Read a stored response as `item["response"]`.')
        elif read.column == "response" and declared.has_samples:
            if not reads_sample and '"sample"' not in code.text.replace("'", '"'):
                message = f"The code reads the column `response`, not what the target of `{declared.name}` says."
                code.warn(diagnostics, read.line, message, _READ_RESPONSE)
        elif read.required and missing:
            message = f"The code reads `{read.column}`, {_lacked_by(missing, rows, declared)}."
            code.warn(diagnostics, read.line, message, _fix(read.column, [read.column], file))


def _check_prompt(
    declared: DesiredEval,
    criterion: DesiredCriterion,
    prompt: EvaluatorText,
    file: RowFile,
    diagnostics: Diagnostics,
) -> None:
    rows, lacking = file.summary, []
    for placeholder in placeholders(prompt):
        name, template = placeholder.name, f"{{{{{placeholder.name}}}}}"
        if templates.sample_field_of(template) and not declared.has_samples:
            message = f"`{declared.name}` calls no target, so there is no {template}."
            prompt.refuse(diagnostics, placeholder.line, message, "Write {{response}}.")
        column = templates.column_of(template) if "." in name else templates.column_for(name, rows.columns)
        is_provided = name in criterion.mapping or (declared.has_samples and name in _FROM_TARGET)
        if column and not is_provided and (missing := rows.lacking(column)[0]):
            lacking.append((column, missing, placeholder.line))
    needed = list(dict.fromkeys(column for column, _, _ in lacking))
    for column, missing, line in lacking:
        message = f"The prompt reads `{column}`, {_lacked_by(missing, rows, declared)}."
        report = prompt.refuse if missing == rows.count else prompt.warn
        report(diagnostics, line, message, _fix(column, needed, file))


def _lacked_by(missing: int, rows: RowSummary, declared: DesiredEval) -> str:
    if missing == rows.count:
        return f"which no row of `{declared.name}` has"
    return f"which is missing from {count(missing, 'row')} of `{declared.name}`"


def _fix(column: str, needed: Sequence[str], file: RowFile) -> str:
    """`needed` is all that the evaluator lacks, so that one setting fixes them together."""
    rows, renamed = file.summary, {header: name for name, header in file.settings.columns.items()}
    if column in rows.columns:
        return f"Add it to every row, starting with the one on line {rows.lacking(column)[1][0]}."
    if column in renamed:
        return f"azeval.yaml renames that column. Write `{renamed[column]}`."
    if match := closest(column, rows.columns):
        return f"Did you mean `{match}`?"
    return missing_columns_fix([name for name in needed if name not in renamed], file)
