"""One entry under `evals`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.includes import REF
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import expand, has_variable
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.checks import check_combination, check_mappings, check_parameters, check_source
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evals.evaluator_inputs import check_evaluator_inputs
from azeval.reconciler.kinds.evals.row_checks import check_rows
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS, EXPECTATIONS_LABEL, expectations_evaluator
from azeval.schemas.config import BUILTIN_PREFIX, JUDGE_PARAMETERS, CriterionEntry, EvalEntry, Source, Target

# With an error under one of these, the kind of eval is unknown, and checks that depend on it would mislead.
_DECIDING = frozenset(("dataset", "source", "target", "simulation", REF))


def read_eval(
    data: Map,
    datasets: Mapping[str, DesiredDataset | None],
    evaluators: dict[str, Any],
    context: ReadContext,
) -> DesiredEval | None:
    """A catalog's value is None where its entry was declared but invalid. Adds azeval's own evaluator, if used."""
    diagnostics = context.diagnostics
    expand(data, context.workspace.variables, diagnostics)
    checked = check(EvalEntry, data, diagnostics)
    if (entry := checked.value) is None:
        return None
    if not entry.evaluators and not entry.id and not checked.invalid & {"evaluators", REF}:
        diagnostics.error(
            data.at("evaluators"), f"`{entry.name}` has no evaluator.", "Add `- evaluator: builtin.NAME`."
        )
    if entry.dataset is not None and entry.dataset not in datasets and not has_variable(entry.dataset):
        fix = did_you_mean(entry.dataset, datasets, "Add it under `datasets`; a name alone means a registered one.")
        diagnostics.error(data.at("dataset"), f"The dataset `{entry.dataset}` is not declared.", fix)

    source, target = _subjects(entry, data, context)
    dataset = datasets.get(entry.dataset or "")
    rows = dataset.rows if dataset else None
    if source and source.type == "local" and source.file:
        rows = context.rows(source.file, data["source"].at("file"))
    written = zip(entry.evaluators or [], data.get("evaluators") or [], strict=True)
    declared = DesiredEval(
        name=entry.name,
        entry=data,
        id=entry.id,
        description=entry.description or None,
        dataset=entry.dataset,
        source=source,
        target=target,
        simulation=entry.simulation,
        level=entry.evaluation_level,
        max_samples=entry.max_samples or None,
        criteria=tuple(_criterion(item, at, evaluators, context) for item, at in written),
        rows=rows,
    )
    _check_labels(declared, diagnostics)
    if source and "source" not in checked.invalid:
        check_source(source, data["source"], "target" in checked.invalid, diagnostics)
    if not checked.invalid & _DECIDING:
        check_combination(declared, "evaluation_level" in checked.invalid, diagnostics)
        check_mappings(declared, diagnostics)
        check_parameters(declared, diagnostics)
        if rows:
            check_rows(declared, rows, diagnostics)
        check_evaluator_inputs(declared, evaluators, diagnostics)
    return declared


def with_levels_in_use(
    evaluators: Mapping[str, DesiredEvaluator | None], evals: Iterable[DesiredEval]
) -> dict[str, DesiredEvaluator]:
    """The service's default level is `turn`, and it silently skips such an evaluator in a conversation eval."""
    used = {criterion.evaluator for item in evals if item.level == "conversation" for criterion in item.criteria}
    levels = {"rubric": ["turn", "conversation"], "prompt": ["conversation"]}
    return {
        name: replace(evaluator, catalog={"supported_evaluation_levels": supported, **evaluator.catalog})
        for name, evaluator in evaluators.items()
        if evaluator and name in used and (supported := levels.get((evaluator.definition or {}).get("type", "")))
    }


def _subjects(entry: EvalEntry, data: Map, context: ReadContext) -> tuple[Source | None, Target | None]:
    """The source and target, with agents under their deployed names."""
    source, target = entry.source, entry.target
    if target and target.type == "agent":
        target = Target(name=context.agent_name(target.name, data["target"].at("name")))
    if source and (source.type == "traces" or (source.type == "responses" and not source.response_ids)):
        name = target.name if target and target.type == "agent" else None
        if source.agent_name:
            name = context.agent_name(source.agent_name, data["source"].at("agentName", "agent_name"))
        source = source.model_copy(update={"agent_name": name})
    return source, None if source and source.type != "local" else target


def _criterion(
    entry: CriterionEntry, data: Map, evaluators: dict[str, DesiredEvaluator | None], context: ReadContext
) -> DesiredCriterion:
    name, label, diagnostics = entry.evaluator, entry.evaluator.removeprefix(BUILTIN_PREFIX), context.diagnostics
    if name == EXPECTATIONS and name not in evaluators:
        shipped = expectations_evaluator(context.workspace.owner(context.settings), data)
        name, label = shipped.name, EXPECTATIONS_LABEL
        evaluators.setdefault(name, shipped)
    if not name.startswith(BUILTIN_PREFIX) and name not in evaluators and not has_variable(name):
        otherwise = f"Add it under `evaluators`, or write `{BUILTIN_PREFIX}{name}` for one of Microsoft's."
        fix = did_you_mean(name, [*evaluators, EXPECTATIONS], otherwise)
        diagnostics.error(data.at("evaluator"), f"The evaluator `{name}` is not declared.", fix)
    evaluator = evaluators.get(name)
    version = entry.version or (evaluator.version if evaluator else None)
    version = None if version == "latest" else version
    defaults = evaluator.default_parameters if evaluator and not version else {}
    return DesiredCriterion(
        label=entry.name or label,
        evaluator=name,
        version=version,
        content=evaluator.fingerprint if evaluator and not version else None,
        parameters={**defaults, **_parameters(entry, data, diagnostics)},
        mapping={key: templates.tidy(value) or value for key, value in (entry.data_mapping or {}).items()},
        entry=data,
    )


def _parameters(entry: CriterionEntry, data: Map, diagnostics: Diagnostics) -> dict[str, Any]:
    given = {key: value for key, value in (entry.initialization_parameters or {}).items() if value is not None}
    parameters = {key: value for key, value in given.items() if key not in JUDGE_PARAMETERS}
    key = "initialization_parameters"
    written = data.get(key) or data.get(to_camel(key)) or data
    judges = {str(written[alias]) for alias in JUDGE_PARAMETERS if alias in given}  # as typed: `4.10` is a name
    if len(judges) > 1:
        diagnostics.error(
            written.at("deployment_name"), "`model` and `deployment_name` name different judges.", "Keep one."
        )
    return {**parameters, "model": min(judges)} if judges else parameters


def _check_labels(declared: DesiredEval, diagnostics: Diagnostics) -> None:
    seen: set[str] = set()
    for criterion in declared.criteria:
        if criterion.label in seen:
            message = f"`{declared.name}` has two criteria called `{criterion.label}`."
            diagnostics.error(criterion.entry.at("name", "evaluator"), message, "Give one its own `name`.")
        seen.add(criterion.label)
