"""Times whole processes, and serves the project that they talk to."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

AZEVAL = Path(sys.executable).with_name("azeval")


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float  # peak resident memory
    out: str = ""
    err: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"

    @property
    def requests(self) -> int:
        """Of an azeval command that was given --debug."""
        return self.err.count("event='request'")

    def requests_to(self, *path_ends: str) -> int:
        return sum(self.err.count(f"{end}' status=") for end in path_ends)

    def requests_beside(self, *path_ends: str) -> int:
        return self.requests - self.requests_to(*path_ends)


def measure(*command: str | Path, cache: Path | None = None) -> Measured:
    """Without `cache`, the process has an empty one, as in a fresh clone on a fresh machine."""
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        environment = {**os.environ, "HOME": str(cache or home), "XDG_CACHE_HOME": str(cache or home)}
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(f"{command} exited with {process.returncode}:\n{out.read()[-2000:]}{err.read()[-2000:]}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measured(seconds, peak / 1e6, out.read(), err.read())


def in_turn(rounds: int, *commands: Callable[[], Measured]) -> list[Measured]:
    """The median of each. They take turns, so that a busy moment does not fall on one of them alone."""
    samples = [[command() for command in commands] for _ in range(rounds)]
    return [_median(each) for each in zip(*samples, strict=True)]


def _median(samples: Sequence[Measured]) -> Measured:
    """The median time, and the highest peak."""
    seconds = statistics.median(sample.seconds for sample in samples)
    return Measured(seconds, max(sample.megabytes for sample in samples), samples[0].out, samples[0].err)


@contextmanager
def served(latency_ms: int = 50, directory: Path | None = None, page_size: int = 100) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        flags = f"--port 0 --latency-ms {latency_ms} --page-size {page_size} --agent agent --deployment judge".split()
        command = [AZEVAL, "local", "serve", "--dir", directory or scratch, *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=scratch) as server:
            try:
                assert server.stdout
                yield server.stdout.readline().strip()
            finally:
                server.terminate()
