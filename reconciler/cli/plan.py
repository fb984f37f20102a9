"""`plan` and `drift`: the commands that read a project and write nothing to it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from azeval.reconciler.api import reconcile
from azeval.reconciler.cli.base import Command, preview_option
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.parallel import DEFAULT_PARALLELISM
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.plan import conflict_error
from azeval.reconciler.engine.saved_plans import check_replaceable, load_plan, save_plan
from azeval.reconciler.views.markdown.plan import drift_page, plan_page
from azeval.reconciler.views.plan import drift_lines, plan_lines, plan_outputs
from azeval.schemas.plan import PlanOptions

F = TypeVar("F", bound=Callable[..., Any])

target_option = click.option(
    "--target", "targets", multiple=True, metavar="ADDRESS", help="Only this object and what it needs. Repeatable."
)
parallelism_option = click.option(
    "--parallelism",
    type=click.IntRange(1, 128),
    default=DEFAULT_PARALLELISM,
    show_default=True,
    help="Requests at once.",
)


def plan_options(function: F) -> F:
    """The flags that `PlanOptions` holds."""
    for option in (
        click.option("--overwrite-drift", is_flag=True, help="Publish over versions that were made elsewhere."),
        click.option("--prune", is_flag=True, help="Delete our objects that are no longer declared or needed."),
        click.option("--upgrade", is_flag=True, help="Move built-in pins to the newest, and infer mappings afresh."),
        target_option,
    ):
        function = option(function)
    return function


@click.command(
    cls=Command,
    formats=["markdown"],
    common=["--preview", "--out", "--prune"],
    example=[
        "azeval plan",
        "azeval plan --target eval.support-gate --out plan.json",
        "azeval plan --show plan.json -o markdown",
    ],
)
@plan_options
@preview_option
@click.option("--detailed-exitcode", is_flag=True, help="Exit 2 when there are changes.")
@click.option("--out", type=click.Path(path_type=Path), help="Save the plan for `azeval apply FILE`.")
@click.option("--show", type=click.Path(path_type=Path), help="Print a saved plan, offline.")
@parallelism_option
def plan(
    session: CliSession, detailed_exitcode: bool, out: Path | None, show: Path | None, parallelism: int, **flags: Any
) -> int:
    """Show what apply would change. Nothing is written to the project."""
    if show and (out or any(flags.values())):
        raise click.UsageError("--show prints a plan as it was saved, so it takes no planning flags.")
    if out:
        check_replaceable(out)
    if show:
        document = load_plan(show)
        session.output.say(f"Saved plan for {document.project}")
    else:
        with session.output.status("Planning"):
            document = reconcile.plan(session, PlanOptions(**flags), parallelism)
        session.output.annotate(document.warnings, session.workspace.root)
    error = conflict_error(document)
    if out and not error:
        save_plan(document, session.endpoint, out)
    session.output.result(
        document,
        ["", *plan_lines(document)],
        error,
        page=plan_page(document),
        outputs=plan_outputs(document),
    )
    if out and not error:
        session.output.say(["Saved. To carry out exactly this plan: ", command("apply", str(out))])
    if error:
        return 1
    return 2 if detailed_exitcode and document.pending else 0


@click.command(cls=Command, formats=["markdown"], example=["azeval drift", "azeval drift --deep -o json"])
@target_option
@preview_option
@click.option("--deep", is_flag=True, help="Download each dataset and check its bytes against its stamp.")
@parallelism_option
def drift(session: CliSession, targets: tuple[str, ...], deep: bool, parallelism: int) -> int:
    """Report where the project and the files differ. Nothing is written.

    Exits 0 when they are in sync, 2 on a finding, and 1 when it could not tell.
    """
    with session.output.status("Looking for drift"):
        document = reconcile.drift(session, targets, deep=deep, parallelism=parallelism)
    outputs = {"has-drift": bool(document.drift)}
    session.output.result(document, ["", *drift_lines(document)], page=drift_page(document), outputs=outputs)
    return 2 if document.drift else 0
