"""A run uses what the files declare, records it, and keeps it."""

import copy
import subprocess

import httpx

from tests.support.folder import Folder

START = ("run", "start", "--eval", "gate")


def test_pins_fit_the_metadata_and_are_shown(applied, stage):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], [*identity, "commit", "-q", "--allow-empty", "-m", "x"]):
        subprocess.run(["git", *words], cwd=applied.path, check=True)
    pins = applied.json(*START, "--label", "branch=main", "--label", "note=a=b")["pins"]
    metadata = stage.posts[0]["metadata"]
    assert len(metadata) <= 13  # the service adds three, and keeps 16
    assert all(len(key) <= 64 and len(value) <= 512 for key, value in metadata.items())
    azd = {"azd_eval": "gate", "azd_dataset": "golden", "azd_dataset_version": "1.0", "evaluation_level": "turn"}
    assert azd.items() <= metadata.items()
    assert pins["labels"] == {"branch": "main", "note": "a=b"}
    shown = applied.run("run", "show", "evalrun_1").out
    for fact in (
        "revision 1",
        "golden version 1.0, 3 rows",
        "clerk version 1",
        "tone version 1, judge judge (judge@local)",
    ):
        assert fact in shown
    assert len(pins["commit"]) == 40
    assert pins["commit"] in shown


def test_edits_that_were_never_applied_are_refused(applied, stage):
    applied.rows[0]["query"] = "Edited?"
    assert "rows of `golden` were never applied" in applied.save().run(*START, code=1).err
    applied.apply()
    applied.rubric["pass_threshold"] = 0.9
    assert applied.save().json(*START, code=1)["error"]["code"] == "not_applied"
    assert not stage.posts


def test_an_older_checkout_runs_its_own_versions(applied, stage):
    rows, rubric = copy.deepcopy((applied.rows, applied.rubric))
    applied.rows[0]["query"], applied.rubric["pass_threshold"] = "Edited?", 0.9
    applied.save().apply()
    newer = applied.json(*START)["pins"]
    applied.rows, applied.rubric = rows, rubric
    older = applied.save().json(*START)["pins"]
    versions = [
        (pins["dataset_version"], pins["revision"], pins["evaluators"][0]["version"]) for pins in (newer, older)
    ]
    assert versions == [("2.0", 2, "2"), ("1.0", 1, "1")]


def test_pins_outlive_apply_and_prune(applied, stage, portal):
    before = applied.json(*START, "--max-samples", 2)
    for edit in range(2):
        applied.rows[0]["query"], applied.rubric["pass_threshold"] = f"Edit {edit}?", edit / 2
        applied.save().apply()
    applied.apply("--prune")
    applied.config = {"datasets": [applied.dataset], "evals": [applied.words]}
    applied.save().apply("--prune")
    assert applied.json("run", "show", before["id"])["pins"] == before["pins"]
    assert portal.rows("golden", "1.0")[0]["query"] == "When do you open?"
    assert portal.versions("evaluator", "tone")[0]["definition"]["pass_threshold"] == 0.7


def test_the_list_spans_revisions_and_marks_changes(applied, service, stage):
    applied.run(*START, "--label", "branch=main")
    applied.rows[0]["query"] = "Edited?"
    applied.save().apply()
    applied.run(*START)
    applied.rubric["pass_threshold"] = 0.9
    applied.save().apply()
    applied.run(*START)
    upgraded = httpx.Response(200, json={"name": "judge", "modelName": "judge", "modelVersion": "2"})
    service.middleware.append(lambda sent, forward: upgraded if "/deployments/" in sent.url.path else forward(sent))
    applied.run(*START, "--agent-version", 2)

    def listed(*flags):
        return applied.json("run", "list", "--eval", "gate", *flags)

    assert [[change["detail"] for change in run["changes"]] for run in listed()["items"]] == [
        ["agent 1 -> 2", "judge judge@local -> judge@2"],
        ["tone 1 -> 2"],
        ["dataset 1.0 -> 2.0"],
        [],
    ]
    assert "dataset 1.0 -> 2.0" in applied.run("run", "list", "--eval", "gate").out
    page = listed("--limit", 3)
    assert (page["count"], page["total_count"], page["continuation_token"]) == (3, 4, "evalrun_2")
    for flags in (["--after", "evalrun_2"], ["--label", "branch=main"]):
        assert [run["id"] for run in listed(*flags)["items"]] == ["evalrun_1"]
    assert listed("--status", "failed,cancelled")["items"] == []


def test_an_adopted_eval_pins_the_versions_that_were_newest(shop, stage, portal):
    mapping = {"response": "{{item.query}}", "ground_truth": "{{item.ground_truth}}"}
    made = portal.azd_eval("words", {"name": "f1_score", "evaluator_name": "builtin.f1_score", "data_mapping": mapping})
    stage.add(made["id"], {"name": "by azd", "metadata": {"azd_eval": "words"}})
    shop.apply()
    run = shop.json("run", "start", "--eval", "words")
    newest = portal.versions("evaluator", "builtin.f1_score")[-1]["version"]
    assert (run["eval_id"], run["pins"]["evaluators"][0]["version"]) == (made["id"], newest)
    assert shop.json("run", "list", "--eval", "words")["count"] == 2


def test_runs_can_be_read_with_no_config(applied, service, stage, tmp_path):
    run = applied.json(*START)
    elsewhere = Folder(tmp_path / "elsewhere").on(service)
    assert elsewhere.json("run", "show", run["id"])["pins"] == run["pins"]
    assert elsewhere.json("run", "list", "--eval", "gate")["count"] == 1


def test_json_has_the_metadata_as_it_is_stored_and_the_facts_in_its_pins(example):
    example.apply()
    run = example.json("run", "start", "--eval", "support-offline")
    assert (run["pins"]["rows"], run["pins"]["revision"]) == (10, 1)
    assert run["pins"]["dataset_fingerprint"] in run["metadata"]["azeval_run"] and "azeval_rows" not in run["metadata"]
