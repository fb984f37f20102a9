"""What each kind of edit plans, and what apply then leaves in the project."""

import shutil

import httpx
import pytest

from tests.support.folder import Folder, change_at
from tests.support.shop import ADDRESSES, ROWS, RUBRIC, judged, with_runs


def test_first_plan_writes_nothing_and_apply_leaves_nothing_to_do(shop, service, portal):
    assert shop.pending() == dict.fromkeys(ADDRESSES, "create")
    shop.run("plan", "--detailed-exitcode", code=2)
    assert service.writes == []

    result = shop.apply()
    assert change_at(result, "eval.gate")["after"]["id"] == portal.evals("gate")[0]["id"]
    assert portal.rows("golden", "1.0") == ROWS
    assert "No changes" in shop.run("plan", "--detailed-exitcode").out
    service.requests.clear()
    shop.apply()
    assert service.writes == []


def test_a_fresh_copy_plans_nothing_and_downloads_nothing(applied, service, tmp_path, monkeypatch):
    shutil.copytree(applied.path, tmp_path / "elsewhere")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    service.requests.clear()
    assert Folder(tmp_path / "elsewhere").on(service).pending() == {}
    assert {request.method for request in service.requests} == {"GET"}
    assert len(service.requests) <= 8  # four lists, the rules and schedules, an agent and a judge


@pytest.mark.parametrize("others", [0, 40])
def test_a_version_that_is_not_listed_yet_is_never_buried(shop, service, portal, others):
    shop.config["datasets"] += [{"name": f"rows-{number}", "file": "golden.jsonl"} for number in range(others)]
    service.configure(lag_ms=30_000)
    theirs = (
        portal.publish_rows("golden", "1.0", ROWS[:1]),
        portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0}),
    )
    shop.save().apply(code=1)
    service.advance(30)
    assert (*portal.versions("dataset", "golden"), *portal.versions("evaluator", "tone")) == theirs


def test_a_row_edit_is_one_dataset_version(applied, portal):
    applied.rows[0]["ground_truth"] = "At ten."
    del applied.rows[1]
    applied.rows.append({"id": "dogs", "query": "Are dogs welcome?", "ground_truth": "Yes."})
    assert applied.save().pending() == {"dataset.golden": "new_version"}
    rows = change_at(applied.json("plan"), "dataset.golden")["rows"]
    assert [rows[key] for key in ("added", "removed", "changed", "unchanged")] == [1, 1, 1, 1]
    assert {item["change"]: item["row"] for item in rows["shown"]} == {
        "added": "dogs",
        "removed": "sunday",
        "changed": "hours",
    }
    assert "At ten." in applied.run("plan").out
    applied.apply()
    assert (portal.rows("golden", "1.0"), portal.rows("golden", "2.0")) == (ROWS, applied.rows)


def test_rows_without_ids_are_matched_by_content(shop):
    shop.rows = [{"query": f"Question {number}?", "ground_truth": "Yes."} for number in range(50)]
    shop.save().apply()
    shop.rows[:0] = [{"query": f"New {number}?", "ground_truth": "No."} for number in range(10)]
    rows = change_at(shop.save().json("plan"), "dataset.golden")["rows"]
    assert (rows["added"], rows["removed"], rows["unchanged"], len(rows["shown"])) == (10, 0, 50, 3)


def test_a_blob_that_cannot_be_read_does_not_stop_the_plan(applied, service):
    service.middleware.append(
        lambda request, forward: httpx.Response(403) if "sig=" in str(request.url) else forward(request)
    )
    applied.rows.pop()
    change = change_at(applied.save().json("plan"), "dataset.golden")
    assert change["action"] == "new_version"
    assert "could not be read" in change["notes"][-1]
    assert "private" in change["notes"][-1]


