"""The client against a Foundry address whose requests all end in the local project, with an injected credential."""

import re
from dataclasses import replace
from email.utils import formatdate
from itertools import count
from urllib.parse import quote

import httpx
import pytest
from azure.core.exceptions import ClientAuthenticationError

from tests.support.foundry import Credential, as_foundry
from tests.support.unknowns import editing_answers


@pytest.fixture
def credential(shop, service):
    return as_foundry(shop, service)


def responding(service, matches, response, times=10**6):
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
    responding(service, "startPendingUpload", lambda: httpx.Response(429, headers={"Retry-After": "200"}), times=1)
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
def test_an_error_says_what_to_do(shop, service, credential, route, status, words):
    responding(service, route, httpx.Response(status))
    assert words in shop.run("create", code=1).text


def test_not_being_signed_in_says_how(shop, service, credential):
    class SignedOut(Credential):
        def get_token(self, *scopes):
            raise ClientAuthenticationError("No account.")

    shop.wiring = replace(shop.wiring, credential=SignedOut(service))
    assert "azd auth login" in shop.run("plan", code=1).err
    assert service.requests == []


@pytest.mark.parametrize("header", ["Retry-After: 30", "retry-after-ms: 30000", "Retry-After: DATE"])
def test_retry_after_is_obeyed_by_every_worker(shop, service, header):
    started, (name, value), times = service.time, header.split(": "), []
    value = value.replace("DATE", formatdate(started + 31, usegmt=True))
    responding(service, "/datasets?", httpx.Response(429, headers={name: value}), times=1)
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
    responding(service, route, failure)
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
            sas["blob"] = f"{blob}?{credential['sasUri'].partition('?')[2]}"
            credential["sasUri"] = f"{blob.copy_with(path=container)}?sr=c&sig=x"

    def storage(request, forward):
        if request.url.params.get("comp") == "list":
            name, marker = ("rows.jsonl", "") if "marker" in request.url.params else ("_meta.json", "2")
            page = f"<Blobs><Blob><Name>{name}</Name></Blob></Blobs><NextMarker>{marker}</NextMarker>"
            return httpx.Response(200, text=f"<EnumerationResults>{page}</EnumerationResults>")
        return forward(httpx.Request("GET", sas["blob"]) if request.url.path == blob.path else request)

    service.middleware += [as_folder, storage]
    assert shop.pending()["dataset.golden"] == "adopt"


@pytest.mark.parametrize(
    ("route", "page", "words"),
    [
        ("/datasets?", lambda n: {"value": [], "nextLink": f"?page={n}"}, "100 pages in a row with nothing new"),
        ("/datasets?", lambda n: {"value": [], "nextLink": 2}, "`nextLink` that is not a link"),
        ("/datasets?", lambda n: {"value": [], "nextLink": "http://host:x"}, "`nextLink` that is not a link"),
        ("/evals?", lambda n: {"data": [], "has_more": True, "last_id": f"e{n}"}, "nothing new"),
        ("/evals?", lambda n: {"data": [], "has_more": True, "last_id": [n]}, "where its next page is"),
    ],
)
def test_a_list_that_cannot_end_is_an_error(shop, service, route, page, words):
    numbers = count()
    responding(service, route, lambda: httpx.Response(200, json=page(next(numbers))))
    error = shop.json("plan", code=1)["error"]
    assert (error["code"], words in error["message"]) == ("bad_response", True)


