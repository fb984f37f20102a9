"""What rules keep alive, whoever made them, and projects that refuse their routes."""

import httpx
import pytest

from tests.support.monitors import MONITORS, polite, refusing, their_rule

ROUTES = ("evaluationrules", "schedules")


def undeclare_stored(project):
    del project.evals["stored"]
    project.datasets = []
    return project.save()


def kept(plan):
    return {item["address"]: item["detail"] for item in plan["notices"] if item["notice"] == "kept"}


def test_a_rule_is_gone_before_what_it_names(desk, service):
    project = desk("nightly", provisioning_ms=11_000)
    project.apply()

    def watch(request, forward):
        if request.method == "DELETE" and "/evaluationrules/" not in request.url.path:
            assert project.rules() == {}
        return forward(request)

    service.middleware.append(watch)
    project.monitors = {}
    deleted = undeclare_stored(project).apply("--prune")["changes"]
    assert [item["address"] for item in deleted if item["action"] == "delete"] == [
        "monitor.nightly",
        "eval.stored",
        "dataset.golden",
    ]


def test_what_a_monitor_leaves_is_pruned_in_the_same_apply_unless_the_write_fails(desk, service, portal):
    project = desk("nightly")
    project.apply()
    project.datasets = [{"name": "silver", "file": "golden.jsonl"}]
    del project.evals["stored"]
    project.evals["fresh"] = {"dataset": "silver", "evaluators": [polite("Please")]}
    project.monitors["nightly"]["eval"] = "fresh"
    assert "names it" in kept(project.save().json("plan", "--prune", "--target", "eval.stored"))["eval.stored"]
    service.middleware.append(refusing(400, "evaluationrules", method="PUT"))
    project.apply("--prune", code=1)
    assert (portal.names("dataset"), len(portal.evals("stored"))) == (["golden", "silver"], 1)
    service.middleware.clear()
    project.apply("--prune")
    assert (portal.names("dataset"), portal.evals("stored")) == (["silver"], [])


@pytest.mark.parametrize("command", [("apply", "--prune"), ("destroy", "--delete-runs")])
def test_someone_elses_rule_keeps_its_eval_and_its_dataset(desk, service, portal, command):
    project = desk()
    project.apply()
    their_rule(service, "theirs", project.eval_id("stored"), "1.0")
    reasons = kept(undeclare_stored(project).json(*command, "--auto-approve"))
    assert all("the rule `theirs` names it" in reasons[address] for address in ("eval.stored", "dataset.golden"))
    assert (portal.names("dataset"), len(portal.evals("stored")), list(project.rules())) == (["golden"], 1, ["theirs"])


def test_a_schedule_that_is_no_rule_keeps_its_eval_too(desk, service):
    project = desk()
    project.apply()
    task = {"type": "Evaluation", "evalId": project.eval_id("stored"), "evalRun": {"data_source": None}}

    def schedules(request, forward):
        is_list = request.url.path.endswith("/schedules")
        return httpx.Response(200, json={"value": [{"id": "red", "task": task}]}) if is_list else forward(request)

    service.middleware.append(schedules)
    project.monitors["watch"] = {"eval": "live", "every": "1h", "id": "red"}
    assert "is not an evaluation rule" in project.save().run("plan", code=1).text
    project.monitors = {}
    assert "`red`" in kept(undeclare_stored(project).json("plan", "--prune"))["eval.stored"]


def test_a_rule_that_appears_after_the_plan_stops_the_delete(desk, service, portal):
    project = desk()
    project.apply()
    eval_id = project.eval_id("stored")
    undeclare_stored(project).run("plan", "--prune", "--out", "plan.json")
    their_rule(service, "late", eval_id, "1.0")
    project.run("apply", "plan.json", code=1)
    assert (portal.names("dataset"), len(portal.evals("stored"))) == (["golden"], 1)


def test_a_copy_of_our_rule_is_not_ours(desk, service):
    project = desk("nightly")
    project.apply()
    service.call("PUT", "/evaluationrules/copy", project.rules()["nightly"] | {"displayName": "copy"})
    project.monitors = {}
    project.save().apply("--prune")
    assert list(project.rules()) == ["copy"]


