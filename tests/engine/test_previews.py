"""Previews and destroy: a branch is applied beside main, which never notices."""

import httpx
import pytest

from tests.support.folder import change_at
from tests.support.shop import CONFIG, ROWS, RUBRIC, Shop, jsonl, with_runs
from tests.support.unknowns import is_a

DAY = 86400
PREVIEW = ("--preview", "pr-1")


@pytest.fixture
def branch(applied, service, tmp_path):
    return Shop(tmp_path / "branch").on(service)


def contents(portal):
    """Every object, whole."""
    versions = [
        item for kind in ("dataset", "evaluator") for name in portal.names(kind) for item in portal.versions(kind, name)
    ]
    return {item["id"]: item for item in (*versions, *portal.evals())}


def destroy(shop, *arguments, code=0):
    return shop.json("destroy", "--auto-approve", *arguments, code=code)


def test_it_shares_what_is_unchanged_and_writes_nothing_of_mains(applied, branch, portal):
    before = contents(portal)
    branch.rubric["pass_threshold"] = 0.9
    branch.dataset["tags"] = {"team": "back"}
    result = branch.save().apply("--preview", "pr-1")

    assert change_at(result, "dataset.golden")["reason"] == "shared"
    own = change_at(result, "evaluator.tone")["remote_name"]
    assert (
        change_at(result, "eval.gate")["criteria"][0] | {"evaluator": own, "name": "tone"}
        == change_at(result, "eval.gate")["criteria"][0]
    )
    assert before.items() <= contents(portal).items()
    assert (portal.names("dataset"), portal.names("evaluator")) == (["golden"], ["tone", own])
    assert (branch.pending("--preview", "pr-1"), branch.findings("--preview", "pr-1")) == ({}, [])
    assert (applied.pending("--prune"), applied.findings("--deep"), applied.notices("plan")) == ({}, [], [])


def test_its_plan_shows_the_difference_from_main_even_once_it_is_applied(branch):
    branch.rows = ROWS[:2]
    branch.config["evals"].remove(branch.live)
    branch.save().apply("--preview", "pr-1")
    plan = branch.json("plan", "--preview", "pr-1")
    assert [(item["address"], item["rows"]["removed"]) for item in plan["from_main"]] == [("dataset.golden", 1)]
    assert [(item["address"], item["notice"]) for item in plan["notices"]] == [("eval.live", "only_in_main")]
    for output in ("text", "markdown"):
        assert "row parking" in branch.run("plan", "--preview", "pr-1", "-o", output).out


@pytest.mark.parametrize("name", ["feature/Größe #1 `x`", "延滞", "x" * 255, " -- "])
def test_any_branch_name_gives_names_that_the_service_takes(applied, branch, portal, name):
    before = contents(portal)
    branch.dataset["name"] = branch.gate["dataset"] = branch.words["dataset"] = "d" * 255
    branch.rubric["pass_threshold"] = 0.9
    branch.save().apply("--preview", name)
    assert branch.pending("--preview", name) == {}
    destroy(applied, "--preview", name)
    assert contents(portal) == before


def test_a_branch_that_is_behind_shares_mains_older_versions(applied, branch, portal):
    applied.rows, applied.rubric["pass_threshold"] = ROWS[:1], 0.1
    applied.save().apply()
    result = branch.apply("--preview", "pr-1")
    assert [change_at(result, address)["after"]["version"] for address in ("dataset.golden", "evaluator.tone")] == [
        "1.0",
        "1",
    ]
    assert (portal.names("dataset"), portal.names("evaluator")) == (["golden"], ["tone"])

    applied.write(CONFIG, "evals: []\n")
    applied.apply("--prune")
    assert (branch.pending("--preview", "pr-1"), branch.findings("--preview", "pr-1")) == ({}, [])


def test_a_preview_stays_in_sync_when_main_gains_its_rubric(applied, branch):
    applied.rubric["pass_threshold"] = branch.rubric["pass_threshold"] = 0.9
    branch.save().apply("--preview", "pr-1")
    applied.save().apply()
    assert (branch.pending("--preview", "pr-1"), branch.findings("--preview", "pr-1")) == ({}, [])


