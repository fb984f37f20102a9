"""Stamps say which repository applied them, and from which commit."""

import re
import shutil
import subprocess

import httpx
import pytest

from azeval.reconciler.core.git import repository_name
from tests.support.folder import Folder
from tests.support.monitors import MONITORS, Desk, polite
from tests.support.shop import Shop

SHALLOW = ("--depth", "1")
KIOSK = "git@github.com:contoso/kiosk.git"
REMOTE = "https://ada:s3cr3t-t0ken@github.com/Contoso/shop.git"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder.path, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", folder.path.name)


def checkout(folder, remote):
    git(folder, "init", "-b", "main")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    commit(folder)
    return folder


def clone(source, path, service, *flags, remote=REMOTE):
    git(source, "clone", *flags, source.path.as_uri(), str(path))
    git(copy := Folder(path).on(service), "remote", "set-url", "origin", remote)
    return copy


def apply_as_released(project, service, *flags):
    """Earlier releases stamped an object with its commit alone, and a rule with nothing."""

    def strip(request, forward):
        content = re.sub(rb'azeval-from:[^;]*;|\.(repo|dated|branch)=[^."]*', b"", request.content)
        headers = {key: value for key, value in request.headers.items() if key != "content-length"}
        return forward(httpx.Request(request.method, request.url, headers=headers, content=content))

    service.middleware.append(strip)
    project.apply(*flags)
    service.middleware.remove(strip)


def contents(portal):
    return portal.names("dataset"), portal.names("evaluator"), portal.evals(), portal.call("GET", "/evaluationrules")


@pytest.mark.parametrize(
    ("name", "urls"),
    [
        ("contoso/shop", [REMOTE, "git@github.com:contoso/shop", "ssh://git@ssh.github.com:443/contoso/shop.git/"]),
        ("contoso/shop", ["work:contoso/shop.git", "https://x:p/a@ss@host/contoso/shop?token=1", "contoso/shop"]),
        ("team/a/shop", ["https://gitlab-ci-token:abc@gitlab.com/team/a/shop.git", "git@gitlab.com:team/a/shop.git"]),
        (
            "org/my app/shop",
            ["https://org@dev.azure.com/org/My%20App/_git/shop", "git@ssh.dev.azure.com:v3/org/My%20App/shop"],
        ),
        (
            "org/app/shop",
            [
                "https://org.visualstudio.com/DefaultCollection/app/_git/shop",
                "org@vs-ssh.visualstudio.com:v3/org/app/shop",
            ],
        ),
        ("org/shop/shop", ["https://dev.azure.com/org/_git/shop", "https://dev.azure.com/org/shop/_git/shop"]),
        ("app/shop", ["https://host/scm/app/shop.git", "ssh://git@host:7999/app/shop.git"]),
    ],
)
def test_every_address_of_a_repository_gives_one_name(name, urls):
    assert {repository_name(url) for url in urls} == {name}


@pytest.mark.parametrize("remotes", [(REMOTE, KIOSK), (None, None)])
def test_a_second_repository_of_the_same_name_deletes_nothing_of_the_first(tmp_path, service, portal, remotes):
    first, second = (
        checkout(Desk(tmp_path / name, service, "nightly"), remote) for name, remote in zip("ab", remotes, strict=True)
    )
    first.apply()
    first.apply("--preview", "pr-1")
    before = contents(portal)
    second.monitors, second.evals, second.datasets = {}, {}, []
    second.save()
    for words in (["destroy", "--delete-runs"], ["destroy", "--preview", "pr-1"], ["apply", "--prune"]):
        assert "add that name to `previous_owners`" in second.run(*words, "--auto-approve").out
    service.advance(7200)
    second.run("destroy", "--previews-older-than", "1h", "--auto-approve")
    assert contents(portal) == before
    assert all(b"s3cr3t" not in request.content for request in service.requests)


def test_a_shallow_clone_over_another_protocol_is_the_same_repository(tmp_path, shop, service, portal):
    shop.dataset["tags"] = {f"tag{number}": "x" for number in range(9)}  # all that the stamp leaves room for
    checkout(shop.save(), REMOTE).apply()
    commit(shop)
    git(shop, "clone", "--depth", "1", shop.path.as_uri(), str(tmp_path / "ci"))
    ci = Shop(tmp_path / "ci").on(service)
    shutil.copytree(shop.path / "evals", ci.path / "evals", dirs_exist_ok=True)
    git(ci, "remote", "set-url", "origin", "git@github.com:contoso/shop.git")
    assert "Config: evals/azure.eval.yaml  Owner: shop  Repository: contoso/shop" in ci.run("plan").out
    assert ci.pending() == {}
    ci.config = {"evals": []}
    ci.save().apply("--prune")
    assert contents(portal)[:3] == ([], [], [])


