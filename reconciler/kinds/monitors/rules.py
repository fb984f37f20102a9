"""A project's rules and schedules, whether they could be read, and the advice for one that does not start."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from azeval.reconciler.kinds.monitors.content import content_of
from azeval.schemas.errors import AzevalError
from azeval.schemas.rules import Rule

STUCK_FIX = "If it stays so, give the monitor a new `id:` in azeval.yaml: an id that was once deleted may never work."
ROLES_FIX = (
    "Rules run as the project's managed identity. Give it the Foundry User role on the account, and for traces the "
    "Reader role on the connected Application Insights. A new role can take ten minutes to apply."
)


@dataclass(frozen=True)
class ProjectRules:
    """Everybody's rules and schedules, each once."""

    by_id: Mapping[str, Rule] = field(default_factory=dict)
    is_served: bool = True  # False where the project has no route for rules, and so has none
    rules_error: AzevalError | None = None
    schedules_error: AzevalError | None = None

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


def rules_unavailable(rules: ProjectRules, *, needed: bool) -> AzevalError | None:
    if rules.rules_error or (rules.schedules_error and not rules.is_served):
        return rules.error
    if needed and not rules.is_served:
        fix = "Check that its region has them, or set `enabled: false` for this project."
        return AzevalError("This project does not serve evaluation rules.", fix, code="rules_unavailable")
    return None
