"""What the Azure Pipelines need from Azure Repos.

comment FILE...   puts these Markdown pages on the build's summary, and in the pull request's one comment
closed            reads `azeval preview list -o json`, and prints the previews whose pull request is closed
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import httpx
from comments import comment_text, marker

_NAME = "evals"


def main(action: str, *files: str) -> int:
    paths = [path for path in map(Path, files) if path.is_file()]  # a step that was skipped leaves none
    for path in paths:
        print(f"##vso[task.uploadsummary]{path}")
    if os.environ.get("BUILD_REPOSITORY_PROVIDER") != "TfsGit":
        print("The repository is not in Azure Repos, so its pull requests are left alone.", file=sys.stderr)
        return 0
    collection, project = os.environ["SYSTEM_COLLECTIONURI"].rstrip("/"), quote(os.environ["SYSTEM_TEAMPROJECT"])
    pull_requests = f"{collection}/{project}/_apis/git/repositories/{os.environ['BUILD_REPOSITORY_ID']}/pullRequests"
    headers = {"Authorization": f"Bearer {os.environ['SYSTEM_ACCESSTOKEN']}"}
    with httpx.Client(base_url=pull_requests, headers=headers, params={"api-version": "7.1"}, timeout=30) as client:
        if action == "closed":
            print(*closed(client, [item["name"] for item in json.load(sys.stdin)["items"]]))
            return 0
        log = f"{collection}/{project}/_build/results?buildId={os.environ['BUILD_BUILDID']}"
        commit = os.environ.get("SYSTEM_PULLREQUEST_SOURCECOMMITID", "")[:7]
        pages = [path.read_text(encoding="utf-8") for path in paths]
        if not any(pages):
            pages = ["### The build stopped before azeval had a result"]
        try:
            comment(client, comment_text(_NAME, pages, f"[Build]({log}) {commit}"))
        except httpx.HTTPError as error:  # the verdict stands
            why = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
            fix = "May the build service contribute to pull requests?"
            print(f"##vso[task.logissue type=warning]Could not comment ({why}). {fix}")
    return 0


def closed(client: httpx.Client, previews: list[str]) -> Iterator[str]:
    """A pull request that is not found may be another repository's, so its preview stays."""
    for name in previews:
        if match := re.fullmatch(r"pr-(\d+)", name):
            response = client.get(f"/{match[1]}")
            status = None if response.status_code == 404 else response.raise_for_status().json()["status"]
            if status in ("completed", "abandoned"):
                yield name


def comment(client: httpx.Client, text: str) -> None:
    threads = f"/{os.environ['SYSTEM_PULLREQUEST_PULLREQUESTID']}/threads"
    for thread in client.get(threads).raise_for_status().json()["value"]:
        for first in (thread.get("comments") or [])[:1]:
            if (first.get("content") or "").startswith(marker(_NAME)):
                response = client.patch(f"{threads}/{thread['id']}/comments/{first['id']}", json={"content": text})
                if response.status_code != 403:  # only its author may edit a comment, so a pasted marker is refused
                    response.raise_for_status()
                    return
    client.post(threads, json={"comments": [{"content": text, "commentType": "text"}]}).raise_for_status()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