def test_a_moved_repository_takes_its_objects_along_with_no_new_version(tmp_path, service):
    project = checkout(Desk(tmp_path / "desk", service, "nightly"), None)
    project.apply()
    git(project, "remote", "add", "origin", REMOTE)
    assert set(project.pending().values()) == {"update"}
    project.apply()
    git(project, "remote", "set-url", "origin", "https://github.com/fabrikam/shop")
    project.settings["previous_owners"] = ["contoso/shop"]
    assert set(project.save().pending().values()) == {"update"}
    project.apply()
    del project.settings["previous_owners"]
    plan = project.save().json("plan")
    assert ({change["reason"] for change in plan["changes"]}, plan["notices"]) == ({"up_to_date"}, [])


def test_files_without_git_stay_in_sync_but_delete_only_where_ci_names_the_repository(shop, portal, monkeypatch):
    checkout(shop, REMOTE).apply()
    (shop.path / ".git").rename(shop.path / "elsewhere")
    assert shop.pending() == {}
    assert "git cannot tell" in shop.run("destroy", "--auto-approve", code=1).out
    assert len(portal.evals()) == 3
    monkeypatch.setenv("GITHUB_REPOSITORY", "Contoso/shop")
    shop.run("destroy", "--auto-approve")
    assert portal.evals() == []


def test_what_was_stamped_without_a_repository_stays_ours(applied, portal):
    assert checkout(applied, REMOTE).pending() == {}
    applied.run("destroy", "--auto-approve")
    assert contents(portal)[:3] == ([], [], [])


def test_a_branch_does_not_prune_what_a_later_commit_of_main_applied(tmp_path, service, portal):
    project = checkout(Desk(tmp_path / "desk", service), REMOTE)
    project.apply()
    git(project, "branch", "old")
    project.datasets.append({"name": "silver", "file": "golden.jsonl"})
    project.evals["fresh"] = {"dataset": "silver", "evaluators": [polite("Please")]}
    project.monitors["nightly"] = MONITORS["nightly"] | {"eval": "fresh"}
    commit(project.save())
    project.apply()
    before = contents(portal)

    git(project, "checkout", "old")
    commit(project)
    assert "is not in this checkout's history" in project.run("apply", "--prune", "--auto-approve").out
    assert contents(portal) == before
    assert project.pending("--prune", "--target", "monitor.nightly") == {"monitor.nightly": "delete"}
    git(project, "merge", "--strategy", "ours", "-m", "Merge", "main")
    assert project.pending("--prune") == dict.fromkeys(["monitor.nightly", "eval.fresh", "dataset.silver"], "delete")


@pytest.mark.parametrize("history", ["whole", "shallow", "none"])
def test_what_an_earlier_release_applied_is_safe_from_a_second_repository(tmp_path, service, portal, history):
    first = checkout(Desk(tmp_path / "a", service, "nightly"), REMOTE)
    apply_as_released(first, service)
    apply_as_released(first, service, "--preview", "pr-1")
    before = contents(portal)
    second = Desk(tmp_path / "b", service)
    if history != "none":
        flags = SHALLOW if history == "shallow" else ()
        second = clone(checkout(second, None), tmp_path / "ci", service, *flags, remote=KIOSK)
    for words in (["destroy", "--delete-runs"], ["destroy", "--preview", "pr-1"], ["apply", "--prune"], ["apply"]):
        assert second.json(*words, "--auto-approve", code=1)["error"]["code"] == "other_repository"
    assert contents(portal) == before

    second.write("evals/golden.jsonl", first.rows[:1])
    second.apply(code=1)
    second.run("destroy", "--auto-approve", code=None)
    assert portal.versions("dataset", "golden")[0]["version"] == "1.0"
    assert history != "whole" or contents(portal) == before