def test_an_empty_section_prunes_nothing(desk):
    project = desk("nightly")
    project.apply()
    project.write("evals/azeval.yaml", "owner: desk\nmonitors:\n")
    assert project.json("plan", "--prune", code=1)["error"]["code"] == "empty_config"
    project.write("evals/azeval.yaml", "owner: desk\nmonitors: []\n")
    assert project.pending("--prune") == {"monitor.nightly": "delete"}


def test_the_plan_warns_of_rules_that_it_leaves_behind(desk, service):
    def left(*arguments):
        notices = project.json("plan", *arguments)["notices"]
        return [(item["address"], item["detail"]) for item in notices if item["notice"] == "rule_left_behind"]

    project = desk("nightly")
    project.apply()
    their_rule(service, "theirs", project.eval_id("stored"), "1.0")
    assert left() == []
    project.rows.pop()
    project.evals["stored"]["evaluators"] = [polite("Please")]
    project.save()
    (dataset, on_version), (watched, on_revision) = left()
    assert (dataset, watched) == ("dataset.golden", "eval.stored")
    assert "`theirs` is not declared here, and stays on version 1.0, not version 2.0" in on_version
    assert "stays on revision 1" in on_revision
    assert any("monitor.nightly is not among the targets" in text for _, text in left("--target", "dataset.golden"))


def broken_next_link(request, forward):
    if request.url.path.endswith("/evaluationrules"):
        is_first = "page" not in request.url.params
        page = {"value": [], "nextLink": str(request.url.copy_add_param("page", "2"))}
        return httpx.Response(200, json=page) if is_first else httpx.Response(404)
    return forward(request)


UNREADABLE = [*(refusing(status, "evaluationrules") for status in (400, 401, 403, 500)), broken_next_link]
DELETES = [
    ("apply", "--prune", "--auto-approve"),
    ("destroy", "--delete-runs", "--auto-approve"),
    ("destroy", "--preview", "pr-1", "--auto-approve"),
    ("delete", "stored", "--force"),
    ("dataset", "delete", "golden", "--version", "1.0", "--force"),
]


def test_nothing_is_deleted_while_a_list_of_rules_cannot_be_read(desk, service):
    project = desk()
    project.apply()
    project.apply("--preview", "pr-1")
    their_rule(service, "theirs", project.eval_id("stored"), "1.0")
    undeclare_stored(project)
    service.requests.clear()
    for middleware in (*UNREADABLE, refusing(403, "schedules")):
        service.middleware[:] = [middleware]
        for words in DELETES:
            assert "rules could not be read" in project.run(*words, code=1).err
    assert service.writes == []


@pytest.mark.parametrize("monitors", [{"nightly": MONITORS["nightly"] | {"enabled": False}}, {}], ids=["off", "gone"])
def test_a_rule_that_cannot_be_read_is_not_taken_to_be_off(desk, service, monitors):
    project = desk("nightly")
    project.apply()
    project.monitors = monitors
    project.save()
    for middleware in UNREADABLE:
        service.middleware[:] = [middleware]
        for words in (("apply", "--auto-approve"), ("plan",), ("drift",)):
            assert "rules could not be read" in project.run(*words, code=1).err


def test_files_that_lost_their_monitors_key_need_the_rules_too(applied, service):
    for middleware in [*zip(UNREADABLE), (refusing(404, "evaluationrules"), refusing(500, "schedules"))]:
        service.middleware[:] = middleware
        assert "rules could not be read" in applied.run("apply", "--auto-approve", code=1).err


def test_a_project_without_the_routes_has_no_rules(desk, service, portal):
    project = desk()
    project.monitors["traffic"] = MONITORS["traffic"] | {"enabled": False}
    service.middleware.append(refusing(404, *ROUTES))
    project.save().apply()
    undeclare_stored(project).apply("--prune")
    assert portal.names("dataset") == []
    project.monitors["traffic"]["enabled"] = True
    assert "does not serve evaluation rules" in project.save().run("plan", code=1).text


def test_settings_that_were_emptied_prune_no_monitor(desk):
    project = desk("nightly")
    project.write("azure.yaml", "name: desk\n")
    project.apply()
    project.write("evals/azeval.yaml", "")
    assert project.apply("--prune", code=1)["error"]["code"] == "empty_config"
    (project.path / "evals" / "azeval.yaml").unlink()
    assert project.apply("--prune", code=1)["error"]["code"] == "empty_config"
    assert len(project.rules()) == 1
    project.write("evals/azeval.yaml", "monitors: {}\n")
    project.apply("--prune")
    assert project.rules() == {}
