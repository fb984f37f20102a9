"""The marks that azeval leaves on remote objects, in place of a state file.

A stamp is an index and not proof: it can be copied or edited, so one that does not match its object counts as none.
"""

import json
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from azeval.reconciler.core.fingerprints import digest
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import FieldChange

PREFIX = "azeval_"
PAIRS, KEY_LENGTH, VALUE_LENGTH = 16, 64, 512
CLOCK_SKEW_SECONDS = 60  # between a time in a stamp and the service's time for the same write

_DISPENSABLE = (f"{PREFIX}commit", "azd_agent")


@dataclass(frozen=True)
class Checkout:
    """What was checked out for an apply. Earlier releases recorded only the commit."""

    commit: str = ""
    committed_at: int = 0  # in seconds since 1970
    branch: str = ""


@dataclass(frozen=True)
class Stamp:
    """Each field is stored under `azeval_FIELD`. An empty value is the same as an absent one."""

    fingerprint: str = ""
    owner: str = ""
    nonce: str = ""
    commit: str = ""
    seal: str = ""  # a digest of the in-place fields as applied, any `.NAME=VALUE` marks, and a dataset's `.BLOB`
    # Datasets and evaluators
    version: str = ""
    keys: str = ""  # JSON list: a dataset's declared tag keys, or an evaluator's extra definition keys
    # Evals
    line: str = ""
    revision: str = ""
    shape: str = ""
    dataset: str = ""
    target: str = ""
    pins: str = ""  # the evaluator versions, in the criteria's order, where the criteria do not pin them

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

    def mark(self, name: str) -> str:
        """What was learnt by reading a write back. Marks share the seal's key, since an object has few to spare."""
        return next((part.partition("=")[2] for part in self.seal.split(".") if part.startswith(f"{name}=")), "")

    def marked(self, **marks: str) -> "Stamp":
        fields_digest, *rest = self.seal.split(".")
        added = [f"{name}={value}" for name, value in marks.items() if value]
        kept = [part for part in rest if part.partition("=")[0] not in marks]
        return replace(self, seal=".".join([fields_digest, *added, *kept]))

    def applied_from(self, repository: str) -> "Stamp":
        return self.marked(repo=mark_text(repository))

    @property
    def repository(self) -> str:
        return unquote(self.mark("repo"))

    def applied_at(self, checkout: Checkout) -> "Stamp":
        marks = {"dated": str(checkout.committed_at or ""), "branch": mark_text(checkout.branch)}
        return replace(self, commit=checkout.commit).marked(**marks)

    @property
    def checkout(self) -> Checkout:
        seconds = self.mark("dated")
        committed_at = int(seconds) if re.fullmatch("[0-9]{1,12}", seconds) else 0
        return Checkout(self.commit, committed_at, unquote(self.mark("branch")))

    def made(self, now: float) -> "Stamp":
        """The service gives a dataset no time, and an eval only whole seconds."""
        return self.marked(made=f"{int(now * 1000):013d}")

    @property
    def made_at(self) -> datetime | None:
        milliseconds = self.mark("made")
        if not re.fullmatch("[0-9]{13}", milliseconds):
            return None
        return datetime.fromtimestamp(int(milliseconds) / 1000, UTC)

    def accepting(self, diff: Sequence[FieldChange]) -> "Stamp":
        """Remembers how the service changed the in-place fields in response to our own write."""
        return self.marked(fields=_diff_digest(diff) if diff else "")

    def unaccepted(self, diff: Sequence[FieldChange]) -> list[FieldChange]:
        """`diff`, unless it is just what the service made of our own write."""
        return [] if not diff or self.mark("fields") == _diff_digest(diff) else list(diff)

    def onto(self, labels: Mapping[str, str], what: str) -> dict[str, str]:
        """`labels` with this stamp. Stale keys are blanked, since the service may merge maps and never drop a key."""
        ours = {PREFIX + name: getattr(self, name) for name in _FIELDS}
        merged = {**labels, **{key: value for key, value in ours.items() if value or key in labels}}
        for key in _DISPENSABLE:
            if len(merged) > PAIRS:
                merged.pop(key, None)
        if len(merged) > max(PAIRS, len(labels)) or any(len(value) > VALUE_LENGTH for value in ours.values()):
            message = (
                f"{what} has no room for azeval's stamp: the service keeps {PAIRS} pairs of {VALUE_LENGTH} characters."
            )
            raise AzevalError(message, "Remove some of its other tags or metadata.", code="stamp_too_large")
        return merged


_FIELDS = tuple(field.name for field in fields(Stamp))


def _diff_digest(diff: Sequence[FieldChange]) -> str:
    return digest([[change.path, change.before, change.after] for change in diff])


def mark_text(text: str) -> str:
    return quote(text, safe="/:").replace(".", "%2E")


def new_nonce() -> str:
    return secrets.token_hex(8)


def key_list(keys: Iterable[str]) -> str:
    return json.dumps(listed, separators=(",", ":")) if (listed := sorted(keys)) else ""


def has_stamp(labels: Mapping[str, str]) -> bool:
    return bool(labels.get(f"{PREFIX}fingerprint"))


def without_stamp(labels: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if not key.startswith(PREFIX)}
