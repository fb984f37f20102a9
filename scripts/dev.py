"""Sets azeval up in .venv, with nothing but Python, and then runs the demo, the tests or the linters.

python scripts/dev.py demo
python scripts/dev.py test [PYTEST ARGUMENTS]
python scripts/dev.py lint
python scripts/dev.py lowest [PYTEST ARGUMENTS]
python scripts/dev.py bench [WORK ...]
python scripts/dev.py setup
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
EXAMPLE = ROOT / "examples" / "support-agent"

DEMO = (
    ("apply", "--auto-approve"),
    ("plan",),
    ("run", "start", "--eval", "support-tools"),
)
TEST_TOOLS = ("iniconfig", "packaging", "pluggy", "pytest", "pytest-socket", "trustme")
# Between them, these use every dependency. The first runs every command.
SMOKE_TESTS = (
    "tests/test_secrets.py::test_no_command_prints_or_writes_a_secret",
    "tests/azd/test_service_target.py::test_it_previews_and_deploys_to_the_environment_that_azd_was_given",
    "tests/cli/test_help.py::test_version_and_mistyped_commands",
    "tests/providers/foundry/test_network.py",
    "tests/providers/local/test_store.py::test_the_server_refuses_web_pages_and_stops_cleanly",
    "tests/rows/test_workbooks.py",
)


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    if code := subprocess.call(command, cwd=cwd):
        sys.exit(code)


def install(package: str) -> None:
    """Does nothing when the same requirements are already installed."""
    requirements = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    marker = VENV / f"installed-{hashlib.sha256(package.encode() + requirements).hexdigest()[:12]}"
    if marker.exists():
        return
    print(f"Installing {package} in {VENV.name} ...", flush=True)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    run(PYTHON, "-m", "uv", "pip", "install", "--quiet", "--python", PYTHON, "-c", "constraints.txt", "-e", package)
    marker.touch()


def demo() -> None:
    install(".")
    for arguments in DEMO:
        arguments = (*arguments, "--project-endpoint", "local")
        print(f"\n$ {shlex.join(('azeval', *arguments))}", flush=True)
        run(PYTHON.with_name("azeval"), *arguments, cwd=EXAMPLE)


def installed_layout() -> Path:
    """Copies the source into the shape that it is installed in, which mypy and import-linter need to see."""
    tree = ROOT / ".tools" / "layout"
    shutil.rmtree(tree / "azeval", ignore_errors=True)
    compiled = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "azeval", tree / "azeval", ignore=compiled)
    for package in ("providers", "reconciler", "schemas"):
        shutil.copytree(ROOT / package, tree / "azeval" / package, ignore=compiled)
    shutil.copy(ROOT / "pyproject.toml", tree)
    return tree


def lint() -> None:
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    tree = installed_layout()
    run(PYTHON.with_name("lint-imports"), cwd=tree)
    run(PYTHON, "-m", "mypy", cwd=tree)


def test_lowest_versions(*arguments: str) -> None:
    """Runs a few tests on the oldest version of each dependency that pyproject.toml allows."""
    folder, uv = ROOT / ".tools" / "lowest", (PYTHON, "-m", "uv", "--quiet")
    python = folder / PYTHON.relative_to(VENV)
    run(*uv, "venv", "--clear", "--python", PYTHON, folder)
    run(*uv, "pip", "install", "--python", python, "--resolution", "lowest-direct", "-e", ".[azd]")
    run(*uv, "pip", "install", "--python", python, "-c", "constraints.txt", "--no-deps", *TEST_TOOLS)
    run(python, "-m", "pytest", "--quiet", *(arguments or SMOKE_TESTS))


def main(task: str = "", *arguments: str) -> None:
    # Start-up is part of every test and benchmark, so compiled modules must be kept.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if task == "demo":
        demo()
    elif task in ("setup", "test", "lint", "lowest", "bench"):
        install(".[dev]")
        if task == "test":
            run(PYTHON, "-m", "pytest", "--numprocesses", "auto", "--dist", "worksteal", *arguments)
        elif task == "lint":
            lint()
        elif task == "lowest":
            test_lowest_versions(*arguments)
        elif task == "bench":
            run(PYTHON, "-m", "benchmarks.speed", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info[:2] < (3, 11):  # noqa: UP036
        sys.exit("azeval needs Python 3.11 or later.")
    main(*sys.argv[1:])
