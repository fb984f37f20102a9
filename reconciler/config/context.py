"""What every entry of a config needs while it is read: variables, paths and row files."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from azeval.reconciler.config.includes import is_file, path_from
from azeval.reconciler.config.variables import has_variable
from azeval.reconciler.config.workspace import SETTINGS_NAME, Workspace
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.lenient_json import as_map
from azeval.reconciler.core.locations import KeyPath, Location, Map
from azeval.reconciler.core.wording import closest, count, did_you_mean
from azeval.reconciler.rows.columns import SettingError
from azeval.reconciler.rows.reading import ROW_SUFFIXES, SUFFIX_FIX, format_of, raise_error, rows_as_written
from azeval.reconciler.rows.summary import RowFile, scan_rows
from azeval.schemas.settings import DatasetSettings, Settings


def settings_of(name: str, path: Path | None, settings: Settings, config: Map | None) -> DatasetSettings:
    """How a file of rows is read. With no settings, rows of {"conversation": {"messages": ...}} give `messages`.

    They do so only for an eval that could not grade them otherwise, so no file that has been graded reads differently.
    """
    if own := settings.datasets.get(name):
        return own
    evals = config.get("evals") if config else None
    is_needed = isinstance(evals, list) and any(_needs_messages(entry, name) for entry in evals)
    if is_needed and path and _is_wrapped(path):
        return DatasetSettings(columns={"messages": "conversation"})
    return DatasetSettings()


def _needs_messages(entry: object, name: str) -> bool:
    """Whether the eval reads these rows, by their usual columns alone."""
    if not isinstance(entry, Map) or name not in (entry.get("dataset"), as_map(entry.get("source")).get("file")):
        return False
    text = json.dumps(entry, default=str)
    is_about_conversations = "conversation" in (entry.get("evaluationLevel"), entry.get("evaluation_level"))
    return (is_about_conversations or '"builtin.' in text) and not re.search(r"item\.(?!messages\b)", text)


def _is_wrapped(path: Path) -> bool:
    """A file that cannot be read is not, and scanning it says why."""
    if format_of(path) not in ("jsonl", "json"):
        return False
    with suppress(FileError, OSError):
        for _, row, _ in islice(rows_as_written(path, raise_error, DatasetSettings()), 1):
            has_usual_columns = not {"query", "response", "messages"}.isdisjoint(map(str.lower, row))
            return "messages" in as_map(row.get("conversation")) and not has_usual_columns
    return False


@dataclass
class ReadContext:
    workspace: Workspace
    diagnostics: Diagnostics
    settings: Settings = field(default_factory=Settings)
    settings_at: Map = field(default_factory=lambda: Map(Location(Path(SETTINGS_NAME))))
    config: Map | None = None
    _scanned: dict[tuple[Path, str], RowFile | None] = field(default_factory=dict)  # by file and settings
    _names_read: set[str] = field(default_factory=set)

    def file(self, written: str, location: Location) -> Path | None:
        """Relative to the file that names it, or else to the main config, as older azd had it."""
        bases = (self.workspace.base_of(location.file), self.workspace.base_of(self.workspace.config_path))
        candidates = [path_from(base, written) for base in bases]
        if found := next((path for path in candidates if is_file(path)), None):
            return found.resolve()
        if not has_variable(written):
            self.diagnostics.error(
                location, f"The file `{written}` does not exist.", self._where_to_look(candidates[0])
            )
        return None

    def rows(self, written: str, location: Location, dataset: str | None = None) -> RowFile | None:
        """Rows that belong to no dataset take their settings from the path as it is written."""
        name = dataset or written
        self._names_read.add(name)
        if (path := self.file(written, location)) is None:
            return None
        if path.suffix.lower() not in ROW_SUFFIXES:
            self.diagnostics.error(location, f"`{path.name}` is not a kind of file that holds rows.", SUFFIX_FIX)
            return None
        settings = settings_of(name, path, self.settings, self.config)
        key = (path, repr(settings))
        if key not in self._scanned:
            self._scanned[key] = self._scan(path, name, settings)
        rows = self._scanned[key]
        return replace(rows, name=name) if rows else None

    def check_dataset_settings(self) -> None:
        """Call it once every entry is read. Settings that nothing used would otherwise be ignored in silence."""
        for name in self.settings.datasets.keys() - self._names_read:
            fix = did_you_mean(name, self._names_read, "Remove these settings, or declare the dataset with a `file`.")
            self.diagnostics.error(self._setting_at((name,)), f"No dataset `{name}` is declared with a file.", fix)

    def agent_name(self, written: str, location: Location) -> str:
        manifest = self.workspace.manifest
        return (
            manifest.agent_name(written, location, self.workspace.variables, self.diagnostics) if manifest else written
        )

    def _where_to_look(self, path: Path) -> str:
        try:
            neighbour = closest(path.name, (entry.name for entry in path.parent.iterdir()))
        except OSError:
            neighbour = None
        if neighbour and neighbour != path.name:
            return f"Did you mean `{neighbour}`?"
        return f"Create {self.workspace.shown(path)}, or correct the path; it is relative to the file that names it."

    def _setting_at(self, keys: KeyPath) -> Location:
        """Where a key under `datasets` stands in azeval.yaml."""
        holder, location = self.settings_at, self.settings_at.location
        for key in map(str, ("datasets", *keys)):
            if isinstance(holder, Map) and key in holder:
                holder, location = holder[key], holder.locations[key]
        return location

    def _scan(self, path: Path, name: str, settings: DatasetSettings) -> RowFile | None:
        try:
            id_column = self.settings.id_column
            rows = scan_rows(path, self.diagnostics.add, settings=settings, name=name, id_column=id_column)
        except SettingError as error:
            self.diagnostics.error(self._setting_at((name, *error.setting)), error.message, error.fix)
            return None
        except FileError as error:
            self.diagnostics.add(error)
            return None
        self._warn_about(rows)
        return rows if rows.summary.count else None

    def _warn_about(self, rows: RowFile) -> None:
        path, summary = rows.path, rows.summary
        if summary.left_out:
            self.diagnostics.warning(Location(path), *summary.left_out_warning)
        if summary.count > limits.RUN_ROWS:
            message = f"The file has {summary.count:,} rows, and Foundry runs at most {limits.RUN_ROWS:,}."
            self.diagnostics.warning(Location(path), message, "Split it.")
        if summary.oversized_line:
            message = "Foundry does not run rows larger than 2 MB."
            self.diagnostics.warning(Location(path, summary.oversized_line), message, "Shorten the row.")
        if duplicates := summary.duplicate_ids:
            header = rows.settings.columns.get(duplicates.column, duplicates.column)
            message = f"This row has the same `{header}` as the row on line {duplicates.earlier_line}."
            if duplicates.count > 1:
                message += f" In all, {count(duplicates.count, 'row')} repeat an id."
            fix = "Give each row its own id, which is how diffs and comparisons find it."
            self.diagnostics.warning(Location(path, duplicates.line), message, fix)
