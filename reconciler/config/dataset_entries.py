"""One entry under `datasets`."""

import json

from reconciler.config import limits
from reconciler.config.desired import DesiredDataset
from reconciler.config.places import Map
from reconciler.config.reading import Reading
from reconciler.config.shapes import check
from reconciler.config.variables import expand
from reconciler.stamps import KEY_LENGTH, PREFIX, VALUE_LENGTH
from schemas.config import DatasetEntry


def read_dataset(data: Map, reading: Reading) -> DesiredDataset | None:
    expand(data, reading.workspace.variables, reading.report)
    if (entry := check(DatasetEntry, data, reading.report).value) is None:
        return None
    tags = entry.tags or {}
    if tags and entry.file is None:
        reading.report.warning(data.at("tags"), "Tags apply only to a dataset with a file.", "Remove `tags`.")
    elif tags:
        _check_tags(data, tags, reading)
    rows = None if entry.file is None else reading.rows(entry.file, data.at("file", "source"))
    return DesiredDataset(entry.name, data, rows, entry.version, tags)


def _check_tags(data: Map, tags: dict[str, str], reading: Reading) -> None:
    if len(tags) > limits.DATASET_TAGS or len(json.dumps(list(tags))) > VALUE_LENGTH:
        message = f"A dataset has room for {limits.DATASET_TAGS} tags, whose keys total about 450 characters."
        reading.report.error(data.at("tags"), message, "Remove some; azeval's stamp takes the rest of the room.")
    for key, value in tags.items():
        place = data["tags"].at(key)
        if key.startswith(PREFIX):
            reading.report.error(place, f"Tags that start with `{PREFIX}` are azeval's own.", "Rename the tag.")
        elif len(key) > KEY_LENGTH or len(value) > VALUE_LENGTH:
            message = f"A tag's key has at most {KEY_LENGTH} characters, and its value {VALUE_LENGTH}."
            reading.report.error(place, message, "Shorten it.")
