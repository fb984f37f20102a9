"""Finds the project that a command is about: its folder, config, settings, owner and endpoint."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from azeval.providers.endpoint import Endpoint, parse_endpoint
from azeval.reconciler.config import azd
from azeval.reconciler.config.includes import REF, path_from
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import expand, expand_keys, expand_text
from azeval.reconciler.core import previews
from azeval.reconciler.core.diagnostics import Diagnostics, FileError, shown_path
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.wording import listed
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import Settings

CONFIG_NAME = "azure.eval.yaml"
OLDER_CONFIG_NAME = "eval.yaml"
DEFAULT_CONFIG = f"evals/{CONFIG_NAME}"
SETTINGS_NAME = "azeval.yaml"
DEFAULT_OWNER = "default"
CONFIG_SECTIONS = ("datasets", "evaluators", "evals")
_LIKE_SETTINGS = re.compile(r"(?i)\.?azeval\.(ya?ml|json)(\.txt)?")
_ENDPOINT_VARIABLES = ("FOUNDRY_PROJECT_ENDPOINT", "AZURE_AI_PROJECT_ENDPOINT")


@dataclass(frozen=True)
class Workspace:
    root: Path
    manifest: azd.Manifest | None
    environment_name: str | None
    environment: Mapping[str, str]
    variables: Mapping[str, str]  # the azd environment over the process's
    config_path: Path  # may not exist yet; azure.yaml itself when the declarations are inline
    service: Map | None  # the azure.ai.eval service that declares or includes the config
    preview: str | None = None

    def shown(self, path: Path) -> str:
        return shown_path(path, self.root)

    def base_of(self, holder: Path) -> Path:
        """The folder that a path written in this file is relative to."""
        if self.service is not None and holder == self.service.location.file:
            return path_from(holder.parent, str(self.service.get("project") or "."))
        return holder.parent

    @property
    def settings_path(self) -> Path:
        return self.config_path.with_name(SETTINGS_NAME)

    def read_settings(self, diagnostics: Diagnostics, sections: Collection[str] = ()) -> tuple[Settings, Map]:
        """The settings, and the same data with its lines. `sections` declare objects, and their kinds check them."""
        empty = Map(Location(self.settings_path))
        for stray in self._stray_settings():
            message = (
                f"azeval reads its settings only from {self.shown(self.settings_path)}, so these would never apply."
            )
            diagnostics.error(Location(stray, 1), message, "Move them there.")
        try:
            document = load_document(self.settings_path, diagnostics) if self.settings_path.is_file() else None
            if document is not None and not isinstance(document, Map):
                raise FileError(
                    Location(self.settings_path, 1), "The file does not hold a map.", "Write `key: value` pairs."
                )
        except FileError as error:
            diagnostics.add(error)
            document = None
        if not document:
            return Settings(), empty
        for key in [key for key, value in document.items() if value is None and key not in sections]:
            del document[key]
        expand(document, self.variables, diagnostics, skip="agents")  # those are needed only to call the agent
        for section in document.values():
            if isinstance(section, Map):
                expand_keys(section, self.variables, diagnostics)
        own = Map(document.location)
        for key in [key for key in document if key not in sections]:
            own.put(key, document[key], document.locations[key])
        return check(Settings, own, diagnostics, sections).value or Settings(), document

    def owners(self, settings: Settings) -> frozenset[str]:
        """Whose objects count as ours."""
        return frozenset(map(self._in_preview, self.main_owners(settings)))

    def main_owners(self, settings: Settings) -> frozenset[str]:
        """The same, outside any preview."""
        return frozenset((self._main_owner(settings), *settings.previous_owners))

    def _stray_settings(self) -> Iterator[Path]:
        """Files that look like this config's settings. Ignoring one would silently drop its gates."""
        for folder in dict.fromkeys((self.config_path.parent, self.root)):
            # Settings beside another config are that config's.
            if not folder.is_dir() or (folder != self.config_path.parent and self._holds_a_config(folder)):
                continue
            for path in sorted(folder.glob("*.*")):
                if _LIKE_SETTINGS.fullmatch(path.name) and not self._is_settings(path):
                    yield path

    def _holds_a_config(self, folder: Path) -> bool:
        services = self.manifest.services(azd.EVAL_HOST, self.variables) if self.manifest else {}
        return (folder / CONFIG_NAME).is_file() or any(
            declarations_of(item).keys() - {REF} for item in services.values()
        )

    def _is_settings(self, path: Path) -> bool:
        """On Windows and macOS, a name in other letter case is the same file."""
        return self.settings_path.is_file() and path.samefile(self.settings_path)

    def owner(self, settings: Settings) -> str:
        return self._in_preview(self._main_owner(settings))

    def _in_preview(self, owner: str) -> str:
        return previews.preview_owner(owner, self.preview) if self.preview else owner

    def _main_owner(self, settings: Settings) -> str:
        if settings.owner or not (self.manifest and self.manifest.name):
            return settings.owner or DEFAULT_OWNER
        path = self.shown(self.config_path)
        usual = (DEFAULT_CONFIG, f"evals/{OLDER_CONFIG_NAME}", self.manifest.path.name)
        return self.manifest.name if path in usual else f"{self.manifest.name}:{path}"

    def endpoint(self, flag: str | None) -> Endpoint:
        """Never `local` by default: a deploy hook would succeed without deploying."""
        for text, origin in self._endpoint_candidates(flag):
            if text:
                return parse_endpoint(text, origin, self.root)
        raise AzevalError(
            "No Foundry project is selected.",
            "Pass --project-endpoint https://ACCOUNT.services.ai.azure.com/api/projects/NAME, set "
            "FOUNDRY_PROJECT_ENDPOINT, or select an azd environment with -e. "
            "To try azeval without Azure, pass --project-endpoint local.",
            code="no_endpoint",
        )

    def _endpoint_candidates(self, flag: str | None) -> Iterator[tuple[str | None, str]]:
        if flag is not None and not flag.strip():
            raise AzevalError("--project-endpoint is empty.", "Is its variable unset?", code="invalid_endpoint")
        yield flag, "--project-endpoint"
        for name in _ENDPOINT_VARIABLES:
            yield self.environment.get(name), f"{name} in the azd environment `{self.environment_name}`"
        diagnostics = Diagnostics(self.root)
        try:
            yield azd.global_endpoint(diagnostics), "azd's global config"
        except FileError as error:
            diagnostics.add(error)
            diagnostics.conclude()
        for name in _ENDPOINT_VARIABLES:
            yield os.environ.get(name), name


