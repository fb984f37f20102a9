"""A project folder, and the real command run in it."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from azeval.reconciler.cli.main import execute

REPOSITORY = Path(__file__).parents[2]
EXAMPLE = REPOSITORY / "examples" / "support-agent"
AZEVAL = [sys.executable, "-m", "azeval"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


class Folder:
    program = "azeval"

    def __init__(self, path, endpoint="local", wiring=None):
        self.path, self.endpoint, self.wiring = Path(path), endpoint, wiring
        self.path.mkdir(parents=True, exist_ok=True)

    def on(self, service):
        """Sends this folder's commands to a `Service`."""
        self.endpoint, self.wiring = service.endpoint, service.wiring
        return self

    def write(self, name, content):
        """Text and bytes are written as they are, a list as JSONL, and a dict as JSON (which is YAML too)."""
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=2)
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def edit(self, name, old, new):
        assert old in self.read(name), f"{old!r} is not in {name}"
        self.write(name, self.read(name).replace(old, new, 1))

    def run(self, *arguments, code=0):
        """Runs azeval in this process, and checks its exit code unless `code` is None."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.chdir(self.path), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            returned = execute(self._arguments(arguments), self.wiring, self.program)
        result = Result(returned, out.getvalue(), err.getvalue())
        assert "azeval met something that it did not expect" not in result.text, result.text
        assert code in (None, returned), f"exit {returned}\n{result.text}"
        return result

    def json(self, *arguments, code=0):
        return self.run(*arguments, "-o", "json", code=code).json

    def spawn(self, *arguments, **options):
        """Starts azeval as a process of its own, with no standard input."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*AZEVAL, *self._arguments(arguments)], cwd=self.path, env=environment(), **streams | options
        )

    def apply(self, *arguments, code=0):
        return self.json("apply", "--auto-approve", *arguments, code=code)

    def pending(self, *arguments):
        """Address to action, for all that a plan would change."""
        changes = self.json("plan", *arguments)["changes"]
        return {change["address"]: change["action"] for change in changes if change["action"] != "none"}

    def _arguments(self, arguments):
        words = list(map(str, arguments))
        has_endpoint = any(word.startswith("--project-endpoint") for word in words)
        return words if has_endpoint or not self.endpoint else ["--project-endpoint", self.endpoint, *words]


def environment():
    return {**os.environ, "PYTHONPATH": str(REPOSITORY)}


def change_at(document, address):
    return next(change for change in document["changes"] if change["address"] == address)
