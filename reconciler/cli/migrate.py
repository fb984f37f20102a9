"""`migrate`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from reconciler.authoring.config_file import ConfigFile, relative
from reconciler.authoring.dialects import DIALECTS, Dialect
from reconciler.authoring.older_format import Conversion, find_older_files
from reconciler.authoring.respelling import respell
from reconciler.authoring.yaml_edits import YamlFile
from reconciler.authoring.yaml_spans import comments
from reconciler.cli.base import Command
from reconciler.cli.session import Session
from reconciler.config.includes import REF
from reconciler.config.workspace import CONFIG_NAME, OLDER_CONFIG_NAME, Workspace, declarations_of
from reconciler.core.wording import listed
from reconciler.views.terminal import Line, Style, Styled
from schemas.errors import AzevalError

_SIGNS: dict[str, Style] = {"+": "good", "-": "bad", "@": "dim"}


@click.command(cls=Command, example=["azeval migrate --dry-run", "azeval migrate --to howto"])
@click.option(
    "--to",
    "--dialect",
    "spelling",
    type=click.Choice(list(DIALECTS)),
    default="current",
    show_default=True,
    help="current: camelCase and `file`. howto: snake_case and `source`.",
)
@click.option("--dry-run", is_flag=True, help="Show the diff, and write nothing.")
def migrate(session: Session, spelling: str, dry_run: bool) -> None:
    """Convert the older eval.yaml, or rewrite the config in another spelling.

    It shows the diff, keeps every comment, and on a terminal asks first. A rewrite changes only keys, so it plans no
    change. azeval itself reads every spelling.
    """
    workspace, notes = session.workspace, list[str]()
    if older := find_older_files(workspace):
        config = _converted(workspace, older, DIALECTS[spelling], notes)
    elif workspace.config_path.is_file():
        respell(config := ConfigFile(workspace), DIALECTS[spelling])
    else:
        message = f"There is no {workspace.shown(workspace.config_path)}, and no older {OLDER_CONFIG_NAME}."
        raise AzevalError(message, "Point to the file with --path.", code="no_config")
    # Beside the new config, an eval.yaml would make every command ask which is meant.
    moves = {path: _unused(path) for path in older if path.parent == config.workspace.config_path.parent}
    notes += [f"{workspace.shown(path)} is kept as {kept.name}." for path, kept in moves.items()]

    diffs = {workspace.shown(file.path): file.diff(workspace.shown(file.path)) for file in config.files.changed}
    session.output.show(_preview(diffs, notes))
    if diffs and not dry_run:
        if session.interactive and not session.confirm("Write these changes?", "--no-prompt"):
            raise AzevalError("Nothing was written.", code="declined")
        config.files.save()
        for path, kept in moves.items():
            path.rename(kept)
    document = {
        "config": workspace.shown(config.workspace.config_path),
        "dialect": spelling,
        "converted": [workspace.shown(path) for path in older],
        "changed": bool(diffs),
        "written": bool(diffs) and not dry_run,
        "files": [{"path": path, "diff": "\n".join(lines)} for path, lines in diffs.items()],
        "notes": notes,
    }
    summary = "Dry run: nothing was written." if dry_run else f"Wrote {listed(diffs)}."
    session.output.result(
        document, [summary if diffs else f"{document['config']} already has the {spelling} spelling."]
    )


def _converted(workspace: Workspace, older: list[Path], dialect: Dialect, notes: list[str]) -> ConfigFile:
    path = workspace.config_path
    if path in older:
        # A config that only an agent's folder holds would never be found without --path.
        stays = workspace.service is not None or path.name != OLDER_CONFIG_NAME or path.parent.name == "evals"
        path = (path.parent if stays else workspace.root / "evals") / CONFIG_NAME
    if path in older:
        message = f"{workspace.shown(path)} is in the older format, and has the name that its conversion needs."
        raise AzevalError(message, f"Rename it to {OLDER_CONFIG_NAME}, and run this again.", code="older_format")
    config = ConfigFile(replace(workspace, config_path=path, service=None), dialect)
    for source in older:
        kept = comments(YamlFile(source).text.lstrip("\ufeff"))
        config.files[path].add_comments([line for line in kept if line not in config.files[path].original])
        conversion = Conversion(config, source)
        conversion.run()
        notes += conversion.notes
    if (
        workspace.service
        and (location := declarations_of(workspace.service).locations.get(REF))
        and path != workspace.config_path
    ):
        config.files[location.file].set(location.keys, relative(path, location.file.parent))
    return config


def _unused(path: Path) -> Path:
    kept = path.with_name(f"{path.name}.bak")
    return _unused(kept) if kept.exists() else kept


def _preview(diffs: dict[str, list[str]], notes: list[str]) -> Iterator[Line]:
    for lines in diffs.values():
        yield from (Styled(line, _SIGNS[line[0]]) if line[0] in _SIGNS else line for line in lines)
        yield ""
    for note in notes:
        yield [Styled("Note: ", "warn"), note]
