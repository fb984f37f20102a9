"""When a timer fires: cron expressions and recurrences."""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from itertools import count, takewhile
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from azeval.providers.local import timestamps
from azeval.providers.local.errors import NotAvailableLocally, invalid
from azeval.providers.local.store import Json
from azeval.providers.local.validation import RequestModel, bind

_Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_HOUR, _DAY = 3600, 86_400
_FURTHEST_SECONDS = 50 * 365 * _DAY


class _Hourly(RequestModel):
    type: Literal["Hourly"]


class _Daily(RequestModel):
    type: Literal["Daily"]
    hours: list[Annotated[int, Field(ge=0, le=23)]] | None = None


class _Weekly(RequestModel):
    type: Literal["Weekly"]
    days: list[_Weekday] = Field(alias="daysOfWeek", min_length=1)


class _Monthly(RequestModel):
    type: Literal["Monthly"]
    days: list[Annotated[int, Field(ge=1, le=31)]] = Field(alias="daysOfMonth", min_length=1)


class _Recurrence(RequestModel):
    interval: int = Field(ge=1, le=10_000)
    schedule: Annotated[_Hourly | _Daily | _Weekly | _Monthly, Field(discriminator="type")]


class _Cron(RequestModel):
    expression: str


class _Trigger(RequestModel):
    type: Literal["Cron", "Recurrence", "OneTime"]
    zone: str | None = Field(default=None, alias="timeZone")
    timezone: str | None = None
    start: str | None = Field(default=None, alias="startTime")
    end: str | None = Field(default=None, alias="endTime")


def accept(sent: Json, now: float) -> Json:
    """The trigger as the service returns it, which spells the zone's key `timezone`."""
    common = bind(_Trigger, sent)
    if common.type == "OneTime":
        raise invalid("ScheduledTime is invalid.")  # Foundry refuses the form that its own contract gives.
    trigger: Json = {
        "type": common.type,
        "timezone": common.zone or common.timezone or "UTC",
        "startTime": common.start,
        "endTime": common.end,
    }
    _zone(trigger)
    for key in ("startTime", "endTime"):
        try:
            if trigger[key] is not None and not 0 <= timestamps.parse(trigger[key]) <= now + _FURTHEST_SECONDS:
                raise ValueError
        except ValueError:
            raise invalid(f"'{key}' must be an RFC 3339 time, from 1970 to 50 years from now.") from None
    if common.type == "Cron":
        trigger["expression"] = bind(_Cron, sent).expression
        _cron(trigger["expression"], datetime.fromtimestamp(now, UTC))
        return trigger
    recurrence = bind(_Recurrence, sent)
    if isinstance(recurrence.schedule, _Daily) and not recurrence.schedule.hours:
        recurrence.schedule.hours = [datetime.fromtimestamp(now, UTC).hour]
    return trigger | recurrence.model_dump(by_alias=True)


def times(trigger: Json, earliest: float) -> Iterator[float]:
    """Every time at which the trigger fires, from `earliest` on. Its `startTime` has been filled in."""
    start = timestamps.parse(trigger["startTime"])
    earliest = max(earliest, start)
    end = timestamps.parse(trigger["endTime"]) if trigger["endTime"] else earliest + _FURTHEST_SECONDS
    if trigger["type"] == "Recurrence" and trigger["schedule"]["type"] == "Hourly":
        step = trigger["interval"] * _HOUR
        return takewhile(lambda time: time <= end, count(earliest + (start - earliest) % step, step))
    first = datetime.fromtimestamp(start, _zone(trigger))
    matches = _cron(_expression(trigger, first), datetime.fromtimestamp(earliest - 1, first.tzinfo))
    in_range = takewhile(lambda moment: moment.timestamp() <= end, matches)
    return (
        each.timestamp() for each in in_range if each.timestamp() >= earliest and _on_interval(trigger, first, each)
    )


def period(trigger: Json, time: float) -> float:
    """The span of traces that a firing reads: the recurrence's interval, or under cron the gap since the last match."""
    if trigger["type"] == "Recurrence":
        unit = {"Hourly": _HOUR, "Daily": _DAY, "Weekly": 7 * _DAY, "Monthly": 31 * _DAY}[trigger["schedule"]["type"]]
        return float(trigger["interval"] * unit)
    earlier = _cron(trigger["expression"], datetime.fromtimestamp(time, _zone(trigger)), reverse=True)
    return next((time - moment.timestamp() for moment in earlier), _DAY)


def _expression(trigger: Json, first: datetime) -> str:
    """A weekly or monthly recurrence has no hour of its own, and takes that of its start."""
    match trigger.get("schedule"):
        case {"hours": hours}:
            return f"0 {','.join(map(str, hours))} * * *"
        case {"daysOfWeek": days}:
            return f"{first.minute} {first.hour} * * {','.join(day[:3] for day in days)}"
        case {"daysOfMonth": days}:
            return f"{first.minute} {first.hour} {','.join(map(str, days))} * *"
    return str(trigger["expression"])


def _on_interval(trigger: Json, first: datetime, moment: datetime) -> bool:
    if trigger["type"] == "Cron":
        return True
    days = (moment.date() - first.date()).days
    elapsed = {
        "Daily": days,
        "Weekly": (days + first.weekday()) // 7,
        "Monthly": (moment.year - first.year) * 12 + moment.month - first.month,
    }
    return bool(elapsed[trigger["schedule"]["type"]] % trigger["interval"] == 0)


def _cron(expression: str, after: datetime, *, reverse: bool = False) -> Iterator[datetime]:
    from cronsim import CronSim, CronSimError

    if len(expression.split()) != 5:
        raise invalid(f"The cron expression '{expression}' needs five fields, starting with the minute.")
    try:
        return CronSim(expression, after, reverse=reverse)
    except CronSimError as error:
        raise invalid(f"The cron expression '{expression}' is not valid: {error}.") from None


def _zone(trigger: Json) -> tzinfo:
    if trigger["timezone"].upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(trigger["timezone"])
    except (KeyError, ValueError, OSError):
        message = f"The local project does not know the time zone '{trigger['timezone']}'."
        raise NotAvailableLocally(message, "Use UTC, or an IANA name such as Europe/Oslo.") from None
