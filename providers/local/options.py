"""How a local project behaves. None of it is stored, so one folder can be opened with different options."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from schemas.local import LocalSettings


@dataclass(frozen=True)
class Options:
    latency_ms: int = 0
    """Added to every request."""
    lag_ms: int = 0
    """How long a new object stays out of lists."""
    page_size: int = 100
    """The most entries on any page."""
    agents: tuple[str, ...] | None = None
    """The agents that exist. None means that any name does."""
    deployments: tuple[str, ...] | None = None
    """The model deployments that exist. None means that any name does."""
    settings: LocalSettings = field(default_factory=LocalSettings)
    clock: Callable[[], float] = time.time
    """Drives every lag and timestamp."""
