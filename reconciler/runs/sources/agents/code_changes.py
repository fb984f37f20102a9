"""Whether an agent's code may have changed. One run must never mix the answers of two versions of it."""

import os
from contextlib import suppress
from pathlib import Path

from azeval.reconciler.config.workspace import CONFIG_NAME, SETTINGS_NAME
from azeval.reconciler.core.diagnostics import shown_path
from azeval.reconciler.core.git import Repository
from azeval.reconciler.runs.pins.metadata import origin_of
from azeval.reconciler.runs.pins.run import Found

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".cs", ".go", ".java", ".kt", ".rs", ".rb", ".php", ".sh")
_PROMPTS_AND_SETTINGS = (".prompt", ".prompty", ".j2", ".jinja", ".yaml", ".yml", ".toml", ".ini")
_DATA = (".md", ".txt", ".json", ".env", ".ipynb")  # as likely to be a run's own output as the agent's input
_NOT_SOURCE_FOLDERS = ("node_modules", "__pycache__", "site-packages", "obj")


def changed_since(root: Path, time: float, *, with_data: bool = False) -> str | None:
    """A file that was written after that time. What azeval's own two files say of an agent is pinned."""
    endings = (*_CODE, *_PROMPTS_AND_SETTINGS, *(_DATA if with_data else ()))
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_SOURCE_FOLDERS]
        for name in names:
            if name.lower().endswith(endings) and name not in (CONFIG_NAME, SETTINGS_NAME):
                with suppress(OSError):
                    status = Path(folder, name).stat()  # a file that was moved into place has a new ctime
                    if status.st_size and max(status.st_mtime, status.st_ctime) > time:
                        return shown_path(Path(folder, name), root)
    return None


def changed_after(found: Found, root: Path) -> str | None:
    """What has changed since a run. Where it was started, files tell; anywhere else, git does."""
    pins, repository = found.pins, Repository(root)
    is_same_checkout = pins.commit and (pins.commit, pins.edits or "") == (repository.commit, repository.edits)
    if found.origin != origin_of(root):
        return None if is_same_checkout else "the checkout"
    has_git_seen_changes = bool(pins.commit) and not is_same_checkout
    return changed_since(root, found.started[0] + 1, with_data=has_git_seen_changes)  # the service counts seconds
