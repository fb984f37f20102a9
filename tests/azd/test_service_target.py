"""The extension's process, against a stand-in for azd."""

import pytest
from google.protobuf.struct_pb2 import Struct

from tests.support import azd_host
from tests.support.azd_host import DEPLOY, ERROR, PREVIEW, Host, text, values
from tests.support.folder import Folder
from tests.support.projects import CONFIG, ROWS
from tests.support.real_azd import add_environment

REQUIRED = {"requiredVersions": {"extensions": {"azeval": "latest"}}}


def declarations(name):
    entry = {"name": name, "dataset": f"{name}-rows", "evaluators": [{"evaluator": "builtin.f1_score"}]}
    return {"datasets": [{"name": f"{name}-rows", "file": "./rows.jsonl"}], "evals": [entry]}


@pytest.fixture
def shop(tmp_path):
    """The service `checks`, and two environments of which `dev` is the default."""
    folder = Folder(tmp_path / "shop", endpoint=None)
    service = {"host": "azure.ai.eval", "$ref": f"./{CONFIG}"}
    folder.write("azure.yaml", {"name": "shop", "services": {"checks": service}} | REQUIRED)
    folder.write(CONFIG, declarations("gate"))
    for place in ("rows.jsonl", "evals/rows.jsonl"):
        folder.write(place, [row | {"response": "At nine."} for row in ROWS])
    for name in ("prod", "dev"):
        add_environment(folder, name, f"local:{tmp_path / name}")
    return folder


def note_of(reply):
    assert not values(reply, ERROR), text(reply, ERROR, 2)
    (artifact,) = values(reply, 13, 1, 1)
    assert (values(artifact, 1), values(artifact, 3), bool(text(artifact, 2))) == ([5], [2], True)
    return {text(pair, 1): text(pair, 2) for pair in values(artifact, 4)}["note"]


@pytest.mark.parametrize(
    ("package", "has_preview"), [(azd_host.CURRENT, True), (azd_host.CURRENT, False), (azd_host.OLDER, False)]
)
def test_every_request_is_answered_without_reading_a_file_or_using_a_proxy(folder, package, has_preview):
    folder.write("azure.yaml", "name: [")
    proxies = dict.fromkeys(("https_proxy", "http_proxy"), "http://127.0.0.1:9") | {"no_proxy": "", "NO_PROXY": ""}
    with Host(folder.path, package, has_preview=has_preview, variables=proxies) as azd:
        assert azd.can_preview is has_preview
        assert values(azd.ask(azd_host.INITIALIZE, "checks"), 7) == [b""]
        assert values(azd.ask(azd_host.PACKAGE, "checks"), 16, 1) == [b""]
        assert text(azd.ask(azd_host.TARGET, "checks", {1: "subscription", 4: "not found"}), 11, 1, 1) == "subscription"
        assert values(azd.ask(azd_host.TARGET, "checks", {2: {1: "checks"}}), 11, 1) == [b""]
        assert values(azd.ask(azd_host.PUBLISH, "checks"), 18, 1) == [b""]
        assert values(azd.ask(azd_host.ENDPOINTS, "checks"), 20) == [b""]
        assert "does not know this request" in text(azd.ask(77, "checks"), ERROR, 2)
    assert azd.process.returncode == 0


def test_it_is_ready_before_it_has_imported_the_rest_of_azeval(folder, capfd):
    with Host(folder.path, python_options=["-X", "importtime"]):
        pass
    imported = {line.rpartition("|")[2].strip() for line in capfd.readouterr().err.splitlines()}
    assert "grpc" in imported
    assert not imported & {"click", "pydantic", "httpx", "azeval.reconciler.config"}


def test_it_previews_and_deploys_to_the_environment_that_azd_was_given(shop):
    with Host(shop.path / "evals", variables={"AZD_ENVIRONMENT": "prod"}) as azd:
        previewed = azd.ask(PREVIEW, "checks")
        assert "eval.gate will be created" in text(previewed, 22, 1, 1)
        changes = Struct.FromString(values(previewed, 22, 1, 2)[0])["changes"]
        assert {change["address"]: change["action"] for change in changes} == shop.pending("-e", "prod")

        note = note_of(azd.ask(DEPLOY, "checks"))
        assert (note.count("dataset.gate-rows"), "2 applied" in note, "warning" in note) == (1, True, False)
        assert any("eval.gate" in line for line in azd.progress)
        assert "0 applied, 2 unchanged" in note_of(azd.ask(DEPLOY, "checks"))
    assert (shop.pending("-e", "prod"), len(shop.pending("-e", "dev"))) == ({}, 2)


def test_azd_is_told_of_errors_conflicts_and_warnings_with_their_fixes(shop):
    shop.apply()
    with Host(shop.path, variables={"AZD_ENVIRONMENT": "dev"}) as azd:
        shop.edit(CONFIG, '"dataset": "gate-rows"', '"dataset": "gate-row"')
        for kind in (DEPLOY, PREVIEW):
            said = text(azd.ask(kind, "checks"), ERROR, 2)
            assert f"{CONFIG}:11: error" in said
            assert "Did you mean `gate-rows`?" in said

        shop.write(CONFIG, declarations("gate"))
        shop.write("theirs.jsonl", [{"query": "Edited elsewhere", "response": "Yes", "ground_truth": "Yes"}])
        shop.write("other/azeval.yaml", {"owner": "somebody"})
        shop.run("dataset", "update", "gate-rows", "--from-file", "theirs.jsonl", "--path", "other")
        for kind in (DEPLOY, PREVIEW):
            assert "azd ai eval apply --overwrite-drift" in (said := text(azd.ask(kind, "checks"), ERROR, 2))
            assert "-e dev" in said

        shop.write(CONFIG, {"evals": [{"name": "later", "evaluators": [{"evaluator": "builtin.f1_score"}]}]})
        shop.edit("azure.yaml", '"azeval"', '"something.else"')
        note = note_of(azd.ask(DEPLOY, "checks"))
        for said in ("`later` has no rows", "`azd ai eval generate -e dev`", "eval.gate", "A teammate's azd"):
            assert said in note

        shop.edit("azure.yaml", '"$ref"', '"project"')
        assert "`checks` declares no evals" in text(azd.ask(DEPLOY, "checks"), ERROR, 2)


def test_two_services_deploy_at_once_and_neither_takes_the_others_objects(shop):
    services = {name: {"host": "azure.ai.eval", **declarations(name)} for name in ("front", "back")}
    shop.write("azure.yaml", {"name": "shop", "services": services} | REQUIRED)
    shop.write("azeval.yaml", {"evals": {name: {"fail_on": ["any-failure"]} for name in services}})
    with Host(shop.path) as azd:
        for name in services:
            azd.send(DEPLOY, name)
        notes = {name: note_of(reply) for name, reply in (azd.reply(DEPLOY), azd.reply(DEPLOY))}
    assert ("eval.front" in notes["front"], "front" in notes["back"]) == (True, False)
    assert [shop.pending("--path", name, "--prune") for name in services] == [{}, {}]
    shop.run("destroy", "--auto-approve", "--path", "front")
    assert (len(shop.pending("--path", "front")), shop.pending("--path", "back")) == (2, {})
