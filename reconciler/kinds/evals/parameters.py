"""Fits a criterion's parameters to its evaluator's contract."""

from collections.abc import Mapping
from typing import Any

from reconciler.core.diagnostics import Diagnostics
from reconciler.core.wording import did_you_mean, listed
from reconciler.kinds.evals.desired import DesiredCriterion
from reconciler.kinds.evaluators.contracts import Contract
from schemas.config import JUDGE_PARAMETERS, Level
from schemas.scalars import Unquoted, typed

LEVEL_PARAMETER = "evaluation_level"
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
    for name, value in criterion.parameters.items():
        if name == "model":
            # `init` writes a judge on every criterion, so one that needs none is no slip.
            accepted = [alias for alias in JUDGE_PARAMETERS if alias in contract.settings]
            bound |= dict.fromkeys(accepted or (["deployment_name"] if contract.any_setting else []), value)
        elif name in contract.settings or contract.any_setting:
            bound[name], rule = _fitted(value, contract.settings.get(name, {}))
            if rule:
                diagnostics.error(
                    at.at(name), f"`{name}` of {criterion.evaluator} must be {rule}.", f"Change it to {rule}."
                )
        else:
            fix = did_you_mean(name, contract.settings, f"It takes {listed(contract.settings) or 'no parameters'}.")
            diagnostics.warning(
                at.at(name), f"{criterion.evaluator} has no parameter `{name}`, so it is not sent.", fix
            )
    if LEVEL_PARAMETER in contract.settings:
        bound.setdefault(LEVEL_PARAMETER, level)
    for name in contract.required_settings:
        if name not in bound and "default" not in contract.settings[name]:
            what, key = ("a judge model", "model: DEPLOYMENT") if name in JUDGE_PARAMETERS else (f"`{name}`", name)
            fix = f"Add `{key}` under `initializationParameters`."
            diagnostics.error(criterion.entry.at("evaluator"), f"{criterion.evaluator} needs {what}.", fix)
    return bound


def _fitted(value: Any, schema: Mapping[str, Any]) -> tuple[Any, str | None]:
    """The value to send, and the rule that it breaks, if any."""
    names = [name for name in _as_list(schema.get("type")) if isinstance(name, str) and name in _JSON_TYPES]
    if isinstance(value, str) and names and "string" not in names:
        value = typed(Unquoted(value))  # a quoted "${THRESHOLD}"
    if isinstance(value, float) and value.is_integer() and names == ["integer"]:
        value = int(value)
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
