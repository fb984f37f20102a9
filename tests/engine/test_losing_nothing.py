"""Races, lagging lists and slips that could bury or delete somebody's work."""

import contextlib
import random
import threading
import time

import httpx
import pytest

from tests.engine.sweep import LAG_MS, kill_after
from tests.support.folder import change_at
from tests.support.shop import CONFIG, ROWS, RUBRIC, Shop, with_runs


@pytest.fixture
def rows_only(shop):
    shop.config = {"datasets": [shop.dataset]}
    return shop.save()


@pytest.mark.parametrize("publisher", ["portal", "another owner"])
def test_a_new_pinned_version_does_not_bury_one_from_elsewhere(rows_only, service, portal, tmp_path, publisher):
    rows_only.dataset["version"] = "1.0"
    rows_only.save().apply()
    if publisher == "portal":
        portal.publish_rows("golden", "2.0", ROWS[:1])
    else:
        other = Shop(tmp_path / "other", "other-team").on(service)
        other.config, other.rows = {"datasets": [other.dataset]}, ROWS[:1]
        other.save().apply("--overwrite-drift")
    assert rows_only.notices("drift") == [("dataset.golden", "newer_version")]

    rows_only.dataset["version"], rows_only.rows = "3.0", ROWS[:2]
    assert rows_only.save().apply(code=1)["error"]["code"] == "conflict"
    assert rows_only.findings() == [("dataset.golden", "foreign_version")]
    rows_only.apply("--overwrite-drift")
    assert (portal.rows("golden", "3.0"), rows_only.findings()) == (ROWS[:2], [])


def agree(shop):
    plan = shop.run("plan", "--detailed-exitcode", code=None)
    drift = shop.run("drift", code=None)
    assert (plan.code == 0) == (drift.code == 0), plan.text + drift.text
    return plan.code


def test_plan_and_drift_agree_when_our_version_is_the_latest_but_not_the_highest(rows_only, portal):
    rows_only.dataset["version"] = "1"
    rows_only.save().apply()
    portal.publish_rows("golden", "5", ROWS[:1])
    rows_only.dataset["version"], rows_only.rows = "2", ROWS[:2]
    rows_only.save().apply()
    del rows_only.dataset["version"]
    assert agree(rows_only.save()) == 1


def test_plan_and_drift_agree_after_a_version_hid_behind_a_lagging_list(rows_only, service, portal):
    rows_only.apply()
    service.configure(lag_ms=LAG_MS)
    service.advance(5)
    portal.publish_rows("golden", "7.0", ROWS[:1])
    rows_only.rows = ROWS[:2]
    rows_only.save().apply(code=1)
    rows_only.apply(code=1)
    assert agree(rows_only) == 1


@pytest.mark.parametrize("seed", range(6))
def test_plan_and_drift_agree_whatever_is_published_and_pinned(shop, service, portal, seed):
    rng = random.Random(seed)
    service.configure(lag_ms=LAG_MS)
    shop.config["evals"] = [shop.live]

    def publish_rows():
        with contextlib.suppress(AssertionError):  # that version exists
            portal.publish_rows("golden", rng.choice(["2.0", "5", "7.0", "12"]), ROWS[: rng.randint(1, 3)])

    def edit():
        shop.rows, shop.rubric["pass_threshold"] = ROWS[: rng.randint(1, 3)], rng.choice([0.7, 0.8])
        shop.dataset["version"] = rng.choice([None, None, "1.0", "2", "3.0", "6"])

    steps = [publish_rows, edit, edit, lambda: portal.publish_evaluator("tone", RUBRIC)]
    for _ in range(6):
        rng.choice(steps)()
        shop.save().apply(*rng.choice([[], ["--overwrite-drift"]]), code=None)
        service.advance(5)
        rng.choice([*steps, list])()
        service.advance(5)
        agree(shop.save())


def test_a_run_that_starts_during_the_apply_saves_its_dataset(applied, service, portal):
    words, runs = portal.evals("words")[0]["id"], {}
    run = {"id": "late", "data_source": {"source": {"id": portal.versions("dataset", "golden")[0]["id"]}}}
    applied.dataset["name"] = applied.gate["dataset"] = applied.words["dataset"] = "renamed"

    def run_during_the_upload(request, forward):
        if request.method == "PUT":
            runs[words] = [run]
        return forward(request)

    with_runs(service, runs)
    service.middleware.append(run_during_the_upload)
    outcome = change_at(applied.save().apply("--prune", code=1), "dataset.golden")["outcome"]
    assert "it is pinned by 1 run" in outcome["error"]
    assert (portal.names("dataset"), applied.pending("--prune")) == (["golden", "renamed"], {})


def test_a_run_that_the_list_does_not_show_yet_saves_its_eval(applied, service, portal):
    words, listed_at = portal.evals("words")[0]["id"], service.time + 5
    applied.config["evals"].remove(applied.words)

    def lagging(request, forward):
        if request.url.path.endswith(f"{words}/runs") and service.time >= listed_at:
            return httpx.Response(200, json={"data": [{"id": "late"}], "has_more": False})
        return forward(request)

    service.middleware.append(lagging)
    applied.save().apply("--prune", code=1)
    assert len(portal.evals("words")) == 1


@pytest.mark.parametrize(
    "text", ["datasets:\n", "# nothing\n", "datasets:\n  - {name: golden, file: golden.jsonl}\nevals:\n"]
)
def test_a_config_that_was_cut_short_is_not_pruned(applied, service, text):
    applied.write(CONFIG, text)
    service.requests.clear()
    assert applied.apply("--prune", code=1)["error"]["code"] == "empty_config"
    assert service.writes == []


