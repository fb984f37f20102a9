"""Installs azeval as an extension of azd: a launcher, which starts this installation of azeval."""

import io
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

from azeval import __version__
from azeval.reconciler.config import azd
from azeval.schemas.errors import AzevalError

_ARCHIVE = "artifacts/azeval.zip"
_LAUNCHER = """\
#!/bin/sh
python={python}
if [ ! -x "$python" ]; then
  echo "azeval is no longer installed at $python. Install it, and run: azeval azd install" >&2
  exit 1
fi
exec "$python" -P -m azeval.reconciler.azd "$@"
"""  # -P keeps the files of the user's project from hiding our modules


def install() -> None:
    """Replaces an earlier installation, whose Python may have moved."""
    if (program := azd.find_program()) is None:
        raise AzevalError("azd is not on the PATH.", "Install the Azure Developer CLI first.", code="no_azd")
    if not (find_spec("grpc") and find_spec("google") and find_spec("google.protobuf")):
        fix = 'Install it again with that extra, as in `pipx install --force ".[azd]"`, and run this again.'
        raise AzevalError("azeval was installed without its `azd` extra.", fix, code="missing_extra")
    if azd.MICROSOFT_EXTENSION_ID in azd.installed_extensions():
        message = "Microsoft's evaluations extension is installed, and azd has room for only one `azd ai eval`."
        fix = f"Run `azd extension uninstall {azd.MICROSOFT_EXTENSION_ID}`, and then this again."
        raise AzevalError(message, fix, code="extension_clash")

    with tempfile.TemporaryDirectory() as folder:
        (bundle := Path(folder, "azeval.zip")).write_bytes(_bundle())
        words = [program, "extension", "install", str(bundle), "--force", "--no-prompt"]
        ended = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=False)
    if ended.returncode or azd.EXTENSION_ID not in azd.installed_extensions():
        said = " ".join((ended.stdout + ended.stderr).split())
        fix = "azd must be recent enough to install an extension from a bundle; 1.32 is."
        raise AzevalError(f"azd did not install the extension. It said: {said}", fix, code="azd_failed")


def _bundle() -> bytes:
    name, launcher = _launcher()
    system = {"win32": "windows"}.get(sys.platform, sys.platform)
    description = "Plan, apply, run and gate Microsoft Foundry evaluations."
    version = {
        "version": __version__,
        "usage": "azd ai eval <command> [options]",
        "examples": [],
        "capabilities": ["custom-commands", "service-target-provider"],
        "providers": [{"name": azd.EVAL_HOST, "type": "service-target", "description": "Deploys evals."}],
        "artifacts": {system: {"url": _ARCHIVE, "entryPoint": name}},
    }
    extension = {
        "id": azd.EXTENSION_ID,
        "namespace": "ai.eval",
        "displayName": "azeval",
        "description": description,
        "versions": [version],
    }
    registry = json.dumps({"schemaVersion": "1.0", "extensions": [extension]})
    return _zipped({"registry.json": registry.encode(), _ARCHIVE: _zipped({name: launcher})})


def _launcher() -> tuple[str, bytes]:
    """Its file name and content. On Windows it is the program that pip made, since a .cmd would reparse arguments."""
    if os.name == "nt":
        program = Path(sysconfig.get_path("scripts"), "azeval-azd.exe")
        return program.name, program.read_bytes()
    return "azeval-azd", os.fsencode(_LAUNCHER.format(python=shlex.quote(sys.executable)))


def _zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
