"""Planning proper: a pure function of what the files declare and what the project held."""

from collections.abc import Iterator, Mapping

from reconciler.config.workspace import DEFAULT_OWNER
from reconciler.core.locations import Location
from reconciler.core.stamps import Stamp
from reconciler.engine.decisions import Decision, PlanInput
from reconciler.engine.selection import Selection
from reconciler.kinds.datasets.plan import decide_dataset
from reconciler.kinds.evals.plan import assign_histories, decide_eval
from reconciler.kinds.evals.presence import named_by
from reconciler.kinds.evals.revisions import RevisionHistory
from reconciler.kinds.evaluators.plan import decide_evaluator
from schemas.plan import Notice


def decide(inputs: PlanInput, selection: Selection) -> list[Decision]:
    """One decision per selected object, each after those that it depends on."""
    decided = {item.address: decide_dataset(item, inputs) for item in selection.datasets}
    decided |= {item.address: decide_evaluator(item, inputs) for item in selection.evaluators}
    histories = assign_histories(inputs)
    for declared in selection.evals:
        decided[declared.address] = decide_eval(declared, histories.get(declared.name), decided, inputs)
    return list(decided.values())


def undeclared_histories(inputs: PlanInput) -> Mapping[str, RevisionHistory]:
    in_use = {history.name for history in assign_histories(inputs).values()}
    bound = {declared.id for declared in inputs.desired.evals.values()}
    return {
        name: history
        for name, history in inputs.observed.histories.items()
        if name not in in_use and not any(member.remote.id in bound for member in history.members)
    }


def undeclared_notices(inputs: PlanInput) -> Iterator[Notice]:
    """From the top-level lists alone, so it costs no request."""
    desired, observed = inputs.desired, inputs.observed
    labels = {f"dataset.{name}": item.tags for name, item in observed.listed_datasets.items()}
    labels |= {f"evaluator.{name}": item.metadata for name, item in observed.listed_evaluators.items()}
    owned = {address for address, found in labels.items() if Stamp.read(found).owner in desired.owners}
    left = owned - {item.address for item in desired.objects} | {
        f"eval.{name}" for name in undeclared_histories(inputs)
    }
    # Every project without an owner shares `default`, so those objects may well be someone else's.
    for address in sorted(left) if desired.owner != DEFAULT_OWNER else ():
        detail = "It is no longer declared. `azeval plan --prune` shows whether it can be deleted."
        yield Notice(address=address, notice="undeclared", detail=detail)


def warn_of_absences(inputs: PlanInput, selection: Selection) -> None:
    presence, diagnostics = inputs.observed.presence, inputs.diagnostics
    if presence.failure:
        message = f"Agents and model deployments were not checked. {presence.failure.message}"
        diagnostics.warning(Location(inputs.desired.workspace.config_path), message, "`azeval doctor` looks closer.")
    first_uses = {
        key: location for declared in selection.evals[::-1] for key, location in list(named_by(declared))[::-1]
    }
    for kind, name in sorted(presence.missing):
        what = "agent" if kind == "agent" else "model deployment"
        diagnostics.warning(
            first_uses[kind, name], f"The project has no {what} `{name}`.", "Deploy it before the eval runs."
        )