def test_a_pinned_version_does_not_stop_a_second_push(applied, branch):
    branch.dataset["version"] = "1.0"
    for rows in (ROWS[:1], ROWS[:2]):
        branch.rows = rows
        branch.save().apply("--preview", "pr-1")
    assert applied.findings("--deep") == []


def test_an_eval_that_is_bound_by_id_is_left_out(branch, portal):
    branch.config["evals"] = [{"name": "bound", "id": portal.evals("words")[0]["id"]}]
    assert change_at(branch.save().apply("--preview", "pr-1"), "eval.bound")["reason"] == "not_in_preview"


def test_a_saved_plan_records_its_preview(applied, branch, monkeypatch):
    branch.rows = ROWS[:1]
    branch.save().run("plan", "--out", "main.json")
    branch.run("plan", "--preview", "pr-1", "--out", "plan.json")
    for name, preview in (("plan.json", "pr-2"), ("main.json", "pr-1")):
        assert branch.json("apply", name, "--preview", preview, code=1)["error"]["code"] == "plan_other_project"
    assert branch.json("apply", "plan.json")["preview"] == "pr-1"
    assert applied.findings() == []
    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    assert branch.pending() == {}


def test_destroying_a_preview_takes_its_runs_and_needs_no_files(applied, branch, service, portal):
    before = contents(portal)
    branch.rows, branch.rubric["pass_threshold"] = ROWS[:1], 0.9
    branch.save().apply("--preview", "pr-2")
    kept = contents(portal)
    words = change_at(branch.apply("--preview", "pr-1"), "eval.words")["after"]["id"]
    with_runs(service, {words: [{"id": "run"}]})
    (branch.path / CONFIG).unlink()

    assert branch.json("destroy", "--preview", "pr-1", code=1)["error"]["code"] == "confirmation_needed"
    assert "goes with its 1 run" in branch.run("destroy", "--preview", "pr-1", "--auto-approve").out
    assert contents(portal) == kept
    assert "Nothing to destroy" in branch.run("destroy", "--preview", "pr-1").out

    branch.write("azure.yaml", "name: renamed\n")
    assert "pass --owner" in branch.run("destroy", "--preview", "pr-2").out
    destroy(branch, "--preview", "pr-2", "--owner", "shop")
    assert contents(portal) == before


