"""Blob addresses: another origin of the same server, and the signatures that open it."""

import hmac
from urllib.parse import quote, urlencode, urlsplit

from flask import request

from azeval.providers.local.errors import ApiError
from azeval.providers.local.routes.wire import project
from azeval.providers.local.timestamps import rfc3339

ACCOUNT_PATH = "/storage"
"""On loopback, Azure's storage clients expect an account before the container."""

_LIFETIME_SECONDS = 3600
_BLOB_HOSTS = {"127.0.0.1": "localhost", "localhost": "127.0.0.1", "project.azeval.invalid": "blobs.azeval.invalid"}


def storage_root(*, with_port: bool = False) -> str:
    """Foundry writes the default port in some addresses and not in others."""
    host, colon, port = request.host.lower().partition(":")
    if with_port and not port:
        colon, port = ":", "443" if request.is_secure else "80"
    return f"{request.scheme}://{_BLOB_HOSTS.get(host, host)}{colon}{port}{ACCOUNT_PATH}"


def without_root(uri: str) -> str:
    """The `/container/blob` of an address in this project's storage. Any other address is returned whole."""
    parts = urlsplit(uri)
    ours = parts.hostname in (*_BLOB_HOSTS.values(), urlsplit(storage_root()).hostname)
    return parts.path.removeprefix(ACCOUNT_PATH) if ours and parts.path.startswith(f"{ACCOUNT_PATH}/") else uri


def address(container: str, name: str = "", *, with_port: bool = False) -> str:
    return f"{storage_root(with_port=with_port)}/{container}" + (f"/{quote(name)}" if name else "")


def signed_address(container: str, name: str, permissions: str) -> str:
    """Opens one blob, or without a name the whole container."""
    expiry = rfc3339(int(project().now()) + _LIFETIME_SECONDS)
    signature = _signature(container, name, permissions, expiry)
    query = {"sv": "2025-01-05", "sr": "b" if name else "c", "sp": permissions, "se": expiry, "sig": signature}
    return f"{address(container, name)}?{urlencode(query)}"


def authorize(container: str, name: str, permission: str) -> None:
    if "Authorization" in request.headers:
        raise ApiError(403, "AuthenticationFailed", "Blob addresses take a SAS, and no Authorization header.")
    if "sig" not in request.args:
        raise ApiError(401, "NoAuthenticationInformation", "The address has no SAS.")
    for_blob = request.args.get("sr") == "b"
    if for_blob and not name:
        raise ApiError(409, "InvalidOperation", "This SAS names a blob, not a container.")
    permissions, expiry = request.args.get("sp", ""), request.args.get("se", "")
    expected = _signature(container, name if for_blob else "", permissions, expiry)
    if not hmac.compare_digest(expected.encode(), request.args["sig"].encode()):
        raise ApiError(403, "AuthenticationFailed", "The signature does not match.")
    if expiry < rfc3339(int(project().now())):
        raise ApiError(403, "AuthenticationFailed", "The SAS has expired.")
    if permission not in permissions:
        raise ApiError(403, "AuthorizationPermissionMismatch", "The SAS does not permit this operation.")


def _signature(*fields: str) -> str:
    return hmac.new(project().store.signing_key, repr(fields).encode(), "sha256").hexdigest()
