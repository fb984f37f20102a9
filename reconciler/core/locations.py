"""Data that remembers where it was written, and the report that points there."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Location:
    file: Path
    line: int | None = None
    keys: KeyPath = ()
    # JSON is read by a parser that keeps no positions, so its lines are looked up only to report an error.
    find_line: Callable[[KeyPath], int | None] | None = None


class Map(dict[str, Any]):
    def __init__(self, location: Location) -> None:
        super().__init__()
        self.location = location
        self.locations: dict[str, Location] = {}

    def put(self, key: str, value: Any, location: Location) -> None:
        self[key], self.locations[key] = value, location

    def spelled(self, *aliases: str) -> str | None:
        return next((key for key in aliases if key in self), None)

    def at(self, *aliases: str) -> Location:
        """Where the first of these keys stands, or else this map."""
        key = self.spelled(*aliases)
        return self.location if key is None else self.locations[key]


class Seq(list[Any]):
    def __init__(self, location: Location) -> None:
        super().__init__()
        self.location = location
        self.locations: list[Location] = []

    def put(self, value: Any, location: Location) -> None:
        self.append(value)
        self.locations.append(location)
