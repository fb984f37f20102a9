"""The identities that azeval may sign in as, in the order in which it tries them.

DefaultAzureCredential would ignore the azd environment, and stalls on a metadata address outside Azure.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from azeval.providers.foundry.network import ssl_context

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential
    from azure.core.pipeline.transport import RequestsTransport

_CLI_TIMEOUT_SECONDS = 30
_SECRET = "AZURE_CLIENT_SECRET"
_CERTIFICATE = "AZURE_CLIENT_CERTIFICATE_PATH"
_TOKEN_FILE = "AZURE_FEDERATED_TOKEN_FILE"
_CLIENT = "AZURE_CLIENT_ID"
_IDS = ("AZURE_TENANT_ID", _CLIENT)


@dataclass(frozen=True)
class Identity:
    name: str
    credential: "Callable[[], TokenCredential]"
    is_login: bool = False  # not known to be set up for this job, so a refusal gives way to the next


def identities(azd_environment: Mapping[str, str]) -> Iterator[Identity]:
    """A service principal comes from the process alone: one in the azd environment is the app's own."""
    from azure import identity

    logging.getLogger("azure.identity").setLevel(logging.CRITICAL)
    variables = {**os.environ, **azd_environment}
    # azd copies its environment into its hooks and extensions, so the app's variables can be in the process too.
    has_apps_id = _CLIENT in azd_environment and azd_environment[_CLIENT] == os.environ.get(_CLIENT)
    for name in (_SECRET, _CERTIFICATE, _TOKEN_FILE):
        if os.environ.get(name) and not (has_apps_id and name in azd_environment):
            credential = partial(_service_principal, name, os.environ)
            yield Identity(f"the service principal of {name}", credential, is_login=has_apps_id)
    if variables.get("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID") and variables.get("SYSTEM_ACCESSTOKEN"):
        yield Identity("the Azure Pipelines service connection", partial(_service_connection, variables))
    if variables.get("AZEVAL_MANAGED_IDENTITY") in ("1", "true"):
        managed = partial(identity.ManagedIdentityCredential, client_id=variables.get("AZURE_CLIENT_ID"))
        yield Identity("the managed identity", managed)
    cli: dict[str, Any] = {"tenant_id": variables.get("AZURE_TENANT_ID", ""), "process_timeout": _CLI_TIMEOUT_SECONDS}
    yield Identity("the azd login", partial(identity.AzureDeveloperCliCredential, **cli), is_login=True)
    yield Identity("the az login", partial(identity.AzureCliCredential, **cli), is_login=True)


def _service_principal(name: str, variables: Mapping[str, str]) -> "TokenCredential":
    from azure import identity

    if missing := [needed for needed in _IDS if not variables.get(needed)]:
        raise identity.CredentialUnavailableError(f"It also needs {' and '.join(missing)}.")
    tenant, client = (variables[needed] for needed in _IDS)
    common: dict[str, Any] = {"tenant_id": tenant, "client_id": client, "transport": _entra_transport()}
    if name == _SECRET:
        return identity.ClientSecretCredential(client_secret=variables[name], **common)
    if name == _TOKEN_FILE:
        return identity.WorkloadIdentityCredential(token_file_path=variables[name], **common)
    return identity.CertificateCredential(
        certificate_path=variables[name],
        password=variables.get("AZURE_CLIENT_CERTIFICATE_PASSWORD"),
        send_certificate_chain=bool(variables.get("AZURE_CLIENT_SEND_CERTIFICATE_CHAIN")),
        **common,
    )


def _service_connection(variables: Mapping[str, str]) -> "TokenCredential":
    from azure.identity import AzurePipelinesCredential

    return AzurePipelinesCredential(
        tenant_id=variables.get("AZURESUBSCRIPTION_TENANT_ID") or variables.get("AZURE_TENANT_ID", ""),
        client_id=variables.get("AZURESUBSCRIPTION_CLIENT_ID") or variables.get("AZURE_CLIENT_ID", ""),
        service_connection_id=variables["AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"],
        system_access_token=variables["SYSTEM_ACCESSTOKEN"],
        transport=_entra_transport(),
    )


def _entra_transport() -> "RequestsTransport":
    """azure-identity uses requests, which by itself ignores the system's certificate store."""
    import requests
    from azure.core.pipeline.transport import RequestsTransport

    context = ssl_context()

    class Adapter(requests.adapters.HTTPAdapter):
        def build_connection_pool_key_attributes(self, *arguments: Any, **keywords: Any) -> Any:
            host, pool = super().build_connection_pool_key_attributes(*arguments, **keywords)
            return host, {**pool, "ssl_context": context}

    session = requests.Session()
    session.mount("https://", Adapter())
    return RequestsTransport(session=session, session_owner=False)
