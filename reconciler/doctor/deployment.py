"""Checks that `azd up` can deploy the config from this machine, through the extension or through a hook."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from azeval.reconciler.config import azd
from azeval.reconciler.config.deploy_hooks import applying_hooks, required_extension_warnings
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.doctor.checks import attempt
from azeval.schemas.doctor import Check
from azeval.schemas.errors import AzevalError
from azeval.schemas.scalars import typed

_EXTENSION, _HOOK = "azd extension", "azd hook"
_INSTALL = "Run `azeval azd install`."
_REPLACE = f"Run `azd extension uninstall {azd.MICROSOFT_EXTENSION_ID}`, and then `azeval azd install`."
_CALLS_AZEVAL = re.compile(r"(?m)^\s*azeval\s")


def check_deployment(workspace: Workspace) -> Iterator[Check]:
    """A machine without azd deploys nothing, so there is nothing to check on it."""
    if azd.find_program() is None:
        return
    if workspace.service is not None:
        yield attempt(_EXTENSION, lambda: _extension(workspace))
    if applying_hooks(workspace):
        yield attempt(_HOOK, lambda: _hook(workspace))


def _extension(workspace: Workspace) -> str | Check:
    installed = azd.installed_extensions()
    required = workspace.manifest.required_extensions if workspace.manifest else []
    if azd.MICROSOFT_EXTENSION_ID in installed:
        detail = "Microsoft's extension deploys this config, and not azeval."
        return Check(
            name=_EXTENSION, status="failed" if azd.EXTENSION_ID in required else "skipped", detail=detail, fix=_REPLACE
        )
    if azd.EXTENSION_ID not in installed:
        raise AzevalError("It is not installed, so azd cannot deploy this config.", _INSTALL)
    detail = f"It starts {_version_started_by(installed[azd.EXTENSION_ID])}."
    for warning in required_extension_warnings(workspace):
        status = "failed" if azd.MICROSOFT_EXTENSION_ID in required else "ok"
        return Check(name=_EXTENSION, status=status, detail=f"{detail} {warning.message}", fix=warning.fix)
    return detail


def _version_started_by(launcher: Path) -> str:
    try:
        ended = subprocess.run([launcher, "version"], capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        message = "It does not start: the Python that it names has moved, or lacks azeval or its `azd` extra."
        raise AzevalError(message, _INSTALL) from error
    return ended.stdout.strip()


def _hook(workspace: Workspace) -> str | Check:
    hooks = applying_hooks(workspace)
    where = Diagnostics(workspace.root).cite(hooks[0].at("run"))
    if _CALLS_AZEVAL.search(str(hooks[0]["run"])) and shutil.which("azeval") is None:
        fix = "Put it on the PATH, as `pipx install` does."
        raise AzevalError(f"The hook at {where} runs azeval, which is not on the PATH.", fix)
    if not all(typed(hook.get("interactive")) for hook in hooks):
        detail = f"The hook at {where} applies this config, but azd hides what it prints, warnings included."
        return Check(name=_HOOK, status="ok", detail=detail, fix="Add `interactive: true` beside its `run`.")
    return f"The hook at {where} applies this config."
