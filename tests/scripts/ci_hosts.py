"""Stand-ins for GitHub Actions and Azure Pipelines: their comment routes, and enough of a runner to play our steps."""

import importlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from flask import Flask, request
from ruamel.yaml import YAML
from werkzeug.serving import make_server

from tests.support.folder import AZEVAL, REPOSITORY, environment

WORKFLOWS = REPOSITORY / "examples" / "workflows"
ACTION = "OWNER/azeval@main"
NO_PROXY = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def load(path):
    return YAML(typ="safe", pure=True).load(path)


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def github_api(comments):
    app = Flask(__name__)

    @app.before_request
    def refuse():
        allowed = request.path != "/user" and request.headers["Authorization"] == "Bearer can-write"
        return None if allowed else ({}, 403)

    @app.get("/repos/team/agent/issues/7/comments")
    def listing():
        size, page = int(request.args["per_page"]), int(request.args["page"])
        return comments[(page - 1) * size : page * size]

    @app.post("/repos/team/agent/issues/7/comments")
    def create():
        comments.append({"id": len(comments), "user": {"type": "Bot"}, "body": request.json["body"]})
        return comments[-1], 201

    @app.patch("/repos/team/agent/issues/comments/<int:number>")
    def update(number):
        comments[number]["body"] = request.json["body"]
        return comments[number]

    return serving(app)


def azure_repos_api(comments, statuses):
    """Each comment is the first of a thread. `statuses` has each pull request's, by number."""
    app, base = Flask(__name__), "/Our Team/_apis/git/repositories/agent/pullRequests"

    @app.before_request
    def refuse():
        allowed = request.args["api-version"] == "7.1" and request.headers["Authorization"] == "Bearer job-token"
        return None if allowed else ({}, 401)

    @app.get(f"{base}/<int:number>")
    def pull_request(number):
        return {"status": statuses[number]} if number in statuses else ({}, 404)

    @app.get(f"{base}/7/threads")
    def listing():
        return {"value": [{"id": index, "comments": [{"id": 1, **item}]} for index, item in enumerate(comments)]}

    @app.post(f"{base}/7/threads")
    def create():
        comments.append({"author": "build", "content": request.json["comments"][0]["content"]})
        return {}

    @app.patch(f"{base}/7/threads/<int:index>/comments/1")
    def update(index):
        if comments[index]["author"] != "build":
            return {}, 403
        comments[index]["content"] = request.json["content"]
        return {}

    return serving(app)


def bash(script, folder, variables, *flags):
    done = subprocess.run(["bash", *flags, "-c", script], cwd=folder, env=environment() | variables, text=True)
    return done.returncode


