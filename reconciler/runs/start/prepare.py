"""From the files to a run that is checked and ready to send. Nothing here writes to the project."""

from dataclasses import dataclass, replace
from typing import Any

from azeval.reconciler.config.agents import ChosenAgent
from azeval.reconciler.core.lenient_json import as_map, as_text
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.applied import applied_revision
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.runs.pins.changes import changes_between
from azeval.reconciler.runs.pins.metadata import evaluator_pin
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.pins.scales import with_scales
from azeval.reconciler.runs.sources.agents.collect import Agents
from azeval.reconciler.runs.sources.base import AnswerSource, Evaluators, Request, SourceContext
from azeval.reconciler.runs.sources.earlier_run import EarlierRun
from azeval.reconciler.runs.sources.registry import source_for_eval, source_for_run
from azeval.reconciler.runs.start.preflight import Preflight, check_evaluators
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval
from azeval.schemas.results import Pins

_UNLINKED = dict.fromkeys(("repeat", "confirms", "retry_of", "rules"))


@dataclass(frozen=True)
class Prepared:
    """A run that is checked, and ready to send."""

    eval: Eval
    pins: Pins
    source: AnswerSource
    name: str | None = None

    def with_pins(self, **pins: Any) -> "Prepared":
        return replace(self, pins=self.pins.model_copy(update=pins))


def prepare(planner: Planner, declared: DesiredEval, request: Request, preflight: Preflight) -> Prepared:
    """A run of the revision and the dataset version that hold what the files declare."""
    _check_request(declared, request)
    agent = _stand_in(declared, request, preflight.agents)
    revision, pins, evaluators = pin_evaluators(planner, declared, preflight, agent)
    source = source_for_eval(SourceContext(planner.desired, declared, revision, evaluators, request, preflight, agent))
    return Prepared(revision, pins, source, request.name).with_pins(**source.pins)


def prepare_rerun(last: Found, request: Request, preflight: Preflight) -> Prepared:
    """A run of an eval that has no rows in the config, on those of its last run."""
    if request.agent or last.pins.agent_address:
        message = f"`{last.pins.eval}` has no rows in the config to ask an agent of azeval.yaml."
        raise AzevalError(message, "Declare it with a `dataset` and a `target`.", code="usage")
    source = EarlierRun.adjusted(last, request, preflight)
    pins, _ = pin_graders(last.pins.model_copy(update=_UNLINKED | source.pins), last.eval, preflight, _simulator(last))
    return Prepared(last.eval, pins, source, request.name)


def prepare_same(found: Found, preflight: Preflight) -> Prepared:
    """The run again on the same pins, or an error if any has changed."""
    source = source_for_run(found, preflight)
    return Prepared(found.eval, same_graders(found, preflight), source).with_pins(**_UNLINKED)


def same_graders(found: Found, preflight: Preflight) -> Pins:
    """The run's pins, checked to be what a run that starts now would get."""
    pins, _ = pin_graders(found.pins, found.eval, preflight, _simulator(found))
    if changes := changes_between(found.pins, pins):
        message = f"What `{found.run.id}` was run with has changed: {', '.join(item.detail for item in changes)}."
        raise AzevalError(message, "Start a new run.", code="pins_changed")
    return pins


def pin_evaluators(
    planner: Planner, declared: DesiredEval, preflight: Preflight, agent: ChosenAgent | None = None
) -> tuple[Eval, Pins, Evaluators]:
    """The revision that holds what the files declare, and every pin but those of the rows and the agent's version."""
    revision, _ = applied_revision(planner, declared)
    model = declared.target.name if declared.target and declared.target.type == "model" else None
    if agent:
        model = agent.settings.model if agent.settings.kind == "model" else None
    pins = Pins(
        eval=declared.name,
        eval_id=revision.remote.id,
        revision=revision.number or None,
        level=declared.level,
        source=declared.source_kind,
        agent=declared.agent,
        model=model,
    )
    simulator = declared.simulation.model if declared.simulation else None
    pins, evaluators = pin_graders(pins, revision.remote, preflight, simulator)
    return revision.remote, pins, evaluators


def pin_graders(pins: Pins, remote: Eval, preflight: Preflight, simulator: str | None) -> tuple[Pins, Evaluators]:
    """A criterion with no version is pinned to the version that is newest now, which is the one that will grade."""
    criteria = remote.testing_criteria
    pins = pins.model_copy(update={"evaluators": [evaluator_pin(item, None, {}) for item in criteria]})
    evaluators = preflight.evaluators.of(pins, remote)
    check_evaluators(pins, evaluators)
    judges = (pin.judge for pin in with_scales(pins, evaluators).evaluators)
    models = preflight.models([pins.model, simulator, *judges])
    versions = {label: evaluator.version for label, evaluator in evaluators.items() if evaluator}
    pinned = {
        "evaluators": [evaluator_pin(item, versions.get(item.name), models) for item in criteria],
        "models": models,
    }
    return with_scales(pins.model_copy(update=pinned), evaluators), evaluators


def _stand_in(declared: DesiredEval, request: Request, agents: Agents) -> ChosenAgent | None:
    """The agent that answers in place of the eval's target. The target's own name, or a version, means the target."""
    in_settings = agents.settings.of_eval(declared.name).agent
    wanted = request.agent or (None if request.agent_version else in_settings)
    if wanted is None or (wanted == declared.subject and wanted not in agents.settings.agents):
        return None
    if not (declared.target and declared.grades_rows):
        message = f"`{declared.name}` sends no rows to a target, so no evaluator would read another agent's answers."
        raise AzevalError(message, "Use an eval that has a `dataset` and a `target`.", code="usage")
    return agents.choose(wanted)


def _simulator(found: Found) -> str | None:
    return as_text(as_map(found.run.data_source.get("model_configuration")).get("model"))


def _check_request(declared: DesiredEval, request: Request) -> None:
    if declared.is_continuous:
        message = f"`{declared.name}` grades responses as they end, so only a monitor runs it."
        raise AzevalError(message, f"`{command('monitor', 'status')}` shows its results.", code="no_rows")
    if request.agent_version and not declared.agent:
        raise AzevalError(f"`{declared.name}` has no agent.", "Leave out --agent-version.", code="usage")
    if request.dataset and declared.source:
        message = f"`{declared.name}` reads its own {declared.source.type} source, so it takes no dataset."
        raise AzevalError(message, "Leave out --dataset.", code="usage")
    if request.selection and declared.source_kind in ("traces", "responses"):
        message = f"`{declared.name}` reads {declared.source_kind}, so it has no rows to choose from."
        raise AzevalError(message, "Leave out --where and --row.", code="usage")
