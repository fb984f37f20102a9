"""The criteria that a new revision of an eval would have: pinned, with parameters and mappings filled in."""

from collections.abc import Mapping
from dataclasses import dataclass

from reconciler.config.desired import DesiredCriterion, DesiredEval
from reconciler.config.places import Report
from reconciler.config.row_checks import RowChecks
from reconciler.config.row_files import RowSummary
from reconciler.engine.contracts import Contract, contract_of
from reconciler.engine.decisions import Decision, Situation
from reconciler.engine.evaluator_rules import catalog_after
from reconciler.engine.lines import Revision
from reconciler.engine.mappings import bind_mapping
from reconciler.engine.parameters import bind_parameters
from reconciler.wording import did_you_mean
from schemas.plan import PlannedCriterion


@dataclass(frozen=True)
class Draft:
    """Its faults matter only if the revision is made: the service has already accepted an existing one."""

    criteria: list[PlannedCriterion]
    contracts: Mapping[str, Contract]
    rows: RowSummary | None
    report: Report


def draft_criteria(
    declared: DesiredEval, head: Revision | None, decided: Mapping[str, Decision], situation: Situation
) -> Draft:
    report = Report(situation.report.root)
    rows = _rows(declared, situation, report)
    criteria, contracts = [], {}
    for criterion in declared.criteria:
        version = _version(criterion, head, decided, situation)
        parameters, mapping = dict(criterion.parameters), dict(criterion.mapping)
        if contract := _contract(criterion, version, decided, situation, report):
            contracts[criterion.label] = contract
            parameters = bind_parameters(criterion, contract, declared.level, report)
            if _supports_level(declared, criterion, contract, report):
                mapping = bind_mapping(declared, criterion, contract, rows, report)
        criteria.append(
            PlannedCriterion(
                name=criterion.label,
                evaluator=criterion.evaluator,
                version=version,
                parameters=parameters,
                mapping=mapping,
            )
        )
    return Draft(criteria, contracts, rows, report)


def _rows(declared: DesiredEval, situation: Situation, report: Report) -> RowSummary | None:
    if declared.rows or not declared.dataset:
        return declared.rows.summary if declared.rows else None
    state = situation.observed.datasets[declared.dataset]
    if state.summary:
        RowChecks(declared, state.summary, None, report).run()
    elif state.unreadable:
        message = f"The columns of `{declared.dataset}` were not checked. {state.unreadable.message}"
        report.warning(declared.entry.at("dataset"), message, "Map optional inputs yourself under `dataMapping`.")
    return state.summary


def _version(
    criterion: DesiredCriterion, head: Revision | None, decided: Mapping[str, Decision], situation: Situation
) -> str | None:
    if criterion.version:
        return criterion.version
    if criterion.content:
        after = decided[f"evaluator.{criterion.evaluator}"].change.after
        return after.version if after else None
    if head and not situation.options.upgrade:
        users = [item for item in head.remote.testing_criteria if item.evaluator_name == criterion.evaluator]
        for item in sorted(users, key=lambda item: item.name != criterion.label):
            if situation.observed.evaluator(criterion.evaluator, head.pins[item.name]):
                return head.pins[item.name]
    newest = situation.observed.newest_evaluator(criterion.evaluator)
    return newest.version if newest else None


def _contract(
    criterion: DesiredCriterion,
    version: str | None,
    decided: Mapping[str, Decision],
    situation: Situation,
    report: Report,
) -> Contract | None:
    name, observed = criterion.evaluator, situation.observed
    declared, decision = situation.desired.evaluators.get(name), decided.get(f"evaluator.{name}")
    if (
        declared
        and declared.definition
        and decision
        and decision.change.after
        and decision.change.after.version == version
    ):
        catalog = catalog_after(declared, observed.newest_evaluator(name))
        return contract_of(declared.definition, catalog.get("supported_evaluation_levels") or ["turn"])
    if remote := observed.evaluator(name, version):
        return contract_of(remote.definition, remote.supported_evaluation_levels)
    if criterion.builtin and name not in observed.builtins:
        fix = did_you_mean(name, observed.builtins, "`azeval evaluator list --builtin` shows those that it has.")
        report.error(criterion.entry.at("evaluator"), f"The project has no built-in `{name}`.", fix)
    elif not (decision and decision.change.reason == "not_found" and decision.change.action == "none"):
        fix = f"`azeval evaluator versions list {name}` shows those that it has."
        report.error(criterion.entry.at("version", "evaluator"), f"`{name}` has no version {version}.", fix)
    return None


def _supports_level(declared: DesiredEval, criterion: DesiredCriterion, contract: Contract, report: Report) -> bool:
    if not contract.levels or declared.level in contract.levels:
        return True
    message = f"{criterion.evaluator} does not grade at {declared.level} level, so the service would skip it."
    fix = (
        "Use another evaluator." if criterion.builtin else f"Add `{declared.level}` to its `supportedEvaluationLevels`."
    )
    report.error(criterion.entry.at("evaluator"), message, fix)
    return False
