"""Whose rule it is. A rule has no tags, so the owner is in its id, and one short line of its description."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.stamps import Checkout, Stamp, mark_text
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.schemas.monitors import NAME_PATTERN
from azeval.schemas.rules import Rule

_LINE = re.compile(rf"azeval:({NAME_PATTERN}):([0-9a-f]{{8}}):([0-9a-f]{{6}}):([0-9a-f]{{6}})?;")
_ORIGIN = re.compile(r"azeval-from:([^\s@;]*)@([0-9a-f]*):([0-9]{1,12}):([^\s;]*);")
_LONGEST_ID = 40


@dataclass(frozen=True)
class RuleStamp:
    """It works with its first 63 characters alone, since nobody knows how much of a description is kept."""

    name: str
    owner_token: str
    seal: str  # a digest of the content that was applied
    accepted: str = ""  # a digest of what the service changed in that content
    repository: str = field(default="", compare=False)
    checkout: Checkout = field(default=Checkout(), compare=False)

    @classmethod
    def read(cls, rule: Rule) -> "RuleStamp | None":
        if not (line := _LINE.search(rule.description or "")):
            return None
        origin = _ORIGIN.search(rule.description or "")
        repository, commit, seconds, branch = origin.groups() if origin else ("", "", "0", "")
        checkout = Checkout(commit, int(seconds), unquote(branch))
        return cls(line[1], line[2], line[3], line[4] or "", unquote(repository), checkout)

    @classmethod
    def new(cls, name: str, rule_id: str, seal: str, owners: Owners) -> "RuleStamp":
        return cls(name, owner_token(owners.current, rule_id), seal, "", owners.repository_name, owners.checkout)

    def onto(self, description: str | None) -> str:
        """The stamp comes first, where a cut would spare it. What someone else wrote stays."""
        line = f"azeval:{self.name}:{self.owner_token}:{self.seal}:{self.accepted};"
        if self.repository or self.checkout.commit:
            checkout = f"{self.checkout.commit[:12]}:{self.checkout.committed_at}:{mark_text(self.checkout.branch)}"
            line += f"azeval-from:{mark_text(self.repository)}@{checkout};"
        theirs = _LINE.sub("", _ORIGIN.sub("", description or ""))
        return f"{line}\n{theirs.strip()}".strip()


def short_digest(value: object) -> str:
    return digest(value)[:6]


def owner_token(owner: str, rule_id: str) -> str:
    """It covers the id, so that a copy of our rule, made in the portal, is not ours."""
    return digest([owner, rule_id])[:8]


def our_stamp(rule: Rule, owners: Owners) -> Stamp | None:
    """Who applied it and from where, if it is ours."""
    if (found := RuleStamp.read(rule)) is None:
        return None
    owner = next((name for name in owners.names if found.owner_token == owner_token(name, rule.id)), "")
    stamp = Stamp(owner=owner).applied_at(found.checkout).applied_from(found.repository)
    return stamp if owners.owns(stamp) else None


def default_id(owner: str, name: str) -> str:
    """In the only form that Foundry is known to take. The digest tells apart names that read the same in it."""
    suffix = short_digest([owner, name])
    room = _LONGEST_ID - len(suffix) - 1
    words = re.sub(r"[^a-z0-9]+", "-", f"{owner[: max(room - len(name) - 1, 8)]}-{name}".lower())
    return f"{words[:room].strip('-') or 'monitor'}-{suffix}"


def rule_id_for(declared: DesiredMonitor, owner: str) -> str:
    """The id under which it would be created."""
    return declared.id or default_id(owner, declared.name)


def match_rules(monitors: Iterable[DesiredMonitor], rules: Mapping[str, Rule], owners: Owners) -> dict[str, Rule]:
    """By name, the rule of each monitor that has one. A rule keeps its id when its owner changes."""
    monitors = list(monitors)
    found = {monitor.name: rules[monitor.id] for monitor in monitors if monitor.id and monitor.id in rules}
    bound = {monitor.id for monitor in monitors}
    stamped = [(stamp.name, rule.id) for rule in rules.values() if (stamp := RuleStamp.read(rule))]
    for name in (monitor.name for monitor in monitors if not monitor.id):
        ids = [default_id(each, name) for each in (owners.current, *sorted(owners.previous))]
        ids += sorted(rule_id for named, rule_id in stamped if named == name and our_stamp(rules[rule_id], owners))
        if rule := next((rules[rule_id] for rule_id in ids if rule_id in rules and rule_id not in bound), None):
            found[name] = rule
    return found
