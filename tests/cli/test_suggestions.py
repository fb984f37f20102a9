"""A suggested command, pasted, does what it says and no more."""

import json
import re
import shlex

import pytest

from azeval.reconciler.core.suggestions import Invocation, command
from tests.support.folder import Folder
from tests.support.review import rendered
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


SUGGESTED = re.compile(r"azeval (?:apply|create|delete|init|list|plan|pull|run|validate)\b[^`\"\n]*")


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_every_format_repeats_the_options(applied, portal, output):
    applied.write(".azure/prod/.env", "")
    options = ["-C", str(applied.path), "--path", "evals", "-e", "prod"]
    portal.publish_rows("golden", "2.0", ROWS[:1])
    applied.config["evals"].remove(applied.words)
    applied.save()
    for arguments in (["drift"], ["plan"], ["apply", "--auto-approve"], ["run", "show", "--eval", "gate"]):
        printed = applied.run(*arguments, *options, "-o", output, code=None).text
        suggested = SUGGESTED.findall(printed)
        assert suggested, arguments
        for suggestion in suggested:
            assert shlex.split(suggestion)[-8:] == [*options, "--project-endpoint", applied.endpoint], printed


def test_an_option_stays_text_in_markdown(applied, portal):
    applied.write(".azure/a|b `c` <i>/.env", "")
    applied.config["evals"].remove(applied.words)
    page = rendered(applied.save().run("plan", "-e", "a|b `c` <i>", "-o", "markdown").out)
    assert "azeval plan --prune -e 'a|b `c` <i>'" in page.text and "i" not in page.tags


def test_only_commands_that_take_a_preview_repeat_it(shop, monkeypatch):
    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    assert "--preview pr-1`" in shop.json("run", "start", "--eval", "words", code=1)["error"]["suggestion"]
    (shop.path / CONFIG).unlink()
    suggestion = shop.json("plan", code=1)["error"]["suggestion"]
    assert "`azeval init --project-endpoint" in suggestion and "--preview" not in suggestion


def test_an_invalid_endpoints_secret_is_not_repeated(folder):
    folder.endpoint = "https://me:hunter2@example.invalid/?sig=hunter2"
    assert "hunter2" not in folder.run("plan", code=1).text


def test_a_served_endpoints_secret_is_not_repeated(folder):
    folder.endpoint = f"http://127.0.0.1:9/api/projects/local-{'5ec2e7' * 5}00"
    said = folder.run("plan", code=1).text
    assert "--project-endpoint http://127.0.0.1:9/api/projects/local-...`" in said and "5ec2e7" not in said


def test_a_row_that_holds_a_command_is_printed_as_it_is(folder):
    def write(*answers):
        rows = [
            {"id": str(n), "query": text, "response": text, "ground_truth": "x", "fix": text, "error": {"fix": text}}
            for n, text in enumerate(answers)
        ]
        folder.write("evals/rows.jsonl", rows)

    evals = [{"name": "docs", "dataset": "rows", "evaluators": [{"evaluator": "builtin.f1_score"}]}]
    folder.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.jsonl"}], "evals": evals})
    write("azeval drift", "Run `azeval drift`.")
    folder.apply()
    printed = [folder.run("run", "start").text]
    printed += [folder.run("run", "show", "-o", output).text for output in ("json", "markdown")]
    printed += [folder.run("run", "output", "list", "-o", output).text for output in ("text", "json")]
    write("Then: azeval drift", "azeval drift")
    printed += [folder.run("plan", "-o", output).text for output in ("text", "json", "markdown")]
    assert all("azeval drift" in text and "azeval drift --" not in text for text in printed)


def test_a_suggestion_starts_with_the_name_that_the_program_was_started_by():
    invocation = Invocation("azd ai eval", lambda words: {"-e": "prod env"})
    assert invocation.complete(command("apply", "a b.json")) == "azd ai eval apply 'a b.json' -e 'prod env'"
    sentence = f"azeval kept `tone`. Run `{command('plan', '-e', 'dev')}`."
    assert invocation.complete_sentence(sentence) == "azeval kept `tone`. Run `azd ai eval plan -e dev`."
    assert invocation.complete_sentence("To wait: azeval run show") == "To wait: azd ai eval run show -e 'prod env'"
    assert invocation.complete_sentence("Note: azeval keeps it.") == "Note: azeval keeps it."
