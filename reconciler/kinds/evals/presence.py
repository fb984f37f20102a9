"""Whether the agents and model deployments that evals name are in the project."""

from collections.abc import Iterable, Iterator

from providers.foundry.project import Project
from reconciler.core.locations import Location
from reconciler.core.parallel import gather
from reconciler.engine.observed import Presence
from reconciler.kinds.evals.desired import DesiredEval
from schemas.errors import AzevalError

_POINT_READS = 4  # with more names than this, one list is cheaper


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


def read_presence(project: Project, evals: Iterable[DesiredEval]) -> Presence:
    needed = {key for declared in evals for key, _ in named_by(declared)}
    try:
        if len(needed) > _POINT_READS:
            needed -= {("agent", agent.name) for agent in project.agents()}
            needed -= {("deployment", deployment.name) for deployment in project.deployments()}
        found = gather(lambda key: (project.agent if key[0] == "agent" else project.deployment)(key[1]), needed)
    except AzevalError as error:
        return Presence(failure=error)
    return Presence(frozenset(key for key, value in found.items() if value is None))
