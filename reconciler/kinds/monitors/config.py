"""The entries under `monitors` in azeval.yaml."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import has_variable
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.durations import parse_duration
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.monitors.timing import Timer, cron_error, zone_of
from azeval.schemas.monitors import NAME_PATTERN, MonitorEntry

Watches = Literal["dataset", "traces", "responses"]

DEFAULT_MAX_PER_HOUR = 100  # the service's own
DEFAULT_MAX_TRACES = 100
_HOUR, _YEAR = timedelta(hours=1), timedelta(days=366)
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_TRIGGERS = ("cron", "every", "sample_percent")
_TRIGGERS_FOR: dict[Watches, tuple[str, ...]] = {
    "dataset": ("cron", "every"),
    "traces": ("every",),  # Foundry has been seen to refuse any other trigger, and its window under cron is unknown
    "responses": ("sample_percent",),
}
_EXAMPLES = {"cron": '`cron: "0 2 * * *"`', "every": "`every: 1h`", "sample_percent": "`sample_percent: 10`"}
_SUBJECTS = {"dataset": "runs a dataset", "traces": "grades recent traces", "responses": "grades responses as they end"}


@dataclass(frozen=True)
class DesiredMonitor(Declared):
    kind = "monitor"
    eval: DesiredEval
    enabled: bool
    timer: Timer | None  # None for one that grades responses as they end
    sample_percent: float | None
    max_per_hour: int
    agent_version: str | None
    id: str | None

    @property
    def watches(self) -> Watches:
        return _watches(self.eval)

    @property
    def max_traces(self) -> int:
        """Always sent, since what the service would take is not documented, and each trace is billed."""
        limits = (self.eval.source.max_traces if self.eval.source else None, self.eval.max_samples)
        return min(filter(None, limits), default=DEFAULT_MAX_TRACES)

    @property
    def dataset_address(self) -> str | None:
        return f"dataset.{self.eval.dataset}" if self.eval.dataset else None

    @property
    def needs(self) -> list[str]:
        """Switching one off depends on nothing."""
        return [self.eval.address, *filter(None, [self.dataset_address])] if self.enabled else []

    @property
    def pin(self) -> str | None:
        return self.id

    @property
    def in_place_fields(self) -> Mapping[str, Any]:
        """With what the rule takes from the eval's entry and the eval's own digest leaves out."""
        timer, simulation = self.timer, self.eval.simulation
        return {
            "eval": self.eval.name,
            "enabled": self.enabled,
            "timer": [timer.cron, timer.time_zone, timer.hours] if timer else None,
            "limits": [self.sample_percent, self.max_per_hour, self.max_traces],
            "agent_version": self.agent_version,
            "simulation": simulation.model_dump() if simulation else None,
        }


def read_monitors(
    document: Map, evals: Mapping[str, DesiredEval | None], context: ReadContext
) -> dict[str, DesiredMonitor | None]:
    """Each declared name, with None where the entry was too invalid to use."""
    section, diagnostics = document.get("monitors"), context.diagnostics
    if not isinstance(section, Map):
        if section:
            fix = "Write each as `NAME: {eval: EVAL, every: 1h}`."
            diagnostics.error(document.at("monitors"), "`monitors` must be a map of names.", fix)
        return {}
    found: dict[str, DesiredMonitor | None] = dict.fromkeys(section)
    for name, data in section.items():
        if not re.fullmatch(NAME_PATTERN, name) and not has_variable(name):
            message = "A monitor's name is up to 32 letters, digits, `_` and `-`."
            diagnostics.error(section.at(name), message, f"Rename `{name[:60]}`.")
        if isinstance(data, Map):
            found[name] = _read_monitor(name, data, evals, context)
        else:
            fix = f"Write `{name}: {{eval: EVAL, every: 1h}}`."
            diagnostics.error(section.at(name), f"The monitor `{name}` must be a map.", fix)
    return found


def _read_monitor(
    name: str, data: Map, evals: Mapping[str, DesiredEval | None], context: ReadContext
) -> DesiredMonitor | None:
    diagnostics = context.diagnostics
    checked = check(MonitorEntry, data, diagnostics)
    if (entry := checked.value) is None:
        return None
    if entry.eval not in evals and not has_variable(entry.eval):
        fix = did_you_mean(entry.eval, evals, "Add it under `evals`, or correct the name.")
        diagnostics.error(data.at("eval"), f"The eval `{entry.eval}` is not declared.", fix)
    timer = _timer(entry, data, diagnostics)
    if (watched := evals.get(entry.eval)) is None:
        return None
    if _can_be_monitored(watched, data, diagnostics) and not checked.invalid.intersection(_TRIGGERS):
        _check_trigger(entry, watched, data, diagnostics)
    settings = context.settings.evals.get(watched.name)
    version = (watched.source and watched.source.agent_version) or (settings and settings.agent_version) or None
    return DesiredMonitor(
        name=name,
        entry=data,
        eval=watched,
        enabled=entry.enabled,
        timer=timer,
        sample_percent=entry.sample_percent,
        max_per_hour=entry.max_per_hour or DEFAULT_MAX_PER_HOUR,
        agent_version=None if version == "latest" else version,
        id=entry.id,
    )


def _watches(declared: DesiredEval) -> Watches:
    kind = declared.source_kind
    return kind if kind in ("traces", "responses") else "dataset"


def _timer(entry: MonitorEntry, data: Map, diagnostics: Diagnostics) -> Timer | None:
    if entry.cron is not None:
        if (error := cron_error(entry.cron)) and not has_variable(entry.cron):
            fix = 'Write minute, hour, day, month and weekday, in quotes: `cron: "0 2 * * *"` is 02:00 every day.'
            diagnostics.error(data.at("cron"), f"`cron` is not valid. {error}.", fix)
        if entry.time_zone and not zone_of(entry.time_zone) and not has_variable(entry.time_zone):
            message = f"azeval does not know the time zone `{entry.time_zone}`, and sends it as it is."
            diagnostics.warning(data.at("time_zone"), message, "Use UTC, or an IANA name such as Europe/Oslo.")
        return Timer(cron=" ".join(entry.cron.split()), time_zone=entry.time_zone or "UTC")
    if entry.every is None or has_variable(entry.every):
        return None
    interval = parse_duration(entry.every)
    if not interval or interval % _HOUR or interval > _YEAR:
        message = f"`every` must be whole hours, up to a year, not `{entry.every[:60]}`."
        diagnostics.error(data.at("every"), message, "Write it as 1h, 6h or 1d.")
        return None
    return Timer(hours=interval // _HOUR)


def _can_be_monitored(watched: DesiredEval, data: Map, diagnostics: Diagnostics) -> bool:
    if watched.source_kind == "local":
        why, fix = "sends its rows with each run", "Declare its file under `datasets`, and use that."
    elif watched.source_kind == "responses" and not watched.is_continuous:
        why, fix = "grades a fixed list of responses", "In its source, replace `responseIds` with `agentName`."
    elif not watched.dataset and not watched.source:
        why, fix = "has no rows", "Give it a `dataset` or a `source`."
    else:
        if watched.dataset and watched.max_samples:
            message = f"Foundry cannot cap a dataset, so this monitor ignores the `maxSamples` of `{watched.name}`."
            diagnostics.warning(data.at("eval"), message, "Every row is graded and billed. Use a smaller dataset.")
        return True
    diagnostics.error(data.at("eval"), f"`{watched.name}` {why}, so no monitor can run it.", fix)
    return False


def _check_trigger(entry: MonitorEntry, watched: DesiredEval, data: Map, diagnostics: Diagnostics) -> None:
    watches = _watches(watched)
    allowed, given = _TRIGGERS_FOR[watches], [key for key in _TRIGGERS if getattr(entry, key) is not None]
    examples = " or ".join(_EXAMPLES[key] for key in allowed)
    if not given:
        diagnostics.error(data.location, "A monitor must say when it runs.", f"Add {examples}.")
    elif len(given) > 1:
        diagnostics.error(data.at(given[1]), f"{listed(given)} exclude each other.", "Keep one.")
    elif given[0] not in allowed:
        message = f"`{watched.name}` {_SUBJECTS[watches]}, so its monitor cannot use `{given[0]}`."
        diagnostics.error(data.at(given[0]), message, f"Use {examples}.")
    else:
        for key, trigger in (("time_zone", "cron"), ("max_per_hour", "sample_percent")):
            if getattr(entry, key) is not None and trigger not in given:
                diagnostics.error(data.at(key), f"`{key}` goes only with `{trigger}`.", "Remove it.")


def check_ids(monitors: list[DesiredMonitor], default_id: Callable[[str], str], diagnostics: Diagnostics) -> None:
    seen = {default_id(monitor.name): monitor.name for monitor in monitors if not monitor.id}
    for monitor in monitors:
        if not monitor.id or has_variable(monitor.id):
            continue
        if not _ID.fullmatch(monitor.id):
            fix = "Use up to 40 lower-case letters, digits and `-`."
            diagnostics.error(monitor.entry.at("id"), f"`{monitor.id[:60]}` is not a rule's id.", fix)
        elif (other := seen.setdefault(monitor.id, monitor.name)) != monitor.name:
            diagnostics.error(monitor.entry.at("id"), f"`{other}` has this id too.", "Give each its own.")