class GitHubActions:
    """Plays a workflow's jobs in the order written. The action's script runs in this process, to save time."""

    def __init__(self, folder, api, variables):
        self.folder, self.api, self.variables = folder, api, variables
        self.artifacts = {}

    def play(self, name, action=None, head="team/agent"):
        """Each job that ran, with the exit code of its first failed step."""
        workflow, self.artifacts = load(WORKFLOWS / name), {}
        pull_request = {"number": 7, "head": {"sha": "abc1234" * 5, "repo": {"full_name": head}}, "base": {}}
        event = {"action": action, "pull_request": pull_request} if action else {}
        context = {"github": {"event": event, "repository": "team/agent"}, "vars": self.variables, "needs": {}}
        context["env"] = {key: _expanded(value, context) for key, value in workflow["env"].items()}
        codes = {}
        for key, job in workflow["jobs"].items():
            if not codes.get(job.get("needs")) and _evaluated(job.get("if", "True"), context):
                codes[key] = self._job(job, context, event)
                outputs = {name: _expanded(value, context) for name, value in job.get("outputs", {}).items()}
                context["needs"][key] = {"outputs": outputs}
        return codes

    def _job(self, job, context, event):
        temp, failure = Path(tempfile.mkdtemp(dir=self.folder.path.parent)), 0
        (temp / "event.json").write_text(json.dumps(event))
        runner = context["env"] | NO_PROXY | {"GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(temp)}
        runner |= {"GITHUB_API_URL": self.api, "GITHUB_SERVER_URL": self.api, "GITHUB_REPOSITORY": "team/agent"}
        runner |= {"GITHUB_EVENT_PATH": str(temp / "event.json"), "GITHUB_STEP_SUMMARY": str(temp / "summary.md")}
        runner |= {"GITHUB_REF": "refs/pull/7/merge" if event else "refs/heads/main"}
        runner |= {"GITHUB_HEAD_REF": "feature" if event else "", "GITHUB_RUN_ID": temp.name}
        context["steps"] = {}
        for step in job["steps"]:
            condition, outcome = step.get("if", "True"), "skipped"
            (output := temp / "output").write_text("")
            if (not failure or "cancelled()" in condition) and _evaluated(condition, context):
                own = {key: _expanded(value, context) for key, value in step.get("env", {}).items()}
                code = self._step(step, context, runner | own | {"GITHUB_OUTPUT": str(output)})
                failure, outcome = failure or code, "failure" if code else "success"
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": outcome}
        return failure

    def _step(self, step, context, variables):
        if "run" in step:
            return bash(step["run"], self.folder.path, variables, "-e")
        inputs = {key: _expanded(str(value), context) for key, value in step.get("with", {}).items()}
        if step["uses"] == ACTION:
            given = {f"INPUT_{key.upper().replace('-', '_')}": value for key, value in inputs.items()}
            return self._action(variables | given | {"INPUT_GITHUB_TOKEN": "can-write"})
        if step["uses"].startswith("actions/upload-artifact@"):
            self.artifacts[inputs["name"]] = inputs["path"], self.folder.read(inputs["path"])
            (self.folder.path / inputs["path"]).unlink()
        elif step["uses"].startswith("actions/download-artifact@"):
            self.folder.write(*self.artifacts[inputs["name"]])
        return 0

    def _action(self, variables):
        def azeval(command, env):
            with mock.patch.dict(os.environ, env):
                return self.folder.run(*command[command.index("azeval") + 1 :], code=None).code

        with mock.patch("sys.path", [str(REPOSITORY / "scripts" / "action"), *sys.path]):
            script = importlib.import_module("scripts.action.run")
        with mock.patch.dict(os.environ, variables), mock.patch.object(script, "subprocess", mock.Mock(call=azeval)):
            return script.main()


def _expanded(text, context):
    return re.sub(r"\$\{\{ (.*?) }}", lambda match: str(_evaluated(match[1], context)), text)


def _evaluated(expression, context):
    def value(match):
        found = context
        for key in match[0].split("."):
            found = found.get(key, "") if found else ""
        return repr(found)

    python = expression.removeprefix("${{").removesuffix("}}").replace("!cancelled()", "True").replace("&&", "and")
    return eval(re.sub(r"\b(?:github|vars|env|steps|needs)\.[\w.-]+", value, python).strip())


class AzurePipelines:
    """Plays a pipeline's scripts in the order written, in bash, with the real command."""

    def __init__(self, folder, api, variables):
        self.folder, self.workspace = folder, folder.path.parent
        (self.workspace / "s").symlink_to(folder.path)
        (self.workspace / "azeval").symlink_to(REPOSITORY)
        (programs := self.workspace / "bin").mkdir()
        for name, command in (("azeval", AZEVAL), ("python", AZEVAL[:1])):
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (programs / name).chmod(0o755)
        self.variables = variables | NO_PROXY | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        self.variables |= {"PIPELINE_WORKSPACE": str(self.workspace), "TF_BUILD": "True", "BUILD_BUILDID": "1"}
        self.variables |= {"SYSTEM_COLLECTIONURI": f"{api}/", "SYSTEM_TEAMPROJECT": "Our Team"}
        self.variables |= {"BUILD_REPOSITORY_ID": "agent", "BUILD_REPOSITORY_PROVIDER": "TfsGit"}
        self.variables |= {"SYSTEM_PULLREQUEST_PULLREQUESTID": "7"}

    def play(self, name, job=None):
        """The exit code of the first step that failed."""
        pipeline, failure = load(WORKFLOWS / "azure-pipelines" / name), 0
        variables = self.variables | {"AGENT_TEMPDIRECTORY": tempfile.mkdtemp(dir=self.workspace)}
        variables |= {"BUILD_SOURCEBRANCH": "refs/pull/7/merge" if name == "pull-request.yml" else "refs/heads/main"}
        variables |= {item["name"]: self._expanded(item["value"]) for item in pipeline["variables"] if "name" in item}
        for step in _maps(next(item for item in pipeline["jobs"] if item["job"] == job) if job else pipeline):
            inputs = step.get("inputs", step)
            if failure and step.get("condition") != "succeededOrFailed()":
                continue
            if "publish" in step:  # a deployment job downloads it
                (self.workspace / step["artifact"]).mkdir(exist_ok=True)
                shutil.copy(self._expanded(step["publish"]), self.workspace / step["artifact"])
            elif script := step.get("bash") or ("task" in step and inputs.get("inlineScript")):
                own = {key: self._expanded(value) for key, value in step.get("env", {}).items()}
                code = bash(script, self._expanded(inputs["workingDirectory"]), variables | own)
                failure = failure or code
        return failure

    def _expanded(self, text):
        known = self.variables | {"SYSTEM_ACCESSTOKEN": "job-token"}
        return re.sub(r"\$\(([\w.]+)\)", lambda match: known[match[1].upper().replace(".", "_")], text)


def _maps(node):
    """Every map in a pipeline, in the order written."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _maps(child)
