import httpx
import pytest

from tests.support.foundry import as_foundry
from tests.support.unknowns import SWITCHES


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


def test_the_probe_asks_first(shop, service):
    assert shop.json("doctor", "--probe", code=1)["error"]["code"] == "confirmation_needed"
    assert service.writes == []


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
def test_the_probe_reports_what_the_service_does_and_leaves_nothing(shop, service, portal, switches, expected):
    service.configure(lag_ms=1400)
    service.middleware += [SWITCHES[name] for name in switches]
    probe = shop.json("doctor", "--probe", "--auto-approve")["probe"]
    answers = {item["question"]: item["answer"] for item in probe["answers"]}
    questions = ["Eval metadata in the list", "Finalizing again with another dataUri", "Updating an eval's metadata"]
    assert [answers[question] for question in questions] == expected
    assert answers["Dataset tags: 16 pairs of 64 and 512 characters"] == "kept"
    assert answers["Eval metadata: 17 pairs"] == "refused (400)"
    assert answers["HEAD with the read SAS returns Content-MD5"] == "yes"
    service.advance(5)
    assert (portal.names("dataset"), portal.names("evaluator"), portal.evals()) == ([], [], [])


def test_a_probe_that_may_not_write_says_so_without_naming_the_project(shop, service):
    as_foundry(shop, service)
    service.middleware.insert(
        0, lambda request, forward: forward(request) if request.method == "GET" else httpx.Response(403)
    )
    report = shop.json("doctor", "--probe", "--force", code=1)["probe"]["report"]
    assert ("answered 403" in report, "projects/test" in report) == (True, False)
