"""Under the real azd, when it is on the PATH. Each deploy waits about 8 s for azd to give up on reaching Azure."""

import shutil

import pytest

from tests.support.folder import Folder
from tests.support.projects import CONFIG, ROWS
from tests.support.real_azd import add_environment, azd, offline_variables
from tests.support.scripted import obliging

pytestmark = pytest.mark.skipif(not shutil.which("azd"), reason="needs azd")

MANIFEST = "name: shop\nworkflows:\n  up:\n    - azd: deploy --all\n"
INIT = ("init", "--target", "clerk", "--judge-model", "chat")


@pytest.fixture
def shop(tmp_path, monkeypatch, shell_environment, finds_azd):
    """Its environment `dev` is a local project outside its folder."""
    folder = Folder(tmp_path / "shop", endpoint=None)
    folder.write("azure.yaml", MANIFEST)
    add_environment(folder, "dev", f"local:{tmp_path / 'dev'}")
    with offline_variables(tmp_path / "home") as variables:
        for name, value in (variables | {"PATH": shell_environment["PATH"]}).items():
            monkeypatch.setenv(name, value)
        yield folder


def test_the_howtos_loop_and_a_second_deploy_from_a_fresh_clone(shop, tmp_path, model, agent):
    model.script = obliging(lambda request: 1 if "Question 7" in request.text else 5)
    shop.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}, "agent": agent.url}})
    shop.run("azd", "install")
    assert "azd ai eval generate" in azd(shop, "ai", "eval", *INIT).out
    assert "has no rows" in azd(shop, "deploy", "--all").out

    azd(shop, "ai", "eval", "generate", "--agent-instruction", "Answer questions.", "--generation-model", "chat")
    shop.edit(CONFIG, "builtin.task_adherence", "clerk-evaluator")
    azd(shop, "ai", "eval", "create", "--no-prompt=true")
    azd(shop, "ai", "eval", "run", "start", "--fail-on", "pass-rate=0.9")
    assert (
        "quality gate not met"
        in (red := azd(shop, "ai", "eval", "run", "show", "--fail-on", "any-failure", code=None)).err
    )
    assert red.code != 0
    (failed,) = azd(shop, "ai", "eval", "run", "output", "list", "--failed-only", "-o", "json").json["items"]
    assert failed["datasource_item"]["query"] == "Question 7"

    shop.edit("evals/datasets/clerk-dataset.jsonl", "Question 7", "Do you deliver?")
    assert "new version" in azd(shop, "up").out
    clone = Folder(shutil.copytree(shop.path, tmp_path / "clone", ignore=shutil.ignore_patterns(".*")), endpoint=None)
    add_environment(clone, "dev", f"local:{tmp_path / 'dev'}")
    assert "0 applied, 3 unchanged" in azd(clone, "deploy", "--all").out
    assert "It starts azeval" in shop.run("doctor").out

    azd(shop, "extension", "uninstall", "azeval")
    assert "required extension azeval not found" in azd(clone, "deploy", "--all", code=1).text


def test_inline_services_deploy_to_the_chosen_environment_and_an_error_has_its_line(shop, tmp_path):
    service = """\
  NAME:
    host: azure.ai.eval
    datasets: [{name: NAME-rows, source: rows.jsonl, version: 1.0}]
    evals: [{name: NAME, dataset: NAME-rows, evaluators: [{evaluator: builtin.f1_score}]}]
"""
    shop.write("azure.yaml", MANIFEST + "services:\n" + "".join(service.replace("NAME", name) for name in ("a", "b")))
    shop.write("rows.jsonl", [row | {"response": "At nine."} for row in ROWS])
    add_environment(shop, "other", f"local:{tmp_path / 'other'}")
    shop.run("azd", "install")
    shop.run("azd", "install")
    assert azd(shop, "deploy", "--all", "-e", "dev").out.count("2 applied") == 2
    assert [shop.pending("--path", name, "--prune", "-e", "dev") for name in "ab"] == [{}, {}]
    assert len(shop.pending("--path", "a")) == 2

    shop.edit("azure.yaml", "dataset: b-rows", "dataset: b-row")
    said = azd(shop, "deploy", "b", code=1).text
    assert ("azure.yaml:13: error" in said, "Did you mean `b-rows`?" in said) == (True, True)


def test_the_hook_says_what_it_applied_once(shop):
    shop.run(*INIT)
    (shop.path / "evals" / "azeval.yaml").unlink()  # Its gate names the eval that is renamed below.
    azd(shop, "env", "set", "ODD", odd := 'a `b` $C ! "d" e\\f')
    shop.edit(CONFIG, "name: clerk-eval", "name: ${ODD}")
    assert shop.json("validate")["evals"] == [odd]
    shop.edit(CONFIG, "${ODD}", "gate")
    said = azd(shop, "hooks", "run", "postdeploy").text
    assert (said.count("eval.gate will be created"), said.count("eval.gate"), "has no rows" in said) == (1, 2, True)
