"""Entra tokens for Foundry, through azure-identity."""

import logging
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from providers.clock import Clock
from schemas.errors import AzevalError

if TYPE_CHECKING:
    from azure.core.credentials import AccessToken, TokenCredential

SCOPE = "https://ai.azure.com/.default"
HOW_TO_SIGN_IN = (
    "Sign in with `azd auth login` or `az login`. In CI, sign in with the azure/login action or the AzureCLI task, "
    "or set AZURE_CLIENT_ID, AZURE_TENANT_ID and AZURE_CLIENT_SECRET."
)
_RENEW_SECONDS_EARLY = 120
_CLI_TIMEOUT_SECONDS = 30


class SignIn:
    """One token, shared by all workers and renewed before it expires."""

    def __init__(self, variables: Mapping[str, str], clock: Clock, credential: "TokenCredential | None") -> None:
        self._variables = variables
        self._clock = clock
        self._credential = credential
        self._token: AccessToken | None = None
        self._failure: AzevalError | None = None
        self._lock = threading.Lock()

    def token(self) -> str:
        waited = not self._lock.acquire(blocking=False) and self._lock.acquire()
        try:
            if waited and self._failure:  # the attempt that this worker queued behind speaks for it too
                raise self._failure
            if self._token is None or self._token.expires_on - self._clock.now() < _RENEW_SECONDS_EARLY:
                self._token = self._fetch()
            return self._token.token
        finally:
            self._lock.release()

    def discard(self, refused: str) -> None:
        with self._lock:
            if self._token and self._token.token == refused:
                self._token = None

    def _fetch(self) -> "AccessToken":
        from azure.core.exceptions import AzureError

        self._failure = None
        try:
            self._credential = self._credential or credential_chain(self._variables)
            return self._credential.get_token(SCOPE)
        except (AzureError, ValueError) as error:
            attempts = [line.strip() for line in str(error).splitlines() if line.startswith("\t")]
            reason = "; ".join(attempts) or str(error)
            self._failure = AzevalError(f"Not signed in to Azure: {reason}", HOW_TO_SIGN_IN, code="not_signed_in")
            raise self._failure from error


def credential_chain(variables: Mapping[str, str]) -> "TokenCredential":
    """CI identities first, then the azd and az logins.

    DefaultAzureCredential would ignore the azd environment's tenant, and stalls on a metadata address outside Azure.
    """
    from azure import identity

    logging.getLogger("azure.identity").setLevel(logging.CRITICAL)
    tenant, client = variables.get("AZURE_TENANT_ID", ""), variables.get("AZURE_CLIENT_ID")
    chain: list[TokenCredential] = []
    if variables.get("AZURE_CLIENT_SECRET") or variables.get("AZURE_CLIENT_CERTIFICATE_PATH"):
        chain.append(identity.EnvironmentCredential())
    if token_file := variables.get("AZURE_FEDERATED_TOKEN_FILE"):
        chain.append(
            identity.WorkloadIdentityCredential(tenant_id=tenant, client_id=client, token_file_path=token_file)
        )
    connection = variables.get("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID")
    if connection and (job_token := variables.get("SYSTEM_ACCESSTOKEN")):
        chain.append(
            identity.AzurePipelinesCredential(
                tenant_id=variables.get("AZURESUBSCRIPTION_TENANT_ID", tenant),
                client_id=variables.get("AZURESUBSCRIPTION_CLIENT_ID", client or ""),
                service_connection_id=connection,
                system_access_token=job_token,
            )
        )
    if variables.get("AZEVAL_MANAGED_IDENTITY") in ("1", "true"):
        chain.append(identity.ManagedIdentityCredential(client_id=client))
    chain.append(identity.AzureDeveloperCliCredential(tenant_id=tenant, process_timeout=_CLI_TIMEOUT_SECONDS))
    chain.append(identity.AzureCliCredential(tenant_id=tenant, process_timeout=_CLI_TIMEOUT_SECONDS))
    return identity.ChainedTokenCredential(*chain)
