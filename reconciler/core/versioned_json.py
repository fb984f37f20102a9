"""Reads a JSON file that azeval wrote, unless a later release did."""

import json
from pathlib import Path
from typing import Any

from azeval.reconciler.core.text import read_text
from azeval.schemas.errors import AzevalError


def read_versioned(path: Path, most_bytes: int, *, kind: str, newest: int, code: str) -> Any:
    """Raises `FileError` or the JSON decoder's errors, which each caller words for its own kind of file."""
    document = json.loads(read_text(path, most_bytes))
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > newest:
        message = f"{path} has {kind} format {version}, and this azeval reads up to {newest}."
        raise AzevalError(message, "Upgrade azeval.", code=code)
    return document
