"""One entry under `datasets`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import expand
from azeval.reconciler.core import limits
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.stamps import KEY_LENGTH, PREFIX, VALUE_LENGTH
from azeval.reconciler.rows.summary import RowFile
from azeval.schemas.config import DatasetEntry


@dataclass(frozen=True)
class DesiredDataset(Declared):
    kind = "dataset"
    rows: RowFile | None  # None when it is only named: read, and never written
    version: str | None
    tags: Mapping[str, str]

    @property
    def fingerprint(self) -> str | None:
        return self.rows.summary.fingerprint if self.rows else None

    @property
    def pin(self) -> str | None:
        return self.version

    @property
    def in_place_fields(self) -> Mapping[str, str]:
        return self.tags


def read_dataset(data: Map, context: ReadContext) -> DesiredDataset | None:
    expand(data, context.workspace.variables, context.diagnostics)
    if (entry := check(DatasetEntry, data, context.diagnostics).value) is None:
        return None
    tags = entry.tags or {}
    if tags and entry.file is None:
        context.diagnostics.warning(data.at("tags"), "Tags apply only to a dataset with a file.", "Remove `tags`.")
    elif tags:
        _check_tags(data, tags, context)
    rows = None if entry.file is None else context.rows(entry.file, data.at("file", "source"), entry.name)
    return DesiredDataset(entry.name, data, rows, entry.version, tags)


def _check_tags(data: Map, tags: dict[str, str], context: ReadContext) -> None:
    if len(tags) > limits.DATASET_TAGS or len(json.dumps(list(tags))) > VALUE_LENGTH:
        message = f"A dataset has room for {limits.DATASET_TAGS} tags, whose keys total about 450 characters."
        context.diagnostics.error(data.at("tags"), message, "Remove some; azeval's stamp takes the rest of the room.")
    for key, value in tags.items():
        location = data["tags"].at(key)
        if key.startswith(PREFIX):
            context.diagnostics.error(location, f"Tags that start with `{PREFIX}` are azeval's own.", "Rename the tag.")
        elif len(key) > KEY_LENGTH or len(value) > VALUE_LENGTH:
            message = f"A tag's key has at most {KEY_LENGTH} characters, and its value {VALUE_LENGTH}."
            context.diagnostics.error(location, message, "Shorten it.")
