"""A suggested command, pasted, does what it says and no more."""

import json
import shlex

from tests.support.folder import Folder
from tests.support.shop import CONFIG, ROWS, RUBRIC, Shop


def pasted(folder, suggestion, *more):
    return Folder(folder, endpoint=None).run(*shlex.split(suggestion)[1:], *more)


def test_it_reaches_the_same_project_and_settles_only_its_own_finding(tmp_path):
    shop = Shop(tmp_path / "shop")
    shop.endpoint = f"local:{tmp_path / 'the project'}"
    shop.apply()
    shop.run("dataset", "update", "golden", "--from-file", shop.write("theirs.jsonl", ROWS[:1]))
    shop.run("evaluator", "update", "tone", "--from-file", shop.write("theirs.json", RUBRIC | {"pass_threshold": 0.1}))
    dataset, evaluator = shop.json("drift", "-C", shop.path, code=2)["drift"]

    pasted(tmp_path, dataset["resolve"][1], "--auto-approve")
    assert shop.findings() == [("evaluator.tone", "foreign_version")]
    pasted(tmp_path, evaluator["resolve"][0])
    assert json.loads(shop.read("evals/tone.json"))["pass_threshold"] == 0.1

    saved = shop.run("plan", "--out", "plan.json", "--overwrite-drift").err
    assert str(tmp_path) not in shop.read("plan.json")
    pasted(shop.path, saved.rpartition("this plan: ")[2])
    assert shop.findings() == []


def test_a_saved_plan_holds_no_option_of_this_machine(applied, portal):
    portal.publish_rows("golden", "2.0", ROWS[:1])
    applied.run("plan", "--overwrite-drift", "--out", "plan.json", "-C", applied.path)
    assert json.loads(applied.read("plan.json"))["drift"][0]["resolve"][0] == "azeval pull dataset.golden"


def test_an_edit_under_a_fixed_version_is_not_told_to_be_discarded(shop):
    shop.dataset["version"] = "1.0"
    shop.save().apply()
    shop.rows.pop()
    (finding,) = shop.save().json("drift", code=2)["drift"]
    assert "Raise `version`" in finding["detail"]
    assert [shlex.split(words)[1] for words in finding["resolve"]] == ["apply"]


def test_a_plan_replaces_only_a_plan(shop):
    config = shop.read(CONFIG)
    assert shop.json("plan", "--out", CONFIG, code=1)["error"]["code"] == "file_exists"
    assert shop.read(CONFIG) == config
    shop.write("plan.json", "")
    for _ in range(2):
        shop.run("plan", "--out", "plan.json")


def test_a_new_eval_that_may_be_an_old_one_says_how_to_keep_its_runs(applied):
    applied.words["name"] = "overlap"
    applied.words["evaluators"][0]["initializationParameters"] = {"threshold": 0.9}
    assert "If this renames `words`, apply the new name alone" in applied.save().run("plan").out
    applied.write("azure.yaml", "name: store\n")
    assert "`shop` owns an eval of this name" in applied.run("plan").out
    assert "`previous_owners`" in applied.run("drift", code=2).out
