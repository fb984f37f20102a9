"""Which project an endpoint string names."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from azeval.schemas.errors import AzevalError

EMBEDDED_URL = "http://project.azeval.invalid/api/projects/local"
SERVED_SECRET = re.compile(r"(?<=/api/projects/local)-[0-9a-f]{32}")  # as `local serve` prints it

_IN_PLACE_OF_SECRET = "-..."
_PROJECT_PATH = r"/api/projects/[A-Za-z0-9_.~%-]+"
_FOUNDRY = re.compile(rf"(?i:https://[a-z0-9][a-z0-9.-]*\.services\.ai\.azure\.com){_PROJECT_PATH}")
_SERVED = re.compile(rf"http://(127\.0\.0\.1|localhost|\[::1\]):[0-9]{{1,5}}{_PROJECT_PATH}")


@dataclass(frozen=True)
class Endpoint:
    kind: Literal["foundry", "served", "embedded"]
    url: str
    label: str
    origin: str  # where the user set it
    directory: Path | None = None

    @property
    def identity(self) -> str:
        """Names the project in a saved plan, which must hold no absolute path."""
        if self.directory is None or self.label == "local":
            return self.label.removesuffix(_IN_PLACE_OF_SECRET)
        return f"local:{self.directory.name}#{hashlib.sha256(bytes(self.directory)).hexdigest()[:8]}"


def without_secrets(endpoint: str) -> str:
    """Fit to print, whether or not it is valid."""
    if endpoint.startswith("local:"):
        return endpoint
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", SERVED_SECRET.sub(_IN_PLACE_OF_SECRET, endpoint))


def parse_endpoint(text: str, origin: str, root: Path) -> Endpoint:
    text = text.strip()
    if text == "local":
        return Endpoint("embedded", EMBEDDED_URL, text, origin, root / ".azeval" / "local")
    if text.startswith("local:") and (folder := text.removeprefix("local:")):
        return Endpoint("embedded", EMBEDDED_URL, text, origin, Path(folder).expanduser().resolve())
    url = text.rstrip("/")
    if _FOUNDRY.fullmatch(url):
        return Endpoint("foundry", url, url, origin)
    if _SERVED.fullmatch(url):
        return Endpoint("served", url, without_secrets(url), origin)
    raise AzevalError(
        f"`{without_secrets(text)}` (from {origin}) is not a project endpoint.",
        "Use https://ACCOUNT.services.ai.azure.com/api/projects/NAME, `local`, `local:DIR`, "
        "or the address that `azeval local serve` prints.",
        code="invalid_endpoint",
    )
