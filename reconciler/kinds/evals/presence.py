"""The agents and model deployments that an eval names."""

from collections.abc import Iterator

from azeval.reconciler.core.locations import Location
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
