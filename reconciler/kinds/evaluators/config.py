"""One entry under `evaluators`, and the definition that it holds or points to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.includes import REF
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import expand, expand_text
from azeval.reconciler.core import limits
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.text import read_text
from azeval.reconciler.core.wording import closest, listed
from azeval.reconciler.kinds.evaluators.content import evaluator_fingerprint, extra_keys
from azeval.reconciler.kinds.evaluators.prompts import check_prompt
from azeval.reconciler.kinds.evaluators.python_code import check_code
from azeval.reconciler.kinds.evaluators.text_files import holds_document, read_include, read_source
from azeval.reconciler.kinds.evaluators.texts import TEXT_KEYS, EvaluatorText
from azeval.schemas.config import BUILTIN_PREFIX, EvaluatorEntry
from azeval.schemas.evaluator import (
    CATALOG_FIELDS,
    MODELS,
    TEXT_SUFFIXES,
    Catalog,
    Dimension,
    Rubric,
    TextKey,
    model_for,
)
from azeval.schemas.scalars import typed


@dataclass(frozen=True)
class DesiredEvaluator(Declared):
    kind = "evaluator"
    definition: Mapping[str, Any] | None  # None when it is only named: read, and never written
    written_at: Location | None  # the map that holds the definition's keys
    version: str | None
    catalog: Mapping[str, Any]  # the declared display name, description, categories and levels
    text: EvaluatorText | None = None  # its code or prompt
    default_parameters: Mapping[str, Any] = field(default_factory=dict)  # for an eval that leaves them out

    @cached_property
    def extras(self) -> tuple[str, ...]:
        return extra_keys(self.definition or {})

    @cached_property
    def fingerprint(self) -> str | None:
        return evaluator_fingerprint(self.definition, self.extras) if self.definition else None

    @property
    def pin(self) -> str | None:
        return self.version

    @property
    def in_place_fields(self) -> Mapping[str, Any]:
        return self.catalog

    def ending_as(self, stored: Mapping[str, Any]) -> "DesiredEvaluator | None":
        """Itself with the final white space of a stored text, if only that differs. A source file cannot hold it."""
        if not (self.definition and self.text and self.text.form == "source"):
            return None
        ours, theirs = self.definition[self.text.key], str(stored.get(self.text.key)).replace("\r\n", "\n")
        if ours == theirs or ours.rstrip() != theirs.rstrip():
            return None
        return replace(self, definition={**self.definition, self.text.key: theirs})


@dataclass(frozen=True)
class _Body:
    """What `source` or `definition` gives."""

    definition: dict[str, Any] | None = None
    catalog: Mapping[str, Any] = field(default_factory=dict)
    written_at: Location | None = None
    text: EvaluatorText | None = None
    default_parameters: Mapping[str, Any] = field(default_factory=dict)


_NO_BODY = _Body()
_ENTRY_KEYS = {key for name in EvaluatorEntry.model_fields for key in (name, to_camel(name))}
_DOCUMENT_KEYS = ("name", "version", *CATALOG_FIELDS)


def read_evaluator(data: Map, context: ReadContext) -> DesiredEvaluator | None:
    diagnostics = context.diagnostics
    spliced = _lift_spliced_document(data)
    expand(data, context.workspace.variables, diagnostics, skip="definition")
    if str(data.get("name")).startswith(BUILTIN_PREFIX):
        fix = "Remove this entry: an eval can name a built-in without declaring it."
        diagnostics.error(data.at("name"), f"`{BUILTIN_PREFIX}` is reserved for Microsoft's evaluators.", fix)
        return None
    if (entry := check(EvaluatorEntry, data, diagnostics).value) is None:
        return None
    given = [key for key in ("source", "definition", "version") if data.get(key) is not None]
    if len(given) > 1:
        fix = "Keep one. The service numbers new versions itself; `version` alone pins a registered one."
        diagnostics.error(data.at(given[1]), f"`{given[0]}` and `{given[1]}` exclude each other.", fix)

    body = _NO_BODY
    if entry.source is not None and (path := context.file(entry.source, data.at("source"))):
        body = _read_file(path, context.workspace.variables, diagnostics)
    elif entry.definition is not None:
        body = _read_document(spliced or data["definition"], context.workspace.variables, diagnostics)
    catalog = {**body.catalog, **entry.model_dump(include=set(CATALOG_FIELDS), exclude_none=True)}
    return DesiredEvaluator(
        entry.name, data, body.definition, body.written_at, entry.version, catalog, body.text, body.default_parameters
    )


def evaluator_from_file(name: str, path: Path, diagnostics: Diagnostics) -> DesiredEvaluator:
    """An evaluator that no entry declares."""
    body = _read_file(path, {}, diagnostics)
    entry = Map(Location(path))
    return DesiredEvaluator(
        name, entry, body.definition, body.written_at, None, body.catalog, body.text, body.default_parameters
    )


def _read_file(path: Path, variables: Mapping[str, str], diagnostics: Diagnostics) -> _Body:
    try:
        if path.suffix.lower() in TEXT_SUFFIXES:
            content = read_text(path, limits.DOCUMENT_BYTES)
            if not holds_document(content, path):
                source = read_source(content, path, diagnostics)
                _check_text(source.text, source.definition, diagnostics)
                return _Body(source.definition, source.catalog, Location(path), source.text, source.default_parameters)
        if not isinstance(document := load_document(path, diagnostics), Map):
            fix = f'Write {{"dimensions": [...]}}. Code or a prompt needs a {listed(TEXT_SUFFIXES, "or")} file.'
            raise FileError(Location(path, 1), "An evaluator file holds one JSON object.", fix)
    except FileError as error:
        diagnostics.add(error)
        return _NO_BODY
    return _read_document(document, variables, diagnostics)


def _lift_spliced_document(entry: Map) -> Map | None:
    """`{name: x, $ref: rubric.json}` puts the file's keys on the entry. Takes them off it again."""
    included = [key for key in entry if entry.locations[key].file != entry.location.file]
    if not {"dimensions", "type", "definition"} & set(included):
        return None
    whole = "definition" in entry
    origin = entry.locations[next(key for key in included if key in ("dimensions", "type", "definition"))]
    # In a YAML file, `definition` is part of an included entry; its other keys stay, to be checked as such.
    if whole and origin.file.suffix.lower() != ".json":
        return None
    document = Map(Location(origin.file, origin.line, origin.keys[:-1], origin.find_line))
    for key in list(entry):
        foreign = key not in _ENTRY_KEYS and (key in included or not whole)
        if foreign or (key in included and key in ("version", *CATALOG_FIELDS)):
            document.put(key, entry.pop(key), entry.locations.pop(key))
    if whole:
        document.put("definition", entry["definition"], entry.locations["definition"])
    else:
        entry.put("definition", document, entry.location)
    return document


