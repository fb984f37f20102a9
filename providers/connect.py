"""Opens the one client on whichever kind of project an endpoint names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from azeval.providers.clock import Clock
from azeval.providers.endpoint import Endpoint
from azeval.providers.foundry.identities import Identity, identities
from azeval.providers.foundry.network import Internet, loopback_client
from azeval.providers.foundry.project import Project
from azeval.providers.foundry.signin import SignIn
from azeval.providers.foundry.transport import NewClient, Transport
from azeval.schemas.errors import AzevalError
from azeval.schemas.local import LocalSettings

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


@dataclass(frozen=True)
class Wiring:
    """What a test may replace: time, the credential, and the HTTP transport."""

    clock: Clock = field(default_factory=Clock)
    credential: "TokenCredential | None" = None
    transport: httpx.BaseTransport | None = None


def connect(
    endpoint: Endpoint,
    azd_environment: Mapping[str, str],
    settings: LocalSettings,
    wiring: Wiring,
    *,
    settings_folder: Path = Path(),
    notify: Callable[[str], None] = lambda _: None,
) -> Project:
    """`notify` is told of long waits, and of identities that were passed over."""
    sign_in = None
    if endpoint.kind == "foundry":
        given = wiring.credential
        candidates = [Identity("the given credential", lambda: given, is_login=True)] if given else None
        sign_in = SignIn(candidates or identities(azd_environment), wiring.clock, notify)
    new_client = _client_factory(endpoint, wiring.transport or _embedded(endpoint, settings, settings_folder))
    return Project(Transport(endpoint, new_client, sign_in, wiring.clock, notify))


def _client_factory(endpoint: Endpoint, transport: httpx.BaseTransport | None) -> NewClient:
    if transport:
        return lambda _: httpx.Client(transport=transport, trust_env=False)
    return Internet().client if endpoint.kind == "foundry" else loopback_client


def _embedded(endpoint: Endpoint, settings: LocalSettings, settings_folder: Path) -> httpx.BaseTransport | None:
    if endpoint.directory is None:
        return None
    from azeval.providers.local.app import create_app
    from azeval.providers.local.options import Options
    from azeval.providers.local.store import StoreError

    try:
        options = Options(settings=settings, settings_folder=settings_folder)
        return httpx.WSGITransport(create_app(endpoint.directory, options))
    except StoreError as error:
        raise AzevalError(str(error), code="local_project") from error
