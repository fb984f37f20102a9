"""Decides what `init` writes: from its flags, then from the files, then by asking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from azeval.reconciler.authoring import detection
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.detection import DetectedAgent
from azeval.reconciler.authoring.init.called_agent import AgentToCall
from azeval.reconciler.authoring.init.evaluators import (
    default_evaluator,
    evaluators_without_a_judge,
    is_path,
    needs_judge,
)
from azeval.reconciler.authoring.session import Prompter, pick, pick_agent
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS
from azeval.reconciler.rows.reading import ROW_SUFFIXES
from azeval.schemas.authoring import EvalSource
from azeval.schemas.config import Level
from azeval.schemas.errors import AzevalError

DEFAULT_MAX_TRACES = 20
_SOURCES: dict[str, EvalSource] = {
    "dataset: send the agent a fixed set of questions, the same in every run": "dataset",
    "traces: grade what the agent has already said, from Application Insights": "traces",
}


@dataclass(frozen=True)
class InitOptions:
    """None and empty mean that the flag was left out."""

    target: str | None
    source: EvalSource | None
    dataset: str | None
    evaluators: tuple[str, ...]
    judge_model: str | None
    name: str | None
    max_traces: int | None
    trace_days: int | None
    evaluation_level: Level | None
    conversation_mode: Literal["static", "simulation"] | None
    simulation_model: str | None
    num_conversations: int | None
    max_turns: int | None

    @property
    def implied_source(self) -> EvalSource | None:
        if self.source:
            return self.source
        if self.dataset or self.conversation_mode:
            return "dataset"
        return "traces" if self.max_traces is not None or self.trace_days else None


@dataclass(frozen=True)
class InitRequest:
    options: InitOptions
    agent: DetectedAgent | None  # None for stored conversations
    source: EvalSource
    level: Level
    judge: str | None  # None when no evaluator needs one
    model: str | None  # the judge, or for code alone the deployment that Foundry's docs require, if one is known
    dataset: str | None  # a path or a name
    evaluators: Sequence[str]  # paths or names; empty for the defaults
    simulation: dict[str, Any] | None
    called: AgentToCall | None = None  # set where azeval calls `agent` itself


def resolve_request(config: ConfigFile, options: InitOptions, prompter: Prompter) -> InitRequest:
    if called := AgentToCall.named_by(options.target, config):
        return _for_called_agent(config, options, prompter, called)
    workspace, dataset = config.workspace, options.dataset
    level: Level = "conversation" if options.conversation_mode else options.evaluation_level or "turn"
    simulated = options.conversation_mode == "simulation"
    agents = detection.agents(workspace)
    agent = pick_agent(prompter, workspace, options.target, agents) if level == "turn" else None
    source = options.implied_source or _source(prompter, has_tracing=detection.has_tracing(workspace))
    if level == "conversation" and source == "dataset" and not simulated:
        if options.target is not None:
            message = "--target needs --conversation-mode simulation: stored conversations call no agent."
            raise AzevalError(message, "See `azeval init --help`.", code="usage")
        dataset = dataset or pick(prompter, "dataset of conversations", [], "--dataset FILE")
    else:
        agent = agent or pick_agent(prompter, workspace, options.target, agents)
    if prompter.interactive and source == "dataset" and not dataset:
        dataset = prompter.ask("File of rows, or a registered dataset (Enter to generate one)", "") or None
    evaluators = _evaluators(options.evaluators, level, prompter)

    judge = options.judge_model
    is_judged = not evaluators or any(needs_judge(config, reference) for reference in evaluators)
    if not judge and (is_judged or (simulated and not options.simulation_model)):
        judge = pick(prompter, "judge model", detection.chat_deployments(config, agent), "--judge-model DEPLOYMENT")
    settings = {
        "model": options.simulation_model or judge,
        "num_conversations": options.num_conversations,
        "max_turns": options.max_turns,
    }
    simulation = {key: value for key, value in settings.items() if value} if simulated else None
    model = judge or next(iter(detection.chat_deployments(config, agent)), None)
    judge = judge if is_judged else None
    return InitRequest(options, agent, source, level, judge, model, dataset, evaluators, simulation)


def _for_called_agent(config: ConfigFile, options: InitOptions, prompter: Prompter, called: AgentToCall) -> InitRequest:
    """Its evaluators are by default those that need no judge, and so no Azure."""
    if options.implied_source == "traces" or options.conversation_mode or options.evaluation_level == "conversation":
        message = "An agent that azeval calls answers the rows of a dataset. It has no traces and no simulation."
        raise AzevalError(message, "Pass --dataset. A row with `turns` is a conversation.", code="usage")
    dataset = options.dataset or pick(prompter, "file of rows", [], "--dataset FILE")
    evaluators = _split(options.evaluators)
    if not evaluators:
        free = evaluators_without_a_judge(dataset) if is_path(dataset, ROW_SUFFIXES) else []
        judged = [default_evaluator("turn"), *(name for name in free if name == EXPECTATIONS)]
        evaluators = free if free and not options.judge_model else judged
    agent, judge = DetectedAgent(called.name), None
    deployments = detection.chat_deployments(config, agent)
    if any(needs_judge(config, reference) for reference in evaluators):
        flags = "--judge-model DEPLOYMENT, or add a column such as `must_contain` or `ground_truth`"
        judge = options.judge_model or pick(prompter, "judge model", deployments, flags)
    model = judge or options.judge_model or next(iter(deployments), None)
    return InitRequest(options, agent, "dataset", "turn", judge, model, dataset, evaluators, None, called)


def _source(prompter: Prompter, *, has_tracing: bool) -> EvalSource:
    choices = list(reversed(_SOURCES) if has_tracing else _SOURCES)
    return _SOURCES[prompter.choose("What should be graded?", choices) if prompter.interactive else choices[0]]


def _evaluators(given: Sequence[str], level: Level, prompter: Prompter) -> list[str]:
    if prompter.interactive and not given:
        answer = prompter.ask("Evaluators, separated by commas", default_evaluator(level))
        given = () if answer == default_evaluator(level) else (answer,)
    return _split(given)


def _split(given: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for text in given for part in text.split(",") if (name := part.strip())))
