"""When a timer fires."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import takewhile
from typing import Any


@dataclass(frozen=True)
class Timer:
    """A cron expression in a zone, or else an interval from a start."""

    cron: str | None = None
    time_zone: str = "UTC"
    hours: int = 0
    start: datetime | None = None

    @property
    def every(self) -> str | None:
        """As azeval.yaml writes the interval."""
        if not self.hours:
            return None
        return f"{self.hours}h" if self.hours % 24 else f"{self.hours // 24}d"

    def next_after(self, now: datetime) -> datetime | None:
        """None where it cannot be told."""
        if self.cron:
            return next(self._matches(max(now, self.start or now)), None)
        if self.start is None or self.start > now:
            return self.start
        interval = timedelta(hours=self.hours)
        return self.start + ((now - self.start) // interval + 1) * interval

    def last_before(self, now: datetime) -> datetime | None:
        """None if it has not been due since its start, or that is not known."""
        if self.start is None or self.start > now:
            return None
        if self.cron:
            last = next(self._matches(now, reverse=True), None)
            return last if last and last >= self.start else None
        return now - (now - self.start) % timedelta(hours=self.hours)

    def most_per_day(self, now: datetime) -> int:
        if not self.cron:
            return math.ceil(24 / self.hours)
        in_utc = Timer(cron=self.cron)
        day = (in_utc.next_after(now) or now).replace(hour=0, minute=0, second=0, microsecond=0)
        firings = in_utc._matches(day - timedelta(seconds=1))
        return sum(1 for _ in takewhile(lambda moment: moment.date() == day.date(), firings))

    def _matches(self, moment: datetime, *, reverse: bool = False) -> Iterator[datetime]:
        from cronsim import CronSim

        zone = zone_of(self.time_zone)
        if not (zone and self.cron) or cron_error(self.cron):
            return iter(())
        return (each.astimezone(UTC) for each in CronSim(self.cron, moment.astimezone(zone), reverse=reverse))


def timer_of(trigger: Mapping[str, Any]) -> Timer | None:
    """None for a trigger that azeval.yaml cannot express. The service returns `timeZone` as `timezone`."""
    zone, start = str(trigger.get("timeZone") or trigger.get("timezone") or "UTC"), _moment(trigger.get("startTime"))
    if expression := trigger.get("expression"):
        return Timer(cron=" ".join(str(expression).split()), time_zone=zone, start=start)
    pattern, interval = trigger.get("schedule"), str(trigger.get("interval") or 1).removesuffix(".0")
    if not isinstance(pattern, dict) or not interval.isdecimal() or not 0 < int(interval) < 1_000_000:
        return None
    kind, hours = str(pattern.get("type")).lower(), pattern.get("hours")
    if kind == "hourly":
        return Timer(hours=int(interval), start=start)
    if kind == "daily" and interval == "1" and isinstance(hours, list) and hours:
        return Timer(cron=f"0 {','.join(map(str, hours))} * * *", time_zone=zone, start=start)
    return None


def zone_of(name: str) -> tzinfo | None:
    if name.upper() == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def cron_error(expression: str) -> str | None:
    from cronsim import CronSim, CronSimError

    if len(expression.split()) != 5:
        return "It must have five fields"
    try:
        return None if next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)), None) else "It never fires"
    except CronSimError as error:
        return str(error)


def time_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _moment(text: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