def _read_document(document: Map, variables: Mapping[str, str], diagnostics: Diagnostics) -> _Body:
    """A document is a bare definition, or `definition` with catalog fields around it."""
    around, body = Map(document.location), document.get("definition", document)
    if not isinstance(body, Map):
        diagnostics.error(document.at("definition"), "`definition` must be a map.", 'Write {"dimensions": [...]}.')
        return _NO_BODY
    for name in [name for name in _DOCUMENT_KEYS if name in document]:
        around.put(name, document.pop(name), document.locations.pop(name))
    checked = check(Catalog, around, diagnostics).value
    catalog = checked.model_dump(include=set(CATALOG_FIELDS), exclude_none=True) if checked else {}
    main = body.at("dimensions", "prompt_text", "code_text", "type")
    written_at = Location(main.file, main.line, main.keys[:-1], main.find_line)
    key = TEXT_KEYS.get(str(body.get("type")))
    try:
        text = _included_text(body, key, variables, diagnostics) if key else None
    except FileError as error:
        diagnostics.add(error)
        return _NO_BODY
    definition = _read_definition(body, diagnostics)
    if definition and key:
        text = text or EvaluatorText(key, definition[key], body.at(key), "inline")
        _check_text(text, definition, diagnostics)
    return _Body(definition, catalog, written_at, text)


