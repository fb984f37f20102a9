"""`validate` and `schema`: the commands that need no project."""

from dataclasses import asdict

import click

from reconciler.cli.base import Command
from reconciler.cli.session import Session
from reconciler.core.wording import count
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evaluators.config import DesiredEvaluator
from reconciler.views.errors import diagnostic_lines
from reconciler.views.terminal import Styled


@click.command(cls=Command, example="azeval validate")
def validate(session: Session) -> None:
    """Check the config, rows, rubrics and settings, offline.

    Every fault is reported in one pass, with its file, line and fix. `plan` goes on to check them against each
    evaluator's contract in the project.
    """
    desired = session.desired
    config = desired.workspace.shown(desired.workspace.config_path)
    names = {
        "dataset": list(desired.of(DesiredDataset)),
        "evaluator": list(desired.of(DesiredEvaluator)),
        "eval": list(desired.of(DesiredEval)),
    }
    document = {
        "valid": True,
        "config": config,
        "owner": desired.owner,
        **{f"{kind}s": found for kind, found in names.items()},
        "warnings": [asdict(warning) for warning in desired.warnings],
    }
    totals = ", ".join(count(len(found), kind) for kind, found in names.items())
    session.output.result(
        document, [*diagnostic_lines(desired.warnings), Styled(f"{config} is valid: {totals}.", "good")]
    )
    session.output.annotate(desired.warnings, desired.workspace.root)


@click.command(cls=Command, example=["azeval schema > azure.eval.schema.json", "azeval schema plan"])
@click.argument("name", type=click.Choice(["config", "rubric", "settings", "plan"]), default="config")
def schema(session: Session, name: str) -> None:
    """Print the JSON Schema of azure.eval.yaml, a rubric, azeval.yaml or a plan."""
    from schemas.export import json_schema

    click.echo(json_schema(name), nl=False)
