"""Every command acts on the config that is nearest, and on the preview that is selected."""

import shutil

import pytest

from tests.support.commands import every_command
from tests.support.monitors import Desk, polite
from tests.support.shop import CONFIG, Shop

LEFT_OUT = ("local", "azd")  # a server that never ends, and commands that start azd itself
RUBRIC = {"type": "rubric", "dimensions": [{"id": "kind", "description": "Is kind.", "weight": 5}]}


def attempts(words, command, main):
    """Command lines that aim at main's objects, with every flag that spares a question."""
    names = {param.name for param in command.params}
    target = {"dataset": "golden", "evaluator": "tone"}.get(words[0], "stored")
    if words[-1] == "create" and len(words) > 1:
        target = "another"
    values = {
        "name": [target],
        "reference": ["stored", main["eval"]],
        "run_id": [main["run"]],
        "runs": [main["run"]],
        "job_id": ["job-1"],
        "item": ["1"],
        "shell": ["bash"],
    }
    options = {
        "from_file": ["--from-file", "branch.jsonl" if words[0] == "dataset" else "branch.json"],
        "version": ["--version", "1.0" if words[0] == "dataset" else "1"],
    }
    line = [
        *words,
        *(f"--{name.replace('_', '-')}" for name in names & {"force", "auto_approve", "delete_runs", "prune"}),
    ]
    line += ["--dataset"] if words[0] == "job" else []
    line += [word for param in command.params if param.required for word in options.get(param.name, ())]
    positional = next((param.name for param in command.params if param.param_type_name == "argument"), None)
    for argument in values.get(positional, [None]):
        arguments = [*line, argument] if argument else line
        yield arguments
        if "eval_name" in names:
            yield from ([*arguments, "--eval", name] for name in ("stored", main["eval"]))


def test_with_a_preview_selected_no_command_changes_main(tmp_path, service, portal, monkeypatch):
    def state():
        evals = [item for item in portal.evals() if "@preview" not in item["metadata"]["azeval_owner"]]
        runs = [portal.call("GET", f"/openai/v1/evals/{item['id']}/runs")["data"] for item in evals]
        versions = [
            portal.versions(kind, name)
            for kind in ("dataset", "evaluator")
            for name in portal.names(kind)
            if "--pv-" not in name and not name.startswith("eval-data-")
        ]
        return evals, runs, versions, project.rules()

    project = Desk(tmp_path / "desk", service, "nightly")
    project.monitors["nightly"]["cron"] = "0 2 1 1 *"
    project.evals = {"stored": project.evals["stored"]}
    project.save().apply()
    run = project.json("run", "start", "--eval", "stored")
    main = {"eval": project.eval_id("stored"), "run": run["id"]}
    portal.publish_evaluator("tone", RUBRIC)
    project.write("branch.jsonl", [{"query": "New?", "response": "Yes."}])
    project.write("branch.json", RUBRIC | {"pass_threshold": 0.9})
    portal.publish_rows("golden", "2.0", [{"query": "Edited in the portal?", "response": "Yes."}])
    project.evals["stored"]["evaluators"] = [polite("Please")]
    before, changed_main = state(), []

    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    needs_apply = True
    for words, command in every_command():
        for arguments in attempts(words, command, main) if words[0] not in LEFT_OUT else ():
            if needs_apply:
                project.save().apply()
            service.requests.clear()
            project.run(*arguments, code=None)
            if (needs_apply := bool(service.writes)) and (now := state()) != before:
                changed_main.append(" ".join(arguments))
                before = now
    assert changed_main == []


def test_a_name_means_the_previews_copy_and_other_commands_name_the_preview(applied, portal, monkeypatch):
    applied.rows.pop()
    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    applied.save().apply()
    assert applied.json("show", "gate")["owner"] == "shop@preview:pr-1"
    assert applied.json("dataset", "show", "golden")["name"].startswith("golden--pv-pr-1")
    assert applied.json("dataset", "versions", "list", "golden")["items"][0]["matches_local"]
    assert applied.json("evaluator", "show", "tone")["name"] == "tone"  # it is shared with main
    assert "the preview `pr-1`" in applied.run("pull", code=1).err
    applied.run("delete", "gate", "--force")
    assert "The preview `pr-1` has no eval" in applied.run("delete", "gate", "--force", code=1).err
    assert [item["metadata"]["azeval_owner"] for item in portal.evals() if "gate" in item["name"]] == ["shop"]


