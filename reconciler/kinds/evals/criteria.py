"""The criteria that a new revision of an eval would have: pinned, with parameters and mappings filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine.decisions import Decision, PlanInput
from azeval.reconciler.kinds.evals.answer_checks import check_answer_is_graded
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evals.expectation_checks import check_expectations
from azeval.reconciler.kinds.evals.mappings import bind_mapping, check_code_mappings, unmapped_inputs
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.evals.parameters import bind_parameters
from azeval.reconciler.kinds.evals.revisions import Revision
from azeval.reconciler.kinds.evals.row_checks import RowChecks
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.contracts import Contract, contract_of
from azeval.reconciler.kinds.evaluators.stored import catalog_after
from azeval.reconciler.rows.summary import RowSummary
from azeval.schemas.config import JUDGE_PARAMETERS
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import PlannedCriterion
from azeval.schemas.remote import version_order


@dataclass(frozen=True)
class Draft:
    """Its errors matter only if the revision is made: the service has already accepted an existing one."""

    criteria: list[PlannedCriterion]
    contracts: Mapping[str, Contract]
    rows: RowSummary | None
    diagnostics: Diagnostics
    notes: Sequence[str]  # what is left unmapped or unsent


def draft_criteria(
    declared: DesiredEval, head: Revision | None, decided: Mapping[str, Decision], inputs: PlanInput
) -> Draft:
    diagnostics = Diagnostics(inputs.diagnostics.root)
    rows = _rows(declared, inputs, diagnostics)
    criteria, contracts, notes = [], {}, []
    for criterion in declared.criteria:
        version = _version(criterion, head, decided, inputs)
        parameters, mapping = dict(criterion.parameters), dict(criterion.mapping)
        if contract := _contract(criterion, version, decided, inputs, diagnostics):
            contracts[criterion.label] = contract
            parameters = bind_parameters(criterion, contract, declared.level, diagnostics)
            # The service maps the responses of a continuous rule itself.
            if _supports_level(declared, criterion, contract, diagnostics) and not declared.is_continuous:
                mapping = bind_mapping(declared, criterion, contract, rows, diagnostics)
            if not declared.is_continuous and (unmapped := unmapped_inputs(contract, mapping)):
                notes.append(f"`{criterion.label}` goes without {listed(unmapped)}, which nothing provides.")
            if criterion.judge and not parameters.keys() & JUDGE_PARAMETERS:
                notes.append(f"`{criterion.label}` takes no judge, so `{criterion.judge}` is not sent.")
            _warn_of_direction(criterion, contract, diagnostics)
        criteria.append(
            PlannedCriterion(
                name=criterion.label,
                evaluator=criterion.remote_evaluator,
                version=version,
                parameters=parameters,
                mapping=mapping,
            )
        )
    check_code_mappings(declared, contracts, {each.name: each.mapping for each in criteria}, diagnostics)
    check_answer_is_graded(declared, contracts, {}, rows.columns if rows else None, diagnostics)
    if rows and not declared.rows:
        check_expectations(declared, rows.columns, diagnostics)
    return Draft(criteria, contracts, rows, diagnostics, notes)


def _warn_of_direction(criterion: DesiredCriterion, contract: Contract, diagnostics: Diagnostics) -> None:
    if contract.lower_is_better and not criterion.builtin:
        message = (
            f"A lower score of {criterion.evaluator} is better, and Foundry is known to ignore that when it decides "
            "`passed`. A verdict that contradicts the score will not pass a gate."
        )
        diagnostics.warning(criterion.entry.at("evaluator"), message, "Turn the score round, so that higher is better.")


def _rows(declared: DesiredEval, inputs: PlanInput, diagnostics: Diagnostics) -> RowSummary | None:
    if declared.rows or not declared.dataset:
        return declared.rows.summary if declared.rows else None
    found = inputs.observed.of(ObservedEvals).columns.get(declared.dataset)
    if isinstance(found, AzevalError):
        message = f"The columns of `{declared.dataset}` were not checked. {found.message}"
        diagnostics.warning(declared.entry.at("dataset"), message, "Map optional inputs yourself under `dataMapping`.")
        return None
    if found:
        RowChecks(declared, found, None, diagnostics).run()
    return found


def _version(
    criterion: DesiredCriterion, head: Revision | None, decided: Mapping[str, Decision], inputs: PlanInput
) -> str | None:
    if criterion.version:
        return criterion.version
    if criterion.content:
        after = decided[f"evaluator.{criterion.evaluator}"].change.after
        return after.version if after else None
    if head and not inputs.options.upgrade:
        users = [item for item in head.remote.testing_criteria if item.evaluator_name == criterion.evaluator]
        for item in sorted(users, key=lambda item: item.name != criterion.label):
            if inputs.observed.of(ObservedEvals).evaluator(criterion.evaluator, head.pins[item.name]):
                return max(head.pins[item.name] or "", criterion.main_version or "", key=version_order)
    if criterion.main_version:
        return criterion.main_version
    newest = inputs.observed.of(ObservedEvals).newest_evaluator(criterion.evaluator)
    return newest.version if newest else None


def _contract(
    criterion: DesiredCriterion,
    version: str | None,
    decided: Mapping[str, Decision],
    inputs: PlanInput,
    diagnostics: Diagnostics,
) -> Contract | None:
    name, observed = criterion.evaluator, inputs.observed.of(ObservedEvals)
    declared, decision = inputs.desired.of(DesiredEvaluator).get(name), decided.get(f"evaluator.{name}")
    if (
        declared
        and declared.definition
        and decision
        and decision.change.after
        and decision.change.after.version == version
    ):
        catalog = catalog_after(declared, observed.newest_evaluator(criterion.remote_evaluator))
        return contract_of(declared.definition, catalog.get("supported_evaluation_levels") or ["turn"])
    if remote := observed.evaluator(name, version):
        return contract_of(remote.definition, remote.supported_evaluation_levels)
    if criterion.builtin and name not in observed.builtins:
        fix = did_you_mean(name, observed.builtins, "`azeval evaluator list --builtin` shows those that it has.")
        diagnostics.error(criterion.entry.at("evaluator"), f"The project has no built-in `{name}`.", fix)
    elif not (decision and decision.change.reason == "not_found" and decision.change.action == "none"):
        fix = f"`azeval evaluator versions list {name}` shows those that it has."
        diagnostics.error(criterion.entry.at("version", "evaluator"), f"`{name}` has no version {version}.", fix)
    return None


def _supports_level(
    declared: DesiredEval, criterion: DesiredCriterion, contract: Contract, diagnostics: Diagnostics
) -> bool:
    if not contract.levels or declared.level in contract.levels:
        return True
    message = f"{criterion.evaluator} does not grade at {declared.level} level, so the service would skip it."
    fix = (
        "Use another evaluator." if criterion.builtin else f"Add `{declared.level}` to its `supportedEvaluationLevels`."
    )
    diagnostics.error(criterion.entry.at("evaluator"), message, fix)
    return False
