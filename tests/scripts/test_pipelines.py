"""The example pipelines, step by step, against the local project and stand-ins for the hosts."""

import os
import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.scripts.ci_hosts import ACTION, WORKFLOWS, AzurePipelines, GitHubActions, azure_repos_api, github_api, load
from tests.support.folder import REPOSITORY, Folder
from tests.support.review import Page
from tests.support.scripted import ScriptedAgent

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")

BROKEN = [f"Question {n}" for n in range(2)]


@pytest.fixture
def team(folder):
    """Version 1 of the agent is right, and version 2 breaks two rows. `deploy(N)` makes N the latest."""
    with ScriptedAgent("yes") as good, ScriptedAgent(lambda request: "no" if request.text in BROKEN else "yes") as bad:

        def deploy(version):
            agents = {"support:1": good.url} | ({"support:2": bad.url} if version == 2 else {})
            folder.write("evals/azeval.yaml", {"owner": "team", "local": {"agents": agents}})

        def write_rows(size):
            rows = [{"id": f"row-{n}", "query": f"Question {n}", "ground_truth": "yes"} for n in range(size)]
            folder.write("evals/rows.jsonl", rows)

        gate = {"name": "support-gate", "dataset": "golden", "target": {"type": "agent", "name": "support"}}
        evals = [gate | {"evaluators": [{"evaluator": "builtin.f1_score"}]}]
        folder.write("evals/azure.eval.yaml", {"datasets": [{"name": "golden", "file": "rows.jsonl"}], "evals": evals})
        folder.deploy, folder.write_rows = deploy, write_rows
        deploy(1)
        write_rows(40)
        yield folder


def previews(team):
    return [item["name"] for item in team.json("preview", "list")["items"]]


def verdicts(text):
    return {verdict for verdict in ("passed", "breached") if f"gate {verdict}" in text.lower()}


def accept_as_told(team, comment):
    """Pastes the comment's command on a laptop that has none of the pipeline's variables."""
    words = shlex.split(re.search(r"azeval (run accept [^`\n]+)", comment)[1])
    Folder(team.path, endpoint=None).run(*(word.replace("TEXT", "They are meant to fail.") for word in words))


def test_a_pull_requests_life_on_github(team):
    comments = []
    with github_api(comments) as api:
        host = GitHubActions(team, api, {"FOUNDRY_PROJECT_ENDPOINT": "local", "AGENT_VERSION": "1"})

        def push(agent_version):
            host.variables["AGENT_VERSION"] = agent_version
            code = host.play("evals-pull-request.yml", "synchronize")["preview"]
            (comment,) = comments
            return code, verdicts(comment["body"]), verdicts(Page(host.artifacts.get("report", ("", ""))[1]).text)

        assert host.play("evals-drift.yml") == {"drift": 2, "old-previews": 0}
        assert host.play("evals-merge.yml") == {"plan": 0, "apply-and-gate": 0}

        team.deploy(2)
        team.write_rows(41)
        assert push("2") == (2, {"breached"}, {"breached"})
        assert all(words in comments[0]["body"] for words in ("dataset.golden", "row-40", "row-0", "abc1234"))
        accept_as_told(team, comments[0]["body"])
        assert push("2") == (0, {"passed"}, {"passed"})
        accepted = team.read("evals/azeval.yaml")
        team.deploy(2)
        assert push("1") == (0, {"passed"}, {"passed"})
        assert push("") == (1, set(), set())  # with no version given, nothing is graded and no old verdict stays

        team.write_rows(40)
        assert host.play("evals-drift.yml") == {"drift": 0, "old-previews": 0}
        assert previews(team) == ["pr-7"]
        assert host.play("evals-pull-request.yml", "closed") == {"destroy": 0}
        assert previews(team) == []

        host.variables["AGENT_VERSION"] = "2"
        assert host.play("evals-merge.yml") == {"plan": 0, "apply-and-gate": 2}
        assert verdicts(Page(host.artifacts["report"][1]).text) == {"breached"}
        team.write("evals/azeval.yaml", accepted)  # the entry holds though the preview's runs are gone
        assert host.play("evals-merge.yml") == {"plan": 0, "apply-and-gate": 0}


def test_a_fork_gets_no_identity(team):
    host = GitHubActions(team, "", {})
    assert host.play("evals-pull-request.yml", "opened", head="stranger/agent") == {"validate": 0}
    assert host.play("evals-pull-request.yml", "closed", head="stranger/agent") == {}
    workflow = load(WORKFLOWS / "evals-pull-request.yml")
    assert (list(workflow["on"]), workflow["permissions"]) == (["pull_request"], {"contents": "read"})
    assert not {"permissions", "environment"} & set(workflow["jobs"]["validate"])


def test_a_pull_requests_life_on_azure_pipelines(team):
    comments, statuses = [{"author": "somebody", "content": "<!-- azeval:evals -->\nPasted."}], {7: "active"}
    with azure_repos_api(comments, statuses) as api:
        host = AzurePipelines(team, api, {"FOUNDRY_PROJECT_ENDPOINT": "local", "AGENT_VERSION": "1"})

        def push(agent_version):
            host.variables["AGENT_VERSION"] = agent_version
            code = host.play("pull-request.yml", "preview")
            _, comment = comments
            gates = ElementTree.parse(team.path / "results.xml").iter("testcase")
            regression = next(case for case in gates if "regression" in case.get("name"))
            return code, verdicts(comment["content"]), regression.find("failure") is not None

        assert host.play("merge.yml") == 0
        team.deploy(2)
        assert push("2") == (2, {"breached"}, True)
        assert all(words in comments[1]["content"] for words in ("eval.support-gate", "row-0"))
        accept_as_told(team, comments[1]["content"])
        assert push("2") == (0, {"passed"}, False)
        assert host.play("drift.yml") == 0

        team.apply("--preview", "pr-8")  # of another repository
        assert (host.play("previews.yml"), sorted(previews(team))) == (0, ["pr-7", "pr-8"])
        statuses[7] = "abandoned"
        assert (host.play("previews.yml"), previews(team)) == (0, ["pr-8"])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_lint_against_the_action(tmp_path):
    """With the action in the same repository, actionlint checks its metadata, inputs and outputs too."""
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    for path in WORKFLOWS.glob("*.yml"):
        (workflows / path.name).write_text(path.read_text().replace(f"uses: {ACTION}", "uses: ./"))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list(workflows.iterdir())) == 3
