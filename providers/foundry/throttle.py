"""One back-off for all workers: when the service asks one of them to wait, they all do."""

import math
import threading
from email.utils import parsedate_to_datetime

import httpx

from providers.clock import Clock


class Throttle:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._resume_at = 0.0
        self.answered = 0  # grows while any worker gets through

    def wait(self) -> None:
        while (remaining := self._resume_at - self._clock.now()) > 0:
            self._clock.sleep(remaining)

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._resume_at = max(self._resume_at, self._clock.now() + seconds)


def retry_after(headers: httpx.Headers, now: float) -> float | None:
    """The wait that a response asks for, in seconds."""
    if milliseconds := headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms"):
        text, unit = milliseconds, 0.001
    else:
        text, unit = headers.get("retry-after", ""), 1.0
    try:
        seconds = parsedate_to_datetime(text).timestamp() - now if ":" in text else float(text) * unit
    except ValueError:
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
