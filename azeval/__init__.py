"""Plan, apply and drift for Microsoft Foundry evaluations. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from azeval._project import AzevalError, DriftResult, PlanResult, Project, RunResult

__version__ = "0.1.0"
__all__ = ["AzevalError", "DriftResult", "PlanResult", "Project", "RunResult"]


def __getattr__(name: str) -> object:
    """Every command imports this package, so the API is loaded only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'azeval' has no attribute {name!r}")
    return getattr(import_module("azeval._project"), name)
