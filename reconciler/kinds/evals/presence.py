"""The agents and model deployments that an eval names."""

from collections.abc import Iterator

from azeval.reconciler.core.locations import Location
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.evals.desired import DesiredEval


def named_by(declared: DesiredEval) -> Iterator[tuple[tuple[str, str], Location]]:
    """Each ("agent" or "deployment", name) that running this eval needs, with where it is written."""
    if declared.agent:
        yield ("agent", declared.agent), declared.entry.at("target", "source")
    if declared.target and declared.target.type == "model":
        yield ("deployment", declared.target.name), declared.entry.at("target")
    if declared.simulation:
        yield ("deployment", declared.simulation.model), declared.entry.at("simulation")
    for criterion in declared.criteria:
        if criterion.judge:
            yield ("deployment", criterion.judge), criterion.parameters_at.at("model", "deployment_name")


def needed_by(declared: DesiredEval, desired: Desired) -> Iterator[tuple[tuple[str, str], Location]]:
    """The same, without a target that another agent stands in for, unless a monitor runs the eval."""
    settings = desired.settings.evals.get(declared.name)
    is_replaced = settings and settings.agent and not any(declared.address in each.needs for each in desired.objects)
    return (named for named in named_by(declared) if not (is_replaced and named[0] == ("agent", declared.agent)))