def test_forgotten_previews_are_swept_and_a_run_counts_as_use(applied, branch, service, portal, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.apply("--preview", "theirs")
    branch.rows = ROWS[:1]
    ids = {
        name: change_at(branch.save().apply("--preview", name), "eval.words")["after"]["id"] for name in ("old", "run")
    }
    service.advance(20 * DAY)
    with_runs(service, {ids["run"]: [{"id": "run", "created_at": int(service.time - DAY)}]})
    branch.apply("--preview", "new")

    def ages(shop):
        return [(item["name"], round(item["age_seconds"] / DAY)) for item in shop.json("preview", "list")["items"]]

    assert ages(applied) == [("old", 20), ("run", 1), ("new", 0)]
    assert "a number and a unit" in applied.run("destroy", "--previews-older-than", "14", code=1).err
    assert destroy(applied, "--previews-older-than", "30d")["changes"] == []
    destroy(applied, "--previews-older-than", "14d")
    assert (ages(applied), ages(other), applied.findings()) == ([("run", 1), ("new", 0)], [("theirs", 20)], [])


def test_destroy_keeps_runs_unless_told_and_never_other_peoples_work(applied, service, portal):
    portal.publish_evaluator("theirs", RUBRIC)
    portal.publish_rows("golden", "2.0", ROWS[:1])
    words, golden = portal.evals("words")[0], portal.versions("dataset", "golden")[0]
    with_runs(service, {words["id"]: [{"id": "run", "data_source": {"source": {"id": golden["id"]}}}]})

    def names():
        return sorted(f"{item['name']} {item.get('version', '')}".strip() for item in contents(portal).values())

    destroy(applied)
    assert names() == ["golden 1.0", "golden 2.0", "theirs 1", "words"]
    destroy(applied, "--delete-runs")
    assert names() == ["golden 2.0", "theirs 1"]


def test_destroying_main_keeps_what_a_preview_shares(applied, branch):
    branch.apply("--preview", "pr-1")
    destroy(applied, "--delete-runs")
    assert branch.findings("--preview", "pr-1") == []


@pytest.mark.parametrize(
    "command",
    [
        ["destroy"],
        ["destroy", "--preview", "a"],
        ["plan", "--preview", "a"],
        ["destroy", "--previews-older-than", "1d"],
    ],
)
def test_the_owner_default_is_refused(shop, service, command):
    (shop.path / "azure.yaml").unlink()
    assert shop.json(*command, code=1)["error"]["code"] == "no_owner"
    assert service.requests == []


def test_an_empty_variable_never_turns_a_previews_command_into_mains(applied, service, monkeypatch):
    service.requests.clear()
    applied.run("destroy", "--auto-approve", "--preview", "", code=1)
    applied.run("destroy", "--auto-approve", "--owner", "shop", code=1)
    monkeypatch.setenv("AZEVAL_PREVIEW", "")
    for command in (["destroy", "--auto-approve"], ["apply", "--auto-approve"], ["create"], ["run", "start"]):
        assert "AZEVAL_PREVIEW" in applied.run(*command, code=1).err
    assert service.requests == []


@pytest.mark.parametrize("main_has_it", [True, False])
def test_a_branch_can_pin_the_version_that_its_merge_would_publish(shop, main_has_it):
    if main_has_it:
        shop.apply()
    shop.rubric["pass_threshold"], shop.gate["evaluators"][0]["version"] = 0.9, "2" if main_has_it else "1"
    result = shop.save().apply(*PREVIEW)
    own = change_at(result, "evaluator.tone")["remote_name"]
    assert (change_at(result, "eval.gate")["criteria"][0]["evaluator"], shop.findings(*PREVIEW)) == (own, [])


def test_a_conflict_in_a_preview_is_not_told_to_pull_mains_rows(branch, portal):
    branch.rows = ROWS[:1]
    portal.publish_rows(change_at(branch.save().apply(*PREVIEW), "dataset.golden")["remote_name"], "2.0", ROWS[:2])
    text = branch.run("plan", *PREVIEW, code=1).text
    assert "--overwrite-drift" in text
    assert "azeval pull" not in text


def test_the_sweep_spares_a_preview_that_is_run_after_the_plan(applied, service, portal):
    words = change_at(applied.apply(*PREVIEW), "eval.words")["after"]["id"]
    service.advance(15 * DAY)
    planned_at, seen = service.time, []

    def a_run_starts(request, forward):
        if service.time > planned_at + 5 and is_a(request, "GET", f"{words}/runs$"):
            seen.append(request)
            run = {"id": "run", "status": "in_progress", "created_at": int(planned_at)}
            return httpx.Response(200, json={"data": [run], "has_more": False})
        return forward(request)

    service.middleware.append(a_run_starts)
    applied.run("destroy", "--previews-older-than", "14d", "--auto-approve", code=None)
    assert seen
    assert words in [item["id"] for item in portal.evals()]


def test_deep_drift_of_a_preview_reads_the_shared_rows(applied, service, portal):
    upload = [item for item in service.requests if item.method == "PUT" and "/api/" not in item.url.path][-1]
    applied.apply(*PREVIEW)
    portal.blob("PUT", upload.url, jsonl(ROWS[:1]))
    assert applied.findings("--deep") == [("dataset.golden", "content_changed")]
    assert applied.findings("--deep", *PREVIEW) != []


def test_a_preview_follows_mains_upgrade(shop, service, portal):
    portal.publish_evaluator("tone", RUBRIC)
    shop.config["evaluators"] = [{"name": "tone"}]
    shop.save().apply()
    shop.apply(*PREVIEW)
    service.advance(100)
    portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0.9})
    shop.apply("--upgrade")
    assert change_at(shop.apply(*PREVIEW), "eval.gate")["criteria"][0]["version"] == "2"


def test_a_forgotten_version_bump_is_not_blamed_on_somebody_else(shop):
    shop.dataset["version"] = "1.0"
    shop.save().apply()
    shop.rows = ROWS[:1]
    assert "Raise `version`" in shop.save().run("plan", *PREVIEW).text
