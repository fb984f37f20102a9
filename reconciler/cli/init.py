"""`init`."""

from typing import Any

import click

from reconciler.api.files import load_files
from reconciler.authoring import detection
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.deployment import Wire, wire
from reconciler.authoring.dialects import DIALECTS
from reconciler.authoring.scaffold import DEFAULT_MAX_TRACES, InitRequest, Scaffold, add_eval
from reconciler.cli.base import Command
from reconciler.cli.init_wish import InitFlags, read_wish
from reconciler.cli.session import Session
from reconciler.config.workspace import find_workspace
from reconciler.core.suggestions import command
from reconciler.core.wording import did_you_mean
from reconciler.views.init import Initialised, init_json, init_lines
from schemas.errors import ConfigError, Diagnostic


@click.command(
    cls=Command,
    example=[
        "azeval init",
        "azeval init --source traces --max-traces 50 --judge-model gpt-4.1-mini",
        "azeval init --dataset data/questions.jsonl --evaluator builtin.coherence,builtin.relevance",
    ],
)
@click.option("--target", metavar="AGENT", help="The agent. Default: the only one in azure.yaml.")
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
    metavar="NAME",
    help="builtin.NAME or a custom one; repeatable, or with commas. Default: builtin.task_adherence.",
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
    help="How `azd up` deploys the evals: a postdeploy hook that runs azeval (the default), or azd's own service.",
)
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS)),
    help="The spelling of a new config. Default: howto, or current with --wire service.",
)
@click.option("--force", is_flag=True, help="Replace an eval of the same name.")
def init(session: Session, wiring: Wire | None, dialect: str | None, force: bool, **flags: Any) -> None:
    """Write or extend the config, and wire it into azure.yaml.

    It calls no service, and changes no comment, order or indentation in either file. On a terminal it asks for what
    the flags and azure.yaml leave open.
    """
    spelling = dialect or ("current" if wiring == "service" else None)
    config = ConfigFile(session.workspace, DIALECTS[spelling or "howto"])
    wish = read_wish(session, config, InitFlags(**flags))
    scaffold = add_eval(config, wish, force=force)
    wired = wire(config, wiring, wish.agent)
    written = [session.workspace.shown(file.path) for file in config.files.changed]
    config.files.save()

    if spelling and config.dialect != DIALECTS[spelling]:
        rewrite = command("migrate", "--to", spelling)
        scaffold.notes.append(f"The config keeps its own spelling. To change it to `{spelling}`: {rewrite}")
    known = [agent.name for agent in detection.agents(session.workspace)]
    if wish.agent and known and not wish.agent.key:
        hint = did_you_mean(wish.agent.name, known, "It must already be deployed.")
        scaffold.notes.append(f"`{wish.agent.name}` is not an agent in azure.yaml. {hint}")
    if wish.source == "traces" and session.workspace.environment and not detection.has_tracing(session.workspace):
        scaffold.notes.append("The azd environment has no Application Insights, so there may be no traces to grade.")
    done = Initialised(config, wish, scaffold, wired, written, _diagnostics(session), _steps(wish, scaffold))
    session.output.result(init_json(done), init_lines(done))


def _diagnostics(session: Session) -> tuple[Diagnostic, ...]:
    """Of the files as they now stand."""
    try:
        return load_files(find_workspace(str(session.workspace.config_path), session.options.environment)).warnings
    except ConfigError as error:
        return error.diagnostics


def _steps(wish: InitRequest, scaffold: Scaffold) -> list[str]:
    steps = [command("create"), command("run", "start", "--eval", scaffold.name)]
    if not (wanted := scaffold.to_generate) or wish.agent is None:
        return steps
    words = ["generate", "--target", wish.agent.name, *([f"--{next(iter(wanted))}"] if len(wanted) == 1 else [])]
    words += [word for kind, name in wanted.items() for word in (f"--{kind}-name", name)]
    words += ["--evaluation-level", "conversation"] if wish.simulation and "dataset" in wanted else []
    return [command(*words), *steps]
