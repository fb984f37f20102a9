"""The marks that azeval leaves on remote objects, in place of a state file.

A stamp is an index and not proof: it can be copied or edited, so one that does not match its object counts as none.
"""

import json
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from reconciler.core.fingerprints import digest
from schemas.errors import AzevalError

PREFIX = "azeval_"
PAIRS, KEY_LENGTH, VALUE_LENGTH = 16, 64, 512

_DISPENSABLE = (f"{PREFIX}commit", "azd_agent")


@dataclass(frozen=True)
class Stamp:
    """Each field is stored under `azeval_FIELD`. An empty value is the same as an absent one."""

    fingerprint: str = ""
    owner: str = ""
    nonce: str = ""
    commit: str = ""
    seal: str = ""  # digest of the in-place fields as applied; for a dataset, then `.` and a digest of its blob's name
    # Datasets and evaluators
    version: str = ""
    keys: str = ""  # JSON list: a dataset's declared tag keys, or an evaluator's extra definition keys
    # Evals
    line: str = ""
    revision: str = ""
    shape: str = ""
    dataset: str = ""
    target: str = ""
    pins: str = ""  # for an adopted eval whose criteria float: the versions then newest, in the criteria's order

    @classmethod
    def read(cls, labels: Mapping[str, str]) -> "Stamp":
        return cls(**{name: labels.get(PREFIX + name, "") for name in _FIELDS})

    @property
    def declared_keys(self) -> list[str]:
        try:
            keys = json.loads(self.keys or "[]")
        except ValueError:
            return []
        return [key for key in keys if isinstance(key, str)] if isinstance(keys, list) else []

    @property
    def revision_number(self) -> int:
        return int(self.revision) if re.fullmatch(r"[0-9]{1,9}", self.revision) else 0

    def seals(self, in_place_fields: Any) -> bool:
        """Whether these are the fields that were last applied."""
        return self.seal.partition(".")[0] == digest(in_place_fields)

    def onto(self, labels: Mapping[str, str], what: str) -> dict[str, str]:
        """`labels` with this stamp. Stale keys are blanked, since the service may merge maps and never drop a key."""
        ours = {PREFIX + name: getattr(self, name) for name in _FIELDS}
        merged = {**labels, **{key: value for key, value in ours.items() if value or key in labels}}
        for key in _DISPENSABLE:
            if len(merged) > PAIRS:
                merged.pop(key, None)
        if len(merged) > PAIRS or any(len(value) > VALUE_LENGTH for value in ours.values()):
            message = (
                f"{what} has no room for azeval's stamp: the service keeps {PAIRS} pairs of {VALUE_LENGTH} characters."
            )
            raise AzevalError(message, "Remove some of its other tags or metadata.", code="stamp_too_large")
        return merged


_FIELDS = tuple(field.name for field in fields(Stamp))


def new_nonce() -> str:
    return secrets.token_hex(8)


def key_list(keys: Iterable[str]) -> str:
    return json.dumps(listed, separators=(",", ":")) if (listed := sorted(keys)) else ""


def has_stamp(labels: Mapping[str, str]) -> bool:
    return bool(labels.get(f"{PREFIX}fingerprint"))


def without_stamp(labels: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if not key.startswith(PREFIX)}