def _included_text(
    body: Map, key: TextKey, variables: Mapping[str, str], diagnostics: Diagnostics
) -> EvaluatorText | None:
    """Replaces `{$ref: FILE}` under `key` with the file's text."""
    if not isinstance(holder := body.get(key), Map) or REF not in holder:
        return None
    expanded = Map(holder.location)
    for name, value in holder.items():
        location = holder.at(name)
        expanded.put(name, expand_text(str(value), location, variables, diagnostics), location)
    text = replace(read_include(expanded, key, diagnostics), reference=str(holder[REF]))
    body[key] = text.text
    return text


def _check_text(text: EvaluatorText, definition: Mapping[str, Any], diagnostics: Diagnostics) -> None:
    if text.key == "code_text":
        check_code(text, diagnostics)
    else:
        check_prompt(text, definition, diagnostics)


def _read_definition(body: Map, diagnostics: Diagnostics) -> dict[str, Any] | None:
    if REF in body and not isinstance(body[REF], Map):
        diagnostics.error(
            body.at(REF), "This `$ref` was not followed.", "Use `definition: {$ref: FILE}` in the config."
        )
        return None
    if body.get("type", "") is None:
        del body["type"]
    if "type" not in body and "dimensions" not in body:
        for kind, key in TEXT_KEYS.items():
            if key in body:
                diagnostics.error(body.at(key), f"A definition with `{key}` needs its type.", f"Add `type: {kind}`.")
                return None
    # Any other type passes through, since the service gains new ones.
    if (kind := str(body.get("type", "rubric"))) not in MODELS and (meant := closest(kind, MODELS)):
        diagnostics.error(body.at("type"), f"`{kind}` is not a type of evaluator.", f"Did you mean `{meant}`?")
        return None
    checked = check(model_for(body), body, diagnostics)
    if checked.value is None or checked.invalid:
        return None
    if isinstance(checked.value, Rubric):
        _check_rubric(checked.value, body, diagnostics)
    written = typed(body) | checked.value.model_dump(include=set(type(checked.value).model_fields), exclude_none=True)
    if isinstance(checked.value, Rubric):
        written["dimensions"] = [
            dimension.model_dump(exclude_none=True) | typed(dimension.model_extra)
            for dimension in checked.value.dimensions
        ]
    return {"type": checked.value.type, **{key: value for key, value in written.items() if value is not None}}


def _check_rubric(rubric: Rubric, body: Map, diagnostics: Diagnostics) -> None:
    ids = Counter(dimension.id for dimension in rubric.dimensions)
    boolean = rubric.scoring is not None and rubric.scoring.mode == "boolean"
    weighted = any(dimension.weight for dimension in rubric.dimensions)
    _warn_of_typos(rubric.model_extra or {}, Rubric.model_fields, body, diagnostics)
    for dimension, written in zip(rubric.dimensions, body["dimensions"], strict=True):
        _warn_of_typos(dimension.model_extra or {}, Dimension.model_fields, written, diagnostics)
        if ids[dimension.id] > 1:
            diagnostics.error(written.at("id", "name"), f"Two dimensions have the id `{dimension.id}`.", "Rename one.")
        if boolean and dimension.weight:
            diagnostics.error(written.at("weight"), "A boolean rubric has no weights.", "Remove `weight`.")
        elif weighted and not boolean and not dimension.weight:
            message = f"Dimension `{dimension.id}` has no weight, and others do."
            diagnostics.error(written.location, message, "Give every dimension a weight from 1 to 10, or none of them.")
    if boolean and rubric.pass_threshold not in (None, 1):
        diagnostics.error(body.at("pass_threshold"), "A boolean rubric passes only at 1.", "Remove `pass_threshold`.")


def _warn_of_typos(extra: dict[str, Any], known: dict[str, Any], written: Map, diagnostics: Diagnostics) -> None:
    for key in extra:
        if (match := closest(key, known)) and match not in written:
            diagnostics.warning(
                written.at(key), f"`{key}` is sent as it is, but means nothing.", f"Did you mean `{match}`?"
            )
