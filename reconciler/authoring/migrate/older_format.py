"""Converts the eval.yaml of the removed `azd ai agent eval` command: one eval, at the top level."""

from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.detection import agents, deployed_name, folder_of
from azeval.reconciler.authoring.names import as_builtin, asset_name
from azeval.reconciler.config.includes import is_file, path_from
from azeval.reconciler.config.sections import is_older_format
from azeval.reconciler.config.workspace import CONFIG_NAME, OLDER_CONFIG_NAME, Workspace
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.wording import listed
from azeval.reconciler.rows.reading import ROW_SUFFIXES
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.errors import AzevalError
from azeval.schemas.scalars import typed

_CONVERTED = ("name", "agent", "dataset", "dataset_reference", "dataset_file", "evaluators", "options", "max_samples")
_REFERENCE_KEYS = ("name", "version", "local_uri")
_CONVERTED_OPTIONS = ("eval_model", "evaluation_level", "max_samples", "pass_threshold")


def find_older_files(workspace: Workspace) -> list[Path]:
    """The config if it is in that format, or an eval.yaml beside it. With no config, those in the agents' folders."""
    if is_file(workspace.config_path):
        candidates = [workspace.config_path]
        if workspace.config_path.name == CONFIG_NAME:
            candidates.append(workspace.config_path.with_name(OLDER_CONFIG_NAME))
    else:
        candidates = [(folder_of(agent, workspace) / OLDER_CONFIG_NAME).resolve() for agent in agents(workspace)]
    return [path for path in dict.fromkeys(candidates) if is_file(path) and _read(path, workspace) is not None]


def _read(path: Path, workspace: Workspace) -> Map | None:
    diagnostics = Diagnostics(workspace.root)
    document = load_document(path, diagnostics)
    diagnostics.conclude()
    return document if isinstance(document, Map) and is_older_format(document) else None


def _base_folders(workspace: Workspace, path: Path, agent_name: Any) -> list[Path]:
    """azd resolves a path from the agent's `project` folder, which need not be where the file is."""
    declared = agents(workspace)
    named = [agent for agent in declared if agent_name in (agent.key, deployed_name(agent, workspace))]
    if not named and len(declared) == 1:
        named = declared
    return [*(folder_of(agent, workspace) for agent in named), path.parent, workspace.root]


