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


def test_it_needs_an_owner_and_a_config(applied):
    applied.write(CONFIG, "")
    assert applied.json("plan", "--prune", code=1)["error"]["code"] == "empty_config"
    (applied.save().path / "azure.yaml").unlink()
    assert applied.json("plan", "--prune", code=1)["error"]["code"] == "no_owner"
