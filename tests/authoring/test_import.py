import pytest

from tests.support.monitors import Desk, polite, their_rule
from tests.support.projects import parsed
from tests.support.shop import CONFIG, judged

CODE = "def grade(sample, item):\n    return 1.0\n"
LONG = "r" * 32
PROMPT = "---\nscale: 1-10\nthreshold: 7\n---\nIs {{response}} polite?\n"


def evaluator_files(folder):
    return sorted(path.name for path in (folder.path / "evals" / "evaluators").iterdir())


def test_code_and_prompts_come_back_as_the_files_that_they_were(shop, folder, service):
    shop.write("evals/facts.py", CODE)
    shop.write("evals/polite.md", PROMPT)
    shop.config["evaluators"] += [{"name": "facts", "source": "facts.py"}, {"name": "polite", "source": "polite.md"}]
    shop.gate["evaluators"] += [{"evaluator": "facts"}, judged("polite")]
    shop.save().apply()
    folder.on(service).write("azure.yaml", shop.read("azure.yaml"))
    assert {item["status"] for item in folder.json("import")["imported"]} == {"imported"}
    assert evaluator_files(folder) == ["facts.py", "polite.md", "tone.json"]
    assert (folder.read("evals/evaluators/facts.py"), folder.read("evals/evaluators/polite.md")) == (CODE, PROMPT)
    assert set(folder.pending().values()) <= {"update"}


@pytest.mark.parametrize(
    ("definition", "files"),
    [
        ({"type": "code", "code_text": CODE.replace("\n", "\r\n") + "# ${HOME}"}, ["theirs.json", "theirs.py"]),
        ({"type": "prompt", "prompt_text": "Rate {{response}}."}, ["theirs.json", "theirs.md"]),
        ({"type": "prompt", "prompt_text": "---\nname: x\n---\nRate {{response}}."}, ["theirs.json"]),
        ({"type": "code", "code_text": "def grade(sample, item) oops"}, ["theirs.json"]),
    ],
)
def test_an_evaluator_from_the_portal_is_imported_unchanged(folder, service, portal, definition, files):
    portal.publish_evaluator("theirs", definition | {"metrics": {"mine": {"type": "boolean"}}})
    folder.on(service).run("import")
    assert (evaluator_files(folder), parsed(folder, CONFIG)["evaluators"][0]["source"]) == (
        files,
        "./evaluators/theirs.json",
    )
    folder.apply()
    assert len(portal.versions("evaluator", "theirs")) == 1


@pytest.mark.parametrize(("name", "text"), [("facts.py", CODE), ("polite.md", PROMPT), ("polite.prompty", PROMPT)])
def test_init_create_update_and_pull_take_the_same_files(project, service, name, text):
    project.on(service).write(name, text)
    stem = name.partition(".")[0]
    result = project.json("init", "--source", "traces", "--evaluator", name)
    assert (result["evaluators"], result["judgeModel"] is None) == ([stem], name.endswith(".py"))
    assert project.json("evaluator", "create", stem, "--from-file", name)["version"] == "1"
    project.apply()
    project.write(f"other/{name}", edited := text.replace("1.0", "0.0").replace("polite?", "kind?"))
    assert project.json("evaluator", "update", stem, "--from-file", f"other/{name}")["version"] == "2"
    assert [item["file"] for item in project.json("pull")["pulled"]] == [name]
    assert project.read(name) == edited


@pytest.fixture
def desk(tmp_path, service):
    desk = Desk(tmp_path / "desk", service, "nightly", "traffic", "sampled")
    desk.apply()
    return desk


def test_our_own_monitors_are_imported_and_never_written(desk, folder, service):
    folder.on(service).write("evals/azeval.yaml", "owner: desk  # kept\n")
    assert {(item["status"], *item["notes"]) for item in folder.json("import")["imported"]} == {("imported",)}
    assert parsed(folder, "evals/azeval.yaml")["monitors"] == desk.monitors
    assert (folder.pending(), "# kept" in folder.read("evals/azeval.yaml")) == ({}, True)
    assert {item["status"] for item in folder.json("import")["imported"]} == {"already_declared"}


def test_other_peoples_rules_are_imported_or_explained(desk, folder, service):
    their_rule(service, f"{LONG}-a", desk.eval_id("stored"), "1.0")
    their_rule(service, f"{LONG}-b", desk.eval_id("stored"), "1.0")
    their_rule(service, "old", desk.eval_id("live"))
    desk.evals["live"]["evaluators"] = [polite("thanks")]
    desk.save().apply()
    found = {item["address"]: item for item in folder.on(service).json("import")["imported"]}
    names = [LONG, f"{LONG[:28]}-2"]
    assert [found[f"monitor.{name}"]["source"] for name in names] == [f"{LONG}-a", f"{LONG}-b"]
    assert "no eval's current revision" in found["monitor.old"]["notes"][0]
    assert "another owner" in found["monitor.nightly"]["notes"][0]
    assert "set it as `owner`" in found["eval.stored"]["notes"][0]
    assert (list(parsed(folder, "evals/azeval.yaml")["monitors"]), folder.pending()) == (
        names,
        {},
    )


def test_a_scripts_eval_takes_its_source_from_its_rule(folder, service):
    criteria = [{"type": "azure_ai_evaluator", "name": "violence", "evaluator_name": "builtin.violence"}]
    ids = {}
    for scenario in ("responses", "traces"):
        config = {"type": "azure_ai_source", "scenario": scenario}
        if scenario == "traces":
            criteria[0]["data_mapping"] = {"query": "{{item.query}}", "response": "{{item.response}}"}
        body = {"name": scenario, "data_source_config": config, "testing_criteria": criteria}
        ids[scenario] = service.call("POST", "/openai/v1/evals", body)["id"]
    action = {"type": "continuousEvaluation", "evalId": ids["responses"], "samplingRate": 10}
    rule = {"enabled": True, "eventType": "responseCompleted", "filter": {"agentName": "clerk"}, "action": action}
    service.call("PUT", "/evaluationrules/live", rule)
    their_rule(service, "hourly", ids["traces"])

    assert [item["address"] for item in folder.on(service).json("import", "live")["imported"]] == [
        "eval.responses",
        "monitor.live",
    ]
    assert parsed(folder)["evals"][0]["source"] == {"type": "responses", "agentName": "clerk"}
    assert "monitor.live" not in folder.pending()
    assert "`max_traces`, which can start a billed run" in folder.run("import", "monitor.hourly").out
    assert folder.pending()["monitor.hourly"] == "update"
