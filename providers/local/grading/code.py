"""Code evaluators, each in a process of its own that lasts for the run."""

import json
import math
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading.cases import Case, Criterion, Grader, Verdict
from azeval.providers.local.store import Json

# Only what Python needs to start: neither the model's key nor any other secret.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "USERPROFILE")


class CodeProcess:
    """Calls `grade(sample, item)`. After a crash or a timeout, the next row gets a new process."""

    def __init__(self, source: str, seconds: float, folder: Path) -> None:
        self._source = source
        self._seconds = seconds
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._one_at_a_time = threading.Lock()

    def grade(self, sample: Json, item: Json) -> float:
        with self._one_at_a_time:
            reply = self._exchange([sample, item])
        if "error" in reply:
            raise WorkError(f"The evaluator's code failed: {reply['error']}")
        if not math.isfinite(reply["score"]):
            raise WorkError(f"The evaluator's code returned {reply['score']}, which is not a score.")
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
            raise WorkError(f"Grading took more than {self._seconds:g} s (local.code_timeout_seconds in azeval.yaml).")
        raise WorkError(f"The evaluator's process ended with status {status}.")

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", Path(__file__).with_name("code_host.py")],
            cwd=self._folder,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )


def code_grader(criterion: Criterion, seconds: float, folder: Path) -> Grader:
    process = CodeProcess(criterion.definition["code_text"], seconds, folder)
    not_passed = [f"item[{name!r}]" for name, source in criterion.mapping.items() if source != f"{{{{item.{name}}}}}"]

    def grade(case: Case) -> Verdict:
        # As on Foundry: the first argument is empty, and a mapping renames nothing.
        item = case.item | ({"sample": case.sample} if case.sample else {})
        try:
            return criterion.verdict(process.grade({}, item), 0.5)
        except WorkError as error:
            if not not_passed:
                raise
            raise WorkError(
                f"{error} A mapping does not fill {' or '.join(not_passed)}: code gets the row's own columns, "
                "and a target's answer as item['sample']['output_text']."
            ) from None

    return grade
