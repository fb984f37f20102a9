"""What every declared object has, whatever its kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from reconciler.core.fingerprints import digest
from reconciler.core.locations import Map


@dataclass(frozen=True)
class Declared:
    kind: ClassVar[str]
    name: str
    entry: Map  # as written, for pointing at its lines

    @property
    def address(self) -> str:
        return f"{self.kind}.{self.name}"

    @property
    def remote_name(self) -> str:
        return self.name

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
        return digest([self.fingerprint, self.pin, self.in_place_fields])
