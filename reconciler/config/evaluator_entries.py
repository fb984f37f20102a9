"""One entry under `evaluators`, and the definition that it holds or points to."""

import ast
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from reconciler.config.desired import DesiredEvaluator
from reconciler.config.documents import load_document
from reconciler.config.includes import REF
from reconciler.config.places import Fault, Map, Place, Report
from reconciler.config.reading import Reading
from reconciler.config.shapes import check
from reconciler.config.variables import expand
from reconciler.wording import closest
from schemas.config import BUILTIN_PREFIX, EvaluatorEntry
from schemas.evaluator import CATALOG_FIELDS, MODELS, Catalog, Code, Dimension, Rubric, model_for
from schemas.scalars import typed

_ENTRY_KEYS = {spelling for name in EvaluatorEntry.model_fields for spelling in (name, to_camel(name))}
_DOCUMENT_KEYS = ("name", "version", *CATALOG_FIELDS)


def read_evaluator(data: Map, reading: Reading) -> DesiredEvaluator | None:
    report = reading.report
    spliced = _lift_spliced_document(data)
    expand(data, reading.workspace.variables, report, skip="definition")
    if str(data.get("name")).startswith(BUILTIN_PREFIX):
        fix = "Remove this entry: an eval can name a built-in without declaring it."
        report.error(data.at("name"), f"`{BUILTIN_PREFIX}` is reserved for Microsoft's evaluators.", fix)
        return None
    if (entry := check(EvaluatorEntry, data, report).value) is None:
        return None
    given = [key for key in ("source", "definition", "version") if data.get(key) is not None]
    if len(given) > 1:
        fix = "Keep one. The service numbers new versions itself; `version` alone pins a registered one."
        report.error(data.at(given[1]), f"`{given[0]}` and `{given[1]}` exclude each other.", fix)

    catalog: dict[str, Any] = {}
    definition, written_at = None, None
    if entry.source is not None and (path := reading.file(entry.source, data.at("source"))):
        definition, catalog, written_at = read_evaluator_file(path, report)
    elif entry.definition is not None:
        definition, catalog, written_at = _read_document(spliced or data["definition"], report)
    catalog |= entry.model_dump(include=set(CATALOG_FIELDS), exclude_none=True)
    return DesiredEvaluator(entry.name, data, definition, written_at, entry.version, catalog)


def read_evaluator_file(path: Path, report: Report) -> tuple[dict[str, Any] | None, dict[str, Any], Place | None]:
    """The definition to publish, the catalog fields around it, and where its keys stand."""
    try:
        if not isinstance(document := load_document(path, report), Map):
            raise Fault(Place(path, 1), "An evaluator file holds one JSON object.", 'Write {"dimensions": [...]}.')
    except Fault as fault:
        report.fault(fault)
        return None, {}, None
    return _read_document(document, report)


def _lift_spliced_document(entry: Map) -> Map | None:
    """`{name: x, $ref: rubric.json}` puts the file's keys on the entry. Takes them off it again."""
    included = [key for key in entry if entry.places[key].file != entry.place.file]
    if not {"dimensions", "type", "definition"} & set(included):
        return None
    whole = "definition" in entry
    origin = entry.places[next(key for key in included if key in ("dimensions", "type", "definition"))]
    # In a YAML file, `definition` is part of an included entry; its other keys stay, to be checked as such.
    if whole and origin.file.suffix.lower() != ".json":
        return None
    document = Map(Place(origin.file, origin.line, origin.keys[:-1], origin.find_line))
    for key in list(entry):
        foreign = key not in _ENTRY_KEYS and (key in included or not whole)
        if foreign or (key in included and key in ("version", *CATALOG_FIELDS)):
            document.put(key, entry.pop(key), entry.places.pop(key))
    if whole:
        document.put("definition", entry["definition"], entry.places["definition"])
    else:
        entry.put("definition", document, entry.place)
    return document


