"""Lengths of time as people type them."""

import re
from datetime import timedelta

_DURATION = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,9})?) ?([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_duration(text: str) -> timedelta | None:
    """A number and its unit, such as `90s` or `14d`. None for anything else."""
    match = _DURATION.fullmatch(text.strip().lower())
    return timedelta(**{_UNITS[match[2]]: float(match[1])}) if match else None
