"""Puts a stored definition back into the file that holds an evaluator's code or prompt."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from azeval.reconciler.config.includes import REF
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.stored import comparable
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.text import read_text
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import known_content
from azeval.reconciler.kinds.evaluators.keyword_code import without_added_code
from azeval.reconciler.kinds.evaluators.text_files import DEFAULT_SCALE, parse_scale, read_source, split_front_matter
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText
from azeval.schemas.errors import AzevalError

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class WriteBack:
    content: str  # of the text file, with its own line ends and byte-order mark
    definition: dict[str, Any] | None  # for `written_at`, with its `$ref` kept; None if the file is the whole source


def text_file_of(declared: DesiredEvaluator) -> Path | None:
    """None for a rubric, and for code or a prompt that is written inline."""
    return declared.text.start.file if declared.text and declared.text.form != "inline" else None


def write_back(declared: DesiredEvaluator, stored: Mapping[str, Any]) -> WriteBack:
    """For an evaluator that has a text file. Raises `AzevalError` if that file cannot hold `stored`."""
    text, path = declared.text, text_file_of(declared)
    assert text and path
    if stored.get("type") != (declared.definition or {})["type"] or not isinstance(stored.get(text.key), str):
        raise _cannot_hold(declared, f"is a {stored.get('type')} evaluator with no `{text.key}`")
    content, new = read_text(path, limits.DOCUMENT_BYTES), stored[text.key].replace("\r\n", "\n")
    head = (
        content[: split_front_matter(content, path, Diagnostics(path.parent))[1]] if text.key == "prompt_text" else ""
    )
    if text.form == "include":
        return WriteBack(_as_saved(head + new, path), {**stored, text.key: {REF: text.reference}})
    wanted = _content({**stored, text.key: new.rstrip() + "\n"})
    differing: list[str] = [text.key]
    for candidate in _candidates(text, head, new, declared.definition or {}, stored):
        with suppress(FileError):
            held = _content(read_source(candidate, path, Diagnostics(path.parent)).definition)
            differing = sorted(key for key in {*wanted, *held} if wanted.get(key) != held.get(key))
            if not differing:
                return WriteBack(_as_saved(candidate, path), None)
    raise _cannot_hold(declared, f"has its own {listed(differing)}")


def _content(definition: Mapping[str, Any]) -> dict[str, Any]:
    return dict(comparable(known_content(definition, ())))


def _candidates(
    text: EvaluatorText, head: str, new: str, before: Mapping[str, Any], stored: Mapping[str, Any]
) -> list[str]:
    """A file is best without the code or the instruction that is added when it is read."""
    new = new.rstrip() + "\n"
    if text.key == "code_text":
        return [without_added_code(new), new]
    old, metric = _settings_of(before), _settings_of(stored)
    for key in [key for key in metric if metric[key] != old[key]]:
        head = _with_setting(head, key, metric[key])
    scale = parse_scale(metric["scale"] or "") or DEFAULT_SCALE
    return [head + new.removesuffix(scale.instruction), head + new]


def _settings_of(definition: Mapping[str, Any]) -> dict[str, str | None]:
    """The front matter that gives this definition's metric."""
    metric = (definition.get("metrics") or {}).get("result") or {}
    match metric:
        case {"type": "boolean"}:
            scale = "boolean"
        case {"type": kind, "min_value": int(low) | float(low), "max_value": int(high) | float(high)}:
            scale = f"{low:g}-{high:g}" if kind == "ordinal" else f"{float(low)}-{float(high)}"
        case _:
            return {"scale": None, "threshold": None}
    threshold = metric.get("threshold")
    return {"scale": scale, "threshold": f"{threshold:g}" if isinstance(threshold, int | float) else None}


def _with_setting(head: str, key: str, value: str | None) -> str:
    line = "" if value is None else f"{key}: {value}\n"
    edited, count = re.subn(rf"(?m)^{key}\s*:.*\n", line, head)
    if count or not line:
        return edited
    before, rule, after = (head or "---\n---\n").rpartition("---")
    return before + line + rule + after


def _as_saved(content: str, path: Path) -> str:
    saved = path.read_bytes().decode()
    mark = _BYTE_ORDER_MARK if saved.startswith(_BYTE_ORDER_MARK) else ""
    return mark + (content.replace("\n", "\r\n") if "\r\n" in saved else content)


def _cannot_hold(declared: DesiredEvaluator, reason: str) -> AzevalError:
    name, path = declared.name, text_file_of(declared)
    download = command("evaluator", "download", name, "--output-file", f"{name}.json")
    return AzevalError(
        f"Nothing was pulled. The project's `{name}` {reason}, which {path and path.name} cannot hold.",
        f"Run `{download}`, and name that file as its `source`.",
        code="cannot_pull",
    )
