"""An apply writes only what was planned, and only over what the plan saw."""

import httpx
import pytest

from tests.support.folder import change_at
from tests.support.monitors import Desk
from tests.support.shop import ROWS, RUBRIC, Shop

OTHER_RUBRIC = RUBRIC | {"pass_threshold": 0.1}


@pytest.fixture
def rubric_and_eval(shop):
    shop.config = {"evaluators": [shop.evaluator], "evals": [shop.live]}
    return shop.save()


def refusal(shop, service):
    service.requests.clear()
    code = shop.json("apply", "plan.json", code=1)["error"]["code"]
    assert service.writes == []
    return code


@pytest.mark.parametrize("edit", ["added", "removed"])
def test_a_saved_plan_is_refused_when_an_object_was_added_or_removed(rubric_and_eval, service, edit):
    shop = rubric_and_eval
    shop.run("plan", "--out", "plan.json")
    shop.config |= {"datasets": [shop.dataset]} if edit == "added" else {"evals": []}
    assert refusal(shop.save(), service) == "plan_files_changed"


def test_a_saved_plan_does_not_pin_a_version_that_it_never_showed(rubric_and_eval, service, portal):
    shop = rubric_and_eval
    portal.publish_evaluator("tone", RUBRIC)
    del shop.evaluator["source"], shop.evaluator["displayName"]
    shop.save().run("plan", "--out", "plan.json")
    portal.publish_evaluator("tone", OTHER_RUBRIC)
    assert refusal(shop, service) == "plan_remote_changed"


def test_a_saved_plan_does_not_undo_an_edit_made_since(rubric_and_eval, service, portal):
    rubric_and_eval.apply()
    rubric_and_eval.run("plan", "--out", "plan.json")
    portal.call("PATCH", "/evaluators/tone/versions/1", {"display_name": "Edited"})
    assert refusal(rubric_and_eval, service) == "plan_remote_changed"


def test_a_saved_plan_does_not_adopt_a_version_when_it_showed_no_write(rubric_and_eval, service, portal):
    rubric_and_eval.apply()
    rubric_and_eval.run("plan", "--target", "evaluator.tone", "--out", "plan.json")
    portal.publish_evaluator("tone", RUBRIC)
    assert refusal(rubric_and_eval, service) == "plan_remote_changed"


def test_a_saved_plan_finishes_a_version_that_it_published_but_could_not_confirm(rubric_and_eval, service, portal):
    shop = rubric_and_eval
    shop.run("plan", "--out", "plan.json")
    service.middleware.append(
        lambda request, forward: httpx.Response(400) if request.method == "PATCH" else forward(request)
    )
    failed = shop.json("apply", "plan.json", code=1)
    assert (change_at(failed, "evaluator.tone")["after"], portal.evals()) == (None, [])
    service.middleware.clear()
    shop.run("apply", "plan.json")
    assert (shop.pending(), len(portal.versions("evaluator", "tone"))) == ({}, 1)


def test_a_dataset_that_is_only_named_must_exist(shop):
    shop.config = {"datasets": [{"name": "golden"}]}
    assert "`golden` has no file and is not in the project" in shop.save().run("plan", code=1).text


def test_a_preview_does_not_share_a_version_that_has_no_stamp(shop, portal):
    shop.config = {"datasets": [shop.dataset]}
    portal.publish_rows("golden", "1.0", ROWS)
    assert shop.save().pending("--preview", "pr-1") == {"dataset.golden": "create"}
    shop.apply()
    assert shop.pending("--preview", "pr-1") == {}


def apply_while(shop, service, event, *flags, code=1):
    """Calls `event` after the plan, during the write of another dataset that comes first."""
    pending = [event]

    def middleware(request, forward):
        if request.url.path.endswith("/startPendingUpload") and pending:
            pending.pop()()
        return forward(request)

    shop.config["datasets"] = [{"name": "first", "file": "golden.jsonl"}, *shop.config.get("datasets", [])]
    service.middleware.append(middleware)
    service.requests.clear()
    return shop.save().apply("--parallelism", 1, *flags, code=code)


