"""Decides what `generate` asks for: from its flags, then from the files and the project, then by asking."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from azeval.reconciler.authoring import detection
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.detection import DetectedAgent
from azeval.reconciler.authoring.names import LONGEST_GENERATED_DATASET, asset_name, check_name, generated_dataset_name
from azeval.reconciler.authoring.session import Prompter, Surroundings, pick
from azeval.reconciler.config.variables import has_variable
from azeval.reconciler.core import limits
from azeval.reconciler.core.text import read_text
from azeval.schemas.config import Level
from azeval.schemas.errors import AzevalError
from azeval.schemas.jobs import JobKind

FEWEST_SAMPLES, MOST_SAMPLES = 15, 1000
_DEFAULT_TRACE_DAYS = 7
_HOUR = 3600
_SOURCE_NAMES = {"prompt": "the instructions", "agent": "the deployed agent", "traces": "its traces"}


@dataclass(frozen=True)
class GenerateOptions:
    """None and empty mean that the flag was left out."""

    target: str | None
    generation_model: str | None
    agent_instruction: str | None
    agent_instruction_file: Path | None
    dataset: bool
    evaluator: bool
    max_samples: int | None
    dataset_name: str | None
    evaluator_name: str | None
    sources: tuple[Literal["traces", "agent", "prompt"], ...]
    trace_days: int | None
    evaluation_level: Level | None


@dataclass(frozen=True)
class JobRequest:
    kind: JobKind
    name: str
    body: dict[str, Any]
    summary: str


def output_names(options: GenerateOptions, agent: DetectedAgent) -> dict[JobKind, str]:
    names: dict[JobKind, str] = {}
    if options.dataset or not options.evaluator:
        scenarios = options.evaluation_level == "conversation"
        name = options.dataset_name or generated_dataset_name(agent.name, scenarios=scenarios)
        names["dataset"] = check_name(name, "dataset", LONGEST_GENERATED_DATASET)
    if options.evaluator or not options.dataset:
        names["evaluator"] = check_name(options.evaluator_name or asset_name(agent.name, "-evaluator"), "evaluator")
    return names


def job_requests(
    session: Surroundings, config: ConfigFile, options: GenerateOptions, agent: DetectedAgent, prompter: Prompter
) -> list[JobRequest]:
    workspace, names = session.workspace, output_names(options, agent)
    agent_name = detection.deployed_name(agent, workspace)
    instructions = _written_instructions(config, options, agent, prompter)
    model = options.generation_model or detection.model_of(agent, workspace)
    deployed = {} if instructions and model else _deployed_definition(session, agent_name)
    instructions = instructions or _other_instructions(options, agent_name, deployed, prompter)
    model = model or str((deployed or {}).get("model") or "")
    candidates = [model] if model else [config.text(name) for name in detection.chat_deployments(config, agent)]
    candidates = [name for name in candidates if not has_variable(name)]
    model = pick(prompter, "generation model", candidates, "--generation-model DEPLOYMENT")

    def sources(*, with_traces: bool) -> list[dict[str, Any]]:
        kinds = {*options.sources, "traces"} if with_traces else options.sources
        hour = int(session.project.clock.now()) // _HOUR  # a whole hour, so that a retry sends the same request
        start_time = (hour - 24 * (options.trace_days or _DEFAULT_TRACE_DAYS)) * _HOUR
        return _sources(kinds, agent_name, instructions, start_time)

    requests = []
    if "dataset" in names:
        traced = not options.sources and detection.has_tracing(workspace) and session.endpoint.kind == "foundry"
        requests.append(_dataset_request(names["dataset"], model, sources(with_traces=traced), options))
    if "evaluator" in names:
        requests.append(_rubric_request(names["evaluator"], model, sources(with_traces=bool(options.trace_days))))
    return requests


def _sources(kinds: Collection[str], agent: str, instructions: str | None, start_time: int) -> list[dict[str, Any]]:
    """Known instructions always go as a prompt: Foundry has failed on an `agent` source, and on traces alone."""
    found: list[dict[str, Any]] = [{"type": "prompt", "prompt": instructions}] if instructions else []
    if "agent" in kinds or not instructions:
        found.append({"type": "agent", "agent_name": agent})
    if "traces" in kinds:
        found.append({"type": "traces", "agent_name": agent, "start_time": start_time})
    return found


def _dataset_request(name: str, model: str, sources: list[dict[str, Any]], options: GenerateOptions) -> JobRequest:
    samples = options.max_samples or FEWEST_SAMPLES
    simulated = options.evaluation_level == "conversation"
    kind, rows = ("simulation_seed", "scenarios") if simulated else ("simple_qna", "questions")
    body = {
        "name": name,
        "scenario": "evaluation",
        "sources": sources,
        "generation_configuration": {"type": kind, "max_samples": samples, "model_options": {"model": model}},
        "output_configuration": {"name": name},
    }
    return JobRequest("dataset", name, body, f"The dataset `{name}`: up to {samples} {rows}, {_by(model, sources)}")


def _rubric_request(name: str, model: str, sources: list[dict[str, Any]]) -> JobRequest:
    body = {"evaluator_name": name, "model": model, "sources": sources}
    return JobRequest("evaluator", name, body, f"The rubric `{name}`, {_by(model, sources)}")


def _by(model: str, sources: list[dict[str, Any]]) -> str:
    return f"written by {model} from {' and '.join(_SOURCE_NAMES[source['type']] for source in sources)}"


def _written_instructions(
    config: ConfigFile, options: GenerateOptions, agent: DetectedAgent, prompter: Prompter
) -> str | None:
    path = options.agent_instruction_file
    given = read_text(path, limits.DOCUMENT_BYTES, "Shorten it.") if path else options.agent_instruction
    if given is not None and not given.strip():
        raise AzevalError(f"{path or '--agent-instruction'} is empty.", "Say what the agent does.", code="usage")
    if given:
        return given.strip()
    if found := detection.instructions_of(agent, config.workspace):
        prompter.say(f"Read the agent's instructions from {found[1]}.")
    return found[0] if found else None


def _deployed_definition(session: Surroundings, name: str) -> dict[str, Any] | None:
    """None when no such agent is deployed."""
    agent = session.project.agent(name)
    return dict((agent.versions.get("latest") or {}).get("definition") or {}) if agent else None


def _other_instructions(
    options: GenerateOptions, name: str, deployed: dict[str, Any] | None, prompter: Prompter
) -> str | None:
    """None leaves it to the service to read the agent."""
    if instructions := (deployed or {}).get("instructions"):
        return str(instructions)
    if prompter.interactive and not options.sources:
        return prompter.ask(f"What does {name} do? Describe it in a sentence or two")
    if deployed is None or "prompt" in options.sources:
        reason = "has none that can be read" if deployed is not None else "is not deployed in this project"
        message = f"There are no instructions to generate from: the agent `{name}` {reason}."
        raise AzevalError(message, "Pass --agent-instruction or --agent-instruction-file.", code="answer_needed")
    return None
