"""What azd knows about a project: its azure.yaml, and the values of its environment."""

import io
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from azeval.reconciler.config.includes import REF, Includes, path_from
from azeval.reconciler.config.variables import expand_text, is_secret_reference
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map, Seq
from azeval.reconciler.core.text import read_text
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.schemas.errors import AzevalError

MANIFEST_NAMES = ("azure.yaml", "azure.yml")
AGENT_HOST = "azure.ai.agent"
EVAL_HOST = "azure.ai.eval"
EXTENSION_ID = "azeval"
MICROSOFT_EXTENSION_ID = "azure.ai.evaluations"
REQUIRED_EXTENSIONS = ("requiredVersions", "extensions")
_ESCAPE_OR_VARIABLE = re.compile(r"\\([$!`])|\$\{?([A-Z0-9_]+)\}?")
_GLOBAL_OPTIONS = r"(?:\s+-\S+(?:\s+(?:'[^']*'|[^\s'-]\S*))??)*"
_APPLIES = re.compile(rf"(?m)^[^#\n]*?\bazeval(?:\.exe)?{_GLOBAL_OPTIONS}\s+(?:apply|create)(?![\w-])[^\n;&|]*")
_PATH = re.compile(r"""--(?:path|from-file)[ =](?:'([^']*)'|"([^"]*)"|(\S+))""")


@dataclass(frozen=True)
class HookedApply:
    """One command in a hook that has azeval apply a config."""

    script: Map
    folder: Path  # where it runs
    path: Path | None  # what it gives to --path


@dataclass(frozen=True)
class Manifest:
    """azure.yaml. Only the parts that concern evals are looked at; the rest is azd's to check."""

    path: Path
    document: Map

    @property
    def name(self) -> str | None:
        name = self.document.get("name")
        return str(name) if isinstance(name, str) and name else None

    @property
    def required_extensions(self) -> list[str]:
        required = _at(self.document, REQUIRED_EXTENSIONS)
        return list(required) if isinstance(required, Map) else []

    @property
    def all_services(self) -> dict[str, Map]:
        """As they are written, at the top level or in one of the `layers`. Their keys are unique in the project."""
        layers = self.document.get("layers")
        holders = [
            _at(holder, ["services"]) for holder in (self.document, *(layers if isinstance(layers, Seq) else ()))
        ]
        found = {key: service for holder in holders if isinstance(holder, Map) for key, service in holder.items()}
        return {key: service for key, service in found.items() if isinstance(service, Map)}

    def hooked_applies(self) -> Iterator[HookedApply]:
        """In the hooks of the project, and of its services."""
        for holder in (self.document, *self.all_services.values()):
            hooks, folder = holder.get("hooks"), path_from(self.path.parent, str(holder.get("project") or "."))
            for script in _scripts(list(hooks.values()) if isinstance(hooks, Map) else None):
                for line in _APPLIES.finditer(str(script["run"])):
                    given = _PATH.search(line[0])
                    path = path_from(folder, given[1] or given[2] or given[3] or "").resolve() if given else None
                    yield HookedApply(script, folder.resolve(), path)

    def services(self, host: str, variables: Mapping[str, str]) -> dict[str, Map]:
        """Services on one host. Those for evals are as written; the others have their `$ref` spliced in."""
        found = {}
        for key, service in self.all_services.items():
            if service.get("host", host) != host:
                continue
            if REF in service and host != EVAL_HOST:
                service = Includes(variables, Diagnostics(self.path.parent)).resolve(service)
            if service.get("host") == host:
                found[key] = service
        return found

    def agent_name(
        self, written: str, location: Location, variables: Mapping[str, str], diagnostics: Diagnostics
    ) -> str:
        """The deployed name of the agent that `written` names by service key or by name."""
        agents = self.services(AGENT_HOST, variables)
        matches = [key for key, service in agents.items() if written in (key, service.get("name"))]
        if len(matches) > 1:
            message = f"`{written}` matches the services {listed(matches)} in {self.path.name}."
            diagnostics.error(location, message, "Give those services distinct keys and names.")
        if len(matches) != 1 or not isinstance(name := agents[matches[0]].get("name"), str):
            return written
        return str(expand_text(name, agents[matches[0]].at("name"), variables, diagnostics))


