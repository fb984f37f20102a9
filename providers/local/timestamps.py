"""The formats in which the service writes a time."""

from datetime import UTC, datetime


def rfc3339(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def dotnet(moment: float) -> str:
    """With seven decimals, which is more than some parsers accept."""
    return formatted(moment, "%Y-%m-%dT%H:%M:%S.%f0+00:00")


def formatted(moment: float, pattern: str) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime(pattern)


def parse(text: str) -> float:
    """A time with no zone is in UTC. Raises `ValueError`."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
