"""Rewrites a config, and the files that it includes, in another dialect. Only keys change."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.dialects import Dialect, own_keys, own_maps
from azeval.reconciler.config.includes import REF, is_file, path_from
from azeval.reconciler.config.workspace import declarations_of
from azeval.reconciler.core.locations import KeyPath
from azeval.schemas.config import Config, EvaluatorEntry
from azeval.schemas.errors import AzevalError

_RUBRIC_KEYS = frozenset(("dimensions", "type", "definition"))


def change_dialect(config: ConfigFile, dialect: Dialect) -> None:
    """Edits `config` in memory."""
    workspace, names = config.workspace, _Renames(config, dialect)
    if workspace.service is not None:
        declared = declarations_of(workspace.service)
        for keys in {location.keys[:-1] for location in declared.locations.values()}:
            names.visit(workspace.service.location.file, keys, Config)
    else:
        names.visit(workspace.config_path, (), Config)
    for path, renames in names.by_file.items():
        config.files[path].rename(renames)


class _Renames:
    def __init__(self, config: ConfigFile, dialect: Dialect) -> None:
        self._config = config
        self._dialect = dialect
        self.by_file: dict[Path, dict[KeyPath, str]] = {}

    def visit(self, path: Path, keys: KeyPath, model: type[BaseModel]) -> None:
        data = self._config.files[path].get(keys)
        for key in own_keys(data, model, keys):
            if (name := self._dialect.key_for(key)) == key.written:
                continue
            if name in key.holder:
                message = f"`{key.written}` and `{name}` are one key in two formats, in {path.name}."
                raise AzevalError(message, "Keep one; `azeval validate` shows the lines.", code="invalid_config")
            self.by_file.setdefault(path, {})[key.keys] = name
        for holder, at, inner, included in self._includes(path, data, model, keys):
            document = self._config.files[included]
            is_json = included.suffix.lower() == ".json"
            found = _RUBRIC_KEYS & (document.get() or {}).keys()
            if inner is not EvaluatorEntry or not found or (found == {"definition"} and not is_json):
                self.visit(included, (), inner)
            elif is_json and holder.keys() == {"name", REF} and REF not in document.text:
                # azd stopped splicing a rubric into its entry, and reads `source` in every version.
                self.by_file.setdefault(path, {})[(*at, REF)] = "source"

    def _includes(
        self, path: Path, data: Any, model: type[BaseModel], keys: KeyPath
    ) -> Iterator[tuple[dict[str, Any], KeyPath, type[BaseModel], Path]]:
        for holder, at, inner in own_maps(data, model, keys):
            included = path_from(path.parent, self._config.text(holder.get(REF)))
            if is_file(included):
                yield holder, at, inner, included.resolve()