def _read_document(document: Map, report: Report) -> tuple[dict[str, Any] | None, dict[str, Any], Place | None]:
    """A document is a bare definition, or `definition` with catalog fields around it."""
    around, body = Map(document.place), document.get("definition", document)
    if not isinstance(body, Map):
        report.error(document.at("definition"), "`definition` must be a map.", 'Write {"dimensions": [...]}.')
        return None, {}, None
    for key in [key for key in _DOCUMENT_KEYS if key in document]:
        around.put(key, document.pop(key), document.places.pop(key))
    checked = check(Catalog, around, report).value
    catalog = checked.model_dump(include=set(CATALOG_FIELDS), exclude_none=True) if checked else {}
    main = body.at("dimensions", "prompt_text", "code_text", "type")
    written_at = Place(main.file, main.line, main.keys[:-1], main.find_line)
    return _read_definition(body, report), catalog, written_at


def _read_definition(body: Map, report: Report) -> dict[str, Any] | None:
    if REF in body and not isinstance(body[REF], Map):
        report.error(body.at(REF), "This `$ref` was not followed.", "Use `definition: {$ref: FILE}` in the config.")
        return None
    if body.get("type", "") is None:
        del body["type"]
    # Any other type passes through, since the service gains new ones.
    if (kind := str(body.get("type", "rubric"))) not in MODELS and (meant := closest(kind, MODELS)):
        report.error(body.at("type"), f"`{kind}` is not a type of evaluator.", f"Did you mean `{meant}`?")
        return None
    checked = check(model_for(body), body, report)
    if checked.value is None or checked.faulty:
        return None
    if isinstance(checked.value, Rubric):
        _check_rubric(checked.value, body, report)
    elif isinstance(checked.value, Code):
        _check_code(checked.value.code_text, body.at("code_text"), report)
    written = typed(body) | checked.value.model_dump(include=set(type(checked.value).model_fields), exclude_none=True)
    if isinstance(checked.value, Rubric):
        written["dimensions"] = [
            dimension.model_dump(exclude_none=True) | typed(dimension.model_extra)
            for dimension in checked.value.dimensions
        ]
    return {"type": checked.value.type, **{key: value for key, value in written.items() if value is not None}}


def _check_rubric(rubric: Rubric, body: Map, report: Report) -> None:
    ids = Counter(dimension.id for dimension in rubric.dimensions)
    boolean = rubric.scoring is not None and rubric.scoring.mode == "boolean"
    weighted = any(dimension.weight for dimension in rubric.dimensions)
    _warn_of_slips(rubric.model_extra or {}, Rubric.model_fields, body, report)
    for dimension, written in zip(rubric.dimensions, body["dimensions"], strict=True):
        _warn_of_slips(dimension.model_extra or {}, Dimension.model_fields, written, report)
        if ids[dimension.id] > 1:
            report.error(written.at("id", "name"), f"Two dimensions have the id `{dimension.id}`.", "Rename one.")
        if boolean and dimension.weight:
            report.error(written.at("weight"), "A boolean rubric has no weights.", "Remove `weight`.")
        elif weighted and not boolean and not dimension.weight:
            message = f"Dimension `{dimension.id}` has no weight, and others do."
            report.error(written.place, message, "Give every dimension a weight from 1 to 10, or none of them.")
    if boolean and rubric.pass_threshold not in (None, 1):
        report.error(body.at("pass_threshold"), "A boolean rubric passes only at 1.", "Remove `pass_threshold`.")


def _warn_of_slips(extra: dict[str, Any], known: dict[str, Any], written: Map, report: Report) -> None:
    for key in extra:
        if (match := closest(key, known)) and match not in written:
            report.warning(written.at(key), f"`{key}` is sent as it is, but means nothing.", f"Did you mean `{match}`?")


def _check_code(code: str, place: Place, report: Report) -> None:
    """Only warns: the service's Python may accept what this one does not."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        report.warning(place, f"`code_text` is not valid Python: {error}.", "Correct it, or every row will error.")
        return
    if not any(getattr(node, "name", None) == "grade" for node in tree.body):
        report.warning(place, "`code_text` has no top-level `grade`.", "Define `grade(sample, item)`.")
