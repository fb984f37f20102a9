"""Works out what `migrate` would change, and writes it."""

from dataclasses import dataclass, replace
from pathlib import Path

from azeval.reconciler.authoring.config_file import ConfigFile, relative
from azeval.reconciler.authoring.dialects import DIALECTS, Dialect
from azeval.reconciler.authoring.migrate.dialect_change import change_dialect
from azeval.reconciler.authoring.migrate.older_format import Conversion, find_older_files
from azeval.reconciler.authoring.yaml_edit.file import YamlFile
from azeval.reconciler.authoring.yaml_edit.spans import comments
from azeval.reconciler.config.azd import find_manifest
from azeval.reconciler.config.includes import REF, path_from
from azeval.reconciler.config.workspace import (
    CONFIG_NAME,
    OLDER_CONFIG_NAME,
    Workspace,
    declarations_of,
    find_workspace,
)
from azeval.reconciler.core.files import FileSet
from azeval.reconciler.core.scope import Scope
from azeval.schemas.authoring import FileDiff, MigrateResult
from azeval.schemas.errors import AzevalError


@dataclass(frozen=True)
class Migration:
    config: ConfigFile
    backups: dict[Path, Path]  # each older file that is renamed, and its new name
    result: MigrateResult

    def write(self) -> None:
        """The older file goes last, so the command can be run again wherever it was stopped."""
        with FileSet() as files:
            self.config.files.stage(files)
            for path, backup in self.backups.items():
                files.copy(path, backup)
                files.remove(path)
            files.commit()
        self.result.written = True


def plan_migration(scope: Scope, dialect: str) -> Migration:
    workspace, notes = _find_workspace(scope), list[str]()
    if older := find_older_files(workspace):
        config = _converted(workspace, older, DIALECTS[dialect], notes)
    elif workspace.config_path.is_file():
        change_dialect(config := ConfigFile(workspace), DIALECTS[dialect])
    else:
        message = f"There is no {workspace.shown(workspace.config_path)}, and no older {OLDER_CONFIG_NAME}."
        raise AzevalError(message, "Point to the file with --path.", code="no_config")
    # Beside the new config, an eval.yaml would make every command ask which is meant.
    backups = {path: _backup_of(path) for path in older if path.parent == config.workspace.config_path.parent}
    notes += [f"{workspace.shown(path)} is kept as {backup.name}." for path, backup in backups.items()]
    changed = {workspace.shown(file.path): file for file in config.files.changed}
    result = MigrateResult(
        config=workspace.shown(config.workspace.config_path),
        dialect=dialect,
        converted=[workspace.shown(path) for path in older],
        changed=bool(changed or backups),
        written=False,
        files=[FileDiff(path=path, diff="\n".join(file.diff(path))) for path, file in changed.items()],
        notes=notes,
    )
    return Migration(config, backups, result)


def _find_workspace(scope: Scope) -> Workspace:
    """A folder with both file names stops other commands. Here it is a conversion to finish."""
    try:
        return find_workspace(scope.path, scope.environment)
    except AzevalError as error:
        start = path_from(Path.cwd(), scope.path or ".").resolve()
        manifest = None if scope.path else find_manifest(start)
        for root in (manifest.parent,) if manifest else (start, *start.parents):
            for folder in (root / "evals", root) if error.code == "ambiguous_config" else ():
                if (folder / CONFIG_NAME).is_file() and (folder / OLDER_CONFIG_NAME).is_file():
                    workspace = find_workspace(str(folder / OLDER_CONFIG_NAME), scope.environment)
                    if find_older_files(workspace):
                        return workspace
        raise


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
    reference = declarations_of(workspace.service).locations.get(REF) if workspace.service else None
    if reference and path != workspace.config_path:
        config.files[reference.file].set(reference.keys, relative(path, reference.file.parent))
    return config


def _backup_of(path: Path) -> Path:
    backup = path.with_name(f"{path.name}.bak")
    while backup.exists() and not (backup.is_file() and backup.read_bytes() == path.read_bytes()):
        backup = backup.with_name(f"{backup.name}.bak")
    return backup
