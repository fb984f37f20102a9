"""What git knows of the checkout: which repository it is, and which commits it has."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import Checkout

PULL_REQUEST = "pull/"

_BRANCH_VARIABLES = ("GITHUB_REF", "GITHUB_REF_NAME", "BUILD_SOURCEBRANCH", "CI_COMMIT_REF_NAME")
_LONGEST_BRANCH = 40  # it shares one metadata value with a run's other pins
_BY_FIRST_COMMIT = "commit:"
_SUBFOLDER = "//"
_LONGEST_NAME, _LONGEST_PATH = 60, 255
_COMMIT = re.compile("[0-9a-f]{7,64}")
_MOST_EARLIER_TEXTS = 50
_CI_VARIABLES = ("GITHUB_REPOSITORY", "CI_PROJECT_PATH", "BUILD_REPOSITORY_URI")
_HOST = re.compile(r"(?P<scheme>[a-z+]+://)?(?:.*@)?(?P<host>[^/:]*)(?(scheme)(?::[0-9]*)?/|:)")

_History = Literal["whole", "shallow", "none"]
_HISTORY_BY_SHALLOW: dict[str, _History] = {"false": "whole", "true": "shallow"}


class Repository:
    """Git is asked each thing once, and only when it is needed."""

    def __init__(self, folder: Path, *, is_azd_project: bool = False, follows_clones: bool = True) -> None:
        self._folder, self._is_azd_project, self._follows_clones = folder, is_azd_project, follows_clones
        self._outputs: dict[tuple[str, ...], str] = {}

    @cached_property
    def commit(self) -> str:
        """Empty outside a repository, or without git."""
        return self._git("rev-parse", "--verify", "--quiet", "HEAD")

    @cached_property
    def name(self) -> str:
        """The same in every clone, such as `contoso/shop`. An azd project in a folder is `contoso/shop//billing`."""
        return self._own_name and self._own_name + self._subfolder

    @cached_property
    def _subfolder(self) -> str:
        """One repository can hold two azd projects that were made from one template."""
        path = self._git("rev-parse", "--show-prefix").strip("/") if self._is_azd_project else ""
        return path and _SUBFOLDER + (path if path.isascii() and len(path) <= _LONGEST_NAME else digest(path))

    @cached_property
    def _own_name(self) -> str:
        """With no remote, its first commit, if it has one."""
        lines = self._git("config", "--get-regexp", r"^remote\..*\.url$").splitlines()
        urls = {key: url for key, _, url in (line.partition(" ") for line in lines)}
        url = urls.get("remote.origin.url") or next(iter(urls.values()), "")
        if url:
            source = self._checkout_at(url) if self._follows_clones else None
            return Repository(source, follows_clones=False).name if source else repository_name(url)
        if self._history == "none":  # CI can fetch the files without git
            return repository_name(next(filter(None, map(os.environ.get, _CI_VARIABLES)), ""))
        return self._first_commit

    @cached_property
    def branch(self) -> str:
        """Empty where nothing says. A pipeline checks out a commit, so its own variables come first."""
        if request := os.environ.get("GITHUB_HEAD_REF") or os.environ.get("CI_MERGE_REQUEST_IID"):
            ref = f"{PULL_REQUEST}{request}"  # a fork's branch may be called `main` too
        else:
            ref = next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), "") or self._git("symbolic-ref", "HEAD")
        return _short_branch(ref)

    @cached_property
    def main_branches(self) -> set[str]:
        """The default branch, or the usual names for it."""
        name = os.environ.get("CI_DEFAULT_BRANCH") or _github_default_branch()
        name = name or self._git("symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")
        name = name or os.environ.get("SYSTEM_PULLREQUEST_TARGETBRANCH", "")  # all that Azure Pipelines says of it
        return {_short_branch(name)} if name else {"main", "master"}

    @cached_property
    def checkout(self) -> Checkout:
        if not self.commit:
            return Checkout()
        seconds = self._git("log", "-1", "--no-show-signature", "--format=%ct")
        return Checkout(self.commit, int(seconds or 0), self.branch)

    @cached_property
    def edits(self) -> str:
        """A digest of the changes to tracked files that are not committed. Empty if there are none."""
        changes = self._git("diff", "--no-ext-diff", "--no-textconv", "--full-index", "HEAD") if self.commit else ""
        return changes and digest(changes)

    def is_called(self, name: str) -> bool | None:
        """Whether a stamp's name means this repository. None when there is no telling."""
        if name == self.name:
            return True
        if name.startswith(_BY_FIRST_COMMIT):  # it was applied before it had a remote
            return name == self._first_commit + self._subfolder if self._history == "whole" else None
        if self._history == "none" and name.partition(_SUBFOLDER)[0] == self.name:
            return None
        return False if self.name or self._history != "none" else None

    def has_commit(self, commit: str) -> bool | None:
        """On any branch. None where the history is not all here."""
        if _COMMIT.fullmatch(commit) and self._git("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}"):
            return True
        return False if self._history == "whole" else None

    def lacks(self, applied: Checkout) -> bool:
        """Whether it is outside the history of HEAD. A shallow clone goes by dates and branches."""
        if not (_COMMIT.fullmatch(applied.commit) and self.commit) or self.commit.startswith(applied.commit):
            return False
        if shared := self._git("merge-base", applied.commit, "HEAD"):
            return not shared.startswith(applied.commit)
        if self._history == "whole" or applied.committed_at > self.checkout.committed_at:
            return True
        return not (self._is_main or (self.branch and self.branch == applied.branch))

    def texts_since_merge(self, applied: Checkout, path: Path) -> Iterator[str]:
        """What the file has held since a branch's commit may have been squashed or rebased into main, newest first."""
        if not self._is_main or applied.branch in self.main_branches:
            return
        options = ("--first-parent", f"--max-age={applied.committed_at}", f"--max-count={_MOST_EARLIER_TEXTS}")
        for commit in self._git("rev-list", *options, "HEAD", "--", self._relative(path)).split():
            yield self.text_at(f"{commit}^", path)

    def text_at(self, commit: str, path: Path) -> str:
        """Empty if the commit or the file is not there."""
        return self._git("cat-file", "blob", f"{commit}:{self._relative(path)}")

    def _relative(self, path: Path) -> str:
        return f"./{Path(os.path.relpath(path, self._folder)).as_posix()}"

    @property
    def _is_main(self) -> bool:
        """A pipeline that deploys a tag counts too."""
        return self.branch in self.main_branches or self.branch.startswith("tags/")

    @cached_property
    def _history(self) -> _History:
        return _HISTORY_BY_SHALLOW.get(self._git("rev-parse", "--is-shallow-repository"), "none")

    @cached_property
    def _first_commit(self) -> str:
        first = self._git("rev-list", "--first-parent", "--max-parents=0", "HEAD") if self._history == "whole" else ""
        return first and _BY_FIRST_COMMIT + first[:12]

    def _checkout_at(self, url: str) -> Path | None:
        """The working folder that this one was cloned from, if it was."""
        path = self._folder / url.removeprefix("file://").removesuffix("/.git")
        return path if len(url) < _LONGEST_PATH and (path / ".git").exists() else None

    def _git(self, *arguments: str) -> str:
        """What it prints, or nothing if it fails."""
        if arguments not in self._outputs:
            self._outputs[arguments] = self._run(arguments)
        return self._outputs[arguments]

    def _run(self, arguments: tuple[str, ...]) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=10,
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return done.stdout.strip() if done.returncode == 0 else ""


