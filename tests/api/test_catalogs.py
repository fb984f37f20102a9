import json

import httpx
import pytest

from azeval.reconciler.authoring.downloads import safe_file_name
from tests.support.monitors import refusing, their_rule
from tests.support.shop import ADDRESSES, ROWS, RUBRIC, with_runs


@pytest.fixture
def revised(applied, service, portal):
    """Two versions of everything, and one run on the first."""
    (first,) = portal.evals("gate")
    applied.rows.pop()
    applied.rubric["pass_threshold"] = 0.9
    service.advance(5)
    applied.save().apply()
    pins = {"azd_dataset": "golden", "azd_dataset_version": "1.0"}
    with_runs(service, {first["id"]: [{"id": "evalrun_1", "metadata": pins}]})
    applied.first = first["id"]
    return applied


def test_evals_are_listed_in_pages_and_a_name_means_the_current_revision(revised):
    page = revised.json("list", "--name", "GAT", "--limit", "1")
    rest = revised.json("list", "--name", "GAT", "--after", page["continuation_token"])
    assert (page["total_count"], page["items"][0]["current"], rest["continuation_token"]) == (2, True, None)
    assert revised.json("show", "gate") == page["items"][0]
    assert revised.json("show", revised.first) == rest["items"][0]
    assert "Did you mean `gate`?" in revised.run("show", "gale", code=1).err


def test_deleting_an_eval_says_which_runs_it_takes(revised, service, portal):
    service.requests.clear()
    assert revised.json("delete", "gate", "--force", code=1)["error"]["code"] == "ambiguous_eval"
    unattended = revised.run("delete", revised.first, code=1)
    assert ("also deletes its 1 run: evalrun_1" in unattended.err, "--force" in unattended.err) == (True, True)
    assert service.writes == []
    assert revised.json("delete", "gate", "--all-revisions", "--force")["runs_deleted"] == 1
    assert portal.evals("gate") == []


@pytest.mark.parametrize(("kind", "name", "old"), [("dataset", "golden", "1.0"), ("evaluator", "tone", "1")])
def test_versions_show_the_local_match_and_the_runs_that_pin_each(revised, portal, kind, name, old):
    listed = revised.json(kind, "versions", "list", name)["items"]
    assert [(item["matches_local"], item["runs"]) for item in listed] == [(True, []), (False, ["evalrun_1"])]
    assert "is pinned by 1 run: evalrun_1" in revised.run(kind, "delete", name, "--version", old, code=1).err
    assert "--version is empty" in revised.run(kind, "delete", name, "--version", "", "--force", code=1).err
    assert len(portal.versions(kind, name)) == 2
    assert revised.json(kind, "delete", name, "--version", old, "--force")["runs_stranded"] == ["evalrun_1"]
    assert "has no version" in revised.run(kind, "delete", name, "--version", old, "--force", code=1).err
    revised.write("evals/azure.eval.yaml", "broken: [")
    assert [item["matches_local"] for item in revised.json(kind, "versions", "list", name)["items"]] == [None]


def test_a_dataset_is_published_only_when_its_rows_change(folder, service, portal):
    service.configure(lag_ms=1500)
    folder.on(service).write("data/rows.jsonl", ROWS)
    folder.write("same.json", json.dumps(ROWS))
    folder.write("other.csv", "\ufeffquery\r\nOpen?\r\n")
    assert "Use `azeval dataset create" in folder.run("dataset", "update", "rows", "--from-file", "data", code=1).err
    assert folder.json("dataset", "create", "rows", "--from-file", "data")["version"] == "1.0"
    assert "already exists" in folder.run("dataset", "create", "rows", "--from-file", "data", code=1).err
    assert folder.json("dataset", "update", "rows", "--from-file", "same.json")["status"] == "unchanged"
    update = ("dataset", "update", "rows", "--from-file", "other.csv")
    assert "never replaced" in folder.run(*update, "--version", "1.0", code=1).err
    assert folder.json(*update)["tags"] == {}
    assert (portal.rows("rows", "1.0"), portal.rows("rows", "2.0")) == (ROWS, [{"query": "Open?"}])

    assert folder.json("dataset", "download", "rows")["path"] == "rows-2.0.jsonl"
    assert folder.read("rows-2.0.jsonl") == '{"query": "Open?"}\n'
    assert "--force" in folder.run("dataset", "download", "rows", code=1).err
    assert "Did you mean `rows`?" in folder.run("dataset", "show", "rowz", code=1).err


@pytest.mark.parametrize(
    "definition",
    [
        RUBRIC | {"house_style": "terse"},
        {"type": "rubric", "scoring": {"mode": "boolean"}, "dimensions": [{"id": "a", "description": "é"}]},
        {
            "type": "code",
            "code_text": "def grade(sample, item):\n    return 1\n",
            "metrics": {"m": {"type": "boolean"}},
        },
    ],
)
def test_a_downloaded_evaluator_is_the_same_evaluator(folder, service, portal, definition):
    portal.publish_evaluator("theirs", definition, display_name="Theirs")
    folder.on(service).run("evaluator", "download", "theirs", "--output-file", "it.json")
    assert json.loads(folder.read("it.json"))["definition"].items() >= definition.items()
    assert folder.json("evaluator", "update", "theirs", "--from-file", "it.json")["status"] == "unchanged"
    folder.edit("it.json", '"Theirs"', '"Renamed"')
    assert folder.json("evaluator", "update", "theirs", "--from-file", "it.json")["status"] == "updated"
    assert [item["display_name"] for item in portal.versions("evaluator", "theirs")] == ["Renamed"]


