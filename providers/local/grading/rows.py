"""A run's rows, streamed from a dataset's blob or taken from the request."""

import json
from collections.abc import Iterator

from providers.local import datasets
from providers.local.blobs import Blobs
from providers.local.errors import WorkError, invalid
from providers.local.grading.cases import Case
from providers.local.store import Json, Store, finite_number

MAX_ROWS = 100_000
MAX_ROW_BYTES = 2 << 20

_DECODER = json.JSONDecoder(parse_constant=finite_number, parse_float=finite_number)


def dataset_file(store: Store, dataset_id: str) -> str:
    dataset = datasets.find_by_id(store, dataset_id)
    if dataset is None:
        raise invalid(f"'{dataset_id}' is not the id of a dataset version. Use the azureai:// id, not the name.")
    container, wanted = datasets.location(dataset)
    for name, blob in Blobs(store).listing(container, prefix=wanted).items():
        if name == wanted or (not wanted and name.endswith(".jsonl")):
            return blob.file
    raise invalid(f"Version {dataset['version']} of dataset '{dataset['name']}' has no JSONL file. Upload it again.")


def read(store: Store, source: Json) -> Iterator[Case]:
    if source["type"] == "file_content":
        for entry in source["content"]:
            wrapped = isinstance(entry.get("item"), dict)
            yield Case(entry["item"], entry.get("sample") or {}) if wrapped else Case(entry, {})
        return
    with Blobs(store).open(dataset_file(store, source["id"])) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), b""), 1):
            if line.strip():
                yield Case(_parse(line, number), {})


def count(store: Store, source: Json) -> int:
    """Reads every row, so that a fault in the last one is found before anything is paid for."""
    total = sum(1 for _ in read(store, source))
    if not 1 <= total <= MAX_ROWS:
        raise WorkError(f"A run needs 1 to {MAX_ROWS:,} rows, and this one has {total:,}.")
    return total


def _parse(line: bytes, number: int) -> Json:
    if len(line) > MAX_ROW_BYTES:
        raise WorkError(f"Line {number} of the dataset is longer than 2 MB.")
    try:
        row = _DECODER.decode(line.decode())  # Like Foundry, this does not skip a byte-order mark.
    except (ValueError, RecursionError) as error:
        raise WorkError(f"Line {number} of the dataset is not valid JSON: {error}") from None
    if not isinstance(row, dict):
        raise WorkError(f"Line {number} of the dataset is not a JSON object.")
    return row