def test_what_an_earlier_release_applied_stays_ours(tmp_path, service, portal):
    project = checkout(Desk(tmp_path / "desk", service, "nightly"), REMOTE)
    apply_as_released(project, service)
    commit(project)
    shallow = clone(project, tmp_path / "ci", service, *SHALLOW)
    assert project.pending() == shallow.pending() == {}
    assert "Plan: 5 to delete." in project.run("destroy", code=1).out
    settings = shallow.read("evals/azeval.yaml")
    shallow.edit("evals/azeval.yaml", "{", '{"previous_owners": ["desk"],')
    assert set(shallow.pending().values()) == {"update"}
    shallow.apply()
    shallow.write("evals/azeval.yaml", settings)
    shallow.run("destroy", "--auto-approve")
    assert contents(portal)[:3] == ([], [], []) and project.rules() == {}


@pytest.mark.parametrize("flags", [(), SHALLOW])
def test_a_renamed_repository_does_not_start_afresh(tmp_path, service, portal, flags):
    project = checkout(Desk(tmp_path / "desk", service, "nightly"), REMOTE)
    project.apply()
    project.monitors = {}
    commit(project.save())
    before, renamed = contents(portal), clone(project, tmp_path / "ci", service, *flags, remote=KIOSK)
    for words in (["apply"], ["apply", "--preview", "pr-1"], ["destroy"]):
        assert "If this is `contoso/shop`, or was" in renamed.run(*words, "--auto-approve", code=1).err
    assert contents(portal) == before
    renamed.edit("evals/azeval.yaml", "{", '{"previous_owners": ["contoso/shop"],')
    renamed.apply()
    assert len(portal.evals()) == 3 and project.rules()["nightly"]["enabled"] is False


@pytest.mark.parametrize("flags", [("--single-branch",), SHALLOW])
def test_main_removes_what_a_squashed_branch_applied(tmp_path, service, flags):
    project = checkout(Desk(tmp_path / "desk", service), REMOTE)
    git(project, "checkout", "-b", "feature")
    project.datasets.append({"name": "silver", "file": "golden.jsonl"})
    project.monitors["nightly"] = MONITORS["nightly"]
    commit(project.save())
    project.apply()
    git(project, "checkout", "main")
    assert project.pending("--prune") == {}
    git(project, "merge", "--squash", "feature")
    git(project, "commit", "-m", "Squashed")
    project.datasets.pop()
    project.monitors.clear()
    commit(project.save())
    fresh = clone(project, tmp_path / "ci", service, *flags)
    assert fresh.pending() == {"monitor.nightly": "update"}
    assert fresh.pending("--prune") == {"monitor.nightly": "delete", "dataset.silver": "delete"}


def test_a_shallow_clone_keeps_what_a_branch_or_an_old_build_of_main_lacks(tmp_path, service, monkeypatch):
    def at(hour):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-01-01T{hour}:00:00Z")

    at(10)
    project = checkout(Desk(tmp_path / "desk", service), REMOTE)
    old_build = clone(project, tmp_path / "old", service, *SHALLOW)
    git(project, "branch", "behind")
    at(11)
    project.datasets.append({"name": "silver", "file": "golden.jsonl"})
    project.monitors["nightly"] = MONITORS["nightly"]
    commit(project.save())
    project.apply()
    at(12)
    git(project, "checkout", "behind")
    commit(project)
    git(project, "checkout", "main")
    branch = clone(project, tmp_path / "branch", service, "--branch", "behind", *SHALLOW)
    assert old_build.pending("--prune") == branch.pending("--prune") == {}


def test_two_azd_projects_of_one_name_in_one_repository_stay_apart(tmp_path, service, portal):
    first, second = (Shop(tmp_path / "mono" / name).on(service) for name in ("billing", "orders"))
    checkout(Folder(tmp_path / "mono"), REMOTE)
    first.apply()
    before = contents(portal)
    for words in (["destroy", "--delete-runs"], ["apply", "--prune"]):
        assert "`contoso/shop//billing`" in second.run(*words, "--auto-approve", code=1).err
    assert contents(portal) == before
    assert first.pending("-C", "..", "--path", "billing") == {}


def test_a_new_name_in_azure_yaml_does_not_start_afresh(tmp_path, service, portal):
    project = Desk(tmp_path / "desk", service, "nightly")
    project.settings.clear()
    project.save().write("azure.yaml", "name: desk\n")
    checkout(project, REMOTE).apply()
    before = contents(portal)
    project.write("azure.yaml", "name: counter\n")
    for word in ("apply", "destroy"):
        assert "Add `desk` to `previous_owners`" in project.run(word, "--auto-approve", code=1).err
    assert contents(portal) == before
    project.settings["previous_owners"] = ["desk"]
    project.save().apply()
    assert (len(portal.evals()), len(project.rules())) == (3, 1)
