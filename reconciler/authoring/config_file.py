"""The config as something to add to: its entries wherever they are written, and edits in the file that holds them."""

from functools import cached_property
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.dialects import CURRENT, Dialect, dialect_of
from azeval.reconciler.authoring.yaml_edit.file import YamlFile
from azeval.reconciler.config.azd import MANIFEST_NAMES
from azeval.reconciler.config.context import settings_of
from azeval.reconciler.config.includes import is_file, path_from
from azeval.reconciler.config.sections import entries_of, read_config
from azeval.reconciler.config.variables import expand_text
from azeval.reconciler.config.workspace import CONFIG_SECTIONS, SETTINGS_NAME, Workspace
from azeval.reconciler.core.diagnostics import Diagnostics, shown_path
from azeval.reconciler.core.files import FileSet, checksum
from azeval.reconciler.core.locations import KeyPath, Location, Map
from azeval.reconciler.engine.load import settings_sections
from azeval.reconciler.kinds.registry import KINDS
from azeval.schemas.settings import DatasetSettings, Settings


class EditedFiles:
    """Edits to several files, none of which is written until all have been made."""

    def __init__(self) -> None:
        self._files: dict[Path, YamlFile] = {}

    def __getitem__(self, path: Path) -> YamlFile:
        if (path := path.resolve()) not in self._files:
            self._files[path] = YamlFile(path)
        return self._files[path]

    @property
    def changed(self) -> list[YamlFile]:
        return [file for file in self._files.values() if file.changed]

    def stage(self, files: FileSet) -> None:
        """Settings go first and azure.yaml last, so that a killed command leaves nothing that it cannot finish."""
        order = {SETTINGS_NAME: -1} | dict.fromkeys(MANIFEST_NAMES, 1)
        for file in sorted(self.changed, key=lambda file: order.get(file.path.name, 0)):
            files.write(file.path, file.text, was=checksum(file.original.encode()))

    def save(self) -> None:
        with FileSet() as files:
            self.stage(files)
            files.commit()


class ConfigFile:
    """Unlike `load_desired`, it needs no valid config: the rows may be missing, and variables unset."""

    def __init__(self, workspace: Workspace, default_dialect: Dialect = CURRENT) -> None:
        self.workspace = workspace
        self.files = EditedFiles()
        self.document = _read(workspace)
        self.dialect = dialect_of(self.document, default_dialect)

    @property
    def folder(self) -> Path:
        """Where new datasets and evaluators go."""
        inline = self.workspace.manifest and self.workspace.config_path == self.workspace.manifest.path
        return self.workspace.root / "evals" if inline else self.workspace.config_path.parent

    @cached_property
    def settings(self) -> Settings:
        diagnostics = Diagnostics(self.workspace.root)
        settings, _ = self.workspace.read_settings(diagnostics, settings_sections(KINDS))
        diagnostics.conclude()
        return settings

    def dataset_settings(self, name: str) -> DatasetSettings:
        entry = self.entry("datasets", name)
        return settings_of(name, self.file_of(entry) if entry else None, self.settings, self.document)

    def set_setting(self, keys: KeyPath, value: Any) -> None:
        self.files[self.workspace.settings_path].set(keys, escaped(value))

    def entries(self, catalog: str) -> list[Map]:
        """As they were before any edit."""
        return [entry for entry in self.document.get(catalog) or () if isinstance(entry, Map)]

    def entry(self, catalog: str, name: str) -> Map | None:
        return next((entry for entry in self.entries(catalog) if self.text(entry.get("name")) == self.text(name)), None)

    def names(self, catalog: str) -> list[str]:
        return [self.text(entry.get("name")) for entry in self.entries(catalog)]

    def evaluators_of(self, entry: Map) -> list[str]:
        return [self.text(item.get("evaluator")) for item in entry.get("evaluators") or () if isinstance(item, Map)]

    def text(self, value: Any) -> str:
        return expanded(value, self.workspace)

    def file_of(self, entry: Map) -> Path | None:
        """The file that a dataset or evaluator entry names."""
        if (key := entry.spelled("file", "source")) is None or not entry[key]:
            return None
        holders = (entry.at(key).file, self.workspace.config_path)
        paths = [path_from(self.workspace.base_of(holder), self.text(entry[key])).resolve() for holder in holders]
        return next((path for path in paths if is_file(path)), paths[0])

    def add(self, catalog: str, entry: dict[str, Any]) -> None:
        """`entry` is in snake_case, and a `Path` in it is written relative to the file that gets it."""
        path, keys = self._list_at(catalog)
        later = CONFIG_SECTIONS[CONFIG_SECTIONS.index(catalog) + 1 :]
        self.files[path].append(keys, self._written(catalog, entry, path), before=later)

    def replace(self, catalog: str, old: Map, entry: dict[str, Any]) -> None:
        self.files[old.location.file].set(old.location.keys, self._written(catalog, entry, old.location.file))

    def point(self, catalog: str, entry: Map, path: Path) -> None:
        """Makes an entry that is already there name this file."""
        key = entry.spelled("file", "source") or (self.dialect.dataset_path if catalog == "datasets" else "source")
        self.files[entry.location.file].set(
            (*entry.location.keys, key), relative(path, self.workspace.base_of(entry.location.file))
        )

    def _written(self, catalog: str, entry: dict[str, Any], holder: Path) -> dict[str, Any]:
        base = self.workspace.base_of(holder)
        plain = {key: relative(value, base) if isinstance(value, Path) else value for key, value in entry.items()}
        return self.dialect.entry(catalog, plain)

    def _list_at(self, catalog: str) -> tuple[Path, KeyPath]:
        """A list that came through `$ref` grows where it is: one beside the `$ref` would hide it."""
        if key := self.document.spelled(catalog, *CONFIG_SECTIONS):
            location = self.document.locations[key]
            return location.file, (*location.keys[:-1], catalog)
        return self.workspace.config_path, (catalog,)


def relative(path: Path, base: Path) -> str:
    text = shown_path(path, base) if path.anchor == base.anchor else path.as_posix()
    return (text if text.startswith("../") or Path(text).is_absolute() else f"./{text}").replace("${", "$${")


def escaped(value: Any) -> Any:
    """Text that must not expand as a variable when it is read back."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(escaped, value))
    return value.replace("${", "$${") if isinstance(value, str) else value


def expanded(value: Any, workspace: Workspace) -> str:
    """Empty for anything but text. A variable that is not set stays as written."""
    text = value if isinstance(value, str) else ""
    return str(expand_text(text, Location(workspace.root), workspace.variables, Diagnostics(workspace.root)))


def _read(workspace: Workspace) -> Map:
    if not workspace.config_path.exists():
        return Map(Location(workspace.config_path))
    diagnostics = Diagnostics(workspace.root)
    document = read_config(workspace, diagnostics)
    for section in CONFIG_SECTIONS:
        entries_of(document, section, diagnostics)
    diagnostics.conclude()
    return document