def test_a_few_empty_pages_are_read_past(applied, service):
    numbers = count()
    empty = lambda: httpx.Response(200, json={"value": [], "nextLink": f"?api-version=v1&n={next(numbers)}"})  # noqa: E731
    responding(service, "/datasets?", empty, times=5)
    assert [item["name"] for item in applied.json("dataset", "list")["items"]] == ["golden"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_long_wait_is_announced(shop, service, status):
    responding(service, "/datasets?", httpx.Response(status, headers={"Retry-After": "290"}), times=1)
    assert shop.run("plan").err.count(f"The service is busy ({status}). Waiting 290 s") == 1


def test_a_wait_past_the_limit_is_an_error_that_names_it(shop, service):
    responding(service, "/datasets?", httpx.Response(429, headers={"Retry-After": "3600"}))
    assert "a wait of 3,600 s" in shop.json("plan", code=1)["error"]["suggestion"]


@pytest.mark.parametrize(
    "quoted",
    [
        lambda url: quote(str(url), safe=""),
        lambda url: quote(quote(str(url), safe="")),
        lambda url: url.query.decode().replace("&", "&amp;"),
        lambda url: url.query.decode().replace("&", "\\u0026"),
        lambda url: f"The signature {url.params['sig']} is not allowed",
    ],
)
def test_an_error_page_that_quotes_the_sas_is_redacted(shop, service, quoted):
    signatures = []

    def blocked(request, forward):
        if request.method != "PUT":
            return forward(request)
        signatures.append(request.url.params["sig"])
        return httpx.Response(403, html=f"<html>Blocked: {quoted(request.url)}</html>")

    service.middleware.append(blocked)
    text = shop.run("create", code=1).text
    assert "REDACTED" in text and max(re.split(r"\W", signatures[0]), key=len) not in text


@pytest.mark.parametrize("status", [200, 201])
def test_a_web_page_in_place_of_an_upload_registers_nothing(shop, service, portal, status):
    responding(service, "PUT", httpx.Response(status, html="<html>Please sign in</html>"))
    assert "not from Blob Storage" in shop.run("create", code=1).text
    assert portal.names("dataset") == []


@pytest.mark.parametrize("command", [["drift", "--deep"], ["dataset", "download", "golden"]])
def test_a_web_page_in_place_of_a_download_is_not_taken_for_rows(applied, service, command):
    responding(service, ".jsonl?", httpx.Response(200, html="<html>Please sign in</html>"))
    text = applied.run(*command, code=1).text
    assert "not from Blob Storage" in text and "overwritten" not in text


@pytest.mark.parametrize("status", [404, 410])
def test_missing_evals_routes_are_never_taken_for_missing_evals(applied, service, status):
    eval_id = applied.json("list")["items"][0]["id"]
    responding(service, "/openai/v1/evals", httpx.Response(status))
    commands = [["plan"], ["drift"], ["list"], ["show", eval_id], ["delete", eval_id, "--force"]]
    for command in [*commands, ["run", "list", "--eval", eval_id], ["run", "start", "--eval", "words"]]:
        error = applied.json(*command, code=1)["error"]
        assert (error["code"], "does not serve the evals API" in error["message"]) == ("evals_unavailable", True)


def test_a_wrong_project_is_not_taken_for_missing_evals_routes(shop, service):
    responding(service, "/api/projects/", httpx.Response(404))
    assert "no project at this endpoint" in shop.json("list", code=1)["error"]["message"]


def test_a_link_that_spells_out_the_port_is_followed(shop, service, credential):
    @editing_answers
    def with_port(_, body):
        if body.get("nextLink"):
            body["nextLink"] = body["nextLink"].replace("azure.com/", "azure.com:443/")

    shop.config["datasets"].append({"name": "second", "file": "golden.jsonl"})
    shop.save().apply()
    service.configure(page_size=1)
    service.middleware.insert(0, with_port)
    assert len(shop.json("dataset", "list")["items"]) == 2


def test_a_delete_is_believed_only_when_the_object_is_gone(applied, service):
    eval_id = applied.json("list")["items"][0]["id"]
    responding(service, "DELETE", lambda: httpx.Response(200, json={"deleted": False}), times=1)
    assert "still has it" in applied.run("delete", eval_id, "--force", code=1).err
    applied.run("delete", eval_id, "--force")
    assert eval_id not in applied.run("list").out
