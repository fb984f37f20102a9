"""What is worth knowing about an eval that needs no change."""

from collections.abc import Iterator

from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.engine.decisions import PlanInput
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.criteria import Draft
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.matching import paired
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.evals.presence import named_by
from azeval.reconciler.kinds.evals.revisions import Revision, RevisionHistory
from azeval.schemas.plan import Finding, Notice


def duplicate_notices(
    declared: DesiredEval, in_use: str | None, history: RevisionHistory | None, inputs: PlanInput
) -> list[Notice]:
    ids = [member.remote.id for member in history.duplicates] if history else []
    ids += [
        remote.id
        for remote in inputs.observed.of(ObservedEvals).unstamped_evals.get(declared.remote_name, ())
        if remote.id != in_use
    ]
    if not ids:
        return []
    detail = (
        f"{count(len(ids), 'other eval')} with this name: {listed(ids, most=3)}. "
        "They and their runs are left alone. `azeval apply --prune` removes ours that have no runs, "
        "and `azeval delete ID` removes any."
    )
    return [Notice(address=declared.address, notice="duplicate", detail=detail)]


def history_hints(declared: DesiredEval, inputs: PlanInput) -> Iterator[str]:
    """For a new eval that may be an old one, whose runs it would not have."""
    desired, observed = inputs.desired, inputs.observed.of(ObservedEvals)
    if (owner := observed.eval_owners.get(declared.remote_name)) and owner not in desired.owners.names:
        yield (
            f"`{owner}` owns an eval of this name. If that was this project's name, list it under `previous_owners` "
            "in azeval.yaml before you apply, to keep its runs."
        )
    alike = [
        name
        for name, history in observed.histories.items()
        if name not in desired.of(DesiredEval)
        and (
            history.head.stamp.fingerprint == declared.fingerprint
            or (history.head.stamp.dataset, history.head.stamp.target)
            == (declared.dataset or "", declared.subject or "")
        )
    ]
    if alike:
        yield f"If this renames {listed(alike, 'or', most=3)}, apply the new name alone first, to keep its runs."


def upgrade_notices(declared: DesiredEval, draft: Draft, revision: Revision, inputs: PlanInput) -> Iterator[Notice]:
    for item, drafted, stored in paired(declared, draft, revision.criteria) or ():
        pin, newest = revision.pins[item.label], inputs.observed.of(ObservedEvals).newest_evaluator(item.evaluator)
        if newest and newest.version != pin and not item.content and not item.version:
            detail = f"`{item.label}` is at version {pin} of {item.evaluator}; --upgrade moves it to {newest.version}."
            name = "newer_builtin" if item.builtin else "newer_evaluator"
            yield Notice(address=declared.address, notice=name, detail=detail)
        unbound = [
            templates.column_of(value) for key, value in drafted.mapping.items() if key not in stored.data_mapping
        ]
        if draft.rows and (columns := [column for column in unbound if column]):
            detail = f"`{item.label}` could also read the column {listed(columns)}; --upgrade binds it."
            yield Notice(address=declared.address, notice="bindable_column", detail=detail)
        for column in filter(None, map(templates.column_of, stored.data_mapping.values())):
            if (
                draft.rows
                and declared.grades_rows
                and 0 < (lacking := draft.rows.lacking(column)[0]) < draft.rows.count
            ):
                message = f"`{item.label}` reads `{column}`, which is missing from {count(lacking, 'row')}."
                inputs.diagnostics.warning(item.entry.at("evaluator"), message, f"Add `{column}` to every row.")


def withdrawn_builtins(declared: DesiredEval, revision: Revision, inputs: PlanInput) -> Iterator[Finding]:
    for item in declared.criteria:
        pin = revision.pins.get(item.label)
        if item.builtin and inputs.observed.of(ObservedEvals).evaluator(item.evaluator, pin) is None:
            detail = f"It pins version {pin} of {item.evaluator}, which is no longer in the catalog."
            yield Finding(
                address=declared.address, finding="dangling_pin", detail=detail, resolve=[command("apply", "--upgrade")]
            )


def absences(declared: DesiredEval, inputs: PlanInput) -> Iterator[Finding]:
    """The agents and model deployments that it names and the project lacks. A plan only warns of them."""
    presence = inputs.observed.of(ObservedEvals).presence
    if presence.error:
        message = f"Agents and model deployments were not checked. {presence.error.message}"
        inputs.diagnostics.warning(
            Location(inputs.desired.workspace.config_path), message, "`azeval doctor` looks closer."
        )
    for kind, name in sorted({key for key, _ in named_by(declared)} & presence.missing.keys()):
        is_agent = kind == "agent"
        detail = f"The project has no {'agent' if is_agent else 'model deployment'} `{name}`."
        inputs.diagnostics.warning(presence.missing[kind, name], detail, "Deploy it before the eval runs.")
        yield Finding(
            address=declared.address,
            finding="missing_agent" if is_agent else "missing_deployment",
            detail=detail,
            resolve=["azd deploy" if is_agent else "azd provision"],
        )
