"""Measures azeval against its speed targets, and prints the table of docs/performance.md. Linux and macOS.

python scripts/dev.py bench [objects] [branch] [help] [azd] [dataset] [run] [gate] [aged] [crowded] [monitor] [install]
"""

import shutil
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import AZEVAL, Measured, in_turn, measure, served
from benchmarks.projects import edit_one_row, many_objects, one_dataset, rows_of

ROOT = Path(__file__).parents[1]
IMPORTS = "import click, httpx, ruamel.yaml, pydantic\nclass Model(pydantic.BaseModel): name: str"
APPLY = ("apply", "--auto-approve")
MOST_MEGABYTES = 250


class Result(NamedTuple):
    work: str
    measured: str
    target: str = ""
    is_met: bool = True


Results = Iterator[Result]


def azeval(folder: Path, endpoint: str, *arguments: str | Path, cache: Path | None = None) -> Measured:
    return measure(AZEVAL, "-C", folder, "--project-endpoint", endpoint, *arguments, cache=cache)


def python(*arguments: str | Path) -> Measured:
    return measure(sys.executable, *arguments)


def prepared(project: str, scratch: Path) -> tuple[Path, Path, list[str]]:
    """Its folder, its store and its runs' ids. Another process makes them, since children inherit our peak memory."""
    folder, store = scratch / project, scratch / f"{project}-store"
    return folder, store, python("-m", "benchmarks.histories", project, folder, store).out.split()


def against(work: str, ours: Measured, other: Measured, name: str, most: float) -> Result:
    ratio = ours.seconds / other.seconds
    measured = f"{ours.seconds:.2f} s, {ratio:.2f} times {name} ({other.seconds:.2f} s)"
    return Result(work, measured, f"{most:g} times", ratio <= most)


def against_script(work: str, ours: Measured, script: Measured, least: int) -> Result:
    ratio = script.seconds / ours.seconds
    measured = f"{ours.seconds:.2f} s, {ratio:.1f} times faster than the script ({script.seconds:.1f} s)"
    return Result(work, measured, f"{least} times faster", ratio >= least)


def requests(work: str, sent: int, most: int | None = None) -> Result:
    return Result(work, f"{sent:,} requests", f"{most} requests" if most else "", most is None or sent <= most)


def in_flat_memory(work: str, measured: Measured, most_seconds: int | None = None) -> Result:
    target = f"{most_seconds} s, {MOST_MEGABYTES} MB" if most_seconds else f"{MOST_MEGABYTES} MB"
    is_met = measured.megabytes <= MOST_MEGABYTES and (most_seconds is None or measured.seconds <= most_seconds)
    return Result(work, str(measured), target, is_met)


def objects(scratch: Path) -> Results:
    folder, edited = (many_objects(scratch / name, 100) for name in ("project", "edited"))
    edit_one_row(edited)
    with served() as endpoint:
        script_apply, script_plan = (python("-m", "benchmarks.baseline", endpoint, folder) for _ in range(2))
    with served() as endpoint:
        apply = azeval(folder, endpoint, *APPLY)
        imports, plan, with_edit = in_turn(
            11,
            partial(python, "-c", IMPORTS),
            partial(azeval, folder, endpoint, "plan", "--detailed-exitcode"),
            partial(azeval, edited, endpoint, "plan"),
        )
        logged = azeval(folder, endpoint, "plan", "--debug")
        assert not logged.requests_to("/credentials"), "a plan with no changes downloaded rows"
        edit_plan, edit_apply = (azeval(edited, endpoint, *command, "--debug") for command in (["plan"], APPLY))
    yield against_script("First apply of 300 objects", apply, script_apply, 6)
    yield against_script("No-change plan of 300 objects", plan, script_plan, 10)
    yield against("The same", plan, imports, "importing the libraries", 2)
    yield requests("The same", logged.requests, 20)
    yield against("One edited row: plan", with_edit, plan, "the no-change plan", 1.3)
    yield requests("The same", edit_plan.requests, logged.requests + 15)
    yield requests("One edited row: apply", edit_apply.requests, logged.requests + 15)
    larger = many_objects(scratch / "larger", 1000)
    with served() as endpoint:
        yield against("3,000 objects: first apply", azeval(larger, endpoint, *APPLY), apply, "300", 12)
        yield against("3,000 objects: no-change plan", azeval(larger, endpoint, "plan"), plan, "300", 12)


