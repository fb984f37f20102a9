import json
import signal
import socket
import time

import httpx
import pytest

from azeval.schemas.local import LocalSettings
from tests.support.foundry import as_foundry
from tests.support.unknowns import SWITCHES, editing_answers, is_a, stamps_missing_from_every_read


def statuses(shop, code):
    return {check["name"]: (check["status"], check["fix"]) for check in shop.json("doctor", code=code)["checks"]}


def test_a_healthy_project_is_only_read(applied, service):
    as_foundry(applied, service)
    service.requests.clear()
    assert statuses(applied, 0) == dict.fromkeys(
        [
            "files",
            "endpoint",
            "sign-in",
            "datasets",
            "evaluators",
            "evals",
            "storage",
            "agent clerk",
            "deployment judge",
        ],
        ("ok", None),
    )
    assert service.writes == []


def test_each_failure_has_its_fix(applied, service):
    service.configure(agents=("clerks",), deployments=())
    refused = ("/evaluators", ".jsonl")
    service.middleware.append(
        lambda request, forward: httpx.Response(403) if request.url.path.endswith(refused) else forward(request)
    )
    fixes = {name: fix for name, (status, fix) in statuses(applied, 1).items() if status == "failed"}
    expected = {
        "evaluators": "Foundry User",
        "storage": "private",
        "agent clerk": "`clerks`",
        "deployment judge": "azd provision",
    }
    assert {name: words for name, words in expected.items() if words in fixes[name]} == expected
    assert len(fixes) == 4


def test_it_works_with_no_config_and_no_endpoint(folder):
    folder.endpoint = None
    assert [status for status, _ in statuses(folder, 1).values()] == ["skipped", "failed"]


@pytest.mark.parametrize(("file", "endpoint"), [("evals/azeval.yaml", "ok"), ("azure.yaml", "skipped")])
def test_a_broken_file_is_one_failure(applied, file, endpoint):
    applied.write(file, "owner: [")
    found = {name: status for name, (status, _) in statuses(applied, 1).items()}
    assert [name for name in found if found[name] == "failed"] == ["files"]
    assert found["endpoint"] == found.get("evals", "skipped") == endpoint


def test_the_probe_asks_first(shop, service):
    assert shop.json("doctor", "--probe", code=1)["error"]["code"] == "confirmation_needed"
    assert service.writes == []


def test_a_local_agent_or_model_is_only_ok_when_something_responds(shop, served):
    def local_statuses(code, **local):
        shop.write("evals/azeval.yaml", {"owner": "shop", "local": local})
        found = statuses(shop, code)
        return found["agent clerk"][0], found["deployment judge"][0]

    assert local_statuses(0) == ("skipped", "skipped")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nothing = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        assert local_statuses(1, agent=nothing, model={"endpoint": served}) == ("failed", "ok")
        assert local_statuses(1, agents={"clerk": served}, model={"endpoint": nothing}) == ("ok", "failed")


@pytest.fixture
def probe(shop, service, portal):
    """Runs the probe, and checks that it leaves nothing behind."""

    def wait_for_the_grader(request, forward):  # which works in real time
        if is_a(request, "GET", "/runs/[^/]+$"):
            time.sleep(0.03)
        return forward(request)

    def run(code=0, *, leaves_nothing=True):
        service.middleware.append(wait_for_the_grader)
        result = shop.run("doctor", "--probe", "--auto-approve", "-o", "json", code=code)
        service.advance(5)
        rules = service.call("GET", "/evaluationrules")["value"]
        assert any((portal.names("dataset"), portal.names("evaluator"), portal.evals(), rules)) != leaves_nothing
        sent = [json.loads(item.content) for item in service.requests if is_a(item, "PUT", "/evaluationrules/")]
        assert not any(rule["enabled"] for rule in sent)
        return result.json["probe"] | {"stderr": result.err}

    return run


def failed(result):
    return {item["assumption"]: item["detail"] for item in result["assumptions"] if item["status"] == "failed"}


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ([], ["yes; listed after 1.5 s", "ignored", "merges"]),
        (
            ["stamps_missing_from_lists", "changed_data_uri_refused", "eval_metadata_replaced"],
            ["no; listed after 1.5 s", "refused (409)", "replaces"],
        ),
    ],
)
def test_the_probe_reports_what_the_service_does(probe, service, switches, expected):
    service.configure(lag_ms=1400, deployments=("judge",))
    service.middleware += [SWITCHES[name] for name in switches]
    result = probe()
    assert ({item["status"] for item in result["assumptions"]}, result["failures"]) == ({"held"}, [])
    answers = {item["question"]: item["answer"] for item in result["answers"]}
    questions = ["Eval metadata in the list", "Finalizing again with another dataUri", "Updating an eval's metadata"]
    assert [answers[question] for question in questions] == expected
    assert answers["Dataset tags: 16 pairs of 64 and 512 characters"] == "kept"
    assert answers["Eval metadata: 17 pairs"] == "refused (400)"
    assert [answer for question, answer in answers.items() if "does not exist" in question] == ["kept", "kept"]
    assert answers["HEAD with the read SAS returns Content-MD5"] == "yes"


def test_the_probe_says_where_code_finds_the_answer(probe, service, model):
    local = LocalSettings(model={"endpoint": model.url})
    service.configure(settings=local, deployments=("embedding", "judge"), answer_for_code="flat")
    answers = {item["question"]: item["answer"] for item in probe()["answers"]}
    assert answers["Where code finds a target's answer"] == '`item["sample.output_text"]`'
    assert [request.body["model"] for request in model.requests] == ["judge"]


