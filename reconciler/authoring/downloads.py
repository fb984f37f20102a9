"""Turns remote versions into files."""

import json
import re
from pathlib import Path

from azeval.reconciler.authoring.publishing import evaluator_in
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.files import FileSet
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.kinds.datasets.stamp import dataset_stamp
from azeval.reconciler.kinds.evaluators.cleaning import clean_definition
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
