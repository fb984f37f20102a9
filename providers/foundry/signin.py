"""Entra tokens for Foundry, from the first identity that works."""

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from azeval.providers.clock import Clock
from azeval.providers.foundry.errors import HOW_TO_SIGN_IN, WRONG_TENANT_ADVICE, redact
from azeval.providers.foundry.identities import Identity
from azeval.schemas.errors import AzevalError

if TYPE_CHECKING:
    from azure.core.credentials import AccessToken, TokenCredential

SCOPE = "https://ai.azure.com/.default"
_RENEW_SECONDS_EARLY = 120
_LONGEST_REASON = 400


class SignIn:
    """One token, shared by all workers and renewed before it expires.

    A login that fails gives way to the next one. An identity that was set up for the job and is refused ends the
    sign-in, and so does any identity that the project has already accepted: work must not go on as somebody else.
    """

    def __init__(self, identities: Iterable[Identity], clock: Clock, notify: Callable[[str], None]) -> None:
        self.identity: Identity | None = None
        self.accepted = False  # by the project; the transport sets it
        self._remaining = iter(identities)
        self._clock = clock
        self._notify = notify
        self._credential: TokenCredential | None = None
        self._token: AccessToken | None = None
        self._issued: set[str] = set()  # by `identity`
        self._reasons: list[str] = []  # why each earlier identity was not used
        self._unexpected: list[str] = []  # those of them that are more than "not installed" or "not logged in"
        self._failure: AzevalError | None = None
        self._lock = threading.Lock()

    def token(self) -> str:
        waited = not self._lock.acquire(blocking=False) and self._lock.acquire()
        try:
            # A worker that queued behind a failed renewal does not repeat it. A failed sign-in is final.
            if self._failure and (waited or self._credential is None):
                raise self._failure
            if self._token is None or self._token.expires_on - self._clock.now() < _RENEW_SECONDS_EARLY:
                self._failure = None
                try:
                    self._token = self._renew(self._credential) if self._credential else self._first_token()
                except AzevalError as error:
                    self._failure = error
                    raise
                self._issued.add(self._token.token)
            return self._token.token
        finally:
            self._lock.release()

    def discard(self, refused: str) -> None:
        with self._lock:
            if self._token and self._token.token == refused:
                self._token = None

    def try_another(self, refused: str, reason: str) -> bool:
        """For a fresh token that the project refused, as it does another tenant's. True if a retry may help."""
        with self._lock:
            if refused not in self._issued:  # another worker has already moved on
                return True
            if self.accepted or not (self.identity and self.identity.is_login):
                return False
            self._unexpected.append(self._note(f"The project refused its token. {reason}"))
            self._credential = self._token = None
            self._issued.clear()
            return True

    def _renew(self, credential: "TokenCredential") -> "AccessToken":
        from azure.core.exceptions import AzureError

        try:
            return credential.get_token(SCOPE)
        except (AzureError, ValueError, OSError) as error:
            message = f"The sign-in to Azure could not be renewed: {_one_line(str(error))}"
            raise AzevalError(message, HOW_TO_SIGN_IN, code="not_signed_in") from error

    def _first_token(self) -> "AccessToken":
        from azure.core.exceptions import AzureError
        from azure.identity import CredentialUnavailableError

        for identity in self._remaining:
            self.identity = identity
            try:
                credential = identity.credential()
                token = credential.get_token(SCOPE)
            except (AzureError, ValueError, OSError) as error:
                reason, is_absent = self._note(str(error)), isinstance(error, CredentialUnavailableError)
                if not identity.is_login and not is_absent:
                    fix = "Correct its variables, or unset them to use the azd or az login."
                    raise AzevalError(f"Could not sign in to Azure. {reason}", fix, code="not_signed_in") from error
                if not (identity.is_login and is_absent):
                    self._unexpected.append(reason)
                continue
            if self._unexpected:
                self._notify(f"Signed in with {identity.name}. {' '.join(self._unexpected)}")
            self._credential = credential
            return token
        message = f"Not signed in to Azure. {' '.join(self._reasons)}"
        raise AzevalError(message, f"{HOW_TO_SIGN_IN} {WRONG_TENANT_ADVICE}", code="not_signed_in")

    def _note(self, reason: str) -> str:
        assert self.identity
        self._reasons.append(f"Tried {self.identity.name}: {_one_line(reason).rstrip('.')}.")
        return self._reasons[-1]


def _one_line(text: str) -> str:
    return redact(" ".join(text.split()))[:_LONGEST_REASON]
