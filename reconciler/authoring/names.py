"""Names for datasets and evaluators."""

import re
from typing import Any

from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.errors import AzevalError

LONGEST_NAME = 255
LONGEST_GENERATED_DATASET = 50


def asset_name(text: str, suffix: str = "", longest: int = LONGEST_NAME) -> str:
    """The nearest thing to `text` that the service accepts."""
    return (re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-") or "data")[: longest - len(suffix)] + suffix


def check_name(name: str, kind: str, longest: int = LONGEST_NAME) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{1,{longest}}}", name):
        message = f"`{name}` cannot name this {kind}: use up to {longest} letters, digits, `_` and `-`."
        raise AzevalError(message, f"For example, `{asset_name(name, longest=longest)}`.", code="invalid_name")
    return name


def known_builtins() -> dict[str, dict[str, Any]]:
    """The definitions that are known offline. Microsoft adds more, so this can suggest a name but never refuse one."""
    from azeval.providers.local import catalog

    return {entry["name"]: entry["definition"] for entry in catalog.latest()}


def as_builtin(name: str) -> str | None:
    return full if (full := BUILTIN_PREFIX + name) in known_builtins() else None


def generated_dataset_name(agent: str, *, scenarios: bool) -> str:
    return asset_name(agent, "-scenarios" if scenarios else "-dataset", LONGEST_GENERATED_DATASET)
