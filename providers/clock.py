"""Time as a value, so that tests can run through every wait without waiting."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    def utc_now(self) -> datetime:
        return datetime.fromtimestamp(self.now(), UTC)

    def polls(self, seconds: float) -> Iterator[None]:
        """Yields at once, then after growing pauses, and one last time when `seconds` have passed."""
        waited, pause = 0.0, 0.1
        yield
        while waited < seconds:
            self.sleep(pause)
            waited, pause = waited + pause, min(pause * 2, 1.0)
            yield
