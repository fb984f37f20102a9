"""What the three kinds of write share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from providers.foundry.project import Project
from reconciler.core.declared import Declared
from reconciler.core.parallel import DEFAULT_PARALLELISM
from reconciler.core.stamps import Stamp, new_nonce
from reconciler.core.suggestions import command
from reconciler.core.wording import listed
from reconciler.rows.remote import RemoteRows
from schemas.errors import AzevalError


@dataclass(frozen=True)
class ApplyContext:
    project: Project
    rows: RemoteRows
    owner: str
    commit: str
    warnings: dict[str, str] = field(default_factory=dict)  # by address

    def stamp(self, fingerprint: str | None, **fields: Any) -> Stamp:
        return Stamp(fingerprint or "", self.owner, new_nonce(), self.commit, **fields)

    def warn_of_stored(self, declared: Declared, changed_paths: Sequence[str]) -> None:
        """For declared values that the service changed in answer to our own write."""
        if changed_paths:
            self.warnings[declared.address] = (
                f"The service stored another value for {listed(changed_paths)} than the files declare. "
                "azeval remembers what it stored, and will plan no change for it."
            )


def raced(what: str) -> AzevalError:
    return AzevalError(
        f"{what} while this apply was running; another apply or the portal is writing to the project.",
        f"Let it finish, then run `{command('plan')}`. In CI, put applies in one concurrency group.",
        code="concurrent_write",
    )


def stamp_not_kept(what: str) -> AzevalError:
    return AzevalError(
        f"The service accepted the stamp on {what} but does not return it, so azeval cannot tell what it owns.",
        "Run `azeval doctor --probe`, and report what it prints.",
        code="stamps_not_returned",
    )


@dataclass(frozen=True)
class Depth:
    every_version: bool = False  # do not let the top-level lists settle anything
    every_blob: bool = False  # hash datasets' bytes, rather than trust their stamps
    every_column: bool = False  # download datasets that are only named, to infer mappings afresh
    workers: int = DEFAULT_PARALLELISM
