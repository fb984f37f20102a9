"""A project, as the rest of azeval sees it."""

from collections.abc import Iterator

from azeval.providers.foundry.datasets import Datasets
from azeval.providers.foundry.evals import Evals
from azeval.providers.foundry.evaluators import Evaluators
from azeval.providers.foundry.jobs import Jobs
from azeval.providers.foundry.paging import by_cursor, by_link
from azeval.providers.foundry.rules import Rules
from azeval.providers.foundry.runs import Runs
from azeval.providers.foundry.transport import Transport, parse, route
from azeval.schemas.remote import Agent, Deployment


class Project:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.endpoint = transport.endpoint
        self.clock = transport.clock
        self.datasets = Datasets(transport)
        self.evaluators = Evaluators(transport)
        self.evals = Evals(transport)
        self.runs = Runs(transport)
        self.jobs = Jobs(transport)
        self.rules = Rules(transport)

    def agent(self, name: str) -> Agent | None:
        return self.transport.find(Agent, route("agents", name))

    def agents(self) -> Iterator[Agent]:
        """A page at a time."""
        return (parse(Agent, item) for item in by_cursor(self.transport, "/agents"))

    def deployment(self, name: str) -> Deployment | None:
        """`name` may be `CONNECTION/DEPLOYMENT`."""
        return self.transport.find(Deployment, route("deployments", name.rpartition("/")[2]))

    def deployments(self) -> list[Deployment]:
        return [parse(Deployment, item) for item in by_link(self.transport, "/deployments")]
