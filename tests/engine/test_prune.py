import httpx
import pytest

from tests.support.shop import CONFIG, ROWS, RUBRIC, Shop, with_runs


@pytest.fixture
def emptied(applied):
    """Two versions of everything, none of it declared any more."""
    applied.rows.pop()
    applied.rubric["pass_threshold"] = 0.9
    applied.save().apply()
    applied.write(CONFIG, "evals: []\n")
    return applied


def left(portal):
    versions = [
        f"{name} {item['version']}"
        for kind in ("dataset", "evaluator")
        for name in portal.names(kind)
        for item in portal.versions(kind, name)
    ]
    return sorted(versions + [f"{item['name']} {item['metadata'].get('azeval_revision')}" for item in portal.evals()])


def test_nothing_is_deleted_without_the_flag(emptied, portal):
    before = left(portal)
    assert len(emptied.apply()["notices"]) == 5
    assert set(emptied.pending("--prune").values()) == {"delete"}
    assert left(portal) == before
    emptied.apply("--prune")
    assert left(portal) == []


def test_what_runs_pin_is_kept(emptied, service, portal):
    first = next(item for item in portal.evals("gate") if item["metadata"]["azeval_revision"] == "1")
    source = {"type": "file_id", "id": portal.versions("dataset", "golden")[0]["id"]}
    with_runs(service, {first["id"]: [{"id": "run", "data_source": {"source": source}}]})
    text = emptied.run("apply", "--auto-approve", "--prune").out
    assert left(portal) == ["gate 1", "golden 1.0", "tone 1"]
    for reason in ("it has 1 run", "it is pinned by 1 run", "it is pinned by the eval `gate`"):
        assert f"is kept: {reason}" in text
    assert emptied.pending("--prune") == {}


def test_other_peoples_work_is_kept(emptied, service, portal, tmp_path):
    portal.publish_rows("golden", "3.0", ROWS[:1], portal.versions("dataset", "golden")[1]["tags"])
    portal.publish_evaluator("theirs", RUBRIC)
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.config = {"evaluators": [{"name": "tone"}], "evals": [other.live]}
    other.save().apply()
    emptied.apply("--prune")
    assert left(portal) == ["golden 3.0", "live 1", "theirs 1", "tone 2"]
    assert other.findings() == []


def test_a_run_that_starts_after_the_plan_saves_its_eval(emptied, service, portal):
    emptied.run("plan", "--prune", "--out", "plan.json")
    with_runs(service, {portal.evals("words")[0]["id"]: [{"id": "late"}]})
    assert emptied.json("apply", "plan.json", code=1)["error"]["code"] == "plan_remote_changed"


def test_a_renamed_eval_and_earlier_revisions_are_not_leftovers(applied):
    applied.rubric["pass_threshold"] = 0.9
    applied.save().apply()
    applied.gate["name"] = "merge-gate"
    assert applied.save().pending("--prune") == {"eval.merge-gate": "update"}


def test_an_empty_config_is_refused_before_any_request(applied, service):
    applied.write(CONFIG, "# lost in a merge\n")
    service.requests.clear()
    assert "The config is empty" in applied.run("plan", "--prune", code=1).err
    assert service.requests == []


def test_it_needs_an_owner_and_a_config(applied):
    applied.write(CONFIG, "")
    assert applied.json("plan", "--prune", code=1)["error"]["code"] == "empty_config"
    (applied.save().path / "azure.yaml").unlink()
    assert applied.json("plan", "--prune", code=1)["error"]["code"] == "no_owner"


def after_first(service, method, event):
    """Calls `event` once, just after the first request with this method has been served."""
    pending = [event]

    def middleware(request, forward):
        response = forward(request)
        if request.method == method and pending:
            pending.pop()()
        return response

    service.middleware.insert(0, middleware)


def test_an_eval_is_checked_for_runs_just_before_it_is_deleted(emptied, service, portal):
    runs = {}
    with_runs(service, runs)
    after_first(service, "DELETE", lambda: runs.update({item["id"]: [{"id": "late"}] for item in portal.evals()}))
    emptied.apply("--prune", "--parallelism", 1, code=1)
    assert [item.method for item in service.writes].count("DELETE") == 1


def test_nothing_is_deleted_unless_every_write_succeeded(emptied, service, portal):
    before = left(portal)
    emptied.write(CONFIG, {"datasets": [{"name": "new", "file": "golden.jsonl"}]})
    service.middleware.append(
        lambda request, forward: httpx.Response(400) if "startPendingUpload" in request.url.path else forward(request)
    )
    emptied.apply("--prune", code=1)
    assert left(portal) == before


def test_a_dataset_that_another_owners_eval_uses_is_kept(emptied, service, portal, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.config = {"datasets": [{"name": "golden"}], "evals": [other.words]}
    other.save().apply()
    assert "the eval `words` of `other-team` uses it" in emptied.run("apply", "--auto-approve", "--prune").out
    assert left(portal) == ["golden 1.0", "golden 2.0", "words 1"]


def test_every_version_of_an_evaluator_that_an_unpinned_eval_uses_is_kept(emptied, portal):
    criterion = {"name": "tone", "evaluator_name": "tone", "initialization_parameters": {"model": "judge"}}
    portal.azd_eval("theirs", criterion | {"data_mapping": {"response": "{{item.response}}"}})
    emptied.apply("--prune")
    assert left(portal) == ["theirs None", "tone 1", "tone 2"]


def test_a_saved_plan_deletes_no_more_than_it_showed(emptied, service, portal):
    runs = {portal.evals("gate")[0]["id"]: [{"id": "run"}]}
    with_runs(service, runs)
    emptied.run("plan", "--prune", "--out", "plan.json")
    before = left(portal)
    runs.clear()
    assert emptied.json("apply", "plan.json", code=1)["error"]["code"] == "plan_remote_changed"
    assert left(portal) == before


def test_a_saved_plan_of_another_owner_is_refused(emptied, portal):
    emptied.run("plan", "--prune", "--out", "plan.json")
    emptied.write("evals/azeval.yaml", "owner: other-team\nprevious_owners: [shop]\n")
    assert emptied.json("apply", "plan.json", code=1)["error"]["code"] == "plan_files_changed"


def test_a_blob_that_was_replaced_after_the_plan_is_not_stamped(shop, service, portal):
    shop.config = {"datasets": [shop.dataset]}
    portal.publish_rows("golden", "1.0", ROWS)

    def replace_after_the_download(request, forward):
        response = forward(request)
        if request.method == "GET" and request.url.path.endswith("rows.jsonl"):
            portal.call("DELETE", "/datasets/golden/versions/1.0")
            portal.publish_rows("golden", "1.0", ROWS[:1], file="other.jsonl")
        return response

    service.middleware.append(replace_after_the_download)
    assert shop.save().apply(code=1)["changes"][0]["outcome"]["code"] == "concurrent_write"
    assert not portal.versions("dataset", "golden")[0]["tags"]


def test_a_version_with_a_stamp_copied_from_another_is_not_ours(emptied, portal):
    newest = portal.versions("evaluator", "tone")[-1]
    portal.publish_evaluator("tone", newest["definition"], metadata=newest["metadata"])
    emptied.apply("--prune")
    assert left(portal) == ["tone 3"]
