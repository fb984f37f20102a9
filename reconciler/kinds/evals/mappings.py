"""Infers the mappings that a file leaves out, from the contract, the target and the columns."""

from collections.abc import Mapping

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.wording import closest, did_you_mean, listed
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evals.row_checks import RowChecks
from azeval.reconciler.kinds.evaluators.contracts import Contract
from azeval.reconciler.kinds.evaluators.python_code import BY_KEYWORD
from azeval.reconciler.rows.missing_columns import missing_columns_fix
from azeval.reconciler.rows.summary import RowSummary

_TURN = ("query", "response")
_TOOLS = ("tool_calls", "tool_definitions")
_BOUND_BY_AZD = (*_TURN, *_TOOLS, "messages")  # whatever the evaluator takes, so azd may need them in the config


def bind_mapping(
    declared: DesiredEval,
    criterion: DesiredCriterion,
    contract: Contract,
    rows: RowSummary | None,
    diagnostics: Diagnostics,
) -> dict[str, str]:
    """`rows` is None where the columns cannot be known; required inputs are then taken to be columns."""
    for name in criterion.mapping:
        if name not in contract.inputs and not contract.any_input and name not in _BOUND_BY_AZD:
            fix = did_you_mean(name, contract.inputs, f"It reads {listed(contract.inputs) or 'nothing'}.")
            # In place of a mistyped input, another column would be graded.
            is_typo = closest(name, set(contract.inputs).difference(criterion.mapping))
            report = diagnostics.error if is_typo else diagnostics.warning
            report(criterion.mapping_at.at(name), f"{criterion.evaluator} has no input `{name}`.", fix)

    def bound(whole_conversation: bool) -> dict[str, str]:
        excluded = _TURN if whole_conversation else ("messages",)
        names = [name for name in contract.inputs if name not in excluded]
        inferred = {name: _infer(name, declared, contract, rows) for name in names}
        return {**{name: value for name, value in inferred.items() if value}, **criterion.mapping}

    explicit_turn = any(name in criterion.mapping for name in _TURN)
    mapping = bound("messages" in criterion.mapping or (declared.level == "conversation" and not explicit_turn))
    if contract.missing_from(mapping) and not explicit_turn and not declared.has_samples:
        mapping = mapping if contract.missing_from(other := bound(True)) else other
    if missing := _missing(declared, contract, mapping):
        _report_missing(missing, declared, criterion, rows, diagnostics)
    elif not mapping and contract.inputs and contract.type != "code" and not criterion.builtin:
        message = f"Nothing is mapped to {criterion.evaluator}, so it would have nothing to grade."
        diagnostics.warning(criterion.entry.at("evaluator"), message, "Name its inputs under `dataMapping`.")
    elif rows and declared.grades_rows:
        needed = next((names for names in contract.requires if mapping.keys() >= set(names)), ())
        for column in filter(None, (templates.column_of(mapping[name]) for name in needed)):
            _row_checks(declared, rows, diagnostics).report_blanks(column, needed_by=criterion.evaluator)
    if contract.type == "code" and not criterion.builtin:
        _check_code_inputs(declared, criterion, contract, mapping, rows, diagnostics)
    return mapping


def unmapped_inputs(contract: Contract, mapping: Mapping[str, str]) -> list[str]:
    """The optional inputs that the evaluator will go without. Messages stand in for a query and its response."""
    covered = {*mapping, *(_TURN if "messages" in mapping else ("messages",))}
    return [name for name in contract.inputs if name not in covered]


def _check_code_inputs(
    declared: DesiredEval,
    criterion: DesiredCriterion,
    contract: Contract,
    mapping: Mapping[str, str],
    rows: RowSummary | None,
    diagnostics: Diagnostics,
) -> None:
    """A mapping gives code a column under another name. It is not known to give it a target's output."""
    location = criterion.entry.at("evaluator")
    for name, required in (contract.columns or {}).items():
        if required and rows and declared.grades_rows and name != "sample":
            _row_checks(declared, rows, diagnostics).require(name, location, "needs")
    for name, template in mapping.items():
        field = templates.sample_field_of(template)
        if field and _quotes(contract.code, name) and not _quotes(contract.code, field):
            message = (
                f"{criterion.evaluator} reads `{name}`, but Foundry may not apply the mapping {template} for code."
            )
            diagnostics.warning(location, message, BY_KEYWORD)


