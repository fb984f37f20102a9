"""Fits a criterion's parameters to its evaluator's contract."""

from collections.abc import Mapping
from typing import Any

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.wording import closest, did_you_mean, listed
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, parameter_content
from azeval.reconciler.kinds.evaluators.contracts import Contract
from azeval.schemas.config import BUILTIN_PREFIX, JUDGE_PARAMETERS, Level
from azeval.schemas.scalars import Unquoted, typed

LEVEL_PARAMETER = "evaluation_level"
_CODE_PARAMETERS = ("deployment_name", "pass_threshold")  # though code calls no model
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def bind_parameters(
    criterion: DesiredCriterion, contract: Contract, level: Level, diagnostics: Diagnostics
) -> dict[str, Any]:
    at = criterion.parameters_at
    bound: dict[str, Any] = {}
    is_code = contract.type == "code" and not criterion.builtin
    for name, value in criterion.parameters.items():
        if name == "model":
            accepted = [alias for alias in JUDGE_PARAMETERS if alias in contract.settings]
            bound |= dict.fromkeys(accepted or (["deployment_name"] if contract.any_setting or is_code else []), value)
        elif name in contract.settings or contract.any_setting or (is_code and name in _CODE_PARAMETERS):
            bound[name], rule = _fitted(value, contract.settings.get(name, {}))
            if rule:
                diagnostics.error(
                    at.at(name), f"`{name}` of {criterion.evaluator} must be {rule}.", f"Change it to {rule}."
                )
        else:
            fix = did_you_mean(name, contract.settings, f"It takes {listed(contract.settings) or 'no parameters'}.")
            # In place of a mistyped parameter, its default would decide the verdicts.
            is_typo = closest(name, contract.settings.keys() - criterion.parameters.keys() - set(JUDGE_PARAMETERS))
            report = diagnostics.error if is_typo else diagnostics.warning
            report(at.at(name), f"{criterion.evaluator} has no parameter `{name}`, so it is not sent.", fix)
    if LEVEL_PARAMETER in contract.settings:
        bound.setdefault(LEVEL_PARAMETER, level)
    if contract.type == "openai_graders" and criterion.builtin:  # these require what the criterion already says
        grader = criterion.evaluator.removeprefix(BUILTIN_PREFIX).removesuffix("_grader")
        known = {"name": criterion.label, "type": grader}
        bound = {name: known[name] for name in contract.required_settings if name in known} | bound
    for name in contract.required_settings:
        if name not in bound and "default" not in contract.settings[name]:
            what, key = ("a judge model", "model: DEPLOYMENT") if name in JUDGE_PARAMETERS else (f"`{name}`", name)
            fix = f"Add `{key}` under `initializationParameters`."
            diagnostics.error(criterion.entry.at("evaluator"), f"{criterion.evaluator} needs {what}.", fix)
    needs_judge = contract.type == "prompt" and "deployment_name" not in contract.required_settings
    if needs_judge and not criterion.builtin and not bound.keys() & JUDGE_PARAMETERS:
        message = f"Foundry's docs require `deployment_name` for a prompt evaluator such as {criterion.evaluator}."
        fix = "Add `model: DEPLOYMENT` under `initializationParameters`, or its rows may error on Foundry."
        diagnostics.warning(criterion.entry.at("evaluator"), message, fix)
    if is_code and "pass_threshold" not in (*bound, *contract.required_settings):
        message = f"Foundry's docs require `pass_threshold` for a code evaluator such as {criterion.evaluator}."
        fix = "Add it under `initializationParameters`, or its rows may error on Foundry."
        diagnostics.warning(criterion.entry.at("evaluator"), message, fix)
    check_threshold_is_on_scale(criterion, contract, diagnostics)
    return bound


def check_threshold_is_on_scale(criterion: DesiredCriterion, contract: Contract, diagnostics: Diagnostics) -> None:
    """Off the scale, it would pass every row or none."""
    if contract.scale is None or criterion.builtin:  # a built-in's parameter has bounds of its own
        return
    low, high = contract.scale
    for name, value in parameter_content(criterion.parameters).items():
        is_threshold = name in ("threshold", "pass_threshold") and isinstance(value, int | float)
        if is_threshold and not low <= value <= high:
            message = f"`{name}` is {value:g}, and `{criterion.evaluator}` scores from {low:g} to {high:g}."
            diagnostics.error(criterion.parameters_at.at(name), message, "Choose a value on that scale.")


def _fitted(value: Any, schema: Mapping[str, Any]) -> tuple[Any, str | None]:
    """The value to send, and the rule that it breaks, if any."""
    names = [name for name in _as_list(schema.get("type")) if isinstance(name, str) and name in _JSON_TYPES]
    if isinstance(value, str) and names and "string" not in names:
        value = typed(Unquoted(value))  # a quoted "${THRESHOLD}"
    if isinstance(value, float) and value.is_integer() and names == ["integer"]:
        value = int(value)
    if "string" in names and type(value) in (int, float):
        return value, None  # Microsoft's samples declare a threshold as a string, and send a number
    if names and not any(type(value) in _JSON_TYPES[name] for name in names):
        return value, " or ".join(f"{'an' if name[0] in 'aio' else 'a'} {name}" for name in names)
    if isinstance(choices := schema.get("enum"), list) and value not in choices:
        return value, listed(map(str, choices), "or")
    if isinstance(value, int | float):
        if isinstance(least := schema.get("minimum"), int | float) and value < least:
            return value, f"at least {least}"
        if isinstance(most := schema.get("maximum"), int | float) and value > most:
            return value, f"at most {most}"
    return value, None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
