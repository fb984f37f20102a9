"""The kinds that azeval manages. It is not in `__init__`, so that importing one part of a kind loads no other.

Every command that reads the config imports this, so a kind imports what talks to a project only when it is called.
"""

from collections.abc import Iterable
from typing import Any

from reconciler.config.workspace import Workspace
from reconciler.core.declared import Declared
from reconciler.engine.desired import Desired
from reconciler.engine.kind import Kind
from reconciler.engine.load import Check, load
from reconciler.kinds.datasets.kind import DatasetKind
from reconciler.kinds.evals.kind import EvalKind
from reconciler.kinds.evaluators.kind import EvaluatorKind
from reconciler.kinds.monitors.kind import MonitorKind
from schemas.settings import Settings

# Each comes after those that it may depend on.
KINDS: list[Kind[Any]] = [DatasetKind(), EvaluatorKind(), EvalKind(), MonitorKind()]


def load_desired(workspace: Workspace, check: Check | None = None) -> Desired:
    return load(workspace, KINDS, check)


def declare(workspace: Workspace, settings: Settings, objects: Iterable[Declared]) -> Desired:
    """For objects that are in no file."""
    return Desired(workspace, settings, KINDS, list(objects))
