"""A monitor's rule, and the runs that it started in a window of time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile

from azeval.reconciler.core.lenient_json import as_map, as_text
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.listing import find_rules, read_rules
from azeval.reconciler.kinds.monitors.rules import ProjectRules, rules_unavailable
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Found
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Run
from azeval.schemas.rules import Rule

_RULE_IN_NAME = re.compile(r" - Scheduled Run \[(.+)\]$|\(Rule: (.+)\)$")
_LONGEST_WINDOW = timedelta(days=3660)


@dataclass(frozen=True)
class MonitorRuns:
    declared: DesiredMonitor
    rule: Rule | None  # None if the project has none for it
    since: datetime
    until: datetime
    runs: Sequence[Found] = ()  # newest first, in any state, on any revision of its eval
    unattributed: int = 0  # runs that name no rule, on an eval that several rules share
    eval_is_gone: bool = False
    other_eval: str | None = None  # the eval of ours that the rule runs, where the files name another


def monitor_runs(history: History, desired: Desired, name: str | None, window: timedelta) -> list[MonitorRuns]:
    """For the monitor of this name, or else for each that is declared."""
    monitors = desired.of(DesiredMonitor)
    if not monitors:
        raise AzevalError("No monitor is declared.", "Add one under `monitors` in azeval.yaml.", code="no_monitor")
    if name is not None and name not in monitors:
        fix = did_you_mean(name, monitors, f"azeval.yaml declares {listed(monitors)}.")
        raise AzevalError(f"No monitor is called `{name}`.", fix, code="unknown_monitor")
    selected = [monitor for monitor in monitors.values() if name in (None, monitor.name)]
    rules, matched = find_rules(history.project, read_rules(history.project), desired, selected)
    if error := rules_unavailable(rules, needed=True):
        raise error
    until = history.project.clock.utc_now()
    since = until - min(window, _LONGEST_WINDOW)
    return [_with_runs(history, rules, each, matched.get(each.name), since, until) for each in selected]


def rule_named_by(run: Run) -> str | None:
    properties = as_map((run.model_extra or {}).get("properties"))
    match = _RULE_IN_NAME.search(run.name or "")
    return as_text(properties.get("evaluation_rule_id")) or (match and (match[1] or match[2])) or None


def _with_runs(
    history: History, rules: ProjectRules, declared: DesiredMonitor, rule: Rule | None, since: datetime, until: datetime
) -> MonitorRuns:
    if rule is None:
        return MonitorRuns(declared, rule, since, until)
    if (current := history.catalog.eval_with_id(rule.eval_id or "")) is None:
        return MonitorRuns(declared, rule, since, until, eval_is_gone=True)
    revisions = history.catalog.revisions_beside(current)
    is_shared = any(other.id != rule.id for each in revisions for other in rules.naming_eval(each.id))
    recent: Iterator[Found] = takewhile(
        lambda found: found.started[0] >= since.timestamp(), history.catalog.runs(revisions, [current])
    )
    runs, unattributed = [], 0
    for found in recent:
        named = rule_named_by(found.run)
        if named == rule.id or (named is None and found.by_monitor and not is_shared):
            runs.append(found)
        elif named is None and found.by_monitor:
            unattributed += 1
    ours = history.catalog.history_of(current)
    other_eval = ours.name if ours and ours.name != declared.eval.name else None
    return MonitorRuns(declared, rule, since, until, runs, unattributed, other_eval=other_eval)
