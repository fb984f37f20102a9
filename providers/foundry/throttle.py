"""One back-off for all workers: when the service asks one of them to wait, they all do."""

import math
import threading
from collections.abc import Callable
from email.utils import parsedate_to_datetime

import httpx

from azeval.providers.clock import Clock

_ANNOUNCED_FROM_SECONDS = 5


class Throttle:
    def __init__(self, clock: Clock, notify: Callable[[str], None]) -> None:
        self._clock = clock
        self._notify = notify
        self._lock = threading.Lock()
        self._resume_at = 0.0
        self._announced_until = 0.0
        self.successes = 0  # grows while any worker gets through

    def wait(self) -> None:
        while (remaining := self._resume_at - self._clock.now()) > 0:
            self._clock.sleep(remaining)

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._resume_at = max(self._resume_at, self._clock.now() + seconds)
        self.announce(seconds, 429)

    def announce(self, seconds: float, status: int | None) -> None:
        """Says that a long wait is not a hang: once, however many workers share it."""
        now = self._clock.now()
        with self._lock:
            if now + seconds - max(now, self._announced_until) < _ANNOUNCED_FROM_SECONDS:
                return
            self._announced_until = now + seconds
        self._notify(f"The service is busy ({status}). Waiting {seconds:.0f} s before trying again.")


def retry_after(headers: httpx.Headers, now: float) -> float | None:
    """The wait that a response asks for, in seconds."""
    if milliseconds := headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms"):
        text, unit = milliseconds, 0.001
    else:
        text, unit = headers.get("retry-after", ""), 1.0
    try:
        seconds = parsedate_to_datetime(text).timestamp() - now if ":" in text else float(text) * unit
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
