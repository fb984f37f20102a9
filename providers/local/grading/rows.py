"""A run's rows, streamed from a dataset's blob or from the copy that was made when the run was created."""

import json
from collections.abc import Iterable, Iterator

from azeval.providers.local import datasets
from azeval.providers.local.background import Task
from azeval.providers.local.blobs import Blobs
from azeval.providers.local.errors import WorkError, invalid
from azeval.providers.local.grading.cases import Case
from azeval.providers.local.store import Json, Store, encode, finite_number

MAX_ROWS = 100_000
MAX_ROW_BYTES = 2 << 20

_STAGED = "rows.jsonl"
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


def inline(source: Json) -> list[Case]:
    return [
        Case(entry["item"], entry.get("sample") or {}) if isinstance(entry.get("item"), dict) else Case(entry, {})
        for entry in source["content"]
    ]


def stage(task: Task, cases: Iterable[Case]) -> None:
    with (task.folder / _STAGED).open("w") as file:
        file.writelines(f"{encode(vars(case))}\n" for case in cases)


def of_run(task: Task, data_source: Json) -> Iterator[Case]:
    if not (task.folder / _STAGED).exists():
        yield from of_dataset(task.store, data_source["source"]["id"])
        return
    with (task.folder / _STAGED).open() as file:
        yield from (Case(**json.loads(line)) for line in file)


def of_dataset(store: Store, dataset_id: str) -> Iterator[Case]:
    with Blobs(store).open(dataset_file(store, dataset_id)) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), b""), 1):
            if line.strip():
                yield Case(_parse(line, number), {})


def count(cases: Iterable[Case]) -> int:
    """Reads every row, so that an error in the last one is found before anything is paid for."""
    total = sum(1 for _ in cases)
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
