"""A project whose eval has a full baseline of green builds."""

import json
import sys
from pathlib import Path

from benchmarks.aged import run_azeval
from benchmarks.projects import one_dataset, rows_of

BUILDS, ROWS = 11, 1000  # the newest is judged against the ten before it when the next one starts


def gated_project(folder: Path, store: Path) -> None:
    """One row in ten fails in every build, so that a verdict has failures to look into."""
    rows = map(json.loads, rows_of(one_dataset(folder, ROWS, 600)).read_text().splitlines())
    answered = [row | {"response": "No idea."} if number % 10 == 0 else row for number, row in enumerate(rows)]
    rows_of(folder).write_text("".join(json.dumps(row) + "\n" for row in answered))
    run_azeval(folder, f"local:{store}", "apply", "--auto-approve")
    for _ in range(BUILDS):
        run_azeval(folder, f"local:{store}", "run", "start", "--fail-on", "regression")


if __name__ == "__main__":
    gated_project(Path(sys.argv[1]), Path(sys.argv[2]))