def writes_to(service, name):
    return [item for item in service.writes if f"/{name}/" in item.url.path]


@pytest.mark.parametrize(("rows", "code"), [(ROWS[:1], 1), (ROWS[:2], 0)])
def test_no_rows_are_published_over_a_version_that_came_after_the_plan(shop, service, portal, rows, code):
    shop.config = {"datasets": [shop.dataset]}
    shop.save().apply()
    shop.rows.pop()
    result = apply_while(shop, service, lambda: portal.publish_rows("golden", "5.0", rows), code=code)
    assert [item["version"] for item in portal.versions("dataset", "golden")] == ["1.0", "5.0"]
    assert change_at(result, "dataset.golden")["outcome"]["code"] == ("concurrent_write" if code else None)


def test_new_tags_do_not_bring_back_a_version_that_was_deleted_after_the_plan(shop, service, portal):
    shop.config = {"datasets": [shop.dataset]}
    shop.save().apply()
    shop.dataset["tags"] = {"team": "back"}
    apply_while(shop, service, lambda: portal.call("DELETE", "/datasets/golden/versions/1.0"))
    assert portal.names("dataset") == ["first"]


@pytest.mark.parametrize("edit", ["published", "overwritten", "deleted"])
@pytest.mark.parametrize("write", ["definition", "display name"])
def test_an_evaluator_that_changed_after_the_plan_is_not_written(shop, service, portal, edit, write):
    shop.config = {"evaluators": [shop.evaluator]}
    shop.save().apply()
    if write == "definition":
        shop.rubric["pass_threshold"] = 0.9
    else:
        shop.evaluator["displayName"] = "Manner"

    def change():
        metadata = portal.versions("evaluator", "tone")[0]["metadata"]
        if edit != "published":
            portal.call("DELETE", "/evaluators/tone/versions/1")
        if edit != "deleted":
            portal.publish_evaluator("tone", OTHER_RUBRIC, metadata=metadata)

    is_safe = (edit, write) in (("published", "display name"), ("deleted", "definition"))
    result = apply_while(shop, service, change, code=0 if is_safe else 1)
    assert change_at(result, "evaluator.tone")["outcome"]["code"] == (None if is_safe else "concurrent_write")
    assert bool(writes_to(service, "tone")) == is_safe


@pytest.mark.parametrize("edited", [False, True])
def test_overwriting_drift_covers_only_the_content_that_the_plan_saw(shop, service, portal, edited):
    shop.config = {"evaluators": [shop.evaluator], "datasets": []}
    portal.publish_evaluator("tone", OTHER_RUBRIC)

    def change():
        if edited:
            portal.call("DELETE", "/evaluators/tone/versions/1")
            portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0.2})

    apply_while(shop, service, change, "--overwrite-drift", code=int(edited))
    assert len(portal.versions("evaluator", "tone")) == (1 if edited else 2)


def test_a_version_that_another_owner_published_after_the_plan_is_not_taken_for_ours(shop, service, portal, tmp_path):
    shop.config = {"datasets": [shop.dataset]}
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.config, other.rows = {"datasets": [other.dataset]}, ROWS[:1]
    other.save()
    result = apply_while(shop, service, other.apply)
    assert change_at(result, "dataset.golden")["outcome"]["code"] == "concurrent_write"
    assert (portal.rows("golden", "1.0"), other.findings()) == (ROWS[:1], [])


def test_a_new_version_keeps_tags_that_were_set_elsewhere(shop, portal):
    shop.config = {"datasets": [shop.dataset]}
    portal.publish_rows("golden", "1.0", ROWS[:1], {"cost-centre": "12"})
    shop.save().apply("--overwrite-drift")
    assert portal.versions("dataset", "golden")[-1]["tags"]["cost-centre"] == "12"


