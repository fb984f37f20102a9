"""Turns the service's answers into errors that say what to do."""

import json
import re
from typing import Any

import httpx

from providers.foundry.signin import HOW_TO_SIGN_IN
from schemas.errors import AzevalError

ROLE_ADVICE = "Ask for the Foundry User role (formerly Azure AI User) on the project; it can take minutes to apply."
STORAGE_ADVICE = (
    "The project's storage account may be private. Run from a network that its firewall admits, "
    "and check that the project's identity has the Storage Blob Data Contributor role on it."
)
_SECRETS = re.compile(r"(?i)(?<=[?&;])sig=[^&\s\"'<]+|(?<=bearer )[\w.~+/=-]{16,}|(?<=\w\?)\w+=[^\s\"'<]+")
_NOT_LOCAL = "[NotAvailableLocally]"
_LONGEST_MESSAGE = 600


class ServiceError(AzevalError):
    """A request that failed. `status` is None when no answer came."""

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
    return _SECRETS.sub("REDACTED", text)


def describe(request: httpx.Request) -> str:
    return f"{request.method} {request.url.path}"


def refusal(response: httpx.Response, *, blob: bool) -> ServiceError:
    status, detail = response.status_code, _detail(response)
    message = f"{describe(response.request)} answered {status}" + (f": {detail}" if detail else ".")
    if blob:
        return ServiceError(message, STORAGE_ADVICE if status in (401, 403) else None, code="storage", status=status)
    if detail.endswith(_NOT_LOCAL):  # written for people, so the route would only be noise
        return ServiceError(detail.removesuffix(_NOT_LOCAL).strip(), code="not_available_locally", status=status)
    if status == 401:
        advice = f"{HOW_TO_SIGN_IN} If you are signed in, set AZURE_TENANT_ID to the project's tenant."
        return ServiceError(message, advice, code="not_signed_in", status=status)
    if status == 403 and "preview_feature_required" in response.text:
        return ServiceError(message, "The service has changed; upgrade azeval.", code="service", status=status)
    if status == 403 or "UnauthorizedUserAction" in response.text:
        advice = f"{ROLE_ADVICE} {STORAGE_ADVICE}" if "/datasets/" in response.request.url.path else ROLE_ADVICE
        return ServiceError(message, advice, code="forbidden", status=status)
    if status == 404:
        return ServiceError(message, "Check the name, and the project in the endpoint.", code="not_found", status=404)
    if status == 429:
        return ServiceError(message, "Try again later, or lower --parallelism.", code="throttled", status=status)
    return ServiceError(message, "Try again later." if status >= 500 else None, code="service", status=status)


def _detail(response: httpx.Response) -> str:
    texts = _texts(response.text) or [re.sub(r"<[^>]*>", " ", response.text)]
    return " ".join(" ".join(dict.fromkeys(texts)).split())[:_LONGEST_MESSAGE]


def _texts(value: Any) -> list[str]:
    """Every message and code in an error body. The useful one can be JSON inside a string, levels down."""
    if isinstance(value, str):
        try:
            return _texts(json.loads(value)) if value.lstrip().startswith("{") else []
        except ValueError:
            return []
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
