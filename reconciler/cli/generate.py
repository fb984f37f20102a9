"""`generate`."""

from pathlib import Path
from typing import Any

import click

from reconciler.authoring import generation
from reconciler.authoring.collecting import destination, in_the_way
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.generation import FEWEST_SAMPLES, MOST_SAMPLES, JobRequest, Precedent
from reconciler.cli.asking import refuse_flags
from reconciler.cli.base import Command
from reconciler.cli.generate_orders import GenerateFlags, read_orders
from reconciler.cli.job_progress import Tracker
from reconciler.cli.main import INTERRUPTED
from reconciler.cli.session import Session
from reconciler.core.wording import count
from reconciler.views.jobs import outcome_json
from reconciler.views.terminal import Styled
from schemas.errors import AzevalError
from schemas.jobs import JobKind


@click.command(
    cls=Command,
    example=[
        "azeval generate",
        "azeval generate --dataset --max-samples 50 --agent-instruction-file prompt.md",
        "azeval generate --evaluator --evaluator-name tone --no-wait",
    ],
)
@click.option("--target", metavar="AGENT", help="The agent. Default: the config's, else the one in azure.yaml.")
@click.option("--generation-model", metavar="DEPLOYMENT", help="The model that writes. Default: the agent's.")
@click.option("--agent-instruction", metavar="TEXT", help="What the agent does. Default: its own instructions.")
@click.option("--agent-instruction-file", type=click.Path(path_type=Path), help="The same, from a file.")
@click.option("--dataset", is_flag=True, help="Generate only the dataset.")
@click.option("--evaluator", is_flag=True, help="Generate only the rubric.")
@click.option(
    "--max-samples", type=click.IntRange(FEWEST_SAMPLES, MOST_SAMPLES), help=f"Rows. Default: {FEWEST_SAMPLES}."
)
@click.option("--dataset-name", metavar="NAME", help="Default: AGENT-dataset.")
@click.option("--evaluator-name", metavar="NAME", help="Default: AGENT-evaluator.")
@click.option(
    "--from",
    "sources",
    multiple=True,
    type=click.Choice(["traces", "agent", "prompt"]),
    help="What to learn from; repeatable. Default: the instructions, and for rows traces if there are any.",
)
@click.option("--trace-days", type=click.IntRange(0, 3650), help="Days of traces that the rubric learns from.")
@click.option(
    "--evaluation-level",
    type=click.Choice(["turn", "conversation"]),
    help="Questions (the default), or scenarios for a simulation.",
)
@click.option("--wait", is_flag=True, help="Wait and download, which is the default.")
@click.option("--no-wait", is_flag=True, help="Print the job ids; `azeval job show` collects them later.")
@click.option("--output-dir", type=click.Path(path_type=Path, file_okay=False), help="Default: beside the config.")
@click.option("--force", is_flag=True, help="Replace existing files, and publish after anyone's version.")
def generate(session: Session, wait: bool, no_wait: bool, output_dir: Path | None, force: bool, **flags: Any) -> int:
    """Generate a dataset and a rubric for an agent. The jobs are billed.

    The results are downloaded and added to the config's catalogs, but not to an eval. Run again after an
    interruption, it takes up the jobs that it had started.
    """
    if no_wait:
        refuse_flags({"--wait": wait or None, "--output-dir": output_dir}, "cannot be used with --no-wait")
    config = ConfigFile(session.workspace)

    def check_files(kind: JobKind, name: str) -> None:
        obstacle = in_the_way(config, kind, name, destination(config, kind, name, output_dir))
        if obstacle and not force:
            other = "evaluator" if kind == "dataset" else "dataset"
            fix = f"Pass --force to replace it, --{kind}-name for another name, or --{other} to generate only that."
            message = f"{session.workspace.shown(obstacle)} already exists. Nothing was submitted."
            raise AzevalError(message, fix, code="file_exists")

    agent, orders = read_orders(session, config, GenerateFlags(**flags), check_files)
    _require_local_model(session)
    precedents = {order.kind: generation.read_precedent(session.project, order) for order in orders}
    new = [order for order in orders if not precedents[order.kind].reusable(order)]
    for order in () if force else new:
        _check_ours(session, order, precedents[order.kind])
    _announce(session, new)

    tracker = Tracker(session, agent, output_dir, force)
    with tracker.interruptible():
        for order in orders:
            tracker.start(order, precedents[order.kind])
        if not no_wait:
            tracker.wait()
    error = tracker.error(waited=not no_wait)
    document = {kind: outcome_json(outcome, session.workspace) for kind, outcome in tracker.outcomes.items()}
    session.output.result(document, tracker.lines(), error)
    return INTERRUPTED if tracker.interrupted else 1 if error else 0


def _require_local_model(session: Session) -> None:
    if session.endpoint.kind == "embedded" and session.settings.local.model is None:
        settings = session.workspace.shown(session.workspace.settings_path)
        fix = f"Name an OpenAI-compatible server in {settings}: local: {{model: {{endpoint: URL, name: MODEL}}}}"
        raise AzevalError("The local project needs a model to generate with.", fix, code="no_model")


def _check_ours(session: Session, order: JobRequest, precedent: Precedent) -> None:
    """A job publishes the next version, which would bury the one that is there."""
    stamp = precedent.stamp
    if precedent.newest and not (stamp and stamp.owner in session.owners):
        whose = f"belongs to `{stamp.owner}`" if stamp else "was not published from these files"
        message = (
            f"Version {precedent.newest.version} of the {order.kind} `{order.name}` {whose}. Nothing was submitted."
        )
        fix = f"Pass --{order.kind}-name for another name, or --force to publish after it."
        raise AzevalError(message, fix, code="conflict")


def _announce(session: Session, orders: list[JobRequest]) -> None:
    if not orders:
        return
    session.output.say(*(f"  {order.summary}" for order in orders))
    session.output.say(Styled("Generation jobs are billed, for the tokens that the model uses.", "warn"))
    if session.interactive and not session.confirm(f"Submit {count(len(orders), 'job')}?", "--no-prompt"):
        raise AzevalError("Generation was declined. Nothing was submitted.", code="declined")