def test_publishing_by_hand_writes_no_owner_and_warns_of_a_declared_name(applied):
    applied.write("new.json", RUBRIC | {"extra": 1})
    result = applied.json("evaluator", "update", "tone", "--from-file", "new.json")
    assert (result["version"], "azeval_owner" in result["metadata"]) == ("2", False)
    assert "The config declares `tone`" in result["warnings"][0]
    assert applied.run("plan", code=1)
    assert applied.json("evaluator", "update", "tone", "--from-file", "evals/tone.json")["version"] == "3"


def test_lists_filter_by_tag_and_show_builtins(applied):
    def names(*words):
        return [item["name"] for item in applied.json(*words)["items"]]

    assert (names("dataset", "list", "--tag", "team=front"), names("dataset", "list", "--tag", "team=x")) == (
        ["golden"],
        [],
    )
    assert names("evaluator", "list") == ["tone"]
    assert {"builtin.coherence", "builtin.violence"} <= set(names("evaluator", "list", "--builtin"))
    assert "deployment_name (required)" in applied.run("evaluator", "show", "builtin.coherence").out
    assert "Did you mean `builtin.coherence`?" in applied.run("evaluator", "show", "coherence", code=1).err
    assert "read-only" in applied.run("evaluator", "delete", "builtin.coherence", "--version", "1", code=1).err


def test_remote_names_become_distinct_harmless_file_names():
    names = ["golden-1.0", "../../x", "..", "a/b", "a\\b", "a-b", "CON", "nul.txt", "x" * 300, "x" * 301, ""]
    files = [safe_file_name(name, ".json") for name in names]
    assert (files[0], len(set(files))) == ("golden-1.0.json", len(names))
    for file in files:
        assert not set(file) & set("/\\") and len(file) < 140 and not file.lower().startswith((".", "con.", "nul."))


def test_deleting_a_job_asks_when_runs_pin_its_dataset(revised, service):
    job = {"id": "datagen-1", "status": "completed", "result": {"outputs": [{"name": "golden", "version": "1.0"}]}}
    service.middleware.append(
        lambda request, forward: httpx.Response(200, json=job) if "datagen-1" in request.url.path else forward(request)
    )
    service.requests.clear()
    assert "is pinned by 1 run: evalrun_1" in revised.run("job", "delete", "datagen-1", "--dataset", code=1).err
    assert service.writes == []


@pytest.mark.parametrize(
    "words",
    [
        ["delete", "gate", "--all-revisions"],
        ["dataset", "delete", "golden", "--version", "1.0"],
        ["evaluator", "delete", "tone", "--version", "1"],
        ["job", "delete", "datagen-1", "--dataset"],
    ],
)
def test_declining_a_delete_exits_1(revised, service, monkeypatch, words):
    job = {"id": "datagen-1", "status": "completed", "result": {"outputs": [{"name": "golden", "version": "1.0"}]}}
    service.middleware.append(
        lambda request, forward: httpx.Response(200, json=job) if "datagen-1" in request.url.path else forward(request)
    )
    monkeypatch.setattr("azeval.reconciler.cli.session.CliSession.confirm", lambda *_: False)
    service.requests.clear()
    assert (revised.json(*words, code=1)["error"]["code"], service.writes) == ("declined", [])


def test_the_services_copies_of_inline_rows_are_listed_only_on_request(applied, portal):
    portal.publish_rows("eval-data-2026-12-01_101500_UTC", "1", ROWS)
    listed = applied.run("dataset", "list").out
    assert ("2026-12-01" in listed, "Not shown: 1 that only hold" in listed) == (False, True)
    assert applied.json("dataset", "list", "--internal")["count"] == 2


def test_a_previews_objects_are_listed_and_imported_only_on_request(applied, folder, service):
    applied.rows.pop()
    applied.rubric["pass_threshold"] = 0.9
    applied.save().apply("--preview", "pr-7")
    for words, ours in ((["list"], 3), (["dataset", "list"], 1), (["evaluator", "list"], 1)):
        assert (applied.json(*words)["count"], applied.json(*words, "--previews")["count"]) == (ours, 2 * ours)
        assert f"Not shown: {ours} of previews" in applied.run(*words).out

    imported = {item["address"]: item["source"] for item in folder.on(service).json("import")["imported"]}
    assert (sorted(imported), imported["eval.gate"]) == (sorted(ADDRESSES), applied.json("show", "gate")["id"])
    (copy,) = [item["name"] for item in applied.json("list", "--previews", "--name", "gate--")["items"]]
    assert [item["address"].partition("--pv-")[0] for item in folder.json("import", copy)["imported"]] == ADDRESSES[:3]
    assert folder.json("validate")["valid"]


@pytest.mark.parametrize("kind", ["eval", "dataset", "evaluator"])
def test_what_a_rule_needs_is_kept_even_with_force(revised, service, monkeypatch, kind):
    words = {
        "eval": ["delete", revised.first],
        "dataset": ["dataset", "delete", "golden", "--version", "1.0"],
        "evaluator": ["evaluator", "delete", "tone", "--version", "1"],
    }[kind]
    service.requests.clear()
    with monkeypatch.context() as patch:  # the rule appears while the question is open
        patch.setattr(
            "azeval.reconciler.cli.session.CliSession.confirm",
            lambda *_: their_rule(service, "theirs", revised.first, "1.0"),
        )
        assert "The rule `theirs` needs" in revised.run(*words, code=1).err
    assert revised.json(*words, "--force", code=1)["error"]["code"] == "in_use"
    for status in (503, 403):
        service.middleware.insert(0, refusing(status, "evaluationrules", "schedules"))
        assert "could not be read" in revised.run(*words, "--force", code=1).err
    assert service.writes == []
