"""A process that dies right after one request, and what the next command makes of it."""

import pytest

from tests.engine.sweep import kill_after
from tests.support.habits import rewriting_values
from tests.support.shop import ROWS, RUBRIC

DAY = 86400
APPLY = ("apply", "--auto-approve")


def test_an_edit_after_a_killed_apply_is_still_an_edit(shop, service):
    kill_after(shop, service, "POST", "/evaluators/tone/versions$", *APPLY)
    service.advance(DAY)
    service.call("PATCH", "/evaluators/tone/versions/1", {"definition": RUBRIC | {"pass_threshold": 0.01}})
    shop.run(*APPLY, code=None)
    assert ("evaluator.tone", "content_changed") in shop.findings("--deep")


def test_a_kill_before_an_eval_is_read_back_leaves_no_second_eval(shop, service, portal):
    shop.config["evals"] = [shop.gate]
    shop.gate["evaluators"][1]["initializationParameters"]["threshold"] = 4
    service.middleware.append(rewriting_values)
    kill_after(shop.save(), service, "POST", "/evals$", *APPLY)
    shop.apply()
    assert len(portal.evals()) == 1


def test_a_killed_destroy_is_finished(applied, service, portal):
    portal.publish_rows("theirs", "1.0", ROWS, tags={"a": "b"})
    portal.publish_rows("golden", "2.0", ROWS[:1])
    kill_after(applied, service, "DELETE", "/evaluators/", "destroy", "--auto-approve")
    applied.run("destroy", "--auto-approve")
    assert [item["version"] for item in portal.versions("dataset", "golden")] == ["2.0"]


@pytest.mark.parametrize("case", ["adoption", "new_owner", "rewritten_tag"])
def test_a_saved_plan_is_finished_after_a_crash(shop, service, portal, case):
    shop.config["evals"] = [shop.gate]
    if case == "adoption":
        portal.publish_evaluator("tone", RUBRIC)
        request = ("PATCH", "/evaluators/tone/")
    elif case == "new_owner":
        shop.save().apply()
        shop.write("evals/azeval.yaml", {"owner": "new", "previous_owners": ["shop"]})
        shop.rubric["pass_threshold"] = 0.9
        request = ("POST", "/evals/eval_[0-9a-f]+$")
    else:
        service.middleware.append(rewriting_values)
        request = ("PATCH", "/datasets/golden/")
    shop.save().run("plan", "--out", "plan.json")
    kill_after(shop, service, *request, "apply", "plan.json")
    shop.run("apply", "plan.json")
    assert shop.pending() == {}
