"""What the project held of rules and schedules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.decisions import Observation
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.schemas.rules import Rule


@dataclass(frozen=True)
class Leftover:
    """A rule that azeval made, and that no declared monitor uses."""

    rule: Rule
    name: str  # its id, where the monitor is still declared and has moved to another rule
    stamp: Stamp
    is_stamped: bool  # otherwise it is ours by its id alone
    spared: str | None = None  # why it must be left on

    @property
    def address(self) -> str:
        return f"monitor.{self.name}"


@dataclass(frozen=True)
class ObservedMonitors(Observation):
    kind = "monitor"
    now: datetime
    rules: ProjectRules
    matched: Mapping[str, Rule] = field(default_factory=dict)  # by declared name
    leftovers: Sequence[Leftover] = ()
    agent_kinds: Mapping[str, str] = field(default_factory=dict)  # of the agents whose responses are watched
