"""What `init` is to write: its flags, then what the files say, then the user's answers."""

from dataclasses import dataclass, replace
from typing import Literal

import click

from reconciler.authoring import detection
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.names import LONGEST_NAME
from reconciler.authoring.scaffold import InitRequest, default_evaluator
from reconciler.cli.asking import ask, pick, pick_agent, refuse_flags
from reconciler.cli.session import Session
from schemas.config import Level

_SOURCES: dict[Literal["traces", "dataset"], str] = {
    "dataset": "dataset: send the agent a fixed set of questions, the same in every run",
    "traces": "traces: grade what the agent has already said, from Application Insights",
}


@dataclass(frozen=True)
class InitFlags:
    target: str | None
    source: Literal["traces", "dataset"] | None
    dataset: str | None
    evaluators: tuple[str, ...]
    judge_model: str | None
    name: str | None
    max_traces: int | None
    trace_days: int | None
    evaluation_level: Level | None
    conversation_mode: str | None
    simulation_model: str | None
    num_conversations: int | None
    max_turns: int | None


def _checked(flags: InitFlags) -> InitFlags:
    """Refuses flags that contradict each other, and fills in those that the others imply."""
    for_simulation = {
        "--simulation-model": flags.simulation_model,
        "--num-conversations": flags.num_conversations,
        "--max-turns": flags.max_turns,
    }
    for_traces: dict[str, object] = {"--max-traces": flags.max_traces, "--trace-days": flags.trace_days}
    for_datasets: dict[str, object] = {"--dataset": flags.dataset, "--conversation-mode": flags.conversation_mode}
    source = flags.source
    if source is None and any(for_datasets.values()):
        source = "dataset"
    elif source is None and any(value is not None for value in for_traces.values()):
        source = "traces"
    refuse_flags(for_datasets if source == "traces" else {}, "cannot be used with --source traces")
    refuse_flags(for_traces if source == "dataset" else {}, "is for --source traces, not a dataset")
    if flags.conversation_mode != "simulation":
        refuse_flags(dict(for_simulation), "needs --conversation-mode simulation")
    if flags.evaluation_level == "turn":
        refuse_flags({"--conversation-mode": flags.conversation_mode}, "needs --evaluation-level conversation")
    names = {"--name": flags.name, "--target": flags.target, "--judge-model": flags.judge_model}
    for flag, name in names.items():
        if name is not None and not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
            raise click.UsageError(f"{flag} takes 1 to {LONGEST_NAME} printable characters.")
    return replace(
        flags, source=source, evaluation_level="conversation" if flags.conversation_mode else flags.evaluation_level
    )


def read_wish(session: Session, config: ConfigFile, flags: InitFlags) -> InitRequest:
    flags = _checked(flags)
    level, simulated = flags.evaluation_level or "turn", flags.conversation_mode == "simulation"
    agents = detection.agents(session.workspace)
    agent = pick_agent(session, flags.target, agents) if level == "turn" else None
    source, dataset, evaluators = flags.source or _source(session), flags.dataset, flags.evaluators
    if level == "conversation" and source == "dataset" and not simulated:
        refuse_flags(
            {"--target": flags.target}, "needs --conversation-mode simulation: stored conversations call no agent"
        )
        dataset = dataset or pick(session, "dataset of conversations", [], "--dataset FILE")
    else:
        agent = agent or pick_agent(session, flags.target, agents)
    if session.interactive and source == "dataset" and not dataset:
        dataset = ask("File of rows, or a registered dataset (Enter to generate one)", "") or None
    if session.interactive and not evaluators:
        answer = ask("Evaluators, separated by commas", default_evaluator(level))
        evaluators = () if answer == default_evaluator(level) else (answer,)
    judge = flags.judge_model or pick(
        session, "judge model", detection.chat_deployments(config, agent), "--judge-model DEPLOYMENT"
    )
    simulation = {
        "model": flags.simulation_model or judge,
        "num_conversations": flags.num_conversations,
        "max_turns": flags.max_turns,
    }
    return InitRequest(
        agent=agent,
        source=source,
        level=level,
        judge=judge,
        judge_was_given=bool(flags.judge_model),
        name=flags.name,
        dataset=dataset,
        evaluators=[name for given in evaluators for part in given.split(",") if (name := part.strip())],
        max_traces=flags.max_traces,
        trace_days=flags.trace_days,
        simulation={key: value for key, value in simulation.items() if value} if simulated else None,
    )


def _source(session: Session) -> Literal["traces", "dataset"]:
    order = list(_SOURCES)[:: -1 if detection.has_tracing(session.workspace) else 1]
    if not session.interactive:
        return order[0]
    texts = [_SOURCES[source] for source in order]
    return order[texts.index(session.choose("What should be graded?", texts))]
