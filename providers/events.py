"""The event log. It is off until a command turns it on, so a library user sees nothing and structlog is not loaded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

Field = str | int | float | bool | list[str] | None

_logger: Any = None


def log(event: str, **fields: Field) -> None:
    """Records that something happened. Pass names, ids and numbers: never a body, a header or a query."""
    if logger := _logger:
        with suppress(OSError):  # a full or closed stderr must not stop an apply halfway
            logger.info(event, **fields)


@contextmanager
def logging_to_stderr(style: Literal["text", "json"]) -> Iterator[None]:
    """Writes the events of every thread, one on each line."""
    import structlog
    from structlog.processors import JSONRenderer, KeyValueRenderer, TimeStamper

    global _logger
    renderer = JSONRenderer() if style == "json" else KeyValueRenderer(key_order=["timestamp", "event"])
    # Everything is given, so that a program's own structlog configuration changes nothing here.
    _logger = structlog.BoundLogger(structlog.PrintLogger(sys.stderr), [TimeStamper("iso"), renderer], {})
    try:
        yield
    finally:
        _logger = None
