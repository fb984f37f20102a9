"""The `azeval` command. A subcommand's module is imported only when it runs, so that `--help` is instant."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from azeval import __version__
from azeval.reconciler.cli.azd_syntax import in_click_syntax
from azeval.reconciler.cli.base import Group, Options
from azeval.reconciler.cli.process import prepare_process

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

INTERRUPTED = 130

# Section -> command -> (module:function under cli/, summary)
COMMANDS = {
    "Keep a project in sync": {
        "validate": ("validate:validate", "Check the files, offline."),
        "plan": ("plan:plan", "Show what apply would change."),
        "apply": ("apply:apply", "Make the project match the files."),
        "create": ("apply:create", "Apply without asking."),
        "drift": ("plan:drift", "Report where the project and the files differ."),
        "destroy": ("destroy:destroy", "Delete a preview, or all that this owner made."),
        "preview": ("destroy:preview", "List the previews that branches have applied."),
        "pull": ("pull:pull", "Bring content published elsewhere into the files."),
    },
    "Run evals": {
        "run": ("runs.group:run", "Start runs, read their results, and gate on them."),
        "monitor": ("monitor:monitor", "Tell whether monitors are grading, and gate on their results."),
    },
    "Write the files": {
        "init": ("init:init", "Write or extend the config, and wire it into azure.yaml."),
        "generate": ("generate:generate", "Generate a dataset and a rubric for an agent."),
        "import": ("pull:import_", "Write a config from what a project already holds."),
        "migrate": ("migrate:migrate", "Convert an older config, or change its format."),
        "schema": ("validate:schema", "Print a JSON Schema for editors."),
    },
    "Look around the project": {
        "list": ("evals:list_", "List evals."),
        "show": ("evals:show", "Show one eval."),
        "delete": ("evals:delete", "Delete an eval and its runs."),
        "dataset": ("dataset:dataset", "List, extend, publish, download and delete datasets."),
        "evaluator": ("evaluator:evaluator", "List, publish, download and delete evaluators."),
        "job": ("job:job", "List, collect, cancel and delete generation jobs."),
    },
    "Set up": {
        "doctor": ("doctor:doctor", "Check the endpoint, sign-in, permissions, judges and agents."),
        "azd": ("extension:azd", "Install azeval as the extension behind `azd up` and `azd ai eval`."),
        "local": ("local:local", "Serve the local project."),
        "completion": ("completion:completion", "Print a shell completion script."),
    },
}
_BY_NAME = {name: entry for section in COMMANDS.values() for name, entry in section.items()}


class _Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_BY_NAME)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BY_NAME:
            return None
        module, _, function = _BY_NAME[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"azeval.reconciler.cli.{module}"), function)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name, help=entry[1]) for name, entry in _BY_NAME.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), summary) for name, (_, summary) in section.items()])


@click.group(
    "azeval",
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    example=["azeval plan --project-endpoint local", "azeval apply && azeval run start --fail-on regression"],
)
@click.version_option(__version__, message="azeval %(version)s")
def cli() -> None:
    """Plan, apply and drift for Microsoft Foundry evaluations.

    Exit codes: 0 done, 1 could not do it, 2 the check said no, 130 interrupted.
    """


def execute(arguments: Sequence[str], wiring: Any = None, program: str = "azeval") -> int:
    """Runs one command line, and returns its exit code."""
    options = Options(program=program, wiring=wiring)
    try:
        arguments = in_click_syntax(arguments, cli)
        options.output = "json" if _asks_for_json(arguments) else "text"
        return cli.main(arguments, program, standalone_mode=False, obj=options, windows_expand_args=False) or 0
    except (Exception, KeyboardInterrupt) as error:
        from azeval.reconciler.cli.failures import report_failure

        return report_failure(error, options)


def _asks_for_json(arguments: Sequence[str]) -> bool:
    """A usage error can come before `-o` has been parsed, and must still be JSON."""
    return any(flag in ("-o", "--output") and value == "json" for flag, value in pairwise(arguments))


def main(program: str = "azeval") -> None:
    # Nearly all that a command allocates lives until it ends, and httpx would load rich for a command line of its own.
    gc.set_threshold(500_000)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    prepare_process()
    if (code := execute(sys.argv[1:], program=program)) == INTERRUPTED:
        sys.stdout.flush()
        os._exit(code)  # an ordinary exit would wait for reads that are still in flight
    gc.freeze()  # spares the exit a last collection
    sys.exit(code)