@pytest.mark.parametrize("folder", ["agents/billing", "agents/billing/evals", "agents/billing/src"])
def test_in_a_monorepo_the_nearest_config_counts(applied, portal, folder):
    config = {"evals": [applied.live | {"name": "billing", "evaluators": [polite()]}]}
    applied.write(f"agents/billing/{CONFIG}", config)
    applied.write("agents/billing/src/main.py", "")
    applied.apply("--path", "agents/billing")
    shown = applied.run("-C", folder, "destroy", "--auto-approve", "--delete-runs").out
    assert f"Config: agents/billing/{CONFIG}  Owner: shop:agents/billing/{CONFIG}" in shown
    assert sorted(item["name"] for item in portal.evals()) == ["gate", "live", "words"]


def test_settings_whose_config_is_gone_still_say_whose_folder_it_is(applied):
    applied.write("agents/billing/evals/azeval.yaml", "owner: billing\n")
    plan = applied.json("-C", "agents/billing", "destroy", "--auto-approve")
    assert (plan["owner"], plan["changes"]) == ("billing", [])


def test_two_services_in_one_file_have_their_own_owners_and_keep_their_objects(tmp_path, service, portal):
    def services(*keys):
        evals = {key: [project.live | {"name": key, "evaluators": [polite(key)]}] for key in keys}
        declared = {key: {"host": "azure.ai.eval", "evals": evals[key]} for key in keys}
        project.write("azure.yaml", {"name": "shop", "services": declared})

    project = Shop(tmp_path / "shop").on(service)
    shutil.rmtree(project.path / "evals")
    services("first")
    project.apply()
    services("first", "second")
    assert project.json("plan", "--path", "azure.yaml", code=1)["error"]["code"] == "ambiguous_config"
    assert project.apply("--path", "second", "--prune")["owner"] == "shop:second"
    assert project.pending("--path", "first") == {"eval.first": "update"}
    project.apply("--path", "first", "--prune")
    services("second")
    assert project.pending("--prune") == {"eval.second": "update"}
    assert len(portal.evals()) == 2


@pytest.mark.parametrize("second", ["inline", "beside"])
def test_a_second_service_never_prunes_the_first_ones_objects_nor_reads_its_settings(shop, portal, second):
    services = {"first": {"host": "azure.ai.eval", "$ref": "evals/azure.eval.yaml"}}
    settings = {"owner": "team"} if second == "beside" else {}
    shop.write("evals/azeval.yaml", settings | {"evals": {"gate": {"fail_on": ["any-failure"]}}})
    shop.write("azure.yaml", {"name": "shop", "services": services})
    shop.apply()

    declared = {"evals": [shop.live | {"name": "other", "evaluators": [polite("other")]}]}
    shop.write("evals/other.yaml", declared)
    services["second"] = {"host": "azure.ai.eval"} | (declared if second == "inline" else {"$ref": "evals/other.yaml"})
    shop.write("azure.yaml", {"name": "shop", "services": services})
    owners = {shop.apply("--path", key, "--prune")["owner"] for key in ("second", "first")}
    assert (len(owners), len(portal.evals())) == (2, 4)
    assert [shop.pending("--path", key, "--prune") for key in services] == [{}, {}]
    shop.run("init", "--path", "second", "--target", "bot", "--source", "traces", "--judge-model", "chat")


def test_destroy_says_what_stays_and_how_to_remove_it(desk, portal):
    project = desk()
    project.apply()
    project.run("run", "start", "--eval", "stored")
    project.apply("--preview", "pr-1")
    shown = project.run("destroy", "--auto-approve").out
    assert "destroy --preview pr-1" in shown
    assert "destroy --delete-runs" in shown.partition("Kept, for the reasons")[2]
    assert "Destroy complete: 2 deleted, 3 kept." in shown
    assert "Plan: 0 to delete, 3 to keep." in project.run("destroy", "--auto-approve").out


def test_the_config_that_a_hook_deploys_needs_no_path(project):
    project.write("rows.jsonl", [{"query": "Open?", "response": "Yes."}])
    flags = ("--dataset", "rows.jsonl", "--no-prompt")
    project.run("init", "--path", "quality", *flags)
    assert project.json("plan")["config"] == "quality/azure.eval.yaml"
    project.run("init", "--path", "safety", *flags)
    assert "deploys several configs" in project.run("plan", code=1).err
    assert project.json("-C", "safety", "validate")["config"] == "safety/azure.eval.yaml"


def test_destroy_takes_no_config_that_was_not_meant(applied, portal):
    applied.write("agents/billing/app.py", "")
    assert CONFIG in applied.run("-C", "agents/billing", "destroy", "--auto-approve", code=1).err
    assert "There is no evls/" in applied.run("destroy", "--path", "evls", "--auto-approve", code=1).err
    assert len(portal.evals()) == 3
    applied.run("-C", "evals", "destroy", "--auto-approve")
    assert portal.evals() == []
