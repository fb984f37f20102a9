"""The action's last step: runs azeval, and keeps its step summary as one comment on the pull request."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
from comments import comment_text, marker


def main() -> int:
    token = os.environ.pop("INPUT_GITHUB_TOKEN", "")  # azeval has no use for it
    try:
        arguments = shlex.split(os.environ["INPUT_ARGS"])
    except ValueError as error:
        print(f"::error title=azeval::The input `args` cannot be split: {error}.")
        return 1
    if endpoint := os.environ.get("INPUT_PROJECT_ENDPOINT"):
        arguments = ["--project-endpoint", endpoint, *arguments]
    code, summary = run(arguments)
    append("GITHUB_STEP_SUMMARY", summary)
    append("GITHUB_OUTPUT", f"exit-code={code}\n")
    if (name := os.environ.get("INPUT_COMMENT")) and summary and (request := pull_request()):
        try:
            comment(token, request, name, pages_of_this_job(name, summary))
        except httpx.HTTPError as error:  # the verdict stands, as it must on a fork, whose token cannot write
            why = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
            print(f"::warning title=azeval::Could not comment ({why}). Does the job have `pull-requests: write`?")
    return code


def run(arguments: list[str]) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.md")
        summary.touch()
        # -P: the repository may have a `schemas` or `providers` folder of its own.
        command = [sys.executable, "-P", "-m", "azeval", *arguments]
        code = subprocess.call(command, env=os.environ | {"GITHUB_STEP_SUMMARY": str(summary)})
        return code, summary.read_text(encoding="utf-8")


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def pull_request() -> dict[str, Any] | None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    return event.get("pull_request")


def pages_of_this_job(name: str, latest: str) -> list[str]:
    """Steps that name the same comment share it. The runner empties RUNNER_TEMP for each job."""
    path = Path(os.environ["RUNNER_TEMP"], f"azeval-comment-{hashlib.sha256(name.encode()).hexdigest()[:16]}.json")
    pages = [*(json.loads(path.read_bytes()) if path.exists() else []), latest]
    path.write_text(json.dumps(pages), encoding="utf-8")
    return pages


def comment(token: str, request: dict[str, Any], name: str, pages: list[str]) -> None:
    number, commit = request["number"], request.get("head", {}).get("sha", "")[:7]
    repository = os.environ["GITHUB_REPOSITORY"]
    log = f"{os.environ['GITHUB_SERVER_URL']}/{repository}/actions/runs/{os.environ['GITHUB_RUN_ID']}"
    body = {"body": comment_text(name, pages, f"[Workflow run]({log}) {commit}")}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{repository}/issues"
    with httpx.Client(base_url=issues, headers=headers, timeout=30) as client:
        if (earlier := find_comment(client, number, marker(name))) is not None:
            client.patch(f"/comments/{earlier}", json=body).raise_for_status()
        else:
            client.post(f"/{number}/comments", json=body).raise_for_status()


def find_comment(client: httpx.Client, number: int, start: str) -> int | None:
    """Ours, and not one in which somebody has pasted the marker. Only a person's token has a login."""
    login = me.json()["login"] if (me := client.get(f"{os.environ['GITHUB_API_URL']}/user")).is_success else None
    page = 1
    while found := client.get(f"/{number}/comments", params={"per_page": 100, "page": page}).raise_for_status().json():
        for item in found:
            author = item.get("user") or {}
            is_ours = author.get("login") == login if login else author.get("type") == "Bot"
            if is_ours and item["body"].startswith(start):
                return item["id"]
        page += 1
    return None


if __name__ == "__main__":
    sys.exit(main())
