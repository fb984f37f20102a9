"""Infers the mappings that a file leaves out, from the contract, the target and the columns."""

from reconciler.core.diagnostics import Diagnostics
from reconciler.core.wording import closest, did_you_mean, listed
from reconciler.kinds.evals import templates
from reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from reconciler.kinds.evals.row_checks import RowChecks
from reconciler.kinds.evaluators.contracts import Contract
from reconciler.rows.summary import RowSummary

_TURN = ("query", "response")
_TOOLS = ("tool_calls", "tool_definitions")


def bind_mapping(
    declared: DesiredEval,
    criterion: DesiredCriterion,
    contract: Contract,
    rows: RowSummary | None,
    diagnostics: Diagnostics,
) -> dict[str, str]:
    """`rows` is None where the columns cannot be known; required inputs are then taken to be columns."""
    for name in criterion.mapping:
        if name not in contract.inputs and not contract.any_input:
            fix = did_you_mean(name, contract.inputs, f"It reads {listed(contract.inputs) or 'nothing'}.")
            diagnostics.warning(criterion.mapping_at.at(name), f"{criterion.evaluator} has no input `{name}`.", fix)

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
    return mapping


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
            RowChecks(declared, rows, declared.rows.path if declared.rows else None, diagnostics).require(
                name, location, "needs"
            )
            continue
        if rows is None or not declared.grades_rows:
            source = f"A {declared.source_kind} source has none; use another evaluator, or map it under `dataMapping`."
        elif match := closest(name, rows.columns):
            source = f'Add `{name}: "{templates.item(match)}"` under `dataMapping`.'
            if templates.tidy(templates.item(match)) is None:
                source = f"Rename the column `{match}` to `{name}`; the service maps only letters, digits and `_`."
        else:
            target = ", add a `target` that answers," if name == "response" else ""
            source = f"Add a `{name}` column{target} or map one of {listed(sorted(rows.columns))} under `dataMapping`."
        diagnostics.error(location, f"{criterion.evaluator} needs `{name}`, and nothing provides it.", source)
