"""What azd knows about a project: its azure.yaml, and the values of its environment."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from azeval.reconciler.config.includes import REF, Includes
from azeval.reconciler.config.variables import expand_text
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.text import read_text
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.schemas.errors import AzevalError

MANIFEST_NAMES = ("azure.yaml", "azure.yml")
AGENT_HOST = "azure.ai.agent"
EVAL_HOST = "azure.ai.eval"


@dataclass(frozen=True)
class Manifest:
    """azure.yaml. Only the parts that concern evals are looked at; the rest is azd's to check."""

    path: Path
    document: Map

    @property
    def name(self) -> str | None:
        name = self.document.get("name")
        return str(name) if isinstance(name, str) and name else None

    def services(self, host: str, variables: Mapping[str, str]) -> dict[str, Map]:
        """Services on one host. Those for evals are as written; the others have their `$ref` spliced in."""
        services = self.document.get("services")
        found = {}
        for key, service in services.items() if isinstance(services, Map) else ():
            if not isinstance(service, Map) or service.get("host", host) != host:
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
    return name, _dotenv(path)


def global_endpoint(diagnostics: Diagnostics) -> str | None:
    """The project that `azd ai project set` remembered."""
    path = Path(os.environ.get("AZD_CONFIG_DIR") or "~/.azd").expanduser() / "config.json"
    current = _setting(path, ["extensions", "ai-projects", "context", "endpoint"], diagnostics)
    return current or _setting(path, ["extensions", "ai-agents", "project", "context", "endpoint"], diagnostics)


def _dotenv(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_text(path, limits.DOCUMENT_BYTES))):
        if binding.error:
            raise FileError(
                Location(path, binding.original.line), "This line cannot be read.", 'Write it as KEY="value".'
            )
        if binding.key and binding.value:
            values[binding.key] = binding.value.replace("\\$", "$").replace("\\!", "!")  # azd escapes these too
    return values


def _setting(path: Path, keys: list[str], diagnostics: Diagnostics) -> str | None:
    value: Any = load_document(path, diagnostics) if path.is_file() else None
    for key in keys:
        value = value.get(key) if isinstance(value, Map) else None
    return value if isinstance(value, str) else None
