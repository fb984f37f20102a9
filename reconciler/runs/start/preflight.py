"""Checks made before a run is paid for. The service accepts most of these mistakes, and then errors on every row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.providers.foundry.transport import route
from azeval.reconciler.core.lenient_json import Json, as_map, as_maps
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.kinds.applied import applied_dataset
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals.sources import version_in
from azeval.reconciler.rows.remote import RemoteRows
from azeval.reconciler.rows.summary import RowFile
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.cut_text import WholeRows
from azeval.reconciler.runs.results.evaluators import EvaluatorReader
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.sources.agents.collect import Agents
from azeval.reconciler.runs.sources.base import Evaluators
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import AgentVersion, DatasetVersion
from azeval.schemas.results import Pins


@dataclass(frozen=True)
class Preflight:
    """A role may allow runs and not these reads. That only warns; a plain "no such thing" refuses."""

    project: Project
    remote_rows: RemoteRows
    evaluators: EvaluatorReader
    warn: Callable[[str], None]
    agents: Agents

    def now(self) -> float:
        return self.project.clock.now()

    def evaluators_of(self, found: Found) -> Evaluators:
        return self.evaluators.of(found.pins, found.eval)

    def dataset(self, declared: DesiredDataset, owner: str) -> DatasetVersion:
        """The version that holds what the files declare, with its id."""
        version = applied_dataset(self.project, self.remote_rows, declared, owner)
        return version if version.id else self.project.datasets.get(version.name, version.version) or version

    def rows_of(self, version: DatasetVersion, *, needed: bool) -> RowFile | None:
        """None if they may not be read, and the run can do without."""
        try:
            return self.remote_rows.scan(version)
        except ServiceError as error:
            if needed:
                raise
            self.tolerate(error, f"The columns of `{version.name}` could not be checked")
            return None

    def rows_sent(self, source: Json) -> Iterable[Json]:
        """The rows that a run was given. The service may have moved inline rows into a dataset of its own."""
        if isinstance(content := source.get("content"), list):
            return [as_map(entry.get("item")) or entry for entry in as_maps(content)]
        named = version_in({"source": source})
        if not named or not (version := self.project.datasets.get(*named)):
            raise AzevalError("The run's rows are no longer in the project.", "Start a new run.", code="not_found")
        return self.remote_rows.scan(version).rows()

    def whole_rows(self, results: Results) -> WholeRows:
        """Pass a row through it before the row is sent or saved again."""

        def read_sent() -> Iterable[Json]:
            run = results.run
            run = self.project.runs.get(run.eval_id or results.pins.eval_id, run.id) or run  # lists drop inline rows
            return self.rows_sent(as_map(run.data_source.get("source")))

        return WholeRows(results, read_sent)

    def agent_version(self, name: str, wanted: str | None) -> str | None:
        """The version to send, so that a deploy during the run cannot change what is graded."""
        wanted = None if wanted == "latest" else wanted
        try:
            if (agent := self.project.agent(name)) is None:
                fix = "Deploy it (`azd deploy`), correct the eval's `target`, or call another with --agent."
                raise AzevalError(f"The project has no agent `{name}`. Nothing was started.", fix, code="missing_agent")
            if wanted and not self.project.transport.find(AgentVersion, route("agents", name, "versions", wanted)):
                message = f"The agent `{name}` has no version {wanted}. Nothing was started."
                raise AzevalError(message, f"Its latest is {agent.latest_version}.", code="missing_agent")
        except ServiceError as error:
            self.tolerate(error, f"The agent `{name}` could not be checked")
            return wanted
        return wanted or agent.latest_version

    def models(self, deployments: Iterable[str | None]) -> dict[str, str]:
        """MODEL@VERSION behind each deployment."""
        return {name: model for name, model in gather(self._model, filter(None, deployments)).items() if model}

    def tolerate(self, error: ServiceError, what: str) -> None:
        if error.code not in ("forbidden", "storage"):
            raise error
        self.warn(f"{what}: {error.message}")

    def _model(self, name: str) -> str | None:
        try:
            deployment = self.project.deployment(name)
        except ServiceError as error:
            self.tolerate(error, f"The deployment `{name}` could not be checked")
            return None
        if deployment:
            return "@".join(filter(None, (deployment.model_name, deployment.model_version)))
        if "/" in name:  # a deployment behind a connection need not be listed in the project
            self.warn(f"The deployment `{name}` is not listed in the project, so it could not be checked.")
            return None
        message = f"The project has no model deployment `{name}`. Nothing was started."
        raise AzevalError(message, "Deploy it (`azd provision`), or correct the name.", code="missing_deployment")


def check_evaluators(pins: Pins, evaluators: Evaluators) -> None:
    for pin in pins.evaluators:
        if pin.name in evaluators and evaluators[pin.name] is None:
            which = f"Version {pin.version} of `{pin.evaluator}`" if pin.version else f"`{pin.evaluator}`"
            message = f"{which}, which `{pins.eval}` uses, is not in the project. Nothing was started."
            raise AzevalError(message, f"Run `{command('plan')}` to see what it needs.", code="not_found")


def preflight_of(history: History) -> Preflight:
    agents = Agents(history.workspace, history.settings, history.project.clock, history.reporter)
    return Preflight(history.project, history.remote_rows, history.evaluators, history.reporter.warn, agents)