def test_the_probe_lists_differences_and_nothing_private(probe, shop, service):
    private = ["jane.doe@contoso.com", "Jane Doe", "6f1c2d3e-aaaa-bbbb-cccc-0123456789ab", "jane", 20260123]

    @editing_answers
    def embellish(_, response):
        for body in (item for item in (response, *response.get("value", ())) if "definition" in item):
            body |= {f"extra{index}": value for index, value in enumerate(private)} | dict.fromkeys(private[:3], 1)
            body["definition"]["strict"] = True
            if "prompt_text" in body["definition"]:
                body["definition"]["prompt_text"] = body["definition"]["prompt_text"].strip()

    service.configure(deployments=("judge", "clerk-model"))
    service.middleware.append(embellish)
    as_foundry(shop, service)
    result = probe()
    differences = {(item["object"], item["path"]): (item["sent"], item["received"]) for item in result["differences"]}
    assert differences["code evaluator", "definition.strict"] == (None, "true")
    sent, received = differences["prompt evaluator", "definition.prompt_text"]
    assert json.loads(sent).strip() == json.loads(received)
    published = json.dumps(result | {"stderr": ""})
    for text in (
        *private,
        "projects/test",
        "services.ai",
        "storage.invalid",
        "sig=",
        "azureai:",
        "clerk-model",
        "token-1",
    ):
        assert str(text) not in published


def test_a_wrong_verdict_fails_the_probe(probe, service):
    @editing_answers
    def pass_everything(_, body):
        for item in body.get("data", ()):
            for result in item.get("results", ()):
                result["passed"] = True

    service.middleware.append(pass_everything)
    (detail,) = failed(probe(code=1)).values()
    assert "`exact` passed the wrong row" in detail


def test_an_error_is_reported_by_its_codes_and_printed_in_full_beside_the_report(probe, shop, service):
    body = {"error": {"code": "PermissionDenied", "message": "Jane Doe of rg-contoso may not write."}}
    as_foundry(shop, service)
    service.middleware.insert(
        0, lambda request, forward: forward(request) if request.method == "GET" else httpx.Response(403, json=body)
    )
    result = probe(code=1)
    assert "answered 403 (PermissionDenied)" in result["report"] and "Jane Doe" in result.pop("stderr")
    assert not any(text in json.dumps(result) for text in ("Jane", "contoso", "projects/test"))
    assert "skipped" in {item["status"] for item in result["assumptions"]}


def test_a_service_that_drops_stamps_fails_the_probe(probe, service):
    service.middleware.append(stamps_missing_from_every_read)
    result = probe(code=1)
    assert any("stamps_not_returned" in detail for detail in failed(result).values())
    assert {"object": "dataset", "path": "tags", "sent": "an object", "received": None} in result["differences"]


@pytest.mark.parametrize(
    "route", ["/evaluators/.*/versions$", "/evals$", "/runs$", "/evaluationrules/", "-limits/versions/"]
)
def test_ctrl_c_leaves_nothing(probe, service, route):
    service.configure(lag_ms=1400)
    pressed = []

    def interrupt(request, forward):
        if (is_a(request, "POST", route) or is_a(request, "PUT", route)) and not pressed:
            pressed.append(True)
            signal.raise_signal(signal.SIGINT)
        return forward(request)

    service.middleware.append(interrupt)
    result = probe(code=130)
    assert (result["assumptions"][-1]["status"], "It was interrupted" in result["report"]) == ("held", True)


def test_what_cannot_be_removed_is_named(probe, service, portal):
    service.middleware.append(
        lambda request, forward: httpx.Response(403) if is_a(request, "DELETE", "/datasets/") else forward(request)
    )
    (detail,) = failed(probe(code=1, leaves_nothing=False)).values()
    assert all(f"`{name}`" in detail for name in portal.names("dataset")) and portal.names("evaluator") == []


def test_a_project_without_rules_skips_them(probe, shop, service):
    service.middleware.append(
        lambda request, forward: httpx.Response(404) if "/evaluationrules" in request.url.path else forward(request)
    )
    assert [item["status"] for item in probe()["assumptions"] if "rule" in item["assumption"]] == ["skipped"] * 2
    shop.write("evals/azeval.yaml", {"owner": "shop", "monitors": {"nightly": {"eval": "words", "every": "1d"}}})
    assert statuses(shop, 1)["rules"][0] == "failed"


def test_a_service_that_ignores_a_second_put_fails_the_probe(probe, service):
    first = {}

    def keep_the_first(request, forward):
        is_put = is_a(request, "PUT", "/evaluationrules/")
        return forward(first.setdefault(request.url.path, request) if is_put else request)

    service.middleware.append(keep_the_first)
    (detail,) = failed(probe(code=1)).values()
    assert detail.startswith("It came back with another")


def test_what_a_stuck_rule_names_is_kept(probe, service, portal):
    service.middleware.append(
        lambda request, forward: httpx.Response(409) if is_a(request, "DELETE", "rules/") else forward(request)
    )
    (detail,) = failed(probe(code=1, leaves_nothing=False)).values()
    named = {rule["action"]["evalId"] for rule in service.call("GET", "/evaluationrules")["value"]}
    assert "the rules `azeval-probe-" in detail and named and named <= {item["id"] for item in portal.evals()}
