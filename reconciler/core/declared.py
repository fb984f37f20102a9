"""What every declared object has, whatever its kind."""

from dataclasses import dataclass
from typing import ClassVar

from reconciler.core.locations import Map
from schemas.plan import Kind


@dataclass(frozen=True)
class Declared:
    kind: ClassVar[Kind]
    name: str
    entry: Map  # as written, for pointing at its lines

    @property
    def remote_name(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        return f"{self.kind}.{self.name}"
