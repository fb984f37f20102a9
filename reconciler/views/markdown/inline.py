"""The name under which the run commands still import `advice`."""

from azeval.reconciler.views.terminal import advice as prose

__all__ = ["prose"]
