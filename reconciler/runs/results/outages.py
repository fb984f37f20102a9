"""Waiting out an outage, so that a run that has been paid for is not lost to it."""

from collections.abc import Callable
from typing import TypeVar

from azeval.providers.clock import Clock
from azeval.providers.foundry.errors import ServiceError

T = TypeVar("T")

LONGEST_OUTAGE_SECONDS = 30 * 60
_PAUSE_SECONDS = 10


class RetryWindow:
    """Allows half an hour of unbroken failure, and never waits past `deadline`."""

    def __init__(self, clock: Clock, say: Callable[[str], None], deadline: float | None = None) -> None:
        self._clock, self._say, self._deadline = clock, say, deadline
        self._since: float | None = None

    def call(self, read: Callable[[], T]) -> T:
        while True:
            try:
                value = read()
            except ServiceError as error:
                self.endure(error)
            else:
                self.recovered()
                return value

    def endure(self, error: ServiceError) -> None:
        """Pauses before another attempt, or raises the error."""
        now = self._clock.now()
        late = self._deadline is not None and now >= self._deadline
        if not error.transient or late or (self._since is not None and now - self._since >= LONGEST_OUTAGE_SECONDS):
            raise error
        if self._since is None:
            self._since = now
            self._say(f"{error.message} Still trying; the run is not affected.")
        self._clock.sleep(_PAUSE_SECONDS)

    def recovered(self) -> None:
        self._since = None
