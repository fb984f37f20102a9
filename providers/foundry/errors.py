"""Turns the service's error responses into errors that say what to do."""

import json
import re
from typing import Any
from urllib.parse import quote

import httpx

from azeval.providers.endpoint import SERVED_SECRET
from azeval.schemas.errors import AzevalError
from azeval.schemas.secrets import secrets_in

HOW_TO_SIGN_IN = (
    "Sign in with `azd auth login` or `az login`. In CI, sign in with the azure/login action or the AzureCLI task, "
    "or set AZURE_CLIENT_ID, AZURE_TENANT_ID and AZURE_CLIENT_SECRET."
)
WRONG_TENANT_ADVICE = "If you are signed in, set AZURE_TENANT_ID to the project's tenant."
ROLE_ADVICE = (
    "Ask for the Foundry User role (formerly Azure AI User) on the project's Foundry account. "
    "On the project alone, it is not enough for an eval that calls a model. It can take minutes to apply."
)
STORAGE_ADVICE = (
    "The project's storage account may be private. Run from a network that its firewall admits, "
    "and check that the project's identity has the Storage Blob Data Contributor role on it."
)
INTERCEPTED_ADVICE = "A proxy, firewall or sign-in page may be in the way. Ask for this host to be let through."
_SECRETS = re.compile(
    r"""(?ix)
      (?<=\w\?) \w+ = [^\s"'<]+                                            # a whole query
    | (?: \b | (?<=%26) | (?<=%3F) | (?<=%2526) | (?<=%253F) | (?<=u0026) )
      sig (?: = | %(?:25)*3D | &\#(?:61|x3D); | \\u003D ) [^\s"'<]+        # a SAS signature, however it is escaped
    | (?<=bearer\ ) [\w.~+/=-]{16,}
    | (?<=://) [^/\s@]+ (?=@)                                              # a user and password
    """
)
_WRONG_TENANT = re.compile(r"(?i)tenant.{0,80}does not match")
_LONGEST_MESSAGE = 600
_LONGEST_BODY = 100_000


class ServiceError(AzevalError):
    """A request that failed. `status` is None when no response came."""

    def __init__(self, message: str, suggestion: str | None = None, *, code: str, status: int | None = None) -> None:
        super().__init__(redact(message), suggestion, code=code)
        self.status = status

    @property
    def transient(self) -> bool:
        """Whether the same request may work later."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


class OutcomeUnknown(ServiceError):
    """A write that may or may not have happened. It must be looked for before it is sent again."""


def redact(text: str) -> str:
    return _SECRETS.sub("REDACTED", SERVED_SECRET.sub("", text))


def describe(request: httpx.Request) -> str:
    return f"{request.method} {request.url.path}"


def evals_unavailable(error: ServiceError) -> ServiceError:
    """Its status is 410 either way, so that no caller takes it for one missing object."""
    return ServiceError(
        f"This project does not serve the evals API, so its evals and runs cannot be reached. {error.message}",
        "OpenAI has retired its own Evals API, and Foundry may have moved or retired these routes too. "
        "Look for a newer azeval, and check that the project's region has evaluations.",
        code="evals_unavailable",
        status=410,
    )


def response_error(response: httpx.Response, *, blob: bool) -> ServiceError:
    status, body = response.status_code, _without_secrets(response)
    detail = _detail(body)
    message = f"{describe(response.request)} answered {status}" + (f": {detail}" if detail else ".")

    def error(code: str, suggestion: str | None) -> ServiceError:
        return ServiceError(message, suggestion, code=code, status=status)

    if response.is_redirect or status == 407:
        return error("storage" if blob else "service", INTERCEPTED_ADVICE)
    if blob:
        return error("storage", STORAGE_ADVICE if status in (401, 403) else None)
    if local := _not_available_locally(body):  # written for people, so the route would only be noise
        return ServiceError(str(local.get("message")), local.get("fix"), code="not_available_locally", status=status)
    if status == 401 or (status in (400, 403) and _WRONG_TENANT.search(detail)):
        return error("not_signed_in", f"{HOW_TO_SIGN_IN} {WRONG_TENANT_ADVICE} {ROLE_ADVICE}")
    if status == 403 and "preview_feature_required" in body:
        return error("service", "The service has changed; upgrade azeval.")
    if status == 403 or "UnauthorizedUserAction" in body:
        is_dataset = "/datasets/" in response.request.url.path
        return error("forbidden", f"{ROLE_ADVICE} {STORAGE_ADVICE}" if is_dataset else ROLE_ADVICE)
    if status == 404:
        return error("not_found", "Check the name, and the project in the endpoint.")
    if status == 413:  # Foundry's own text names the subscription, and not the limit
        size = f"{len(response.request.content):,} bytes"
        message = f"{describe(response.request)} answered 413: {size} are more than one request may hold."
        return error("too_large", "Send fewer or smaller rows, or keep them in a dataset.")
    if status == 429:
        return error("throttled", "Try again later, or lower --parallelism.")
    return error("service", "Try again later." if status >= 500 else None)


def error_codes(response: httpx.Response) -> list[str]:
    texts = dict.fromkeys(_texts(response.text[:_LONGEST_BODY]))
    return [text[1:-1] for text in texts if text.startswith("[") and text.endswith("]")]


def _without_secrets(response: httpx.Response) -> str:
    """The body, without this request's own token, signature or keys, which an error may quote bare."""
    request, body = response.request, response.text[:_LONGEST_BODY]
    credentials = (request.url.params.get("sig", ""), request.headers.get("authorization", "").removeprefix("Bearer "))
    secrets = [text for text in credentials if len(text) >= 16]
    if request.headers.get("content-type", "").endswith("json"):
        sent = (str(secret.value).removeprefix("Bearer ") for secret in secrets_in(json.loads(request.content)))
        secrets += [text for text in sent if len(text) >= 6]  # a shorter one would match inside other words
    for secret in secrets:
        encoded = quote(secret, safe="")
        for form in (secret, json.dumps(secret)[1:-1], encoded, quote(secret), quote(encoded)):
            body = body.replace(form, "REDACTED")
    return body


def _not_available_locally(body: str) -> dict[str, Any] | None:
    document = _json_object(body) or {}
    error = document.get("error")
    return error if isinstance(error, dict) and error.get("code") == "NotAvailableLocally" else None


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _detail(body: str) -> str:
    texts = _texts(body) or [re.sub(r"<[^<>]*>", " ", body)]
    return " ".join(" ".join(dict.fromkeys(texts)).split())[:_LONGEST_MESSAGE]


def _texts(value: Any) -> list[str]:
    """Every message and code in an error body. The useful one can be JSON inside a string, levels down."""
    if isinstance(value, str):
        return _texts(_json_object(value))
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    if not isinstance(value, dict):
        return []
    found = []
    if isinstance(message := value.get("message"), str):
        found += _texts(message) or [message]
    if isinstance(code := value.get("code"), str):
        found.append(f"[{code}]")
    return found + [text for item in value.values() if isinstance(item, dict | list) for text in _texts(item)]
