"""Opens the one client on whichever kind of project an endpoint names."""

import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import httpx

from providers.clock import Clock
from providers.endpoint import Endpoint
from providers.foundry.project import Project
from providers.foundry.signin import SignIn
from providers.foundry.transport import RequestLog, Transport
from schemas.errors import AzevalError
from schemas.local import LocalSettings

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

_TIMEOUT = httpx.Timeout(60, connect=10)
_KEEP_ALL = httpx.Limits(max_connections=None, max_keepalive_connections=None)


@dataclass(frozen=True)
class Wiring:
    """What a test may replace: time, the credential, and the wire itself."""

    clock: Clock = field(default_factory=Clock)
    credential: "TokenCredential | None" = None
    transport: httpx.BaseTransport | None = None


def connect(
    endpoint: Endpoint, variables: Mapping[str, str], settings: LocalSettings, wiring: Wiring, log: RequestLog | None
) -> Project:
    sign_in = SignIn(variables, wiring.clock, wiring.credential) if endpoint.kind == "foundry" else None
    return Project(Transport(endpoint, _client_factory(endpoint, settings, wiring), sign_in, wiring.clock, log))


def _client_factory(endpoint: Endpoint, settings: LocalSettings, wiring: Wiring) -> Callable[[], httpx.Client]:
    if transport := wiring.transport or _embedded(endpoint, settings):
        return lambda: httpx.Client(transport=transport, trust_env=False)
    remote = endpoint.kind == "foundry"
    # Loopback needs neither a proxy nor the time it takes to load certificates.
    verify = httpx.create_ssl_context() if remote else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return lambda: httpx.Client(verify=verify, trust_env=remote, timeout=_TIMEOUT, limits=_KEEP_ALL)


def _embedded(endpoint: Endpoint, settings: LocalSettings) -> httpx.BaseTransport | None:
    if endpoint.directory is None:
        return None
    from providers.local.app import create_app
    from providers.local.options import Options
    from providers.local.store import StoreError

    try:
        return httpx.WSGITransport(create_app(endpoint.directory, Options(settings=settings)))
    except StoreError as error:
        raise AzevalError(str(error), code="local_project") from error
