"""What `generate` is to ask for: its flags, then what the files and the project say, then the user's answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from reconciler.authoring import detection, generation
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.detection import Agent
from reconciler.authoring.generation import DEFAULT_TRACE_DAYS, FEWEST_SAMPLES, JobRequest
from reconciler.authoring.names import LONGEST_GENERATED_DATASET, asset_name, check_name
from reconciler.cli.asking import ask, pick, pick_agent, refuse_flags
from reconciler.cli.session import Session
from reconciler.config.variables import has_variable
from reconciler.core import limits
from reconciler.core.text import read_text
from schemas.config import Level
from schemas.errors import AzevalError
from schemas.jobs import JobKind


@dataclass(frozen=True)
class GenerateFlags:
    target: str | None
    generation_model: str | None
    agent_instruction: str | None
    agent_instruction_file: Path | None
    dataset: bool
    evaluator: bool
    max_samples: int | None
    dataset_name: str | None
    evaluator_name: str | None
    sources: tuple[str, ...]
    trace_days: int | None
    evaluation_level: Level | None


def read_orders(
    session: Session, config: ConfigFile, flags: GenerateFlags, check_files: Callable[[JobKind, str], None]
) -> tuple[Agent, list[JobRequest]]:
    """Everything that can be refused offline is refused before the project is asked."""
    _refuse_contradictions(flags)
    workspace = session.workspace
    in_config = [agent for entry in config.entries("evals") if (agent := detection.agent_of(entry, config))]
    agent = pick_agent(session, flags.target, in_config or detection.agents(workspace))
    names = _names(flags, agent)
    for kind, name in names.items():
        check_files(kind, name)

    agent_name = detection.deployed_name(agent, workspace)
    instructions = _written_instructions(session, flags, agent)
    model = flags.generation_model or detection.model_of(agent, workspace)
    deployed = {} if instructions and model else _definition(session, agent_name)
    instructions = instructions or _other_instructions(session, flags, agent_name, deployed)
    model = model or str((deployed or {}).get("model") or "")
    candidates = [model] if model else [config.text(name) for name in detection.chat_deployments(config, agent)]
    candidates = [name for name in candidates if not has_variable(name)]
    model = pick(session, "generation model", candidates, "--generation-model DEPLOYMENT")

    def about(with_traces: bool) -> list[dict[str, Any]]:
        kinds, days = {*flags.sources, *(["traces"] if with_traces else [])}, flags.trace_days or DEFAULT_TRACE_DAYS
        return generation.sources(kinds, agent_name, instructions, days, session.project.clock.now())

    orders = []
    if "dataset" in names:
        traced = not flags.sources and detection.has_tracing(workspace) and session.endpoint.kind == "foundry"
        samples, level = flags.max_samples or FEWEST_SAMPLES, flags.evaluation_level or "turn"
        orders.append(generation.dataset_order(names["dataset"], model, about(traced), samples, level))
    if "evaluator" in names:
        orders.append(generation.evaluator_order(names["evaluator"], model, about(bool(flags.trace_days))))
    return agent, orders


def _refuse_contradictions(flags: GenerateFlags) -> None:
    if flags.agent_instruction is not None:
        refuse_flags({"--agent-instruction-file": flags.agent_instruction_file}, "excludes --agent-instruction")
    if flags.dataset and not flags.evaluator:
        days = None if "traces" in flags.sources else flags.trace_days
        refuse_flags(
            {"--evaluator-name": flags.evaluator_name, "--trace-days": days}, "is for the rubric, not --dataset"
        )
    if flags.evaluator and not flags.dataset:
        for_rows: dict[str, object] = {
            "--max-samples": flags.max_samples,
            "--dataset-name": flags.dataset_name,
            "--evaluation-level": flags.evaluation_level,
        }
        refuse_flags(for_rows, "is for the dataset, not --evaluator")


def _names(flags: GenerateFlags, agent: Agent) -> dict[JobKind, str]:
    names: dict[JobKind, str] = {}
    if flags.dataset or not flags.evaluator:
        suffix = "-scenarios" if flags.evaluation_level == "conversation" else "-dataset"
        name = flags.dataset_name or asset_name(agent.name, suffix, LONGEST_GENERATED_DATASET)
        names["dataset"] = check_name(name, "dataset", LONGEST_GENERATED_DATASET)
    if flags.evaluator or not flags.dataset:
        names["evaluator"] = check_name(flags.evaluator_name or asset_name(agent.name, "-evaluator"), "evaluator")
    return names


def _written_instructions(session: Session, flags: GenerateFlags, agent: Agent) -> str | None:
    path = flags.agent_instruction_file
    given = read_text(path, limits.DOCUMENT_BYTES, "Shorten it.") if path else flags.agent_instruction
    if given is not None and not given.strip():
        raise click.UsageError(f"{path or '--agent-instruction'} is empty.")
    if given:
        return given.strip()
    if found := detection.instructions_of(agent, session.workspace):
        session.output.say(f"Read the agent's instructions from {found[1]}.")
    return found[0] if found else None


def _definition(session: Session, name: str) -> dict[str, Any] | None:
    """None when no such agent is deployed."""
    agent = session.project.agent(name)
    return dict((agent.versions.get("latest") or {}).get("definition") or {}) if agent else None


def _other_instructions(
    session: Session, flags: GenerateFlags, name: str, deployed: dict[str, Any] | None
) -> str | None:
    """None leaves it to the service to read the agent."""
    if instructions := (deployed or {}).get("instructions"):
        return str(instructions)
    if session.interactive and not flags.sources:
        return ask(f"What does {name} do? Describe it in a sentence or two")
    if deployed is None or "prompt" in flags.sources:
        reason = "has none that can be read" if deployed is not None else "is not deployed in this project"
        message = f"There are no instructions to generate from: the agent `{name}` {reason}."
        raise AzevalError(message, "Pass --agent-instruction or --agent-instruction-file.", code="answer_needed")
    return None