class Conversion:
    """Adds the file's eval to `config`, in memory. `notes` say what had no equivalent."""

    def __init__(self, config: ConfigFile, path: Path) -> None:
        document = _read(path, config.workspace)
        assert document is not None
        self._config = config
        self._old = document
        self._agent = self._section("agent", "name")
        self._options = self._section("options")
        self._folders = _base_folders(config.workspace, path, self._agent.get("name"))
        self._lost: list[str] = []
        self.name = str(document.get("name") or f"{self._agent.get('name') or path.parent.name}-eval")
        self.notes: list[str] = []

    def run(self) -> None:
        old, agent, level = self._old, self._agent.get("name"), self._options.get("evaluation_level")
        dataset, days = self._dataset(), typed(old.get("trace_days"))
        traces = {"type": "traces", "agent_name": agent, "lookback_hours": 24 * days} if isinstance(days, int) else None
        references = old.get("evaluators") or []
        if not isinstance(references, list):
            raise FileError(old.at("evaluators"), "`evaluators` must be a list.", "Start each entry with `- `.")
        source = traces if days and not dataset else None
        calls_agent = agent and not source and level != "conversation"
        if agent and not (source or calls_agent):
            self.notes.append(f"Stored conversations call no agent. To have `{agent}` take part, add a `simulation`.")
        entry = {
            "name": self.name,
            "dataset": dataset,
            "source": source,
            "evaluation_level": level,
            "max_samples": typed(old.get("max_samples") or self._options.get("max_samples")),
            "evaluators": [self._criterion(item) for item in references],
            "target": {"type": "agent", "name": agent} if calls_agent else None,
        }
        self._add("evals", {key: value for key, value in entry.items() if value})
        if version := self._agent.get("version"):
            settings = self._config.files[self._config.workspace.settings_path]
            settings.set(("evals", self.name, "agent_version"), str(version))
        self._note_losses(trace_days_used=bool(source))

    def _dataset(self) -> str | None:
        old = self._old
        reference = self._section(old.spelled("dataset", "dataset_reference") or "dataset", "name")
        written = reference.get("local_uri") or old.get("dataset_file")
        if not (written or reference.get("name")):
            return None
        path = self._file(str(written), ROW_SUFFIXES, registered=bool(reference.get("name"))) if written else None
        name = asset_name(str(reference.get("name") or path_from(Path(), str(written)).stem))
        self._lost += [f"dataset.{key}" for key in reference if key not in _REFERENCE_KEYS]
        pin = {"version": str(reference["version"])} if reference.get("version") else {}
        self._add("datasets", {"name": name, **({"file": path} if path else pin)})
        return name

    def _criterion(self, item: Any) -> dict[str, Any]:
        item = {"name": item} if isinstance(item, str) else item
        if not isinstance(item, dict) or not item.get("name"):
            raise FileError(self._old.at("evaluators"), "An evaluator has no name.", "Add `name`.")
        name, pin = str(item["name"]), {"version": str(item["version"])} if item.get("version") else {}
        name = name if item.get("local_uri") else as_builtin(name) or name
        if not name.startswith(BUILTIN_PREFIX):
            path = self._file(str(item["local_uri"]), (".json",), registered=True) if item.get("local_uri") else None
            self._add("evaluators", {"name": name, **(self._definition(path) if path else pin)})
            pin = {}
        self._lost += [f"{name}.{key}" for key in item if key not in (*_REFERENCE_KEYS, "initialization_parameters")]
        parameters = typed(item.get("initialization_parameters")) or {}
        if (judge := self._options.get("eval_model")) and not {"model", "deployment_name"} & set(parameters):
            parameters = {"model": str(judge), **parameters}
        return {"evaluator": name, **pin, **({"initialization_parameters": parameters} if parameters else {})}

    def _definition(self, path: Path) -> dict[str, Any]:
        """That command could save a rubric as a bare list of dimensions, which is no evaluator file."""
        document = load_document(path, Diagnostics(path.parent))
        if not isinstance(document, list):
            return {"source": path}
        self.notes.append(f"The dimensions in {path.name} are now in the config; edit them there.")
        return {"definition": {"dimensions": typed(document)}}

    def _file(self, written: str, suffixes: tuple[str, ...], *, registered: bool) -> Path | None:
        """None for a missing file whose entry can name a `registered` object instead."""
        candidates = [path_from(folder, written).resolve() for folder in self._folders]
        for path in candidates:
            if is_file(path):
                return path
            found = next(filter(None, (sorted(path.glob(f"*{suffix}")) for suffix in suffixes)), [])
            if len(found) > 1:
                message = f"`{written}` holds {listed(each.name for each in found)}."
                fix = "Point `local_uri` at one of them, and run this again."
                raise AzevalError(message, fix, code="ambiguous_file")
            if found:
                return found[0]
        advice = "so its entry names what is already in the project" if registered else "so add it or correct its path"
        self.notes.append(f"`{written}` does not exist, {advice}.")
        return None if registered else candidates[0]

    def _add(self, catalog: str, entry: dict[str, Any]) -> None:
        if (existing := self._config.entry(catalog, entry["name"])) is None:
            self._config.add(catalog, entry)
        else:
            at = Diagnostics(self._config.workspace.root).cite(existing.location)
            self.notes.append(f"`{entry['name']}` is already declared, at {at}, and was left as it is.")

    def _section(self, key: str, shorthand: str | None = None) -> dict[str, Any]:
        value = self._old.get(key) or {}
        if not isinstance(value, dict) and not (shorthand and isinstance(value, str)):
            raise FileError(self._old.at(key), f"`{key}` must be a map.", "Write `key: value` pairs under it.")
        return value if isinstance(value, dict) else {str(shorthand): value}

    def _note_losses(self, *, trace_days_used: bool) -> None:
        if threshold := self._options.get("pass_threshold"):
            self.notes.append(
                f"`options.pass_threshold` has no place in the config. To gate on it: --fail-on pass-rate={threshold}"
            )
        lost = [key for key in self._old if key not in _CONVERTED and not (key == "trace_days" and trace_days_used)]
        lost += [f"options.{key}" for key in self._options if key not in _CONVERTED_OPTIONS]
        lost += [f"agent.{key}" for key in self._agent if key not in ("name", "kind", "version")]
        lost += self._lost
        if lost:
            self.notes.append(f"Left out, because an eval has no such setting: {listed(lost, most=20)}.")
