"""`migrate`."""

import click

from azeval.reconciler.authoring.dialects import DIALECTS
from azeval.reconciler.authoring.migrate.migration import plan_migration
from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.views.migrate import preview_lines, summary_line
from azeval.schemas.errors import AzevalError


@click.command(cls=Command, example=["azeval migrate --dry-run", "azeval migrate --to howto"])
@click.option(
    "--to",
    "--dialect",
    "dialect",
    type=click.Choice(list(DIALECTS)),
    default="current",
    show_default=True,
    help="current: camelCase and `file`. howto: snake_case and `source`.",
)
@click.option("--dry-run", is_flag=True, help="Show the diff, and write nothing.")
def migrate(session: CliSession, dialect: str, dry_run: bool) -> None:
    """Convert the older eval.yaml, or rewrite the config in another format.

    It shows the diff, keeps every comment, and on a terminal asks first. A rewrite changes only keys, so it plans no
    change. azeval itself reads every format.
    """
    migration = plan_migration(session.options, dialect)
    session.output.show(preview_lines(migration.result))
    if migration.result.changed and not dry_run:
        if session.interactive and not session.confirm("Write these changes?", "--no-prompt"):
            raise AzevalError("Nothing was written.", code="declined")
        migration.write()
    session.output.result(migration.result, [summary_line(migration.result)])
