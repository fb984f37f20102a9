"""Keeps whatever a rule or schedule names, whoever made it. Without it, that monitor would stop grading."""

from collections.abc import Callable, Iterable

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.monitors.observe import read_rules
from azeval.reconciler.kinds.monitors.observed import ProjectRules
from azeval.schemas.errors import AzevalError
from azeval.schemas.rules import Rule


def refuse_if_monitored(project: Project, what: str, naming: Callable[[ProjectRules], Iterable[Rule]]) -> str | None:
    """Returns a warning if the project does not let this identity read its rules."""
    rules = read_rules(project)
    if ids := sorted({rule.id for rule in naming(rules)}):
        subject = f"The rule {listed(ids)} needs" if len(ids) == 1 else f"The rules {listed(ids)} need"
        fix = "For a declared monitor, change or remove it and run `azeval apply --prune`. Else do so in the portal."
        raise AzevalError(f"{subject} {what}. Nothing was deleted.", fix, code="in_use")
    if rules.error and not rules.is_refused:
        raise rules.error
    return (
        f"A rule or schedule may need it, and those could not be read: {rules.error.message}" if rules.error else None
    )