def branch(scratch: Path) -> Results:
    """These plans read each eval's last build, to tell of gates that were loosened."""
    folder, store, _ = prepared("built", scratch)
    commands = {"on a branch": ("plan",), "for a preview": ("plan", "--preview", "pr-1")}
    with served(directory=store) as endpoint:
        for where, command in commands.items():
            (measured,) = in_turn(3, partial(azeval, folder, endpoint, *command, "--debug"))
            yield Result(f"A plan {where}, with 100 gated evals", f"{measured}, {measured.requests} requests")


def help_page(_: Path) -> Results:
    ours, click = in_turn(21, partial(measure, AZEVAL, "--help"), partial(python, "-c", "import click"))
    yield against("`azeval --help`", ours, click, "importing click", 2)


def azd_extension(_: Path) -> Results:
    from benchmarks.extension import time_until_ready

    protocols = in_turn(5, *(partial(time_until_ready, package) for package in ("azd.extensions.v1", "azdext")))
    seconds = max(measured.seconds for measured in protocols)
    yield Result("The azd extension, until it is ready", f"{seconds:.2f} s", "0.5 s", seconds <= 0.5)


def dataset(scratch: Path) -> Results:
    folder, cache = one_dataset(scratch / "project", 100_000, 2000), scratch / "cache"
    escaped = one_dataset(scratch / "escaped", 100_000, 2000, escapes=True)
    works = {"100,000 rows, 200 MB: validate": folder, "The same, with line breaks and accents": escaped}
    for work, project in works.items():
        (cold,) = in_turn(3, partial(azeval, project, "local", "validate"))
        rate = rows_of(project).stat().st_size / 1e6 / cold.seconds
        is_met = rate >= 60 and cold.megabytes <= MOST_MEGABYTES
        yield Result(work, f"{rate:.0f} MB/s, {cold.megabytes:.0f} MB", f"60 MB/s, {MOST_MEGABYTES} MB", is_met)
    validate = partial(azeval, folder, "local", "validate", cache=cache)
    validate()
    warm, checksum = in_turn(3, validate, partial(measure, shutil.which("sha256sum") or "shasum", rows_of(folder)))
    yield against("The same file again", warm, checksum, "`sha256sum`", 2)
    with served() as endpoint:
        yield in_flat_memory("Its apply", azeval(folder, endpoint, *APPLY))
        edit_one_row(folder)
        plan = azeval(folder, endpoint, "plan")
    assert "1 changed" in plan.out
    yield in_flat_memory("Its plan, with a row diff", plan)


def run(scratch: Path) -> Results:
    folder, store = one_dataset(scratch / "project", 100_000, 2000), scratch / "store"
    for command in (APPLY, ("run", "start")):
        azeval(folder, f"local:{store}", *command)
    with served(directory=store) as endpoint:
        gate = azeval(folder, endpoint, "run", "show", "--fail-on", "pass-rate=0.9")
        export = azeval(folder, endpoint, "run", "output", "export", "--output-file", scratch / "run.json")
    yield in_flat_memory("A run of 100,000 rows: gate", gate, 20)
    yield in_flat_memory("A run of 100,000 rows: export", export)


def gate(scratch: Path) -> Results:
    folder, store, _ = prepared("gated", scratch)
    with served(directory=store) as endpoint:
        (listing,) = in_turn(3, partial(azeval, folder, endpoint, "run", "list"))
        start = partial(azeval, folder, endpoint, "run", "start")
        gated, plain = in_turn(3, partial(start, "--fail-on", "regression"), start)
    assert "and 9 before it" in gated.err
    added = gated.seconds - plain.seconds
    measured = f"{added:.1f} s more than a run with no gate ({plain.seconds:.1f} s)"
    yield Result("The default gate, against ten builds of 1,000 rows", measured, "3 s more", added <= 3)
    yield Result("`run list` of 11 such builds, with their verdicts", str(listing))


