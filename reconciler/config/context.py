"""What every entry of a config needs while it is read: variables, paths and row files."""

from dataclasses import dataclass, field
from pathlib import Path

from reconciler.config.includes import is_file, path_from
from reconciler.config.variables import has_variable
from reconciler.config.workspace import SETTINGS_NAME, Workspace
from reconciler.core import limits
from reconciler.core.diagnostics import Diagnostics, FileError
from reconciler.core.locations import Location, Map
from reconciler.core.wording import closest
from reconciler.rows.reading import ROW_SUFFIXES
from reconciler.rows.summary import RowFile, scan_rows
from schemas.settings import Settings


@dataclass
class ReadContext:
    workspace: Workspace
    diagnostics: Diagnostics
    settings: Settings = field(default_factory=Settings)
    settings_at: Map = field(default_factory=lambda: Map(Location(Path(SETTINGS_NAME))))
    _scanned: dict[Path, RowFile | None] = field(default_factory=dict)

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
        if (path := self.file(written, location)) is None:
            return None
        if path.suffix.lower() not in ROW_SUFFIXES:
            fix = 'Use .jsonl, .json, .csv or .tsv. From Excel, save as "CSV UTF-8".'
            self.diagnostics.error(location, f"`{path.name}` is not a kind of file that holds rows.", fix)
            return None
        if path not in self._scanned:
            self._scanned[path] = self._scan(path)
        return self._scanned[path]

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

    def _scan(self, path: Path) -> RowFile | None:
        try:
            rows = scan_rows(path, self.diagnostics.add)
        except FileError as error:
            self.diagnostics.add(error)
            return None
        if rows.summary.count > limits.RUN_ROWS:
            message = f"The file has {rows.summary.count:,} rows, and Foundry runs at most {limits.RUN_ROWS:,}."
            self.diagnostics.warning(Location(path), message, "Split it.")
        if line := rows.summary.first_lines.get("oversized"):
            self.diagnostics.warning(
                Location(path, line), "Foundry does not run rows larger than 2 MB.", "Shorten the row."
            )
        return rows if rows.summary.count else None
