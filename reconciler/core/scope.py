"""The options that say which files and which project a command is about."""

from dataclasses import dataclass


@dataclass
class Scope:
    path: str | None = None  # the config file, its folder, or the key of an eval service
    environment: str | None = None
    project_endpoint: str | None = None
    preview: str | None = None