def aged(scratch: Path) -> Results:
    folder, store, run_ids = prepared("aged", scratch)
    commands: dict[str, tuple[int | None, *tuple[str | Path, ...]]] = {
        "`run show` of the newest run": (12, "run", "show", run_ids[-1]),
        "`run show` of the oldest run": (12, "run", "show", run_ids[0]),
        "`run list --limit 5`": (12, "run", "list", "--limit", "5"),
        "`run list --limit 2 -o json`": (12, "run", "list", "--limit", "2", "-o", "json"),
        "`run compare`": (20, "run", "compare"),
        "`run report`": (None, "run", "report", "--output-file", scratch / "report.html"),
        "`run start`": (25, "run", "start", "--no-wait"),
        "`plan`": (20, "plan"),
        "`plan --target`": (20, "plan", "--target", "eval.overlap"),
        "`drift`": (None, "drift"),
    }
    deletes = {
        "`plan --prune` of an evaluator": ("plan", "--prune", "--target", "evaluator.old"),
        "`plan --prune` of a dataset": ("plan", "--prune", "--target", "dataset.old"),
        "`destroy --preview`, with nothing to delete": ("destroy", "--preview", "none", "--auto-approve"),
    }
    with served(0, store) as endpoint:
        for work, (most, *command) in commands.items():
            measured = azeval(folder, endpoint, *command, "--debug")
            yield requests(f"After a year: {work}", measured.requests_beside("/evals", "/output_items"), most)
        for work, delete in deletes.items():
            sent = azeval(folder, endpoint, *delete, "--debug").requests_beside("/evals", "/datasets", "/evaluators")
            is_met = sent < 1000  # the other teams have that many of each kind
            yield Result(f"After a year: {work}", f"{sent:,} requests beside the lists", "Only for ours", is_met)


def crowded(scratch: Path) -> Results:
    folder, store, _ = prepared("crowded", scratch)
    with served(0, store) as endpoint:
        prune = azeval(folder, endpoint, "plan", "--prune", "--debug")
    theirs = prune.err.count("/team-")
    measured = f"{prune.requests} requests, {theirs} of them for those"
    yield Result("`plan --prune` among 60 evaluators with no metadata", measured, "None for those", not theirs)
    with served(0, store, page_size=2) as endpoint:
        start = azeval(folder, endpoint, "run", "start", "--no-wait", "--debug")
    yield requests("`run start` there, with 2 objects to a page", start.requests_beside("/evals"), 25)


def monitor(scratch: Path) -> Results:
    folder, store, _ = prepared("monitored", scratch)
    with served(directory=store) as endpoint:
        (status,) = in_turn(3, partial(azeval, folder, endpoint, "monitor", "status", "--debug"))
    yield Result("`monitor status`, with 300 runs", f"{status}, {status.requests} requests")


def install(scratch: Path) -> Results:
    environment, uv = scratch / "environment", (sys.executable, "-m", "uv", "--quiet")
    venv.create(environment, with_pip=True)
    subprocess.run([*uv, "build", "--out-dir", scratch, ROOT], check=True)
    into = ("--python", environment, "--compile-bytecode", "--link-mode", "copy")
    subprocess.run([*uv, "pip", "install", *into, "-c", ROOT / "constraints.txt", *scratch.glob("*.whl")], check=True)
    megabytes = int(measure("du", "-sm", environment).out.split()[0])
    yield Result("The install", f"{megabytes} MB", "130 MB", megabytes < 130)


WORK: dict[str, Callable[[Path], Results]] = {
    "objects": objects,
    "branch": branch,
    "help": help_page,
    "dataset": dataset,
    "run": run,
    "gate": gate,
    "aged": aged,
    "crowded": crowded,
    "monitor": monitor,
    "install": install,
    "azd": azd_extension,  # last, since it loads gRPC into this process
}


def main(names: list[str]) -> None:
    if set(names) - WORK.keys():
        sys.exit(__doc__)
    started = time.perf_counter()
    print("| Work | Measured | Target |\n|---|---|---|")
    for name in names or WORK:
        with tempfile.TemporaryDirectory() as scratch:
            for work, measured, target, is_met in WORK[name](Path(scratch)):
                print(f"| {work} | {measured} | {target}{'' if is_met else ': **missed**'} |", flush=True)
    print(f"\nMeasured in {(time.perf_counter() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main(sys.argv[1:])
