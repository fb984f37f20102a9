"""`init`."""

from typing import Any

import click

from azeval.reconciler.api.files import load_files
from azeval.reconciler.authoring.dialects import DIALECTS
from azeval.reconciler.authoring.init.initialize import initialize
from azeval.reconciler.authoring.init.request import DEFAULT_MAX_TRACES, InitOptions
from azeval.reconciler.authoring.names import LONGEST_NAME
from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.flags import refuse_flags
from azeval.reconciler.cli.session import CliSession, TerminalPrompter
from azeval.reconciler.core.suggestions import EXTENSION_PROGRAM
from azeval.reconciler.views.init import init_lines
from azeval.schemas.authoring import Wire


@click.command(
    cls=Command,
    common=["--target", "--dataset", "--evaluator", "--judge-model"],
    example=[
        "azeval init",
        "azeval init --target http://localhost:8000/chat --dataset questions.xlsx",
        "azeval init --source traces --max-traces 50 --judge-model gpt-4.1-mini",
        "azeval init --dataset data/questions.jsonl --evaluator builtin.coherence,builtin.relevance",
    ],
)
@click.option(
    "--target",
    metavar="AGENT",
    help="A deployed agent's name, a URL, or MODULE:FUNCTION. Default: the only agent in azure.yaml.",
)
@click.option(
    "--source",
    type=click.Choice(["traces", "dataset"]),
    help="What is graded. Default: traces if the azd environment has Application Insights, else a dataset.",
)
@click.option("--dataset", metavar="FILE|NAME", help="A file of rows, or a registered name. Default: one to generate.")
@click.option(
    "--evaluator",
    "evaluators",
    multiple=True,
    metavar="NAME|FILE",
    help="builtin.NAME, a custom one or its file; repeatable, or with commas. Default: builtin.task_adherence.",
)
@click.option("--judge-model", metavar="DEPLOYMENT", help="The model that grades. Default: the one in azure.yaml.")
@click.option("--name", metavar="NAME", help="The eval's name. Default: AGENT-eval or AGENT-trace-eval.")
@click.option("--max-traces", type=click.IntRange(0), help=f"Traces in a run. Default: {DEFAULT_MAX_TRACES}.")
@click.option("--trace-days", type=click.IntRange(1, 3650), help="How far back to read traces.")
@click.option("--evaluation-level", type=click.Choice(["turn", "conversation"]), help="Default: turn.")
@click.option(
    "--conversation-mode",
    type=click.Choice(["static", "simulation"]),
    help="Grade stored conversations (the default), or have a model play the user.",
)
@click.option("--simulation-model", metavar="DEPLOYMENT", help="The model that plays the user. Default: the judge.")
@click.option("--num-conversations", type=click.IntRange(1, 5), help="Simulated per scenario. Default: 1.")
@click.option("--max-turns", type=click.IntRange(1, 20), help="Of a simulated conversation. Default: 20.")
@click.option(
    "--wire",
    "wiring",
    type=click.Choice(["hook", "service", "none"]),
    help="How `azd up` deploys the evals: a hook that runs azeval, or a service. Default: hook, but service under azd.",
)
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS)),
    help="The format of a new config. Default: current.",
)
@click.option("--force", is_flag=True, help="Replace an eval of the same name.")
def init(session: CliSession, wiring: Wire | None, dialect: str | None, force: bool, **flags: Any) -> None:
    """Write or extend the config, and wire it into azure.yaml.

    It changes no comment, order or indentation in either file, and calls nothing but a URL given as --target. On a
    terminal it asks for what the flags and azure.yaml leave open.
    """
    _check_flags(options := InitOptions(**flags))
    prompter = TerminalPrompter(session)
    as_extension = session.options.program == EXTENSION_PROGRAM
    result = initialize(
        session.workspace,
        options,
        prompter,
        load_files,
        wiring=wiring,
        dialect=dialect,
        force=force,
        as_extension=as_extension,
    )
    session.output.result(result, init_lines(result, as_extension=as_extension))


def _check_flags(options: InitOptions) -> None:
    if options.implied_source == "traces":
        refuse_flags("cannot be used with --source traces", "--dataset", "--conversation-mode")
    if options.implied_source == "dataset":
        refuse_flags("is for --source traces, not a dataset", "--max-traces", "--trace-days")
    if options.conversation_mode != "simulation":
        refuse_flags("needs --conversation-mode simulation", "--simulation-model", "--num-conversations", "--max-turns")
    if options.evaluation_level == "turn":
        refuse_flags("needs --evaluation-level conversation", "--conversation-mode")
    for flag, name in {
        "--name": options.name,
        "--target": options.target,
        "--judge-model": options.judge_model,
    }.items():
        if name is not None and not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
            raise click.UsageError(f"{flag} takes 1 to {LONGEST_NAME} printable characters.")
