"""Keeps whatever a rule or schedule names, whoever made it. Without it, that monitor would stop grading."""

from collections.abc import Callable, Iterable

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.monitors.listing import read_rules
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.schemas.errors import AzevalError
from azeval.schemas.rules import Rule


def refuse_if_monitored(project: Project, what: str, naming: Callable[[ProjectRules], Iterable[Rule]]) -> None:
    rules = read_rules(project)
    rules.check_complete()
    if ids := sorted({rule.id for rule in naming(rules)}):
        subject = f"The rule {listed(ids)} needs" if len(ids) == 1 else f"The rules {listed(ids)} need"
        fix = "For a declared monitor, change or remove it and run `azeval apply --prune`. Else do so in the portal."
        raise AzevalError(f"{subject} {what}. Nothing was deleted.", fix, code="in_use")
