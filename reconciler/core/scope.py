"""The options that say which files and which project a command is about."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Scope:
    path: str | None = None  # the config file, its folder, or the key of an eval service
    environment: str | None = None
    project_endpoint: str | None = None
    preview: str | None = None  # by default, AZEVAL_PREVIEW
    folder: Path | None = None  # where the search for the config starts; by default, the current folder
