"""Code and prompts in files of their own, and the definition that such a file stands for.

What is added around the text is content. Changing it republishes these evaluators for every user.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic.alias_generators import to_snake

from azeval.reconciler.config.includes import REF, included_path
from azeval.reconciler.config.validation import check
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import parse_yaml
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.text import read_text
from azeval.reconciler.core.wording import closest
from azeval.reconciler.kinds.evaluators.prompts import asks_for_verdict, placeholders
from azeval.reconciler.kinds.evaluators.python_code import published_code
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText
from azeval.schemas.evaluator import CATALOG_FIELDS, TEXT_SUFFIXES, FrontMatter, TextKey

CODE_PARAMETERS: Mapping[str, Any] = {"pass_threshold": 0.5}

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)(?:[ \t]*\n)*", re.DOTALL | re.MULTILINE)
_DEFINITION_KEYS = ("definition", "dimensions", "type")
_NUMBER = r"(-?\d{1,9}(?:\.\d{1,9})?)"
_SCALE = re.compile(rf"{_NUMBER}\s*(?:-|\u2013|to)\s*{_NUMBER}")


@dataclass(frozen=True)
class PromptScale:
    type: Literal["ordinal", "continuous", "boolean"]
    low: float
    high: float

    @property
    def default_threshold(self) -> float:
        middle = (self.low + self.high) / 2
        return middle if self.type == "continuous" else math.ceil(middle)

    @property
    def instruction(self) -> str:
        """Foundry reads `result` and `reason`, and leaves it to the prompt to ask for them."""
        result = {
            "ordinal": f"a whole number from {self.low:g} to {self.high:g}",
            "continuous": f"a number from {self.low:g} to {self.high:g}",
            "boolean": "true or false",
        }[self.type]
        return f'\nAnswer with one JSON object that has "result" ({result}) and "reason" (a short explanation).\n'

    @property
    def metric(self) -> dict[str, Any]:
        bounds = {} if self.type == "boolean" else {"min_value": self.low, "max_value": self.high}
        return {"type": self.type, "desirable_direction": "increase", **bounds}


DEFAULT_SCALE = PromptScale("ordinal", 1, 5)


@dataclass(frozen=True)
class TextSource:
    """All that `source: FILE` declares."""

    text: EvaluatorText
    definition: dict[str, Any]
    catalog: Mapping[str, Any]
    default_parameters: Mapping[str, Any]


def holds_document(content: str, path: Path) -> bool:
    """Whether this is a definition in YAML or JSON, which a file of any name may hold."""
    if not re.search(rf"\b({'|'.join(_DEFINITION_KEYS)})[\"']?\s*:", content):
        return False
    try:
        document = parse_yaml(content, path, Diagnostics(path.parent))
    except FileError:
        return False
    return isinstance(document, Map) and any(key in document for key in _DEFINITION_KEYS)


def read_source(content: str, path: Path, diagnostics: Diagnostics) -> TextSource:
    """Raises `FileError`."""
    key = TEXT_SUFFIXES[path.suffix.lower()]
    text, written = _read(content, path, key, diagnostics)
    text = replace(text, text=text.text.rstrip() + "\n", form="source")
    if key == "code_text":
        return TextSource(text, code_definition(published_code(text.text)), {}, CODE_PARAMETERS)
    return _prompt_source(text, written, diagnostics)


def code_definition(code: str) -> dict[str, Any]:
    return {
        "type": "code",
        "code_text": code,
        # Not requiring the deployment, which code never calls, lets it run where there is none.
        "init_parameters": _parameters("pass_threshold", required=["pass_threshold"]),
        "data_schema": {"type": "object", "required": ["item"], "properties": {"item": {"type": "object"}}},
        "metrics": {"result": PromptScale("continuous", 0, 1).metric},
    }


def read_include(holder: Map, key: TextKey, diagnostics: Diagnostics) -> EvaluatorText:
    """The text that `{$ref: FILE}` stands for. Raises `FileError`."""
    if beside := [name for name in holder if name != REF]:
        raise FileError(holder.at(*beside), f"`{key}` includes text, which has no `{beside[0]}`.", "Remove it.")
    path = included_path(holder[REF], holder.at(REF))
    text, written = _read(read_text(path, limits.DOCUMENT_BYTES), path, key, diagnostics)
    if unused := written.spelled("scale", "threshold"):
        message = f"`{unused}` is not used, since only the prompt is included."
        diagnostics.warning(written.at(unused), message, "Set it under the definition's `metrics`.")
    return text


def split_front_matter(content: str, path: Path, diagnostics: Diagnostics) -> tuple[Map, int]:
    """The settings at the top of a prompt file, and where the prompt starts."""
    nothing = Map(Location(path, 1))
    if (match := _FRONT_MATTER.match(content)) is None:
        if re.match(r"\s*---[ \t]*\n\w+:", content):
            raise FileError(Location(path, 1), "The settings at the top have no end.", "Add a `---` line after them.")
        return nothing, 0
    lines_before = "\n" * content.count("\n", 0, match.start(1))
    settings = parse_yaml(lines_before + match[1], path, diagnostics)
    if isinstance(settings, Map):
        return settings, match.end()
    if match[1].strip() and re.match(r"\s*(scale|threshold)\b", match[1]):
        raise FileError(Location(path, 2), "The settings at the top are not `key: value` lines.", "Write `scale: 1-5`.")
    return nothing, 0 if settings is not None else match.end()  # else prose between two rules of Markdown


def parse_scale(written: str) -> PromptScale | None:
    if written.strip().lower() in ("boolean", "binary"):
        return PromptScale("boolean", 0, 1)
    if (match := _SCALE.fullmatch(written.strip())) is None or float(match[1]) >= float(match[2]):
        return None
    low, high = float(match[1]), float(match[2])
    if "." in written or (low, high) == (0, 1):
        return PromptScale("continuous", low, high)
    return PromptScale("ordinal", int(low), int(high))


def _read(content: str, path: Path, key: TextKey, diagnostics: Diagnostics) -> tuple[EvaluatorText, Map]:
    if "\x00" in content:
        location = Location(path, content.count("\n", 0, content.index("\x00")) + 1)
        raise FileError(
            location, "The file holds a NUL character.", "Remove it. If the file is UTF-16, save it as UTF-8."
        )
    written, start = Map(Location(path, 1)), 0
    if key == "prompt_text":
        written, start = split_front_matter(content, path, diagnostics)
    if not content[start:].strip():
        what = "`def check(*, response):`" if key == "code_text" else "the judge's instructions, with {{response}}"
        raise FileError(Location(path, 1), f"The file has no {key.removesuffix('_text')}.", f"Write {what}.")
    return EvaluatorText(key, content[start:], Location(path, content.count("\n", 0, start) + 1), "include"), written


def _prompt_source(prompt: EvaluatorText, written: Map, diagnostics: Diagnostics) -> TextSource:
    settings = _settings(written, diagnostics)
    scale = DEFAULT_SCALE if settings.scale is None else parse_scale(settings.scale)
    if scale is None:
        fix = "Write `1-5` for whole numbers, `0.0-10.0` for fractions, or `boolean`."
        raise FileError(written.at("scale"), f"`{settings.scale}` is not a scale.", fix)
    metric = scale.metric
    if settings.threshold is not None:
        if not scale.low <= settings.threshold <= scale.high:
            message = f"The threshold {settings.threshold:g} is outside the scale {scale.low:g}-{scale.high:g}."
            raise FileError(written.at("threshold"), message, "Correct `threshold` or `scale`.")
        metric["threshold"] = settings.threshold
    inputs = sorted(name for name in placeholders(prompt.text) if "." not in name)
    definition = {
        "type": "prompt",
        "prompt_text": prompt.text if asks_for_verdict(prompt.text) else prompt.text + scale.instruction,
        "init_parameters": _parameters("threshold", required=["deployment_name", "threshold"]),
        "data_schema": {"type": "object", "properties": {name: _input(name) for name in inputs}, "required": inputs},
        "metrics": {"result": metric},
    }
    catalog = {"display_name": settings.name} if settings.name else {}
    catalog |= settings.model_dump(include=set(CATALOG_FIELDS), exclude_none=True)
    return TextSource(prompt, definition, catalog, {"threshold": metric.get("threshold", scale.default_threshold)})


def _settings(written: Map, diagnostics: Diagnostics) -> FrontMatter:
    """Prompty and Markdown tools have keys of their own, so an unknown one is only a warning if it looks like ours."""
    for key in [key for key in written if to_snake(key) in CATALOG_FIELDS and to_snake(key) not in written]:
        written.put(to_snake(key), written.pop(key), written.locations.pop(key))
    for key in written.keys() - FrontMatter.model_fields.keys() - {"sample"}:
        if meant := closest(key, FrontMatter.model_fields) or ("scale" if key in ("metrics", "range") else None):
            diagnostics.warning(written.at(key), f"`{key}` is not used.", f"Did you mean `{meant}`?")
    model = written.get("model")
    if model and (not isinstance(model, Map) or model.keys() - {"api"}):
        message = "`model` is not used: each eval chooses its judge."
        diagnostics.warning(written.at("model"), message, "Set `model` under the eval's `initializationParameters`.")
    return check(FrontMatter, written, diagnostics).value or FrontMatter()


def _parameters(threshold: str, required: list[str]) -> dict[str, Any]:
    properties = {"deployment_name": {"type": "string"}, threshold: {"type": "number"}}
    return {"type": "object", "properties": properties, "required": required}


def _input(name: str) -> dict[str, Any]:
    return {"type": "array" if name in ("messages", "tool_calls", "tool_definitions") else "string"}
