"""Each finding, produced by changing the project behind azeval's back."""

import httpx
import pytest

from tests.support.folder import change_at
from tests.support.shop import ADDRESSES, ROWS, RUBRIC, Shop

STRICTER = RUBRIC | {"pass_threshold": 0.9}


def finding_at(shop, address, *arguments):
    return next(item for item in shop.json("drift", *arguments, code=2)["drift"] if item["address"] == address)


def test_an_untouched_project_has_none_and_other_peoples_objects_are_none(applied, service, portal, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.gate["evaluators"].pop()
    other.save().apply()
    portal.publish_rows("eval-data-2026-01-01", "1", ROWS)
    portal.publish_evaluator("theirs", RUBRIC)
    service.requests.clear()
    assert applied.findings("--deep") == applied.notices("drift") == []
    assert "No drift" in applied.run("drift").out
    assert service.writes == []


@pytest.mark.parametrize("copies_stamp", [False, True])
def test_foreign_versions(applied, service, portal, copies_stamp):
    metadata, tags = (
        portal.versions("evaluator", "tone")[0]["metadata"],
        portal.versions("dataset", "golden")[0]["tags"],
    )
    portal.publish_evaluator("tone", STRICTER, metadata=metadata if copies_stamp else {})
    portal.publish_rows("golden", "2.0", ROWS[:2], tags if copies_stamp else {})
    assert applied.findings() == [("dataset.golden", "foreign_version"), ("evaluator.tone", "foreign_version")]

    tone = finding_at(applied, "evaluator.tone")
    assert tone["diff"] == [{"path": "pass_threshold", "change": "changed", "before": 0.7, "after": 0.9}]
    assert tone["who"]
    assert tone["when"]
    assert tone["resolve"] == [
        f"azeval {words} evaluator.tone --project-endpoint {applied.endpoint}"
        for words in ("pull", "apply --overwrite-drift --target")
    ]
    assert finding_at(applied, "dataset.golden")["rows"]["removed"] == 1

    service.requests.clear()
    for command in (["plan"], ["apply", "--auto-approve"], ["create"]):
        assert "--overwrite-drift" in applied.run(*command, code=1).err
    assert service.writes == []

    applied.apply("--overwrite-drift")
    assert (portal.rows("golden", "2.0"), portal.rows("golden", "3.0")) == (ROWS[:2], ROWS)
    assert [item["definition"]["pass_threshold"] for item in portal.versions("evaluator", "tone")] == [0.7, 0.9, 0.7]
    assert applied.findings("--deep") == []


def test_another_owners_content_is_a_conflict(applied, service, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    assert change_at(other.json("plan"), "evaluator.tone")["reason"] == "other_owner"
    other.rubric["pass_threshold"] = 0.9
    assert "belongs to `shop`" in other.save().run("plan", code=1).out


def test_an_evaluator_overwritten_in_place(applied, portal):
    portal.call("PATCH", "/evaluators/tone/versions/1", {"definition": STRICTER})
    assert applied.findings() == [
        (address, "content_changed") for address in ("eval.gate", "eval.live", "evaluator.tone")
    ]
    applied.apply("--overwrite-drift")
    assert applied.findings() == []
    assert applied.notices("drift") == [("evaluator.tone", "old_version_changed")]


def test_a_blob_overwritten_in_place_needs_deep(applied, portal):
    portal.overwrite_rows(ROWS[:1])
    assert applied.findings() == []
    assert applied.findings("--deep") == [("dataset.golden", "content_changed")]
    applied.apply("--overwrite-drift")
    assert (applied.findings("--deep"), portal.rows("golden", "2.0")) == ([], ROWS)


def test_metadata_changed(applied, portal):
    dataset = portal.versions("dataset", "golden")[0]
    portal.call("PUT", "/datasets/golden/versions/1.0", dataset | {"tags": dataset["tags"] | {"team": "back"}})
    portal.call("PATCH", "/evaluators/tone/versions/1", {"display_name": "Renamed"})
    portal.call("POST", f"/openai/v1/evals/{portal.evals('gate')[0]['id']}", {"name": "renamed"})
    assert applied.findings() == [(address, "metadata_changed") for address in sorted(ADDRESSES[:3])]
    assert finding_at(applied, "eval.gate")["diff"][0]["after"] == "renamed"
    assert {change["action"] for change in applied.apply()["changes"]} == {"update", "none"}
    assert applied.findings() == []


def test_stripped_tags_are_restored_without_a_download(applied, service, portal):
    portal.call("PUT", "/datasets/golden/versions/1.0", portal.versions("dataset", "golden")[0] | {"tags": {}})
    service.requests.clear()
    assert applied.pending() == {"dataset.golden": "adopt"}
    assert {request.method for request in service.requests} == {"GET"}


def test_missing_objects_and_dangling_pins(applied, portal):
    portal.call("DELETE", "/datasets/golden/versions/1.0")
    portal.call("DELETE", "/evaluators/tone/versions/1")
    portal.call("DELETE", f"/openai/v1/evals/{portal.evals('words')[0]['id']}")
    assert applied.findings() == [
        ("dataset.golden", "missing"),
        ("eval.gate", "dangling_pin"),
        ("eval.live", "dangling_pin"),
        ("eval.words", "missing"),
        ("evaluator.tone", "missing"),
    ]
    applied.apply()
    assert applied.findings() == []


def test_unapplied(applied):
    applied.rows.pop()
    applied.words["description"] = "New."
    assert applied.save().findings() == [("dataset.golden", "unapplied"), ("eval.words", "unapplied")]
    assert applied.findings("--target", "eval.live") == []


def test_an_agent_or_a_judge_that_is_gone(applied, service):
    service.configure(agents=(), deployments=())
    assert {finding for _, finding in applied.findings()} == {"missing_agent", "missing_deployment"}


def test_notices_exit_zero(applied, portal):
    words = portal.evals("words")[0]
    portal.azd_eval("words", *words["testing_criteria"], metadata=words["metadata"])
    applied.config["evals"].remove(applied.live)
    assert applied.save().notices("drift") == [("eval.live", "undeclared"), ("eval.words", "duplicate")]
    assert change_at(applied.json("plan"), "eval.words")["after"]["id"] == words["id"]


@pytest.mark.parametrize("route", ["/datasets", "/evaluators/tone", "/evals", "/agents/", "/credentials"])
def test_what_cannot_be_read_is_never_in_step(applied, service, route):
    service.middleware.append(
        lambda request, forward: httpx.Response(503) if route in request.url.path else forward(request)
    )
    assert "No drift" not in applied.run("drift", "--deep", code=1).text