def find_workspace(
    path: str | None = None, environment_name: str | None = None, preview: str | None = None
) -> Workspace:
    """From the current folder. `path` is the config file, its folder, or the key of an eval service."""
    preview = preview and " ".join(preview.split())
    if preview and len(preview) > previews.LONGEST_NAME:
        raise AzevalError(
            f"A preview's name has at most {previews.LONGEST_NAME} characters.", "Shorten it.", code="usage"
        )
    here = Path.cwd()
    given = path_from(here, path).resolve() if path else None
    manifest_path = (azd.find_manifest(given) if given else None) or azd.find_manifest(here)
    root = manifest_path.parent if manifest_path else _root_without_manifest(given or here, here)
    diagnostics = Diagnostics(root)
    try:
        manifest = azd.read_manifest(manifest_path, diagnostics) if manifest_path else None
        environment_name, environment = azd.read_environment(root, environment_name, diagnostics)
    except FileError as error:
        diagnostics.add(error)
        diagnostics.conclude()
        raise
    variables = {**os.environ, **environment}
    services = manifest.services(azd.EVAL_HOST, variables) if manifest else {}
    configs = {key: _service_config(service, variables, diagnostics) for key, service in services.items()}
    configs = {key: config for key, config in configs.items() if config}
    diagnostics.conclude()

    if given and path not in configs:
        config_path = _config_at(given)
        key = next((key for key, config in configs.items() if config == config_path), None)
    elif len(configs) > 1 and not path:
        fix = "Choose one with --path, naming its config file or its key."
        raise AzevalError(f"azure.yaml has several eval services: {listed(configs)}.", fix, code="ambiguous_config")
    else:
        key = path or next(iter(configs), None)
        config_path = (key and configs[key]) or _unwired_config(root, environment)
    return Workspace(
        root, manifest, environment_name, environment, variables, config_path, services.get(key or ""), preview
    )


def declarations_of(service: Map) -> Map:
    """The lists and `$ref` of an eval service, whether they sit on it or under its `config:`."""
    found = Map(service.location)
    for holder in (service.get("config"), service):
        for key in (REF, *CONFIG_SECTIONS):
            if isinstance(holder, Map) and key in holder:
                found.put(key, holder[key], holder.locations[key])
    return found


def _service_config(service: Map, variables: Mapping[str, str], diagnostics: Diagnostics) -> Path | None:
    declared = declarations_of(service)
    if isinstance(declared.get(REF), str):
        written = expand_text(declared[REF], declared.at(REF), variables, diagnostics)
        return path_from(service.location.file.parent, written).resolve()
    return service.location.file if declared else None


def _unwired_config(root: Path, environment: Mapping[str, str]) -> Path:
    if written := environment.get("EVAL_CONFIG_PATH"):
        return _config_at(path_from(root, written).resolve())
    usual, beside = _config_at(root / "evals"), _config_at(root)
    return beside if beside.is_file() and not usual.is_file() else usual


def _config_at(path: Path) -> Path:
    if path.is_file() or path.suffix.lower() in (".yaml", ".yml", ".json"):
        return path
    if (path / "evals" / CONFIG_NAME).is_file() and not (path / CONFIG_NAME).is_file():
        return path / "evals" / CONFIG_NAME
    current, older = path / CONFIG_NAME, path / OLDER_CONFIG_NAME
    if current.is_file() and older.is_file():
        message = f"The folder `{path.name}` holds both {CONFIG_NAME} and {OLDER_CONFIG_NAME}."
        raise AzevalError(message, f"Keep {CONFIG_NAME}, or choose one with --path.", code="ambiguous_config")
    return older if older.is_file() else current


def _root_without_manifest(start: Path, here: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / DEFAULT_CONFIG).is_file()), here)
