"""What the project held of rules and schedules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.decisions import Observation
from azeval.reconciler.kinds.monitors.content import content_of
from azeval.schemas.errors import AzevalError
from azeval.schemas.rules import Rule


@dataclass(frozen=True)
class ProjectRules:
    """Everybody's rules and schedules, each once."""

    by_id: Mapping[str, Rule] = field(default_factory=dict)
    is_served: bool = True  # False where the project has no route for rules, and so has none
    rules_error: AzevalError | None = None
    schedules_error: AzevalError | None = None
    is_refused: bool = False  # the errors are the project's answer to this identity, and will not pass

    @property
    def error(self) -> AzevalError | None:
        """Why there may be more than `by_id` has."""
        if (error := self.rules_error or self.schedules_error) is None:
            return None
        message = f"The project's evaluation rules could not be read. {error.message}"
        return AzevalError(message, error.suggestion or "Try again.", code=error.code)

    def check_complete(self) -> None:
        """Call it before a delete: a rule that could not be read may name anything."""
        if error := self.error:
            message = f"{error.message} One of them may need what would be deleted, so nothing was changed."
            raise AzevalError(message, error.suggestion, code=error.code)

    def naming_eval(self, eval_id: str) -> list[Rule]:
        return [rule for rule in self.by_id.values() if rule.eval_id == eval_id]

    def naming_dataset(self, name: str, version: str | None = None) -> list[Rule]:
        """With no version, those that name any."""
        contents = ((rule, content_of(rule)) for rule in self.by_id.values())
        return [rule for rule, each in contents if each.dataset == name and version in (None, each.dataset_version)]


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
