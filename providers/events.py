"""The event log. It is off until a command turns it on, so a library user sees nothing and structlog is not loaded."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

Field = str | int | float | bool | list[str] | None
Style = Literal["text", "json"]

_logger: Any = None


def log(event: str, **fields: Field) -> None:
    """Records that something happened. Pass names, ids and numbers: never a body, a header or a query."""
    if logger := _logger:
        with suppress(OSError):  # a full or closed stderr must not stop an apply halfway
            logger.info(event, **fields)


@contextmanager
def logging_to_stderr(style: Style) -> Iterator[None]:
    """Writes the events of every thread, one on each line."""
    from structlog import WriteLogger

    global _logger
    _logger = _rendering(style, WriteLogger(sys.stderr))
    try:
        yield
    finally:
        _logger = None


def for_stderr(remark: str) -> str:
    """With AZEVAL_LOG=json a remark for people is an event too, so that every line of stderr is JSON."""
    if os.environ.get("AZEVAL_LOG", "").lower() != "json":
        return remark
    from structlog import ReturnLogger

    return str(_rendering("json", ReturnLogger()).info("message", text=remark))


def _rendering(style: Style, target: Any) -> Any:
    """Everything is given, so that a program's own structlog configuration changes nothing here."""
    from structlog import BoundLogger
    from structlog.processors import JSONRenderer, KeyValueRenderer, TimeStamper

    renderer = JSONRenderer() if style == "json" else KeyValueRenderer(key_order=["timestamp", "event"])
    return BoundLogger(target, [TimeStamper("iso"), renderer], {})
