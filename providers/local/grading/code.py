"""Code evaluators, each in a process of its own that lasts for the run."""

import ast
import json
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from azeval.providers.local.background import WorkerConfig
from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading.cases import Case, Criterion, Grader, Verdict
from azeval.providers.local.store import Json

# Only what Python needs to start: neither the model's key nor any other secret.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "USERPROFILE")
_FORBIDDEN_CALLS = {"compile", "eval", "exec", "globals", "__import__"}
_FORBIDDEN_MODULES = {"sys", "socket"}


class CodeError(WorkError):
    """An evaluator's code raised, ran out of time, or returned something other than a number."""


def refusal(source: str) -> str | None:
    """Why Foundry would not run this code. It goes by the names in the text, and runs none of it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if called in _FORBIDDEN_CALLS:
                return f"use of builtin '{called}()' on line {node.lineno}"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            if forbidden := _FORBIDDEN_MODULES.intersection(name.split(".")[0] for name in names):
                return f"import of '{min(forbidden)}' on line {node.lineno}"
    return None


class CodeProcess:
    """Calls `grade(sample, item)`. After a crash or a timeout, the next row gets a new process."""

    def __init__(
        self, source: str, seconds: float, folder: Path, on_print: Callable[[str], None] | None = None
    ) -> None:
        self._on_print = on_print
        self._source = source
        self._seconds = seconds
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._one_at_a_time = threading.Lock()

    def grade(self, sample: Json, item: Json) -> float:
        with self._one_at_a_time:
            reply = self._exchange([sample, item])
        if self._on_print:
            self._on_print(reply["printed"])
        if "error" in reply:
            raise CodeError(f"The evaluator's code failed: {reply['error']}")
        if not math.isfinite(reply["score"]):
            raise CodeError(f"The evaluator's code returned {reply['score']}, which is not a score.")
        return float(reply["score"])

    def _exchange(self, arguments: list[Json]) -> Json:
        messages: list[object] = [arguments] if self._process else [[self._source, self._seconds], arguments]
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        started = time.monotonic()
        with suppress(OSError):  # A dead process shows as an empty line.
            process.stdin.writelines(json.dumps(message).encode() + b"\n" for message in messages)
            process.stdin.flush()
        if line := process.stdout.readline():
            return dict(json.loads(line))
        self._process = None
        status = process.wait()
        if time.monotonic() - started >= self._seconds:
            raise CodeError(f"Grading took more than {self._seconds:g} s (local.code_timeout_seconds in azeval.yaml).")
        raise CodeError(f"The evaluator's process ended with status {status}.")

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", Path(__file__).with_name("code_host.py")],
            cwd=self._folder,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )


def code_grader(
    criterion: Criterion, config: WorkerConfig, folder: Path, on_print: Callable[[str], None] | None
) -> Grader:
    process = CodeProcess(criterion.definition["code_text"], config.code_timeout_seconds, folder, on_print)

    def grade(case: Case) -> Verdict:
        sample, item = {}, case.item | case.inputs
        match config.answer_for_code:
            case "item":
                item |= {"sample": case.sample} if case.sample else {}
            case "flat":
                item |= {f"sample.{key}": value for key, value in case.sample.items()}
            case "argument":
                sample = case.sample
        return criterion.verdict(process.grade(sample, item), 0.5)

    return grade
