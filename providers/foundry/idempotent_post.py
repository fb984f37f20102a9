"""Sends a POST that must not happen twice."""

from collections.abc import Callable
from typing import TypeVar

from azeval.providers.clock import Clock
from azeval.providers.foundry.errors import OutcomeUnknown

T = TypeVar("T")

VISIBLE_WITHIN_SECONDS = 10  # several times the longest list lag that has been reported
_SENDS = 3


def send_once(send: Callable[[], T], look: Callable[[], T | None], clock: Clock) -> T:
    """After a lost response, `look` searches for the write's nonce; it is resent only when that finds nothing."""
    for remaining in reversed(range(_SENDS)):
        try:
            return send()
        except OutcomeUnknown:
            for _ in clock.polls(VISIBLE_WITHIN_SECONDS):
                if (found := look()) is not None:
                    return found
            if not remaining:
                raise
    raise AssertionError("unreachable")
