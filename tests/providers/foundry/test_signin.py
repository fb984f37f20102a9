"""Which identity is used. Every credential class is a stand-in, so no token is ever really asked for."""

from dataclasses import replace

import httpx
import pytest
from azure import identity
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from tests.support.foundry import as_foundry

CLASSES = {
    "secret": "ClientSecretCredential",
    "certificate": "CertificateCredential",
    "federated": "WorkloadIdentityCredential",
    "pipelines": "AzurePipelinesCredential",
    "managed": "ManagedIdentityCredential",
    "azd": "AzureDeveloperCliCredential",
    "az": "AzureCliCredential",
}
IDS = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "app"}


class Entra:
    """Each identity gives its own name as its token, unless `errors` has an error for it."""

    def __init__(self, monkeypatch, service):
        self.errors, self.arguments, self._service = {}, {}, service
        for name, class_name in CLASSES.items():
            monkeypatch.setattr(identity, class_name, self._fake(name))

    def _fake(self, name):
        entra = self

        class Fake:
            def __init__(self, **arguments):
                entra.arguments[name] = arguments

            def get_token(self, *scopes):
                if name in entra.errors:
                    raise entra.errors[name]
                return AccessToken(name, int(entra._service.time + 3600))

        return Fake

    @property
    def used(self):
        return {request.headers["authorization"].removeprefix("Bearer ") for request in self._service.requests}


@pytest.fixture
def entra(monkeypatch, shop, service):
    as_foundry(shop, service)
    shop.wiring = replace(shop.wiring, credential=None)
    return Entra(monkeypatch, service)


def azd_environment(shop, **variables):
    shop.write(".azure/dev/.env", "".join(f'{name}="{value}"\n' for name, value in variables.items()))
    return "-e", "dev"


def export(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def refusing(service, tokens, response):
    def middleware(request, forward):
        refused = request.headers.get("authorization", "").removeprefix("Bearer ") in tokens
        return response if refused else forward(request)

    service.middleware.insert(0, middleware)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "azd"),
        ({"AZURE_CLIENT_SECRET": "s", "AZURE_FEDERATED_TOKEN_FILE": "f"}, "secret"),
        ({"AZURE_CLIENT_CERTIFICATE_PATH": "c.pem"}, "certificate"),
        ({"AZURE_FEDERATED_TOKEN_FILE": "f", "AZEVAL_MANAGED_IDENTITY": "1"}, "federated"),
        ({"AZURESUBSCRIPTION_SERVICE_CONNECTION_ID": "c", "SYSTEM_ACCESSTOKEN": "t"}, "pipelines"),
        ({"AZEVAL_MANAGED_IDENTITY": "1"}, "managed"),
    ],
)
def test_the_variables_select_an_identity(shop, entra, monkeypatch, variables, expected):
    export(monkeypatch, **IDS, **variables)
    assert "Signed in with" not in shop.run("list").err
    assert entra.used == set(entra.arguments) == {expected}
    assert {"tenant", "app"} & set(entra.arguments[expected].values())


def test_a_whole_service_principal_in_the_process_is_not_mixed_with_the_azd_environment(shop, entra, monkeypatch):
    export(monkeypatch, **IDS, AZURE_CLIENT_SECRET="s")
    shop.run("list", *azd_environment(shop, AZURE_CLIENT_ID="the-agents-own", AZURE_CLIENT_SECRET="its-own"))
    assert (entra.arguments["secret"]["client_id"], entra.arguments["secret"]["client_secret"]) == ("app", "s")


@pytest.mark.parametrize("copied_by_azd", [False, True])
def test_the_apps_own_principal_is_never_used(shop, entra, monkeypatch, copied_by_azd):
    if copied_by_azd:
        export(monkeypatch, **IDS, AZURE_CLIENT_SECRET="resolved")
    shop.run("list", *azd_environment(shop, **IDS, AZURE_CLIENT_SECRET="akvs://subscription/vault/name"))
    assert entra.used == set(entra.arguments) == {"azd"}
    assert entra.arguments["azd"]["tenant_id"] == "tenant"


def test_a_principal_whose_id_azd_replaced_gives_way_to_the_azd_login(shop, entra, monkeypatch):
    export(monkeypatch, **IDS, AZURE_CLIENT_SECRET="the-pipelines")
    entra.errors["secret"] = ClientAuthenticationError("AADSTS7000215: Invalid client secret.")
    assert "Signed in with the azd login" in shop.run("list", *azd_environment(shop, **IDS)).err


def test_a_refused_secret_does_not_fall_back_to_a_person(shop, entra, monkeypatch):
    export(monkeypatch, **IDS, AZURE_CLIENT_SECRET="s")
    entra.errors["secret"] = ClientAuthenticationError("AADSTS7000215: Invalid client secret.")
    error = shop.json("list", code=1)["error"]
    assert "AZURE_CLIENT_SECRET: AADSTS7000215" in error["message"] and entra.used == set()


def test_a_secret_without_its_ids_is_not_passed_over_in_silence(shop, entra, monkeypatch):
    export(monkeypatch, AZURE_CLIENT_SECRET="s")
    said = shop.run("list").err
    assert "Signed in with the azd login" in said and "needs AZURE_TENANT_ID and AZURE_CLIENT_ID" in said


def test_an_expired_azd_login_gives_way_to_az(shop, entra):
    entra.errors["azd"] = ClientAuthenticationError("AADSTS700082: The refresh token has expired.")
    said = shop.run("plan").err
    assert said.count("Signed in with the az login. Tried the azd login: AADSTS700082") == 1
    assert entra.used == {"az"}


def test_with_no_identity_it_says_what_each_answered(shop, entra):
    entra.errors["azd"] = ClientAuthenticationError("Expired.")
    entra.errors["az"] = identity.CredentialUnavailableError("Azure CLI not found on path")
    message = shop.json("plan", code=1)["error"]["message"]
    assert "the azd login: Expired. Tried the az login: Azure CLI not found on path." in message


@pytest.mark.parametrize(
    "response",
    [httpx.Response(401), httpx.Response(400, json={"error": {"message": "Token tenant x does not match resource"}})],
)
def test_a_login_of_another_tenant_gives_way_to_the_next(shop, service, entra, response):
    refusing(service, tokens := {"azd"}, response)
    assert "The project refused its token" in shop.run("create").err
    tokens.add("az")
    assert shop.json("plan", code=1)["error"]["message"].count("The project refused its token") == 2


def test_work_never_goes_on_as_somebody_else(shop, service, entra):
    def refuse_writes(request, forward):
        return forward(request) if request.method == "GET" else httpx.Response(401)

    service.middleware.insert(0, refuse_writes)
    shop.run("create", code=1)
    assert entra.used == {"azd"}