def _scripts(hooks: Any) -> Iterator[Map]:
    if isinstance(hooks, list):
        for hook in hooks:
            yield from _scripts(hook)
    elif isinstance(hooks, Map):
        yield from [hooks] if "run" in hooks else ()
        yield from _scripts([hooks.get("posix"), hooks.get("windows")])


def find_manifest(start: Path) -> Path | None:
    candidates = (folder / name for folder in (start, *start.parents) for name in MANIFEST_NAMES)
    return next((path for path in candidates if path.is_file()), None)


def read_manifest(path: Path, diagnostics: Diagnostics) -> Manifest:
    document = load_document(path, diagnostics)
    if document is not None and not isinstance(document, Map):
        raise FileError(Location(path, 1), f"{path.name} does not hold a map.", "It needs `name:` and `services:`.")
    return Manifest(path, document or Map(Location(path)))


def read_environment(root: Path, name: str | None, diagnostics: Diagnostics) -> tuple[str | None, dict[str, str]]:
    """The selected azd environment's name and values."""
    folder, chosen = root / ".azure", name is not None
    # In a hook, this is the environment that azd is deploying, which need not be the default one.
    name = (
        name
        or os.environ.get("AZURE_ENV_NAME")
        or _setting(folder / "config.json", ["defaultEnvironment"], diagnostics)
    )
    if not name:
        return None, {}
    if not (path := folder / name / ".env").is_file():
        if not chosen:
            return None, {}
        known = sorted(found.parent.name for found in folder.glob("*/.env"))
        fix = did_you_mean(name, known, "`azd env list` shows them.")
        raise AzevalError(f"There is no azd environment `{name}` in .azure/.", fix, code="unknown_environment")
    return name, {key: _resolved(key, value) for key, value in _dotenv(path).items()}


def find_program() -> str | None:
    return shutil.which("azd")


def config_folder() -> Path:
    """Where azd keeps a user's settings and extensions."""
    return Path(os.environ.get("AZD_CONFIG_DIR") or "~/.azd").expanduser()


def installed_extensions() -> dict[str, Path]:
    """The id of each extension in the user's azd, and the program that azd starts for it."""
    folder = config_folder()
    path = folder / "config.json"
    installed = _at(load_document(path, Diagnostics(folder)) if path.is_file() else None, ["extension", "installed"])
    return {key: folder / str(_at(item, ["path"])) for key, item in (installed or {}).items()}


def global_endpoint(diagnostics: Diagnostics) -> str | None:
    """The project that `azd ai project set` remembered."""
    path = config_folder() / "config.json"
    current = _setting(path, ["extensions", "ai-projects", "context", "endpoint"], diagnostics)
    return current or _setting(path, ["extensions", "ai-agents", "project", "context", "endpoint"], diagnostics)


def _resolved(key: str, value: str) -> str:
    """azd reads a Key Vault secret for its extensions and hooks, and puts it in their process."""
    return (os.environ.get(key) or value) if is_secret_reference(value) else value


def _dotenv(path: Path) -> dict[str, str]:
    """The values as azd reads them back. It escapes more characters than python-dotenv knows of."""
    from dotenv.parser import parse_stream

    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_text(path, limits.DOCUMENT_BYTES))):
        if binding.error:
            raise FileError(
                Location(path, binding.original.line), "This line cannot be read.", 'Write it as KEY="value".'
            )
        if not (binding.key and binding.value):
            continue
        if binding.original.string.partition("=")[2].lstrip().startswith("'"):
            values[binding.key] = binding.value
        else:
            values[binding.key] = _ESCAPE_OR_VARIABLE.sub(
                lambda found: found[1] or values.get(found[2], ""), binding.value
            )
    return values


def _setting(path: Path, keys: list[str], diagnostics: Diagnostics) -> str | None:
    value = _at(load_document(path, diagnostics) if path.is_file() else None, keys)
    return value if isinstance(value, str) else None


def _at(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Map) else None
    return value
