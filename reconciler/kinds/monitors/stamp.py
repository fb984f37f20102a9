"""Whose rule it is. A rule has no tags, so the owner is in its id, and one short line of its description."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.schemas.monitors import NAME_PATTERN
from azeval.schemas.rules import Rule

_LINE = re.compile(rf"azeval:({NAME_PATTERN}):([0-9a-f]{{8}}):([0-9a-f]{{6}}):([0-9a-f]{{6}})?;")
_LONGEST_ID = 40


@dataclass(frozen=True)
class RuleStamp:
    """At most 63 characters, since nobody knows how long a description may be."""

    name: str
    owner_token: str
    seal: str  # a digest of the content that was applied
    accepted: str = ""  # a digest of what the service changed in that content

    @classmethod
    def read(cls, rule: Rule) -> "RuleStamp | None":
        match = _LINE.search(rule.description or "")
        return cls(match[1], match[2], match[3], match[4] or "") if match else None

    def onto(self, description: str | None) -> str:
        """The stamp comes first, where a cut would spare it. What someone else wrote stays."""
        line = f"azeval:{self.name}:{self.owner_token}:{self.seal}:{self.accepted};"
        return f"{line}\n{_LINE.sub('', description or '').strip()}".strip()


def short_digest(value: object) -> str:
    return digest(value)[:6]


def owner_token(owner: str, rule_id: str) -> str:
    """It covers the id, so that a copy of our rule, made in the portal, is not ours."""
    return digest([owner, rule_id])[:8]


def owner_of(rule: Rule, owners: Collection[str]) -> str | None:
    """Which of `owners` stamped it."""
    stamp = RuleStamp.read(rule)
    return next((owner for owner in owners if stamp and stamp.owner_token == owner_token(owner, rule.id)), None)


def default_id(owner: str, name: str) -> str:
    """In the only form that Foundry is known to take. The digest tells apart names that read the same in it."""
    suffix = short_digest([owner, name])
    room = _LONGEST_ID - len(suffix) - 1
    words = re.sub(r"[^a-z0-9]+", "-", f"{owner[: max(room - len(name) - 1, 8)]}-{name}".lower())
    return f"{words[:room].strip('-') or 'monitor'}-{suffix}"


def rule_id_for(declared: DesiredMonitor, owner: str) -> str:
    """The id under which it would be created."""
    return declared.id or default_id(owner, declared.name)


def match_rules(
    monitors: Iterable[DesiredMonitor], rules: Mapping[str, Rule], owner: str, owners: Collection[str]
) -> dict[str, Rule]:
    """By name, the rule of each monitor that has one. A rule keeps its id when its owner changes."""
    monitors = list(monitors)
    found = {monitor.name: rules[monitor.id] for monitor in monitors if monitor.id and monitor.id in rules}
    bound = {monitor.id for monitor in monitors}
    stamped = [(stamp.name, rule.id) for rule in rules.values() if (stamp := RuleStamp.read(rule))]
    for name in (monitor.name for monitor in monitors if not monitor.id):
        ids = [default_id(each, name) for each in (owner, *sorted(owners))]
        ids += sorted(rule_id for named, rule_id in stamped if named == name and owner_of(rules[rule_id], owners))
        if rule := next((rules[rule_id] for rule_id in ids if rule_id in rules and rule_id not in bound), None):
            found[name] = rule
    return found
