"""The client against a Foundry address whose requests all end in the local project, with an injected credential."""

from dataclasses import replace
from email.utils import formatdate

import httpx
import pytest
from azure.core.exceptions import ClientAuthenticationError

from providers.foundry.signin import credential_chain
from tests.support.foundry import Credential, as_foundry
from tests.support.unknowns import editing_answers


@pytest.fixture
def credential(shop, service):
    return as_foundry(shop, service)


def answering(service, matches, response, times=10**6):
    remaining = [times]

    def middleware(request, forward):
        if matches in f"{request.method} {request.url}" and remaining[0]:
            remaining[0] -= 1
            return response() if callable(response) else response
        return forward(request)

    service.middleware.insert(0, middleware)


def test_the_token_goes_to_foundry_alone_and_nothing_secret_is_logged(shop, service, credential):
    log = shop.run("apply", "--auto-approve", "--debug").err
    assert credential.scopes == ["https://ai.azure.com/.default"]
    assert {
        (item.url.host.endswith("services.ai.azure.com"), item.headers.get("authorization"))
        for item in service.requests
    } == {
        (True, "Bearer token-1"),
        (False, None),
    }
    assert log.count("event='request'") == len(service.requests)
    assert ("token-1" in log, "sig=" in log) == (False, False)


def test_a_token_that_expires_midway_is_renewed(shop, service, credential):
    def expire(request, forward):
        late = len(service.requests) > 12 and request.headers.get("authorization") == "Bearer token-1"
        return httpx.Response(401) if late else forward(request)

    service.middleware.insert(0, expire)
    shop.apply()
    assert len(credential.scopes) == 2


def test_a_token_is_renewed_before_it_expires(shop, service, credential):
    answering(service, "startPendingUpload", lambda: httpx.Response(429, headers={"Retry-After": "200"}), times=1)
    credential.lifetime = 300
    shop.apply()
    assert service.requests[-1].headers["authorization"] == "Bearer token-2"


def test_a_second_evaluator_version_waits_for_foundrys_margin(shop, service, credential):
    shop.apply()
    published = service.time
    shop.rubric["pass_threshold"] = 0.9
    shop.save().apply()
    assert service.time - published >= 7


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("/datasets?", 401, "azd auth login"),
        ("/evals", 403, "Foundry User"),
        ("PUT", 403, "storage account may be private"),
    ],
)
def test_a_refusal_says_what_to_do(shop, service, credential, route, status, words):
    answering(service, route, httpx.Response(status))
    assert words in shop.run("create", code=1).text


def test_not_being_signed_in_says_how(shop, service, credential):
    class SignedOut(Credential):
        def get_token(self, *scopes):
            raise ClientAuthenticationError("No account.")

    shop.wiring = replace(shop.wiring, credential=SignedOut(service))
    assert "azd auth login" in shop.run("plan", code=1).err
    assert service.requests == []


def test_the_chain_takes_ci_identities_first_and_the_azd_environments_tenant(tmp_path):
    def names(**variables):
        return [type(item).__name__ for item in credential_chain(variables).credentials]

    assert names() == ["AzureDeveloperCliCredential", "AzureCliCredential"]
    federated = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "app", "AZURE_FEDERATED_TOKEN_FILE": str(tmp_path)}
    assert names(**federated)[0] == "WorkloadIdentityCredential"
    assert credential_chain(federated).credentials[-1].tenant_id == "tenant"


@pytest.mark.parametrize("header", ["Retry-After: 30", "retry-after-ms: 30000", "Retry-After: DATE"])
def test_retry_after_is_obeyed_by_every_worker(shop, service, header):
    started, (name, value), times = service.time, header.split(": "), []
    value = value.replace("DATE", formatdate(started + 31, usegmt=True))
    answering(service, "/datasets?", httpx.Response(429, headers={name: value}), times=1)
    service.middleware.append(lambda request, forward: (times.append(service.time - started), forward(request))[1])
    shop.apply()
    assert min(times[-10:]) >= 30


def test_an_apply_finishes_under_a_rate_limit(shop, service):
    allowed = {}

    def limit(request, forward):
        allowed[int(service.time)] = left = allowed.get(int(service.time), 3) - 1
        return forward(request) if left >= 0 else httpx.Response(429, headers={"Retry-After": "1"})

    shop.config["datasets"] += [{"name": f"rows-{number}", "file": "golden.jsonl"} for number in range(20)]
    service.middleware.append(limit)
    shop.save().apply()
    assert min(allowed.values()) < 0
    assert shop.pending() == {}


def timed_out():
    raise httpx.ReadTimeout("")


@pytest.mark.parametrize("route", ["/datasets?", "/evaluators?", "after=", "/datasets/golden"])
@pytest.mark.parametrize("failure", [httpx.Response(500), httpx.Response(200, text="<html>Proxy</html>"), timed_out])
def test_a_failed_read_is_never_absence(applied, service, route, failure):
    service.configure(page_size=2)
    applied.rows.pop()
    answering(service, route, failure)
    service.requests.clear()
    applied.save().apply(code=1)
    assert service.writes == []


@pytest.mark.parametrize(("link", "words"), [("https://elsewhere.invalid/a", "another origin"), ("", "repeats a page")])
def test_a_bad_next_link_is_an_error(shop, service, link, words):
    service.middleware.append(editing_answers(lambda request, body: body.update(nextLink=link or str(request.url))))
    assert words in shop.run("plan", code=1).err
    assert {request.url.host for request in service.requests} == {"127.0.0.1"}


def test_a_container_is_listed_page_by_page(shop, service, portal):
    """Generated datasets are folders, and their read SAS names the container."""
    blob = httpx.URL(portal.publish_rows("golden", "1.0", shop.rows)["dataUri"])
    container, sas = blob.path.rpartition("/")[0], {}

    @editing_answers
    def as_folder(_, body):
        for item in (body, *body.get("value", ())):
            if "dataUri" in item:
                item["dataUri"] = str(blob.copy_with(path=container))
        if credential := body.get("blobReference", {}).get("credential"):
            sas["blob"], credential["sasUri"] = credential["sasUri"], f"{blob.copy_with(path=container)}?sr=c&sig=x"

    def storage(request, forward):
        if request.url.params.get("comp") == "list":
            name, marker = ("rows.jsonl", "") if "marker" in request.url.params else ("_meta.json", "2")
            page = f"<Blobs><Blob><Name>{name}</Name></Blob></Blobs><NextMarker>{marker}</NextMarker>"
            return httpx.Response(200, text=f"<EnumerationResults>{page}</EnumerationResults>")
        return forward(httpx.Request("GET", sas["blob"]) if request.url.path == blob.path else request)

    service.middleware += [as_folder, storage]
    assert shop.pending()["dataset.golden"] == "adopt"
