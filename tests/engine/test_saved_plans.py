import json
import shutil

import httpx
import jsonschema
import pytest

from tests.support.folder import REPOSITORY, Folder
from tests.support.shop import RUBRIC


@pytest.fixture
def planned(applied):
    applied.rubric["pass_threshold"] = 0.8
    applied.rows.pop()
    applied.save().run("plan", "--out", "plan.json")
    return applied


def refusal(shop, service):
    service.requests.clear()
    code = shop.json("apply", "plan.json", code=1)["error"]["code"]
    assert service.writes == []
    return code


def test_one_job_plans_and_another_applies(planned, service, tmp_path):
    text = planned.read("plan.json")
    jsonschema.validate(json.loads(text), json.loads((REPOSITORY / "schemas/plan.schema.json").read_text()))
    assert str(tmp_path) not in text
    assert "sig=" not in text
    assert (
        Folder(tmp_path / "anywhere", None).run("plan", "--show", planned.path / "plan.json").out
        == planned.run("plan").out
    )

    shutil.copytree(planned.path, tmp_path / "second")
    Folder(tmp_path / "second").on(service).run("apply", "plan.json")
    assert planned.pending() == {}
    assert "0 applied" in planned.run("apply", "plan.json").out


def test_it_holds_no_secret_and_no_absolute_path(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "s3cr3t-value")
    shop.live["evaluators"][0]["initializationParameters"]["api_key"] = "${JUDGE_KEY}"
    shop.endpoint, shop.wiring = f"local:{tmp_path / 'store'}", None
    shown = shop.save().run("plan", "--out", "plan.json").out
    assert "s3cr3t" not in shop.read("plan.json") + shown
    assert str(tmp_path) not in shop.read("plan.json")
    shop.run("apply", "plan.json")


def test_another_project_is_refused(planned, service):
    planned.endpoint += "-two"
    assert refusal(planned, service) == "plan_other_project"


def test_changed_files_are_refused(planned, service):
    planned.words["description"] = "Not reviewed."
    assert refusal(planned.save(), service) == "plan_files_changed"


def test_a_changed_project_is_refused(planned, service, portal):
    portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0.1})
    assert refusal(planned, service) == "plan_remote_changed"


def test_overwriting_covers_only_the_drift_that_was_shown(applied, service, portal):
    portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0.1})
    applied.run("plan", "--overwrite-drift", "--out", "plan.json")
    portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0.2})
    assert refusal(applied, service) == "plan_remote_changed"


def test_applying_again_finishes_the_job(planned, service, portal):
    def no_evals(request, forward):
        return httpx.Response(400) if request.method == "POST" and "/evals" in request.url.path else forward(request)

    service.middleware.append(no_evals)
    planned.run("apply", "plan.json", code=1)
    service.middleware.clear()
    planned.run("apply", "plan.json")
    assert (planned.pending(), len(portal.versions("evaluator", "tone"))) == ({}, 2)


@pytest.mark.parametrize(
    ("content", "words"), [("", "not a saved plan"), ('{"a": 1}', "damaged"), ('{"format_version": 2}', "Upgrade")]
)
def test_other_files_are_refused(shop, content, words):
    shop.write("plan.json", content)
    assert words in shop.run("apply", "plan.json", code=1).err