def _short_branch(ref: str) -> str:
    name = ref.removeprefix("refs/heads/").removeprefix("refs/")
    if name.isascii() and len(name) <= _LONGEST_BRANCH:
        return name
    return f"{name.encode('ascii', 'ignore').decode()[: _LONGEST_BRANCH - 13]}-{digest(name)}"


def _github_default_branch() -> str:
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return str(event["repository"]["default_branch"])
    except (LookupError, OSError, TypeError, ValueError):
        return ""


def repository_name(url: str) -> str:
    """The path alone: it holds no credential, and is the same over https, ssh and any alias of the host."""
    path, host = url.lower().replace("\\", "/"), ""
    if found := _HOST.match(path):
        path, host = path[found.end() :], found["host"]
    parts = unquote(re.split("[?#]", path)[0]).strip("/").removesuffix(".git").split("/")
    if parts[0] in ("v3", "scm"):  # Azure Repos over ssh, and Bitbucket Server over https
        del parts[0]
    elif host.endswith(".visualstudio.com"):
        parts = [host.partition(".")[0], *(part for part in parts if part != "defaultcollection")]
    if parts[1:2] == ["_git"]:  # Azure Repos leaves out a project that has the repository's name
        parts[1] = parts[-1]
    name = "/".join(part for part in parts if part != "_git")
    return name if len(name) <= _LONGEST_NAME else f"{digest(name)}/{name[-(_LONGEST_NAME - 13) :]}"
