"""`generate`."""

from pathlib import Path
from typing import Any

import click

from azeval.reconciler.authoring.generate.generator import Generator
from azeval.reconciler.authoring.generate.requests import FEWEST_SAMPLES, MOST_SAMPLES, GenerateOptions
from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.flags import refuse_flags
from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.cli.session import CliSession, TerminalPrompter
from azeval.reconciler.views import jobs as views


@click.command(
    cls=Command,
    common=["--target", "--dataset", "--evaluator", "--max-samples"],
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
@click.option("--wait", is_flag=True, expose_value=False, help="Wait and download, which is the default.")
@click.option("--no-wait", is_flag=True, help="Print the job ids; `azeval job show` collects them later.")
@click.option("--output-dir", type=click.Path(path_type=Path, file_okay=False), help="Default: beside the config.")
@click.option("--force", is_flag=True, help="Replace existing files, and publish after anyone's version.")
def generate(session: CliSession, no_wait: bool, output_dir: Path | None, force: bool, **flags: Any) -> int:
    """Generate a dataset and a rubric for an agent. The jobs are billed.

    The results are downloaded and added to the config, and an eval of the agent that has no rows gets the dataset.
    Run again after an interruption, it resumes the jobs that it had started.
    """
    options = GenerateOptions(**flags)
    if no_wait:
        refuse_flags("cannot be used with --no-wait", "--wait", "--output-dir")
    if options.agent_instruction is not None:
        refuse_flags("excludes --agent-instruction", "--agent-instruction-file")
    if options.dataset and not options.evaluator:
        refuse_flags("is for the rubric, not --dataset", "--evaluator-name")
        if "traces" not in options.sources:
            refuse_flags("is for the rubric, not --dataset", "--trace-days")
    if options.evaluator and not options.dataset:
        refuse_flags("is for the dataset, not --evaluator", "--max-samples", "--dataset-name", "--evaluation-level")
    generator = Generator(session, TerminalPrompter(session), output_dir, force=force)
    error = generator.generate(options, wait=not no_wait)
    session.output.result(*views.generate_result(list(generator.outcomes.values()), session.workspace), error)
    if generator.interrupted:
        return INTERRUPTED
    return 1 if error else 0
