"""How a dataset version shows which rows it holds, without a download."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from azeval.reconciler.core.fingerprints import SCHEME, digest
from azeval.reconciler.core.stamps import PREFIX, Stamp
from azeval.schemas.remote import DatasetVersion

if TYPE_CHECKING:
    from azeval.reconciler.rows.remote import RemoteRows

INLINE_RUN_DATASETS = "eval-data-"  # they only hold a run's rows: see kinds/evals/row_copies.py
ROWS_OF_EVAL_KEY = f"{PREFIX}rows_of_eval"  # on those of them that azeval made

_BLOB_NAME = re.compile(r"azeval-(v[0-9]+)-([0-9a-f]{64})\.jsonl")


def blob_name(fingerprint: str) -> str:
    """Tags can be stripped, but `dataUri` cannot, so the blob's name repeats the fingerprint."""
    return f"azeval-{fingerprint.replace(':', '-')}.jsonl"


def fingerprint_in_blob_name(dataset: DatasetVersion) -> str | None:
    match = _BLOB_NAME.fullmatch(_last_segment(dataset.data_uri))
    return f"{match[1]}:{match[2]}" if match and match[1] == SCHEME else None


def dataset_seal(tags: Mapping[str, str], data_uri: str) -> str:
    """Ties a stamp to one blob: a writer that loses a race can leave its tags on the winner's bytes."""
    return f"{digest(tags)}.{digest(_last_segment(data_uri))}"


def dataset_stamp(dataset: DatasetVersion) -> Stamp | None:
    stamp = Stamp.read(dataset.tags)
    same_blob = stamp.seal.endswith(f".{digest(_last_segment(dataset.data_uri))}")
    return stamp if stamp.fingerprint and stamp.owner and stamp.version == dataset.version and same_blob else None


def _last_segment(data_uri: str) -> str:
    return data_uri.partition("?")[0].rstrip("/").rpartition("/")[2]


def claimed_fingerprint(dataset: DatasetVersion) -> str | None:
    """What can be known without a download."""
    stamp = dataset_stamp(dataset)
    return stamp.fingerprint if stamp else fingerprint_in_blob_name(dataset)


def trusted_fingerprint(rows: "RemoteRows", dataset: DatasetVersion) -> str:
    """The one that it claims. Only a version that claims none is downloaded."""
    return claimed_fingerprint(dataset) or rows.fingerprint(dataset)
