"""What the three kinds of write share."""

from dataclasses import dataclass
from typing import Any

from providers.foundry.project import Project
from reconciler.engine.remote_rows import RemoteRows
from reconciler.stamps import Stamp, new_nonce
from reconciler.suggestions import command
from schemas.errors import AzevalError


@dataclass(frozen=True)
class Writer:
    project: Project
    rows: RemoteRows
    owner: str
    commit: str

    def stamp(self, fingerprint: str | None, **fields: Any) -> Stamp:
        return Stamp(fingerprint or "", self.owner, new_nonce(), self.commit, **fields)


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
