"""Turns remote versions into files, and marks what was downloaded as ours, so that editing it is no conflict."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.publishing import evaluator_in
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.files import FileSet
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.kind import ApplyContext
from azeval.reconciler.kinds.datasets.apply import restamp_dataset
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import dataset_stamp
from azeval.reconciler.kinds.evaluators.apply import restamp_evaluator
from azeval.reconciler.kinds.evaluators.cleaning import clean_definition
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import evaluator_stamp
from azeval.reconciler.kinds.evaluators.stored import holds
from azeval.reconciler.rows.remote import RemoteRows
from azeval.reconciler.rows.summary import scan_rows
from azeval.schemas.errors import AzevalError
from azeval.schemas.evaluator import CATALOG_FIELDS
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion

RemoteVersion = DatasetVersion | EvaluatorVersion

_LONGEST_STEM = 120
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)")
_NO_ENTRY = Map(Location(Path()))


def safe_file_name(name: str, suffix: str) -> str:
    """One path segment that every system accepts. A name that had to change gets a digest, to stay distinct."""
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip(".-")[:_LONGEST_STEM]
    stem = f"_{stem}" if _WINDOWS_DEVICE.match(stem) or not stem else stem
    return (stem if stem == name else f"{stem}-{digest(name)[:8]}") + suffix


def evaluator_text(remote: EvaluatorVersion, *, with_catalog: bool = False) -> str:
    """An evaluator file. `with_catalog` puts the display name, description, categories and levels around it."""
    document = definition = clean_definition(remote)
    if with_catalog or definition.keys() & {"name", "version", "definition", *CATALOG_FIELDS}:
        catalog = {name: value for name in CATALOG_FIELDS if with_catalog and (value := getattr(remote, name))}
        document = {**catalog, "definition": definition}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def stage_download(
    files: FileSet, rows: RemoteRows, remote: RemoteVersion, path: Path, *, with_catalog: bool = False
) -> None:
    """Rows are written as JSONL, however they are stored."""
    if isinstance(remote, EvaluatorVersion):
        files.write(path, evaluator_text(remote, with_catalog=with_catalog))
        return
    scanned = rows.scan(remote)
    with files.open(path) as file:
        file.writelines(f"{line}\n" for line in scanned.lines())


def file_holds(path: Path, rows: RemoteRows, remote: RemoteVersion) -> bool:
    try:
        if isinstance(remote, DatasetVersion):
            return scan_rows(path).summary.fingerprint == rows.fingerprint(remote)
        return holds(remote, evaluator_in(path, remote.name))
    except (FileError, AzevalError):
        return False


def stamp_of(remote: RemoteVersion) -> Stamp:
    """Empty for a version with no valid stamp."""
    return (dataset_stamp(remote) if isinstance(remote, DatasetVersion) else evaluator_stamp(remote)) or Stamp()


def owner_of(remote: RemoteVersion) -> str:
    return stamp_of(remote).owner


def claim_dataset(
    context: ApplyContext, dataset: DatasetVersion, owners: Owners, tags: Mapping[str, str] | None = None
) -> str:
    """Stamps the version unless it is another owner's, and returns its owner. `tags` are the declared ones."""
    stamp = dataset_stamp(dataset)
    if stamp and not owners.owns(stamp):
        return stamp.owner
    if tags is None:  # leave every tag as it is
        tags = {key: dataset.tags[key] for key in Stamp.read(dataset.tags).declared_keys if key in dataset.tags}
    declared = DesiredDataset(dataset.name, _NO_ENTRY, context.rows.scan(dataset), None, tags)
    if not (stamp and stamp.fingerprint == declared.fingerprint):
        restamp_dataset(context, declared, dataset)
    return context.owner


def claim_evaluator(
    context: ApplyContext, remote: EvaluatorVersion, owners: Owners, catalog: Mapping[str, Any] | None = None
) -> str:
    """Stamps the version unless it is another owner's, and returns its owner. `catalog` is what the files declare."""
    if stamp := evaluator_stamp(remote):
        return context.owner if owners.owns(stamp) else stamp.owner
    declared = DesiredEvaluator(remote.name, _NO_ENTRY, clean_definition(remote), None, None, catalog or {})
    restamp_evaluator(context, declared, remote.version)
    return context.owner
