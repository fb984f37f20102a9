"""What a prune must find, what it must leave, and the order in which it deletes."""

import httpx
import pytest

from tests.support.folder import change_at
from tests.support.monitors import Desk, their_rule
from tests.support.shop import CONFIG, ROWS, Shop, judged, with_runs

NOTHING = "evals: []\n"


@pytest.fixture
def small(shop):
    shop.config = {"datasets": [shop.dataset], "evals": [shop.words]}
    shop.save().apply()
    return shop


def deleted(service):
    return [item.url.path.partition("/test/")[2] for item in service.writes if item.method == "DELETE"]


def regrade_of(portal, source_id, owner):
    criterion = portal.evals("words")[0]["testing_criteria"][0]
    return portal.azd_eval("regrade", criterion, metadata={"azeval_owner": owner, "azeval_regrades": source_id})["id"]


def test_a_targeted_prune_deletes_only_its_targets(applied):
    applied.config = {"datasets": [applied.dataset | {"name": "spare"}]}
    applied.save().apply()
    applied.write(CONFIG, NOTHING)
    assert applied.pending("--prune", "--target", "eval.live") == {"eval.live": "delete"}


def test_a_version_of_another_owner_under_our_name_is_kept(small, service, portal, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.config, other.rows = {"datasets": [other.dataset, other.dataset | {"name": "theirs"}]}, ROWS[:1]
    other.save().apply("--overwrite-drift")
    small.write(CONFIG, NOTHING)
    assert small.notices("plan") == [("eval.words", "undeclared")]
    assert small.json("plan", "--prune", "--target", "dataset.theirs", code=1)["error"]["code"] == "unknown_address"
    small.apply("--prune")
    assert [item["version"] for item in portal.versions("dataset", "golden")] == ["2.0"]
    assert portal.names("dataset") == ["golden", "theirs"]


def test_what_is_declared_is_never_pruned_and_a_namesake_of_another_kind_is(shop):
    shop.config = {"datasets": [shop.dataset, shop.dataset | {"name": "tone"}], "evaluators": [shop.evaluator]}
    shop.save().apply()
    shop.config["datasets"].pop()
    assert shop.save().pending("--prune") == {"dataset.tone": "delete"}


def test_our_versions_are_found_where_lists_leave_tags_out(small, service):
    def without_tags(request, forward):
        response = forward(request)
        if request.method == "GET" and request.url.path.endswith(("/datasets", "/versions")):
            return httpx.Response(200, json={"value": [item | {"tags": {}} for item in response.json()["value"]]})
        return response

    small.write(CONFIG, NOTHING)
    small.apply("--prune", "--target", "eval.words")
    service.middleware.append(without_tags)
    assert small.pending("--prune") == {"dataset.golden": "delete"}


def test_an_eval_that_is_declared_by_its_id_keeps_every_revision(small, portal):
    first = portal.evals("words")[0]["id"]
    small.words["evaluators"][0]["initializationParameters"] = {"threshold": 0.9}
    small.save().apply()
    del small.words["evaluators"][0]["initializationParameters"]
    small.words |= {"name": "bound", "id": first}
    assert "delete" not in small.save().pending("--prune").values()


def test_a_duplicate_that_is_declared_by_its_id_is_kept(small, portal):
    words = portal.evals("words")[0]
    small.words["id"] = portal.azd_eval("words", *words["testing_criteria"], metadata=words["metadata"])["id"]
    assert f"eval.{small.words['id']}" not in small.save().pending("--prune")


def test_only_our_own_regrading_eval_goes_when_its_revision_is_gone(small, portal):
    ours = regrade_of(portal, "eval_gone", "shop")
    regrade_of(portal, "eval_gone", "other-team")
    assert small.pending("--prune") == {f"eval.{ours}": "delete"}


def test_the_oldest_revision_goes_first_and_the_dataset_last(small, service, portal):
    small.words["evaluators"][0]["initializationParameters"] = {"threshold": 0.9}
    small.save().apply()
    revisions = sorted(portal.evals("words"), key=lambda item: item["metadata"]["azeval_revision"])
    small.write(CONFIG, NOTHING)
    small.apply("--prune")
    assert deleted(service) == [
        *(f"openai/v1/evals/{item['id']}" for item in revisions),
        "datasets/golden/versions/1.0",
    ]


def test_a_dataset_stays_when_its_eval_could_not_be_deleted(small, service, portal):
    service.middleware.append(
        lambda request, forward: (
            httpx.Response(400) if request.method == "DELETE" and "/evals/" in request.url.path else forward(request)
        )
    )
    small.write(CONFIG, NOTHING)
    outcome = change_at(small.apply("--prune", code=1), "dataset.golden")["outcome"]
    assert (outcome["status"], outcome["error"]) == ("skipped", "It needs eval.words, which failed.")
    assert portal.names("dataset") == ["golden"]


def test_nothing_is_deleted_when_usage_cannot_be_read_again(small, service):
    def no_runs_after_a_write(request, forward):
        return httpx.Response(403) if service.writes and request.url.path.endswith("/runs") else forward(request)

    small.config = {"datasets": [small.dataset | {"name": "new"}]}
    service.requests.clear()
    service.middleware.append(no_runs_after_a_write)
    result = small.save().apply("--prune", code=1)
    assert [change_at(result, name)["outcome"]["status"] for name in ("eval.words", "dataset.golden")] == ["failed"] * 2
    assert deleted(service) == []


def test_a_run_of_a_declared_eval_keeps_the_version_that_it_pins(small, service, portal):
    source = {"id": portal.versions("dataset", "golden")[0]["id"]}
    with_runs(service, {portal.evals("words")[0]["id"]: [{"id": "run", "data_source": {"source": source}}]})
    small.dataset["name"] = small.words["dataset"] = "renamed"
    assert "dataset.golden" not in small.save().pending("--prune")


def test_a_saved_plan_does_not_delete_an_object_that_it_never_showed(small, service, portal):
    small.run("plan", "--prune", "--out", "plan.json")
    regrade_of(portal, "eval_gone", "shop")
    assert small.json("apply", "plan.json", code=1)["error"]["code"] == "plan_remote_changed"
    assert deleted(service) == []


def test_a_saved_prune_finishes_what_is_left_of_it(small, portal):
    small.rows.pop()
    small.save().apply()
    small.write(CONFIG, NOTHING)
    small.run("plan", "--prune", "--out", "plan.json")
    portal.call("DELETE", "/datasets/golden/versions/1.0")
    small.run("apply", "plan.json")
    assert (portal.names("dataset"), portal.evals()) == ([], [])


def test_a_revision_that_the_plan_did_not_show_stays_and_keeps_its_evaluator(shop, service, portal):
    shop.config = {"evaluators": [shop.evaluator], "evals": [shop.live]}
    shop.save().apply()
    (live,) = portal.evals()

    def revise_during_the_upload(request, forward):
        if request.url.path.endswith("/startPendingUpload"):
            portal.azd_eval("live", *live["testing_criteria"], metadata=live["metadata"] | {"azeval_revision": "2"})
        return forward(request)

    service.middleware.append(revise_during_the_upload)
    shop.config = {"datasets": [shop.dataset]}
    shop.save().apply("--prune", code=1)
    assert deleted(service) == [f"openai/v1/evals/{live['id']}"]


def test_an_eval_that_someone_else_deletes_first_is_no_error(small, service, portal):
    (words,) = portal.evals()

    def delete_first(request, forward):
        if request.url.path.endswith(words["id"]) and portal.evals():
            portal.call("DELETE", f"/openai/v1/evals/{words['id']}")
        return forward(request)

    small.write(CONFIG, NOTHING)
    service.middleware.append(delete_first)
    small.apply("--prune")
    assert deleted(service) == ["datasets/golden/versions/1.0"]


def test_a_rule_with_our_id_and_no_stamp_is_kept(tmp_path, service):
    desk = Desk(tmp_path / "desk", service, "nightly")
    desk.apply()
    rule_id, eval_id = desk.rules()["nightly"]["id"], desk.eval_id("stored")
    desk.monitors = {}
    unstamped = their_rule(service, rule_id, eval_id)
    service.call("PUT", f"/evaluationrules/{rule_id}", unstamped | {"displayName": "nightly"})
    assert desk.save().pending("--prune") == {"monitor.nightly": "update"}
    assert "it has no stamp" in desk.run("plan", "--prune").out


def test_a_write_that_succeeded_does_not_hide_a_later_one_that_failed(small, service):
    small.config = {"datasets": [small.dataset | {"name": name} for name in ("fine", "refused")]}
    service.middleware.append(
        lambda request, forward: (
            httpx.Response(400) if request.method == "POST" and "/refused/" in request.url.path else forward(request)
        )
    )
    result = small.save().apply("--prune", code=1)
    assert (change_at(result, "dataset.fine")["outcome"]["status"], deleted(service)) == ("applied", [])


def test_an_old_eval_stays_when_its_successor_could_not_be_read_back(small, service):
    def no_list_after_a_write(request, forward):
        is_list = request.method == "GET" and request.url.path.endswith("/evals")
        return httpx.Response(403) if is_list and service.writes else forward(request)

    small.config["evals"] = [small.live | {"evaluators": [judged("builtin.coherence")]}]
    service.requests.clear()
    service.middleware.append(no_list_after_a_write)
    result = small.save().apply("--prune", code=1)
    assert [change_at(result, name)["outcome"]["status"] for name in ("eval.live", "eval.words")] == [
        "failed",
        "skipped",
    ]
    assert deleted(service) == []


def test_an_eval_that_goes_while_runs_are_read_does_not_stop_a_destroy(applied, service, portal):
    mapping = {"response": "{{item.query}}", "ground_truth": "{{item.query}}"}
    criterion = {"name": "f1", "evaluator_name": "builtin.f1_score", "data_mapping": mapping}
    theirs = portal.azd_eval("theirs", criterion)["id"]

    def delete_first(request, forward):
        if request.url.path.endswith(f"/{theirs}/runs"):
            service.call("DELETE", f"/openai/v1/evals/{theirs}")
        return forward(request)

    service.middleware.append(delete_first)
    applied.run("destroy", "--auto-approve")
    assert portal.evals() == portal.names("dataset") == []
