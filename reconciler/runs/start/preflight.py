"""Checks made before a run is paid for. The service accepts most of these mistakes, and then errors on every row."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.providers.foundry.transport import route
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.row_checks import RowChecks
from azeval.reconciler.kinds.evaluators.contracts import contract_of
from azeval.reconciler.rows.summary import RowFile
from azeval.reconciler.runs.pins.scales import EvaluatorReader
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import AgentVersion, Eval, EvaluatorVersion
from azeval.schemas.results import Pins

Evaluators = Mapping[str, EvaluatorVersion | None]


@dataclass(frozen=True)
class Preflight:
    """A role may allow runs and not these reads. That only warns; a plain "no such thing" refuses."""

    project: Project
    evaluators: EvaluatorReader
    warn: Callable[[str], None]

    def agent_version(self, name: str, wanted: str | None) -> str | None:
        """The version to send, so that a deploy during the run cannot change what is graded."""
        wanted = None if wanted == "latest" else wanted
        try:
            if (agent := self.project.agent(name)) is None:
                fix = "Deploy it (`azd deploy`), or correct the eval's `target`."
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


def check_columns(
    declared: DesiredEval, remote: Eval, evaluators: Evaluators, rows: RowFile, diagnostics: Diagnostics
) -> None:
    """Against the mappings that were frozen into the eval, which were inferred from other rows than these."""
    checks = RowChecks(declared, rows.summary, rows.path if declared.rows else None, diagnostics)
    checks.run()
    for criterion in remote.testing_criteria if declared.grades_rows else ():
        columns = {name: templates.column_of(template) for name, template in criterion.data_mapping.items()}
        lacking = {name: column for name, column in columns.items() if column and rows.summary.lacking(column)[0]}
        evaluator = evaluators.get(criterion.name)
        needed = contract_of(evaluator.definition, None).missing_from(columns.keys() - lacking) if evaluator else []
        written = next((item for item in declared.criteria if item.label == criterion.name), None)
        location = written.entry.at("evaluator") if written else declared.entry.at("name")
        for name, column in lacking.items():
            if name in (*needed, "response", "messages") and not (written and name in written.mapping):
                checks.require(column, location, "needs")


def check_size(rows: RowFile, sent: int) -> None:
    if sent > limits.RUN_ROWS:
        message = f"This run would have {count(sent, 'row')}, and the service takes {limits.RUN_ROWS:,}."
        raise AzevalError(message, "Split the dataset, or pass --max-samples.", code="too_many_rows")
    if sent == rows.summary.count and (line := rows.summary.oversized_line):
        message = f"The row on line {line} is larger than the 2 MB that the service takes."
        raise AzevalError(message, "Shorten it.", code="row_too_large")
