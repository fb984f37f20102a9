"""Turns remote versions into files, and marks what was downloaded as ours, so that editing it is no conflict."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from reconciler.config.desired import DesiredDataset, DesiredEvaluator
from reconciler.config.places import Map, Place
from reconciler.engine.remote_rows import RemoteRows
from reconciler.engine.write_dataset import restamp_dataset
from reconciler.engine.write_evaluator import restamp_evaluator
from reconciler.engine.writing import Writer
from reconciler.files import atomic_writer
from reconciler.fingerprints import DERIVED_FOR_RUBRICS, digest, extra_keys, normalised
from reconciler.stamps import Stamp, dataset_stamp, evaluator_stamp
from schemas.evaluator import CATALOG_FIELDS
from schemas.remote import DatasetVersion, EvaluatorVersion

_LONGEST_STEM = 120
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)")
_FIRST_KEYS = ("type", "id", "description", "weight", "pass_threshold", "scoring")
_NO_ENTRY = Map(Place(Path()))


def safe_file_name(name: str, suffix: str) -> str:
    """One path segment that every system accepts. A name that had to change gets a digest, to stay distinct."""
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip(".-")[:_LONGEST_STEM]
    stem = f"_{stem}" if _WINDOWS_DEVICE.match(stem) or not stem else stem
    return (stem if stem == name else f"{stem}-{digest(name)[:8]}") + suffix


def clean_definition(remote: EvaluatorVersion) -> dict[str, Any]:
    """The definition as a person would write it: the same content, without the service's additions."""
    definition = {key: value for key, value in remote.definition.items() if value not in (None, "", {}, [])}
    if definition.setdefault("type", "rubric") == "rubric":
        definition = _clean_rubric(definition)
    if "metrics" in definition:
        definition["metrics"] = normalised(definition["metrics"])
    if stamp := evaluator_stamp(remote):  # it records which other keys the author wrote
        for key in set(extra_keys(definition)) - set(stamp.declared_keys):
            definition.pop(key, None)
            for dimension in definition["dimensions"] if key.startswith("dimensions.") else ():
                dimension.pop(key.partition(".")[2], None)
    return _in_reading_order(definition)


def evaluator_text(remote: EvaluatorVersion, *, with_catalog: bool = False) -> str:
    """An evaluator file. `with_catalog` puts the display name, description, categories and levels around it."""
    document = definition = clean_definition(remote)
    if with_catalog or definition.keys() & {"name", "version", "definition", *CATALOG_FIELDS}:
        catalog = {name: value for name in CATALOG_FIELDS if with_catalog and (value := getattr(remote, name))}
        document = {**catalog, "definition": definition}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def download_dataset(rows: RemoteRows, dataset: DatasetVersion, path: Path) -> int:
    """Writes the rows as JSONL, however they are stored, and returns their number. Raises `MalformedRows`."""
    scanned = rows.scan(dataset)
    with atomic_writer(path) as file:
        file.writelines(f"{line}\n" for line in scanned.lines())
    return scanned.summary.count


def claim_dataset(
    writer: Writer, dataset: DatasetVersion, owners: Collection[str], tags: Mapping[str, str] | None = None
) -> str:
    """Stamps the version unless it is another owner's, and returns its owner. `tags` are the declared ones."""
    stamp = dataset_stamp(dataset)
    if stamp and stamp.owner not in owners:
        return stamp.owner
    if tags is None:  # leave every tag as it is
        tags = {key: dataset.tags[key] for key in Stamp.read(dataset.tags).declared_keys if key in dataset.tags}
    declared = DesiredDataset(dataset.name, _NO_ENTRY, writer.rows.scan(dataset), None, tags)
    if not (stamp and stamp.fingerprint == declared.fingerprint):
        restamp_dataset(writer, declared, dataset)
    return writer.owner


def claim_evaluator(
    writer: Writer, remote: EvaluatorVersion, owners: Collection[str], catalog: Mapping[str, Any] | None = None
) -> str:
    """Stamps the version unless it is another owner's, and returns its owner. `catalog` is what the files declare."""
    if stamp := evaluator_stamp(remote):
        return writer.owner if stamp.owner in owners else stamp.owner
    declared = DesiredEvaluator(remote.name, _NO_ENTRY, clean_definition(remote), None, None, catalog or {})
    restamp_evaluator(writer, declared, remote.version)
    return writer.owner


def _clean_rubric(definition: dict[str, Any]) -> dict[str, Any]:
    rubric = {key: value for key, value in definition.items() if key not in DERIVED_FOR_RUBRICS}
    boolean = (rubric.get("scoring") or {}).get("mode") == "boolean"
    if not boolean:
        rubric.pop("scoring", None)
    written = [dimension for dimension in rubric.get("dimensions", []) if isinstance(dimension, dict)]
    weighted = any(dimension.get("weight") not in (None, 1) for dimension in written)
    rubric["dimensions"] = []
    for dimension in written:
        changes = {
            "weight": (dimension.get("weight") or 1) if weighted else None,
            "always_applicable": dimension.get("always_applicable") or None,
            "generated_weight": None,
        }
        kept = {key: value for key, value in (dimension | changes).items() if value is not None}
        rubric["dimensions"].append(_in_reading_order(kept))
    return rubric


def _in_reading_order(pairs: dict[str, Any]) -> dict[str, Any]:
    return {**{key: pairs[key] for key in _FIRST_KEYS if key in pairs}, **pairs}
