"""Finds the project that a command is about: its folder, config, settings, owner and endpoint."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from azeval.providers.endpoint import Endpoint, parse_endpoint
from azeval.reconciler.config import azd
from azeval.reconciler.config.includes import REF, path_from
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import expand, expand_keys, expand_text
from azeval.reconciler.core import previews
from azeval.reconciler.core.diagnostics import Diagnostics, FileError, shown_path
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.wording import listed
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import Settings

if TYPE_CHECKING:
    from azeval.reconciler.core.git import Repository

CONFIG_NAME = "azure.eval.yaml"
OLDER_CONFIG_NAME = "eval.yaml"
DEFAULT_CONFIG = f"evals/{CONFIG_NAME}"
SETTINGS_NAME = "azeval.yaml"
DEFAULT_OWNER = "default"
CONFIG_SECTIONS = ("datasets", "evaluators", "evals")
_USUAL_CONFIGS = (DEFAULT_CONFIG, f"evals/{OLDER_CONFIG_NAME}", *azd.MANIFEST_NAMES)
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
    service_key: str | None = None
    neighbours: Mapping[str, Path] = field(default_factory=dict)  # the other eval services' configs, by key
    repository: "Repository | None" = None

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

    def read_settings(
        self, diagnostics: Diagnostics, sections: Collection[str] = (), elsewhere: Collection[tuple[str, str]] = ()
    ) -> tuple[Settings, Map]:
        """The settings, and the same data with its lines. `sections` declare objects, and their kinds check them.

        What is about the entries `elsewhere`, such as ("evals", "gate"), belongs to another config and is left out.
        """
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
        _leave_out(document, elsewhere)
        own = Map(document.location)
        for key in [key for key in document if key not in sections]:
            own.put(key, document[key], document.locations[key])
        return check(Settings, own, diagnostics, sections).value or Settings(), document

    def owners(self, settings: Settings) -> Owners:
        """Whose objects count as ours."""
        name, previous, shared = self._owner_by_file(settings), set(settings.previous_owners), set[str]()
        if self.service_key and name != DEFAULT_OWNER:  # services come and go, and objects stay ours when they do
            previous |= {name, keyed := f"{name}:{self.service_key}"}
            name, shared = (keyed, {name}) if self._shares_owner(settings) else (name, shared)
        return Owners(
            self._in_preview(name),
            frozenset(map(self._in_preview, previous - {name})),
            self.repository,
            frozenset(settings.previous_owners),
            frozenset(map(self._in_preview, shared.difference(settings.previous_owners))),
        )

    def owner(self, settings: Settings) -> str:
        return self.owners(settings).current

    @property
    def on_main(self) -> "Workspace":
        return replace(self, preview=None)

    def _shares_owner(self, settings: Settings) -> bool:
        """Whether another eval service would get the same owner, but for its key."""
        others = self.neighbours.values()
        if settings.owner:
            return self.config_path.parent in (other.parent for other in others)
        if self.shown(self.config_path) in _USUAL_CONFIGS:
            return any(self.shown(other) in _USUAL_CONFIGS for other in others)
        return self.config_path in others

    def _in_preview(self, owner: str) -> str:
        return previews.preview_owner(owner, self.preview) if self.preview else owner

    def _owner_by_file(self, settings: Settings) -> str:
        if settings.owner or not (self.manifest and self.manifest.name):
            return settings.owner or DEFAULT_OWNER
        path = self.shown(self.config_path)
        return self.manifest.name if path in _USUAL_CONFIGS else f"{self.manifest.name}:{path}"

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

    def endpoint(self, flag: str | None) -> Endpoint:
        """The project to use. It is never `local` by default, or a deploy hook would succeed without deploying."""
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
    path: str | None = None, environment_name: str | None = None, preview: str | None = None, folder: Path | None = None
) -> Workspace:
    """`path` is the config file, its folder, or the key of an eval service. Without it, the nearest config counts."""
    here = (folder or Path.cwd()).resolve()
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
    configs = {key: found for key, each in services.items() if (found := _service_config(each, variables, diagnostics))}
    diagnostics.conclude()

    paths = [each.path for each in manifest.hooked_applies() if each.path] if manifest and not path else []
    hooked = list(dict.fromkeys(config for config in map(_config_at, paths) if config.is_file()))
    if path and path in configs:
        given, keys = configs[path], [path]
    else:
        given = _config_at(given) if given else nearest_config(here, root, [*configs.values(), *hooked])
        keys = [key for key, config in configs.items() if given in (None, config)]
    if len(keys) > 1 and (given is None or given == manifest_path):
        fix = "Choose one with --path, naming its config file or its key."
        raise AzevalError(f"azure.yaml has several eval services: {listed(keys)}.", fix, code="ambiguous_config")
    key = keys[0] if keys else None
    config_path = configs[key] if key else given or _config_without_service(root, environment, hooked)
    return Workspace(
        root,
        manifest,
        environment_name,
        environment,
        variables,
        config_path,
        services.get(key or ""),
        preview,
        key,
        neighbours={other: config for other, config in configs.items() if other != key},
    )


def nearest_config(here: Path, root: Path, deployed: Collection[Path]) -> Path | None:
    """In a monorepo, the config of the folder that a command runs in. None where that is the root's."""
    for folder in takewhile(lambda each: root in each.parents, (here, *here.parents)):
        for holder in (folder, folder / "evals"):
            if len(found := {config for config in deployed if config.parent == holder}) == 1:
                return found.pop()
            if found:
                message = f"azure.yaml deploys several configs here: {listed(sorted(path.name for path in found))}."
                raise AzevalError(message, "Choose one with --path.", code="ambiguous_config")
            # The settings count too, since `destroy` works after the config is gone.
            if any((holder / name).is_file() for name in (CONFIG_NAME, OLDER_CONFIG_NAME, SETTINGS_NAME)):
                return _config_at(holder)
    return None


def _leave_out(settings: Map, entries: Collection[tuple[str, str]]) -> None:
    for section, name in entries:
        if isinstance(settings.get(section), Map):
            settings[section].pop(name, None)
    monitors = settings.get("monitors")
    for name, monitor in list(monitors.items()) if isinstance(monitors, Map) else ():
        if isinstance(monitor, Map) and ("evals", str(monitor.get("eval"))) in entries:
            del settings["monitors"][name]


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


def _config_without_service(root: Path, environment: Mapping[str, str], hooked: Sequence[Path]) -> Path:
    """`hooked` are the configs that hooks apply."""
    if written := environment.get("EVAL_CONFIG_PATH"):
        return _config_at(path_from(root, written).resolve())
    usual, beside = _config_at(root / "evals"), _config_at(root)
    if usual.is_file() or beside.is_file():
        return usual if usual.is_file() else beside
    if len(hooked) > 1:
        message = f"azure.yaml deploys several configs: {listed(shown_path(path, root) for path in hooked)}."
        raise AzevalError(message, "Choose one with --path.", code="ambiguous_config")
    return hooked[0] if hooked else usual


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