def test_a_saved_plan_goes_on_when_its_version_got_another_number(rubric_and_eval, portal):
    rubric_and_eval.apply()
    rubric_and_eval.rubric["pass_threshold"] = 0.9
    rubric_and_eval.save().run("plan", "--out", "plan.json")
    for _ in range(2):
        portal.publish_evaluator("tone", rubric_and_eval.rubric)
    rubric_and_eval.run("apply", "plan.json")
    assert sorted(item["testing_criteria"][0]["evaluator_version"] for item in portal.evals()) == ["1", "3"]


def test_an_eval_is_not_pinned_to_a_version_that_was_overwritten_as_it_was_published(rubric_and_eval, service, portal):
    def overwrite(request, forward):
        response = forward(request)
        if request.method == "POST" and request.url.path.endswith("/tone/versions"):
            portal.call("DELETE", "/evaluators/tone/versions/1")
            portal.publish_evaluator("tone", OTHER_RUBRIC)
        return response

    service.middleware.append(overwrite)
    outcome = change_at(rubric_and_eval.apply(code=1), "evaluator.tone")["outcome"]
    assert (outcome["code"], portal.evals()) == ("concurrent_write", [])
    assert not portal.versions("evaluator", "tone")[0].get("metadata")


def test_the_same_definition_published_after_the_plan_is_adopted_and_not_published_again(shop, service, portal):
    shop.config = {"evaluators": [shop.evaluator]}
    apply_while(shop, service, lambda: portal.publish_evaluator("tone", RUBRIC), code=0)
    (version,) = portal.versions("evaluator", "tone")
    assert (version["display_name"], shop.pending()) == ("Tone", {})


@pytest.mark.parametrize(("definition", "code"), [(OTHER_RUBRIC, 1), (RUBRIC, 0)])
def test_a_version_that_slips_in_just_before_ours_is_reported_if_it_differs(shop, service, portal, definition, code):
    def slip_in(request, forward):
        if request.method == "POST" and request.url.path.endswith("/tone/versions"):
            portal.publish_evaluator("tone", definition)
        return forward(request)

    shop.config = {"evaluators": [shop.evaluator]}
    service.middleware.append(slip_in)
    outcome = change_at(shop.save().apply(code=code), "evaluator.tone")["outcome"]
    assert ("now follows version 1" in (outcome["error"] or "")) == bool(code)


def test_a_version_is_not_adopted_unless_it_has_every_declared_value(shop, portal):
    shop.config, shop.rubric["custom_key"] = {"evaluators": [shop.evaluator]}, "ours"
    portal.publish_evaluator("tone", RUBRIC | {"custom_key": "theirs"})
    assert shop.save().apply(code=1)["error"]["code"] == "conflict"


def test_another_owners_rule_with_the_same_content_is_left_alone(tmp_path, service):
    theirs, ours = (Desk(tmp_path / name, service, "traffic") for name in ("theirs", "ours"))
    theirs.apply()
    ours.settings["owner"] = "other-team"
    ours.evals["live"]["id"] = theirs.eval_id("live")
    ours.monitors["traffic"]["id"] = theirs.rules()["traffic"]["id"]
    change = change_at(ours.save().json("plan"), "monitor.traffic")
    assert (change["action"], change["reason"]) == ("none", "other_owner")


def test_a_mistyped_parameter_or_input_is_not_left_to_its_default(shop, service):
    shop.words["evaluators"][0] |= {"initializationParameters": {"treshold": 0.9, "seed": 1}}
    shop.words["evaluators"][0]["dataMapping"]["groundtruth"] = "{{item.query}}"
    said = shop.save().run("apply", "--auto-approve", code=1).err
    assert "error: builtin.f1_score has no parameter `treshold`" in said
    assert "error: builtin.f1_score has no input `groundtruth`" in said
    assert "warning: builtin.f1_score has no parameter `seed`" in said
    assert service.writes == []
