"""`validate` and `schema`: the commands that need no project."""

from typing import Any

import click

from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.config.workspace import CONFIG_SECTIONS
from azeval.reconciler.core.wording import count
from azeval.reconciler.views.errors import diagnostic_lines
from azeval.reconciler.views.terminal import Styled
from azeval.schemas.plan import Validated


@click.command(cls=Command, example="azeval validate")
def validate(session: CliSession) -> None:
    """Check the config, rows, rubrics and settings, offline.

    Every error is reported in one pass, with its file, line and fix. `plan` goes on to check them against each
    evaluator's contract in the project.
    """
    desired = session.desired
    config = desired.workspace.shown(desired.workspace.config_path)
    names = {kind: [item.name for item in desired.objects if item.kind == kind.name] for kind in desired.kinds}
    sections: dict[str, Any] = {kind.section: found for kind, found in names.items()}
    document = Validated(config=config, owner=desired.owner, warnings=list(desired.warnings), **sections)
    shown = [count(len(found), kind.name) for kind, found in names.items() if found or kind.section in CONFIG_SECTIONS]
    summary = Styled(f"{config} is valid: {', '.join(shown)}.", "good")
    session.output.result(document, [*diagnostic_lines(desired.warnings), summary])
    session.output.annotate(desired.warnings, desired.workspace.root)


@click.command(cls=Command, example=["azeval schema > azure.eval.schema.json", "azeval schema plan"])
@click.argument("name", type=click.Choice(["config", "rubric", "settings", "plan"]), default="config")
def schema(session: CliSession, name: str) -> None:
    """Print the JSON Schema of azure.eval.yaml, a rubric, azeval.yaml or a plan."""
    from azeval.schemas.export import json_schema

    click.echo(json_schema(name), nl=False)
