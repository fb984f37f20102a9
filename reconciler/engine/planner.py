"""Planning proper: a pure function of what the files declare and what the project held."""

from collections.abc import Iterator, Mapping

from reconciler.config.places import Place
from reconciler.config.workspace import DEFAULT_OWNER
from reconciler.engine.dataset_rules import decide_dataset
from reconciler.engine.decisions import Decision, Situation
from reconciler.engine.eval_rules import assign_lines, decide_eval
from reconciler.engine.evaluator_rules import decide_evaluator
from reconciler.engine.lines import Line
from reconciler.engine.presence import named_by
from reconciler.engine.selection import Selection
from reconciler.stamps import Stamp
from schemas.plan import Notice


def decide(situation: Situation, selection: Selection) -> list[Decision]:
    """One decision per selected object, each after those that it depends on."""
    decided = {item.address: decide_dataset(item, situation) for item in selection.datasets}
    decided |= {item.address: decide_evaluator(item, situation) for item in selection.evaluators}
    lines = assign_lines(situation)
    for declared in selection.evals:
        decided[declared.address] = decide_eval(declared, lines.get(declared.name), decided, situation)
    return list(decided.values())


def undeclared_lines(situation: Situation) -> Mapping[str, Line]:
    in_use = {line.name for line in assign_lines(situation).values()}
    bound = {declared.id for declared in situation.desired.evals.values()}
    return {
        name: line
        for name, line in situation.observed.lines.items()
        if name not in in_use and not any(member.remote.id in bound for member in line.members)
    }


def undeclared_notices(situation: Situation) -> Iterator[Notice]:
    """From the top-level lists alone, so it costs no request."""
    desired, observed = situation.desired, situation.observed
    labels = {f"dataset.{name}": item.tags for name, item in observed.listed_datasets.items()}
    labels |= {f"evaluator.{name}": item.metadata for name, item in observed.listed_evaluators.items()}
    owned = {address for address, found in labels.items() if Stamp.read(found).owner in desired.owners}
    left = owned - {item.address for item in desired.objects} | {f"eval.{name}" for name in undeclared_lines(situation)}
    # Every project without an owner shares `default`, so those objects may well be someone else's.
    for address in sorted(left) if desired.owner != DEFAULT_OWNER else ():
        detail = "It is no longer declared. `azeval plan --prune` shows whether it can be deleted."
        yield Notice(address=address, notice="undeclared", detail=detail)


def warn_of_absences(situation: Situation, selection: Selection) -> None:
    presence, report = situation.observed.presence, situation.report
    if presence.failure:
        message = f"Agents and model deployments were not checked. {presence.failure.message}"
        report.warning(Place(situation.desired.workspace.config_path), message, "`azeval doctor` looks closer.")
    first_uses = {key: place for declared in selection.evals[::-1] for key, place in list(named_by(declared))[::-1]}
    for kind, name in sorted(presence.missing):
        what = "agent" if kind == "agent" else "model deployment"
        report.warning(
            first_uses[kind, name], f"The project has no {what} `{name}`.", "Deploy it before the eval runs."
        )