@pytest.mark.parametrize(
    ("edit", "path"),
    [
        (lambda rubric: rubric["dimensions"][0].update(weight=9), "dimensions.polite.weight"),
        (lambda rubric: rubric.pop("pass_threshold"), "pass_threshold"),
    ],
)
def test_a_rubric_edit_revises_exactly_the_evals_that_use_it(applied, service, portal, edit, path):
    first = portal.evals("gate")[0]
    with_runs(service, {first["id"]: [{"id": "one"}, {"id": "two"}]})
    edit(applied.rubric)
    assert applied.save().pending() == dict.fromkeys(["evaluator.tone", "eval.gate", "eval.live"], "new_version")
    plan = applied.json("plan")
    assert [item["path"] for item in change_at(plan, "evaluator.tone")["diff"]] == [path]
    gate = change_at(plan, "eval.gate")
    assert (gate["reason"], gate["caused_by"], gate["pinned_runs"]) == ("dependency_changed", ["evaluator.tone"], 2)
    assert "2 earlier runs stay pinned to revision 1" in applied.run("plan").out

    applied.apply()
    assert first in portal.evals("gate")
    assert sorted(item["testing_criteria"][0]["evaluator_version"] for item in portal.evals("gate")) == ["1", "2"]
    assert applied.pending() == {}


@pytest.mark.parametrize("edit", [{"description": "Other words."}, {"description": None}, {"name": "merge-gate"}])
def test_a_description_or_a_name_keeps_the_id(applied, portal, edit):
    before = portal.evals("gate")[0]["id"]
    applied.gate.update(edit)
    assert applied.save().pending() == {f"eval.{applied.gate['name']}": "update"}
    applied.apply()
    (after,) = portal.evals(applied.gate["name"])
    assert (after["id"], after["metadata"]["azd_description"]) == (before, applied.gate["description"] or "")
    assert applied.pending() == {}


def test_tags_and_catalog_fields_publish_nothing_and_keep_other_peoples(applied, portal):
    stored = portal.versions("dataset", "golden")[0]
    portal.call("PUT", "/datasets/golden/versions/1.0", stored | {"tags": stored["tags"] | {"cost-centre": "7"}})
    applied.dataset["tags"] = {"stage": "live"}
    applied.evaluator["displayName"] = "Manner"
    assert applied.save().pending() == {"dataset.golden": "update", "evaluator.tone": "update"}
    applied.apply()
    (dataset,), (evaluator,) = portal.versions("dataset", "golden"), portal.versions("evaluator", "tone")
    assert {key: value for key, value in dataset["tags"].items() if not key.startswith("azeval_")} == {
        "stage": "live",
        "cost-centre": "7",
    }
    assert evaluator["display_name"] == "Manner"
    assert applied.pending() == {}


def test_what_belongs_to_a_run_plans_nothing(applied):
    applied.live["source"] |= {"lookbackHours": 3, "maxTraces": 5, "agentVersion": "4"}
    applied.gate["maxSamples"] = 2
    applied.gate["evaluators"].reverse()
    assert applied.save().pending() == {}


def test_a_revert_says_so_and_goes_back_to_the_earlier_eval(applied, portal):
    first = portal.evals("gate")[0]["id"]
    applied.rubric["pass_threshold"] = 0.9
    applied.save().apply()
    applied.rubric["pass_threshold"] = 0.7
    result = applied.save().apply()
    assert change_at(result, "evaluator.tone")["notes"][0] == "Goes back to the content of version 1."
    gate = change_at(result, "eval.gate")
    assert (gate["action"], gate["after"]["id"], gate["after"]["revision"]) == ("update", first, 3)
    assert applied.pending() == {}


def test_version_ten_outranks_nine(shop, portal):
    shop.config["evals"] = []
    for weight in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1):
        shop.rubric["dimensions"][0]["weight"] = shop.rows[0]["weight"] = weight
        result = shop.save().apply()
    assert [change["after"]["version"] for change in result["changes"]] == ["11.0", "11"]
    assert shop.pending() == {}


def test_a_fixed_version_is_created_exactly_and_never_replaced(shop, portal):
    shop.dataset["version"] = "2026.1"
    shop.save().apply()
    assert portal.rows("golden", "2026.1") == ROWS
    shop.rows.pop()
    assert "Raise `version`" in shop.save().run("apply", "--auto-approve", "--overwrite-drift", code=1).err


def test_builtin_pins_move_only_on_request(shop, portal):
    def coherence():
        return change_at(shop.json("plan"), "eval.gate")["criteria"][1]["version"]

    shop.gate["evaluators"][1]["version"] = "12"
    shop.save().apply()
    del shop.gate["evaluators"][1]["version"]
    shop.save().apply()
    assert (coherence(), shop.pending()) == ("12", {})
    assert shop.notices("drift") == [("eval.gate", "newer_builtin")]
    assert shop.pending("--upgrade") == {"eval.gate": "new_version"}
    shop.apply("--upgrade")
    assert (coherence(), shop.pending("--upgrade")) == ("30", {})


