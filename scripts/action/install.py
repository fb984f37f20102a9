"""Installs this checkout of azeval for the job, and leaves the job's own Python alone.

With `locate`, it only says where the installation goes and what its cache key is.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PACKAGES = ("azeval", "providers", "reconciler", "schemas")


def append(variable: str, line: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(line + "\n")


def cache_key() -> str:
    """Of all that is installed, and of the paths that a virtual environment holds."""
    digest = hashlib.sha256(f"{sys.executable} {sys.version} {os.environ['RUNNER_TEMP']}".encode())
    files = [path for package in PACKAGES for path in (SOURCE / package).rglob("*") if "__pycache__" not in path.parts]
    for path in sorted([SOURCE / "pyproject.toml", SOURCE / "constraints.txt", *filter(Path.is_file, files)]):
        digest.update(path.relative_to(SOURCE).as_posix().encode() + b"\0" + path.read_bytes())
    return f"azeval-{digest.hexdigest()[:16]}"


def main(action: str = "install") -> None:
    key = cache_key()
    home = Path(os.environ["RUNNER_TEMP"], key)
    programs, suffix = (home / "Scripts", ".exe") if os.name == "nt" else (home / "bin", "")
    python, launcher = programs / f"python{suffix}", home / "path" / f"azeval{suffix}"
    if action == "locate":
        append("GITHUB_OUTPUT", f"key={key}\nfolder={home}\ninstalled={str(launcher.exists()).lower()}")
        return
    if not launcher.exists():
        venv.create(home, with_pip=True, symlinks=os.name != "nt")
        install = ["install", "--quiet", "--disable-pip-version-check", "--constraint", "constraints.txt", "."]
        subprocess.run([python, "-m", "pip", *install], cwd=SOURCE, check=True)
        launcher.parent.mkdir(exist_ok=True)
        shutil.copy(programs / launcher.name, launcher)
    append("GITHUB_PATH", str(launcher.parent))
    append("GITHUB_OUTPUT", f"python={python}")


if __name__ == "__main__":
    main(*sys.argv[1:])
