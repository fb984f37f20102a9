"""Whether an eval gives its own evaluators what their code or prompt reads."""

from collections.abc import Mapping, Sequence

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.wording import closest, count
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.answer_checks import check_answer_is_graded
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval, parameter_content
from azeval.reconciler.kinds.evals.expectation_checks import check_expectations
from azeval.reconciler.kinds.evals.mappings import check_code_mappings
from azeval.reconciler.kinds.evals.parameters import check_threshold_is_on_scale
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.contracts import contract_of
from azeval.reconciler.kinds.evaluators.prompts import placeholders
from azeval.reconciler.kinds.evaluators.python_code import BY_KEYWORD, code_reads
from azeval.reconciler.kinds.evaluators.shipped.keywords import OLDER_KEYWORDS
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText
from azeval.reconciler.rows.missing_columns import missing_columns_fix
from azeval.reconciler.rows.summary import RowFile, RowSummary

_FROM_TARGET = ("response", "tool_calls", "tool_definitions")


def check_evaluator_inputs(
    declared: DesiredEval, evaluators: Mapping[str, DesiredEvaluator | None], diagnostics: Diagnostics
) -> None:
    rows = declared.rows if declared.grades_rows else None
    contracts, texts = {}, {}
    for criterion in declared.criteria:
        evaluator = evaluators.get(criterion.evaluator)
        if not (evaluator and evaluator.definition and criterion.content):  # a pinned version may read something else
            continue
        contracts[criterion.label] = contract_of(evaluator.definition, None)
        _check_threshold_name(criterion, evaluator, diagnostics)
        check_threshold_is_on_scale(criterion, contracts[criterion.label], diagnostics)
        if evaluator.text:
            texts[criterion.label] = evaluator.text
        if rows and evaluator.text:
            check = _check_code if evaluator.text.key == "code_text" else _check_prompt
            check(declared, criterion, evaluator.text, rows, diagnostics)
    columns = rows.summary.columns if rows else None
    check_answer_is_graded(declared, contracts, texts, columns, diagnostics)
    check_expectations(declared, columns, diagnostics)
    check_code_mappings(declared, contracts, {each.label: each.mapping for each in declared.criteria}, diagnostics)


def _check_threshold_name(criterion: DesiredCriterion, evaluator: DesiredEvaluator, diagnostics: Diagnostics) -> None:
    """A source file takes one threshold, and only under the name of its kind."""
    given, at = parameter_content(criterion.parameters), criterion.parameters_at
    for ours in evaluator.default_parameters:
        for other in {"threshold", "pass_threshold"}.intersection(given) - {ours}:
            message = f"`{evaluator.name}` takes `{ours}`, so `{other}` would leave it at {given[ours]}."
            diagnostics.error(at.at(other), message, f"Write `{ours}`.")


def _check_code(
    declared: DesiredEval, criterion: DesiredCriterion, code: EvaluatorText, file: RowFile, diagnostics: Diagnostics
) -> None:
    """A line that reads a column may never run, so only a missing keyword is an error."""
    reads, rows = code_reads(code.text), file.summary
    names = [read.column for read in reads.columns]
    for read in reads.columns:
        column = read.column
        if reads.by_keyword:
            newer = OLDER_KEYWORDS.get(column)
            column = templates.column_for(column, rows.columns)
            if newer and newer not in names and column not in rows.columns:
                column = templates.column_for(newer, rows.columns)
        missing = rows.lacking(column)[0]
        # With a default for its answer, it would give every row a score for nothing.
        is_required = read.required or (reads.by_keyword and column == "response" and missing == rows.count)
        if not (is_required and missing) or read.column in criterion.mapping:
            continue
        if column.partition(".")[0] == "sample":
            if not declared.has_samples:
                message = f'The code reads `item["{column}"]`, and `{declared.name}` calls no target.'
                code.warn(diagnostics, read.line, message, BY_KEYWORD)
        elif not (declared.has_samples and column in (*_FROM_TARGET, *templates.SAMPLE_FIELDS)):
            if reads.by_keyword and column == "tool_calls":  # a row with none made no call
                continue
            report = code.refuse if reads.by_keyword and missing == rows.count else code.warn
            message = f"The code reads `{column}`, {_lacked_by(missing, rows, declared)}."
            report(diagnostics, read.line, message, _fix(column, [column], file))


def _check_prompt(
    declared: DesiredEval,
    criterion: DesiredCriterion,
    prompt: EvaluatorText,
    file: RowFile,
    diagnostics: Diagnostics,
) -> None:
    rows, lacking = file.summary, []
    for name, line in placeholders(prompt.text).items():
        template = f"{{{{{name}}}}}"
        if templates.sample_field_of(template) and not declared.has_samples:
            message = f"`{declared.name}` calls no target, so there is no {template}."
            prompt.refuse(diagnostics, line, message, "Write {{response}}.")
        column = templates.column_of(template) if "." in name else templates.column_for(name, rows.columns)
        is_provided = name in criterion.mapping or (declared.has_samples and name in _FROM_TARGET)
        if column and not is_provided and (missing := rows.lacking(column)[0]):
            lacking.append((column, missing, line))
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
