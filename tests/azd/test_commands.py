"""`azd ai eval ...`, and the ways to write a command line that azd accepts."""

import re

import pytest

from azeval.reconciler.cli.azd_syntax import in_click_syntax
from azeval.reconciler.cli.main import cli
from tests.support.commands import every_command
from tests.support.projects import MANIFEST, parsed


@pytest.fixture
def extension(project):
    project.program = "azd ai eval"
    return project


def test_help_and_suggestions_name_azd(extension):
    for words in [(), ("run",), *(words for words, _ in every_command())]:
        shown = extension.run(*words, "--help").out
        assert shown.startswith(" ".join(["Usage: azd ai eval", *words]))
        assert not re.search(r"(^  |`|&& )azeval (?!azd )\w", shown, re.MULTILINE), shown
    assert "`azd ai eval init --project-endpoint local`" in extension.run("plan", code=1).err
    assert "`azd ai eval plan --help`" in extension.run("plan", "--nonsense", code=1).err


def test_init_adds_the_service_and_requires_our_extension_in_place_of_microsofts(extension):
    extension.write(
        "azure.yaml", MANIFEST + "requiredVersions:\n    extensions:\n        azure.ai.evaluations: latest\n"
    )
    assert extension.json("init")["next"][0].startswith("azd ai eval generate ")
    manifest = parsed(extension, "azure.yaml")
    assert (manifest["services"]["front-evals"]["host"], "hooks" in manifest) == ("azure.ai.eval", False)
    assert manifest["requiredVersions"] == {"extensions": {"azeval": "latest"}}
    assert "azeval azd install" in extension.read("azure.yaml")
    assert extension.json("init")["written"] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("run start --wait=false --no-prompt=true", "run start --no-wait --no-prompt"),
        ("generate --wait=FALSE --force=0 --dataset=t", "generate --no-wait --dataset"),
        ("run show --wait=false", "run show"),
        ("-e=dev list -o=json", "-e dev list -o json"),
        ("list -oJSON", "list -o json"),
        ("list --output default", "list --output text"),
        (
            "run output export --format CSV --output-file=A=B.csv",
            "run output export --format csv --output-file A=B.csv",
        ),
        ("help run", "run --help"),
        ("run help start", "run start --help"),
        ("show help", "show help"),
        ("run start --name --wait=false -e help", "run start --name --wait=false -e help"),
        ("show -- -o=json", "show -- -o=json"),
        ("apply --auto-approve=no --prune=", "apply --auto-approve=no --prune="),
    ],
)
def test_azds_syntax_means_what_it_means_to_azd(typed, meant):
    assert in_click_syntax(typed.split(), cli) == meant.split()


def test_scripts_for_azd_get_the_output_that_they_read(example):
    example.run("create", "--no-prompt=true")
    everything = example.run("list", "--limit", "0", "-o=JSON").json
    assert everything["count"] == everything["total_count"] > 1
    assert example.run("nonsense", "-o=JSON", code=1).json["error"]["code"] == "usage"

    run = ("--eval", "support-offline")
    example.run("run", "start", *run)
    assert example.run("run", "output", "list", *run, "--failed-only=true", "--output", "default").out
    assert example.run("run", "output", "export", *run, "--output-file", "-").json.keys() >= {"run", "items"}
    for flags in ([], ["--format", "CSV", "--output-file", "-"], ["--per", "row", "--output-file", "-"]):
        assert "," in example.run("run", "output", "export", *run, *flags).out.splitlines()[0]

    name = example.json("dataset", "list")["items"][0]["name"]
    saved = example.json("dataset", "download", name)
    assert (saved["dataset"], saved["files"], saved["singleFile"]) == (name, 1, True)
