import shutil
import subprocess

import jsonschema
import pytest

from tests.authoring.azd_schema import AZURE_YAML
from tests.support.folder import REPOSITORY
from tests.support.projects import MANIFEST, parsed

THEIRS = {"shell": "sh", "run": "echo done"}


def manifest_of(project):
    jsonschema.validate(manifest := parsed(project, "azure.yaml"), AZURE_YAML)
    return manifest


@pytest.mark.parametrize(
    ("hooks", "theirs"),
    [
        ("hooks:\n", []),
        ("hooks:\n  preup: {shell: sh, run: echo first}\n", []),
        ("hooks:\n    postdeploy:  # ours\n        shell: sh\n        run: echo done  # loudly\n", [THEIRS]),
        ("hooks:\n  postdeploy:\n    - shell: sh\n      run: echo done", [THEIRS]),
        ("hooks: {postdeploy: {shell: sh, run: echo done}}\n", [THEIRS]),
    ],
)
def test_the_hook_goes_beside_those_already_there(project, hooks, theirs):
    project.write("azure.yaml", MANIFEST + hooks)
    project.run("init")
    after = manifest_of(project)["hooks"]["postdeploy"]
    *kept, ours = after if theirs else [after]
    assert (kept, ours["posix"]["shell"], ours["windows"]["shell"]) == (theirs, "sh", "pwsh")
    assert project.read("azure.yaml").startswith(MANIFEST)
    assert project.read("azure.yaml").count("#") == (MANIFEST + hooks).count("#")


@pytest.mark.parametrize("hook", [{"shell": "sh"}, {"run": "x", "posix": THEIRS, "windows": THEIRS}, {"script": "x"}])
def test_the_schema_can_say_no(hook):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"name": "shop", "hooks": {"postdeploy": hook}}, AZURE_YAML)


@pytest.mark.parametrize("system", ["posix", "windows"])
def test_the_hook_applies_to_the_environment_that_azd_is_deploying(project, shell_environment, tmp_path, system):
    path = "it's $HOME/azure.eval.yaml"
    project.run("init", "--source", "traces", "--path", path)
    hook = manifest_of(project)["hooks"]["postdeploy"][system]
    if not shutil.which(hook["shell"]):
        pytest.skip(f"needs {hook['shell']}")
    project.write(".azure/config.json", {"defaultEnvironment": "dev"})
    for name in ("dev", "prod"):
        values = {"AZURE_ENV_NAME": name, "FOUNDRY_PROJECT_ENDPOINT": f"local:{tmp_path / name}"}
        project.write(f".azure/{name}/.env", "".join(f'{key}="{value}"\n' for key, value in values.items()))
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    subprocess.run(
        [hook["shell"], "-c", hook["run"]],
        cwd=project.path,
        env=shell_environment | values | quiet,
        stdin=subprocess.DEVNULL,
        check=True,
    )
    project.endpoint = None
    assert project.pending("--path", path, "-e", "prod") == {}
    assert project.pending("--path", path) == {"eval.clerk-trace-eval": "create"}


def test_the_service_is_azds_own_and_gets_no_hook_unasked(project):
    assert project.json("init", "--source", "traces", "--wire", "service")["service"] == "front-evals"
    assert manifest_of(project)["services"]["front-evals"] == {
        "host": "azure.ai.eval",
        "uses": ["foundry", "front"],
        "$ref": "./evals/azure.eval.yaml",
    }
    assert parsed(project)["evals"][0]["source"]["maxTraces"] == 20
    project.run("init", "--source", "traces", "--name", "second", "--max-traces", "3")
    assert "hooks" not in manifest_of(project)
    assert "duplicates" not in project.run("plan").text

    project.run("init", "--source", "traces", "--wire", "hook")
    assert "both deploy the evals" in project.run("plan").text


@pytest.mark.parametrize(
    ("script", "warns"),
    [
        ("uvx azeval -e x create", True),
        ("azeval apply --path ./evals", True),
        ("azeval apply --path elsewhere", False),
        ("azeval plan && terraform apply", False),
        ("azeval dataset create rows --from-file rows.jsonl", False),
        ("echo # azeval apply", False),
    ],
)
def test_only_a_hook_that_applies_this_config_is_a_second_deployer(project, script, warns):
    project.run("init", "--source", "traces", "--wire", "service")
    project.write("azure.yaml", project.read("azure.yaml") + f"hooks:\n  postup: [{{shell: sh, run: '{script}'}}]\n")
    assert bool(project.json("validate")["warnings"]) is warns


def test_the_hook_shows_its_output_and_says_how_to_install_azeval(project):
    project.run("init")
    hook = manifest_of(project)["hooks"]["postdeploy"]
    assert hook["posix"]["interactive"] is hook["windows"]["interactive"] is True
    if shell := shutil.which("sh"):
        ended = subprocess.run([shell, "-c", hook["posix"]["run"]], env={"PATH": ""}, capture_output=True, text=True)
        assert (ended.returncode, "pipx install" in ended.stdout) == (1, True)


def test_a_config_with_errors_is_not_wired_until_they_are_fixed(project):
    project.write("rows.jsonl", [{"question": "Open?"}])
    assert "would fail `azd up`" in project.run("init", "--dataset", "rows.jsonl").out
    assert project.read("azure.yaml") == MANIFEST
    project.write("rows.jsonl", [{"query": "Open?"}])
    assert project.json("init", "--dataset", "rows.jsonl")["written"] == ["azure.yaml"]


def test_services_in_layers_are_read_and_the_new_one_joins_its_agent(project):
    agent = {"host": "azure.ai.agent", "name": "clerk", "model": "chat"}
    layers = [{"name": "network"}, {"name": "app", "services": {"front": agent}}]
    project.write("azure.yaml", {"name": "shop", "layers": layers})
    words = ("init", "--source", "traces", "--wire", "service", "--path", "quality")
    assert project.json(*words, "--target", "front")["target"] == "clerk"
    assert list(parsed(project, "azure.yaml")["layers"][1]["services"]) == ["front", "front-evals"]
    assert project.pending() == {"eval.clerk-trace-eval": "create"}


def test_wire_none_leaves_azure_yaml_alone(project):
    project.run("init", "--wire", "none")
    assert project.read("azure.yaml") == MANIFEST


def test_the_manual_shows_the_hook_that_is_written(folder):
    folder.write("azure.yaml", "name: shop\n")
    folder.run("init", "--target", "bot", "--judge-model", "chat")
    page = (REPOSITORY / "docs" / "init.md").read_text(encoding="utf-8")
    assert folder.read("azure.yaml").removeprefix("name: shop\n").partition("    windows:")[0] in page
