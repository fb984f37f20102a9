"""The action's first step: installs this checkout of azeval for the job, and leaves the job's own Python alone."""

import hashlib
import os
import shutil
import subprocess
import venv
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


def append(variable: str, line: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(line + "\n")


def main() -> None:
    home = Path(os.environ["RUNNER_TEMP"], f"azeval-{hashlib.sha256(bytes(SOURCE)).hexdigest()[:8]}")
    programs, suffix = (home / "Scripts", ".exe") if os.name == "nt" else (home / "bin", "")
    python, launcher = programs / f"python{suffix}", home / "path" / f"azeval{suffix}"
    if not launcher.exists():
        venv.create(home, with_pip=True, symlinks=os.name != "nt")
        install = ["install", "--quiet", "--disable-pip-version-check", "--constraint", "constraints.txt", "."]
        subprocess.run([python, "-m", "pip", *install], cwd=SOURCE, check=True)
        launcher.parent.mkdir(exist_ok=True)
        shutil.copy(programs / launcher.name, launcher)
    append("GITHUB_PATH", str(launcher.parent))
    append("GITHUB_OUTPUT", f"python={python}")


if __name__ == "__main__":
    main()
