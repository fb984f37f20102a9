"""What every declared object has, whatever its kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.locations import Map


@dataclass(frozen=True)
class InPreview:
    remote_name: str
    local_digest: str  # of the object as the files declare it
    shared_version: str | None = None  # main's version that has its content, so that the preview writes none
    next_in_main: str | None = None  # the version that its own copy would be in main
    left_out: bool = False  # its kind has no place in a preview


@dataclass(frozen=True)
class Declared:
    kind: ClassVar[str]
    name: str
    entry: Map  # as written, for pointing at its lines
    in_preview: InPreview | None = field(default=None, kw_only=True)

    @property
    def address(self) -> str:
        return f"{self.kind}.{self.name}"

    @property
    def remote_name(self) -> str:
        return self.in_preview.remote_name if self.in_preview else self.name

    @property
    def shared_version(self) -> str | None:
        return self.in_preview.shared_version if self.in_preview else None

    @property
    def is_left_out(self) -> bool:
        return self.in_preview is not None and self.in_preview.left_out

    @property
    def needs(self) -> Sequence[str]:
        """The addresses that it depends on."""
        return ()

    @property
    def fingerprint(self) -> str | None:
        """Of its content. None for an object that is only named."""
        return None

    @property
    def pin(self) -> str | None:
        """The version or id that the files bind it to."""
        return None

    @property
    def in_place_fields(self) -> Mapping[str, Any]:
        """What is updated without a new version."""
        return {}

    @property
    def local_digest(self) -> str:
        """Changes whenever the files declare it differently."""
        if self.in_preview:
            return self.in_preview.local_digest
        return digest([self.fingerprint, self.pin, self.in_place_fields])