def test_inferred_mappings_freeze_until_a_column_vanishes(shop):
    def mapping():
        return change_at(shop.json("plan"), "eval.gate")["criteria"][0]["mapping"]

    shop.gate["evaluators"] = [judged("builtin.groundedness")]
    shop.save().apply()
    assert mapping()["response"] == "{{sample.output_items}}"
    shop.rows = [row | {"context": "The sign."} for row in ROWS]
    assert shop.save().pending() == {"dataset.golden": "new_version"}
    assert ("eval.gate", "bindable_column") in shop.notices("plan")
    shop.apply("--upgrade")
    assert mapping()["context"] == "{{item.context}}"
    shop.rows = ROWS
    assert "reads `context`, which no row has any more" in shop.save().run("plan").out
    assert "context" not in mapping()


@pytest.mark.parametrize(
    ("criterion", "words"),
    [
        (judged("builtin.coherense"), "Did you mean `builtin.coherence`?"),
        ({"evaluator": "builtin.fluency"}, "needs a judge model"),
        (judged("builtin.retrieval"), "needs `context`"),
        (judged("builtin.fluency", version="99"), "has no version 99"),
        ({"evaluator": "builtin.fluency", "initializationParameters": {"model": "j", "threshold": "high"}}, "must be"),
    ],
)
def test_contracts_are_checked_before_the_first_write(shop, service, criterion, words):
    shop.gate["evaluators"].append(criterion)
    result = shop.save().run("apply", "--auto-approve", code=1)
    assert words in result.err
    assert "evals/azure.eval.yaml:" in result.err
    assert service.writes == []


def test_an_absent_agent_or_judge_warns(shop, service):
    service.configure(agents=(), deployments=())
    assert [warning["message"] for warning in shop.json("plan")["warnings"]] == [
        "The project has no agent `clerk`.",
        "The project has no model deployment `judge`.",
    ]


def test_a_target_brings_what_it_needs(shop):
    assert list(shop.pending("--target", "eval.live")) == ["evaluator.tone", "eval.live"]
    assert "Did you mean `eval.live`?" in shop.run("plan", "--target", "live", code=1).err
    assert shop.json("create", "words")["name"] == "words"
    assert list(shop.pending()) == ["evaluator.tone", "eval.gate", "eval.live"]


def test_apply_needs_approval(shop, service):
    assert shop.json("apply", code=1)["error"]["code"] == "confirmation_needed"
    assert service.writes == []


def test_a_failure_skips_its_dependants_and_the_rest_go_on(shop, service):
    def refuse(request, forward):
        refused = request.method == "POST" and "/evaluators/" in request.url.path
        return httpx.Response(400, json={"error": {"message": "No."}}) if refused else forward(request)

    service.middleware.append(refuse)
    result = shop.apply(code=1)
    assert [change["outcome"]["status"] for change in result["changes"]] == [
        "applied",
        "failed",
        "skipped",
        "skipped",
        "applied",
    ]
    assert "It needs evaluator.tone, which failed." in shop.run("create", code=1).out
    service.middleware.clear()
    shop.apply()
    assert shop.pending() == {}


def test_a_new_owner_takes_over_without_publishing(applied, portal):
    applied.write("evals/azeval.yaml", "owner: front-desk\nprevious_owners: [shop]\n")
    assert applied.pending() == dict.fromkeys(ADDRESSES, "update")
    applied.apply()
    applied.write("evals/azeval.yaml", "owner: front-desk\n")
    assert (applied.pending(), len(portal.evals())) == ({}, 3)


def test_output_has_no_colour_off_a_terminal(shop):
    assert "\x1b" not in shop.run("apply", "--auto-approve").text


def test_a_mistyped_type_is_refused_and_an_unknown_one_is_planned(applied):
    applied.rubric["type"] = "Rubric"
    assert "Did you mean `rubric`?" in applied.save().run("validate", code=1).err
    applied.rubric["type"] = "checklist"
    applied.config["evals"] = []
    assert applied.save().pending() == {"evaluator.tone": "new_version"}