def check_code_mappings(
    declared: DesiredEval,
    contracts: Mapping[str, Contract],
    mappings: Mapping[str, Mapping[str, str]],
    diagnostics: Diagnostics,
) -> None:
    """Foundry gives all of an eval's code one row, and refuses the run if a name would have two values in it."""
    first: dict[str, tuple[str, str]] = {}
    for criterion in declared.criteria:
        contract = contracts.get(criterion.label)
        if criterion.builtin or contract is None or contract.type != "code":
            continue
        for name, template in mappings[criterion.label].items():
            label, earlier = first.setdefault(name, (criterion.label, template))
            if earlier != template:
                message = f"`{name}` is {template} here and {earlier} for `{label}`, which Foundry refuses for code."
                fix = "Give one of the two inputs another name, or move one evaluator to an eval of its own."
                diagnostics.error(criterion.mapping_at.at(name, "evaluator"), message, fix)


def _row_checks(declared: DesiredEval, rows: RowSummary, diagnostics: Diagnostics) -> RowChecks:
    return RowChecks(declared, rows, declared.rows.path if declared.rows else None, diagnostics)


def _quotes(code: str, name: str) -> bool:
    return f'"{name}"' in code or f"'{name}'" in code


def _missing(declared: DesiredEval, contract: Contract, mapping: dict[str, str]) -> list[str]:
    if declared.level == "conversation" and "messages" not in mapping:
        return ["messages"]
    return contract.missing_from(mapping)


def _infer(name: str, declared: DesiredEval, contract: Contract, rows: RowSummary | None) -> str | None:
    from_agent = declared.source_kind == "responses" or (declared.has_samples and declared.agent is not None)
    if name == "response" and declared.has_samples:
        # The structured answer lets a judge see the agent's tool calls.
        return templates.sample("output_items" if from_agent and contract.takes_messages(name) else "output_text")
    if name in _TOOLS and from_agent:
        return templates.sample(name)
    if not declared.grades_rows:
        provided = ("messages",) if declared.simulation else (*_TURN, "messages", *_TOOLS)
        return templates.item(name) if name in provided else None
    if rows is None:
        return templates.item(name) if name in (*_TURN, "messages", *contract.requires[0]) else None
    column = templates.column_for(name, rows.columns)
    return templates.tidy(templates.item(column)) if rows.lacking(column)[0] == 0 else None


def _report_missing(
    missing: list[str],
    declared: DesiredEval,
    criterion: DesiredCriterion,
    rows: RowSummary | None,
    diagnostics: Diagnostics,
) -> None:
    location = criterion.entry.at("evaluator")
    for name in missing:
        if rows and declared.grades_rows and name in rows.columns and rows.lacking(name)[0]:
            _row_checks(declared, rows, diagnostics).require(name, location, "needs")
            continue
        if rows is None or not declared.grades_rows:
            source = f"A {declared.source_kind} source has none; use another evaluator, or map it under `dataMapping`."
        elif declared.rows:
            target = "Add a `target` that answers, or use a column. " if name == "response" else ""
            source = target + missing_columns_fix(missing, declared.rows)
        elif match := closest(name, rows.columns):
            source = f'Add `{name}: "{templates.item(match)}"` under `dataMapping`.'
            if templates.tidy(templates.item(match)) is None:
                source = f"Rename the column `{match}` to `{name}`; the service maps only letters, digits and `_`."
        else:
            target = ", add a `target` that answers," if name == "response" else ""
            source = f"Add a `{name}` column{target} or map one of {listed(sorted(rows.columns))} under `dataMapping`."
        diagnostics.error(location, f"{criterion.evaluator} needs `{name}`, and nothing provides it.", source)