def test_the_apply_that_loses_a_race_removes_its_own_eval(shop, service, portal):
    service.configure(lag_ms=LAG_MS)
    shop.config = {"datasets": [shop.dataset], "evals": [shop.words]}
    kill_after(shop.save(), service, "POST", "/evals$", "apply", "--auto-approve", wait=0.01)
    made = change_at(shop.apply(), "eval.words")
    service.advance(5)
    assert (made["action"], [item["id"] for item in portal.evals()]) == ("create", [made["after"]["id"]])


def test_prune_removes_our_duplicates_but_none_with_runs_or_edits(applied, service, portal):
    words = portal.evals("words")[0]
    criterion = words["testing_criteria"][0]
    plain, with_a_run = (portal.azd_eval("words", criterion, metadata=words["metadata"]) for _ in range(2))
    edited = portal.azd_eval(
        "words", criterion | {"initialization_parameters": {"threshold": 1}}, metadata=words["metadata"]
    )
    with_runs(service, {with_a_run["id"]: [{"id": "run"}]})
    assert applied.pending("--prune") == {f"eval.{plain['id']}": "delete"}
    applied.apply("--prune")
    assert {item["id"] for item in portal.evals("words")} == {words["id"], with_a_run["id"], edited["id"]}


def test_an_eval_made_for_regrading_is_no_drift_and_goes_with_its_revision(applied, service, portal):
    words = portal.evals("words")[0]
    metadata = {"azeval_owner": "shop", "azeval_regrades": words["id"]}
    regrade = portal.azd_eval("words", words["testing_criteria"][0], metadata=metadata)
    runs = {regrade["id"]: [{"id": "regraded"}], words["id"]: [{"id": "run"}]}
    with_runs(service, runs)
    assert (applied.pending("--prune"), applied.notices("drift")) == ({}, [])
    applied.config["evals"].remove(applied.words)
    assert applied.save().pending("--prune") == {}
    del runs[words["id"]]
    applied.apply("--prune")
    assert portal.evals("words") == []


def test_out_does_not_replace_an_exported_run(shop):
    shop.write("baseline.json", {"format_version": 1, "run": {"id": "evalrun_1"}, "items": []})
    assert shop.json("plan", "--out", "baseline.json", code=1)["error"]["code"] == "file_exists"


def test_a_secret_inside_a_list_is_hidden(shop):
    shop.config["evaluators"].append(
        {"name": "own", "definition": {"type": "endpoint", "auth": [{"api_key": "s3cret"}]}}
    )
    parameters = {"headers": [{"api_key": "s3cret"}]}
    shop.words["evaluators"].append({"evaluator": "own", "initializationParameters": parameters})
    text = shop.save().run("plan", "--out", "plan.json").text + shop.read("plan.json")
    assert "(hidden)" in text
    assert "s3cret" not in text


@pytest.mark.parametrize("flags", [[], ["--prune"]])
def test_parallelism_is_the_number_of_requests_at_once(applied, service, flags):
    lock, in_flight, most = threading.Lock(), [], []

    def counting(request, forward):
        with lock:
            in_flight.append(request)
            most.append(len(in_flight))
        time.sleep(0.002)
        with lock:
            in_flight.remove(request)
        return forward(request)

    applied.write(CONFIG, "evals: []\n")
    service.middleware.append(counting)
    applied.run("plan", "--parallelism", 1, *flags)
    assert max(most) == 1


def test_a_changed_judge_is_not_blamed_on_an_evaluator_that_went_back(applied):
    for threshold in (0.9, 0.7):
        applied.rubric["pass_threshold"] = threshold
        applied.save().apply()
    applied.gate["evaluators"][0]["initializationParameters"]["model"] = "other"
    change = change_at(applied.save().json("plan"), "eval.gate")
    assert (change["reason"], change["caused_by"]) == ("criteria_changed", [])


def test_an_edit_to_a_rubric_that_another_project_owns_says_whose_apply_comes_first(applied, service, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.apply()
    other.rubric["pass_threshold"] = applied.rubric["pass_threshold"] = 0.9
    text = other.save().run("plan", code=1).text
    assert "`shop` must apply this content first" in text
    assert "pull" not in text
    applied.save().apply()
    assert set(other.pending()) == {"eval.gate", "eval.live"}


def test_an_eval_that_lost_its_stamp_is_adopted_at_any_revision(applied, service, portal):
    applied.rubric["pass_threshold"] = 0.9
    path = "/openai/v1/evals/" + change_at(applied.save().apply(), "eval.gate")["after"]["id"]
    stamp = [key for key in service.call("GET", path)["metadata"] if key.startswith("azeval_")]
    service.call("POST", path, {"metadata": dict.fromkeys(stamp)})
    findings = applied.findings()
    applied.apply()
    assert (findings, len(portal.evals("gate"))) == ([("eval.gate", "metadata_changed")], 2)


def test_one_apply_with_previous_owners_moves_every_version(applied, portal):
    applied.rows, applied.rubric["pass_threshold"] = ROWS[:1], 0.9
    applied.save().apply()
    applied.write("evals/azeval.yaml", {"owner": "new", "previous_owners": ["shop"]})
    applied.apply()
    applied.write("evals/azeval.yaml", {"owner": "new"})
    applied.run("destroy", "--auto-approve", "--delete-runs")
    assert (portal.names("dataset"), portal.names("evaluator")) == ([], [])
