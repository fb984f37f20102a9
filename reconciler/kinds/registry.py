"""The kinds that azeval manages. It is not in `__init__`, so that importing one part of a kind loads no other.

Every command that reads the config imports this, so a kind imports what talks to a project only when it is called.
"""

from collections.abc import Iterable
from typing import Any

from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.engine.kind import Graph, Kind
from azeval.reconciler.engine.load import Check, load
from azeval.reconciler.kinds.datasets.kind import DatasetKind
from azeval.reconciler.kinds.evals.kind import EvalKind
from azeval.reconciler.kinds.evaluators.kind import EvaluatorKind
from azeval.reconciler.kinds.monitors.kind import MonitorKind
from azeval.schemas.settings import Settings

# Each comes after those that it may depend on.
KINDS: list[Kind[Any]] = [DatasetKind(), EvaluatorKind(), EvalKind(), MonitorKind()]


def load_desired(workspace: Workspace, check: Check | None = None) -> Graph:
    return load(workspace, KINDS, check)


def declare(workspace: Workspace, settings: Settings, objects: Iterable[Declared]) -> Graph:
    """For objects that are in no file."""
    return Graph(workspace, settings, list(objects), kinds=KINDS)
