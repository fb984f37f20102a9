"""Measures azeval against its speed targets, and prints Markdown rows. Linux and macOS.

python scripts/dev.py bench [objects] [startup] [aged] [scale] [dataset] [run] [crowded] [monitor] [help] [azd]
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.processes import AZEVAL, Measured, measure, median, served
from benchmarks.projects import edit_one_row, many_objects, one_dataset, rows_of

REPEATS = 3
IMPORTS = "import click, httpx, ruamel.yaml, pydantic\nclass Model(pydantic.BaseModel): name: str"
APPLY = ("apply", "--auto-approve")


def azeval(folder: Path, endpoint: str, *arguments: str | Path, cache: Path | None = None) -> Measured:
    return measure(AZEVAL, "-C", folder, "--project-endpoint", endpoint, *arguments, cache=cache)


def repeated(run: Callable[[], Measured], times: int = REPEATS) -> Measured:
    return median([run() for _ in range(times)])


def report(work: str, measured: Measured, requests: int | str = "", note: str = "") -> None:
    print(f"| {work} | {measured.seconds:.3f} s | {requests} | {measured.megabytes:.0f} MB | {note} |", flush=True)


def first_apply_and_plan(folder: Path, then: Callable[[str], None] = lambda _: None) -> list[tuple[Measured, int]]:
    """Each with its requests, which a run of its own counts, since logging takes time."""
    applies = []
    for _ in range(REPEATS):
        with served() as endpoint:
            applies.append(azeval(folder, endpoint, *APPLY))
    with served() as endpoint:
        apply_requests = azeval(folder, endpoint, *APPLY, "--debug").requests
        plan = repeated(lambda: azeval(folder, endpoint, "plan", "--detailed-exitcode"), 5)
        logged = azeval(folder, endpoint, "plan", "--debug")
        assert "/credentials" not in logged.err, "a plan with no changes downloaded rows"
        then(endpoint)
    return [(median(applies), apply_requests), (plan, logged.requests)]


def objects(scratch: Path) -> None:
    folder, firsts, seconds = many_objects(scratch / "project", 100), [], []
    for _ in range(REPEATS):
        (folder / "evals" / "state.json").unlink(missing_ok=True)
        with served() as endpoint:
            for samples in (firsts, seconds):
                samples.append(measure(sys.executable, "-m", "benchmarks.baseline", endpoint, folder))

    def edited_row(endpoint: str) -> None:
        samples: dict[tuple[str, ...], list[Measured]] = {("plan",): [], APPLY: []}
        for edit in range(REPEATS):
            edit_one_row(folder, edit)
            for command, found in samples.items():
                found.append(azeval(folder, endpoint, *command, "--debug"))
        for command, found in samples.items():
            report(f"One edited row, {command[0]}", median(found), found[0].requests)

    ours = first_apply_and_plan(folder, edited_row)
    for work, (measured, requests), baseline in zip(
        ("First apply", "No-change plan"), ours, map(median, (firsts, seconds)), strict=True
    ):
        report(f"{work}, baseline", baseline, baseline.out.strip())
        report(work, measured, requests, f"{baseline.seconds / measured.seconds:.1f} times faster")


def startup(scratch: Path) -> None:
    """In turn, since a busy moment would otherwise fall on one of them."""
    folder, edited = (many_objects(scratch / name, 100) for name in ("project", "edited"))
    edit_one_row(edited, 1)
    with served() as endpoint:
        azeval(folder, endpoint, *APPLY)
        rounds = [
            (measure(sys.executable, "-c", IMPORTS), azeval(folder, endpoint, "plan"), azeval(edited, endpoint, "plan"))
            for _ in range(21)
        ]
        requests = [azeval(each, endpoint, "plan", "--debug").requests for each in (folder, edited)]
    imports, plan, with_edit = map(median, zip(*rounds, strict=True))
    report("Importing the libraries", imports)
    report("No-change plan", plan, requests[0], f"{plan.seconds / imports.seconds:.2f} times the imports")
    report("One edited row, plan", with_edit, requests[1], f"{with_edit.seconds / plan.seconds:.2f} times that plan")


def aged(scratch: Path) -> None:
    folder, store = scratch / "project", scratch / "store"
    # In a process of its own, since a child's peak memory is never reported as less than its parent's.
    run_ids = measure(sys.executable, "-m", "benchmarks.aged", folder, store).out.split()
    commands = {
        "run show ID, the newest": ("run", "show", run_ids[-1]),
        "run show ID, the oldest": ("run", "show", run_ids[0]),
        "run list --limit 5": ("run", "list", "--limit", "5"),
        "run compare": ("run", "compare"),
        "run report": ("run", "report", "--output-file", scratch / "report.html"),
        "run start": ("run", "start", "--no-wait"),
        "plan": ("plan",),
        "plan --target": ("plan", "--target", "eval.overlap"),
        "drift": ("drift",),
        "plan --prune, an evaluator": ("plan", "--prune", "--target", "evaluator.old"),
        "plan --prune, a dataset": ("plan", "--prune", "--target", "dataset.old"),
        "destroy --preview": ("destroy", "--preview", "none", "--auto-approve"),
    }
    with served(directory=store) as endpoint:
        for work, command in commands.items():
            measured = azeval(folder, endpoint, *command, "--debug")
            pages, lists = (
                measured.requests_to("/evals", "/output_items"),
                measured.requests_to("/datasets", "/evaluators"),
            )
            note = f"and {pages} pages of evals and rows; {lists} were pages of datasets and evaluators"
            report(work, measured, measured.requests - pages, note)


def scale(scratch: Path) -> None:
    small, large = (first_apply_and_plan(many_objects(scratch / str(count), count)) for count in (100, 1000))
    for work, (one, _), (ten, requests) in zip(("First apply", "No-change plan"), small, large, strict=True):
        note = f"{ten.seconds / one.seconds:.1f} times the time, {ten.megabytes / one.megabytes:.1f} times the memory"
        report(f"{work}, ten times the objects", ten, requests, note)


def dataset(scratch: Path) -> None:
    folder, cache = one_dataset(scratch / "project", 100_000, 2000), scratch / "cache"
    start = repeated(lambda: azeval(one_dataset(Path(tempfile.mkdtemp(dir=scratch)), 1, 2000), "local", "validate"))
    escaped = one_dataset(scratch / "escaped", 100_000, 2000, escapes=True)
    for text, project in (("line breaks and accents", escaped), ("plain text", folder)):
        cold, megabytes = repeated(partial(azeval, project, "local", "validate")), rows_of(project).stat().st_size / 1e6
        rates = (f"{megabytes / seconds:.0f} MB/s" for seconds in (cold.seconds, cold.seconds - start.seconds))
        report(f"{megabytes:.0f} MB with {text}, validate", cold, note=", or ".join(rates) + " without start-up")
    azeval(folder, "local", "validate", cache=cache)
    warm = repeated(lambda: azeval(folder, "local", "validate", cache=cache))
    checksum = repeated(lambda: measure(shutil.which("sha256sum") or "shasum", rows_of(folder)))
    report(
        "The same file again",
        warm,
        note=f"{warm.seconds / checksum.seconds:.1f} times sha256sum ({checksum.seconds:.2f} s)",
    )
    applies, diffs = [], []
    for edit in range(REPEATS):
        with served() as endpoint:
            applies.append(azeval(folder, endpoint, *APPLY, "--debug"))
            edit_one_row(folder, edit)
            diffs.append(azeval(folder, endpoint, "plan", "--debug"))
            assert "1 changed" in diffs[-1].out
    report("Its apply", median(applies), applies[0].requests)
    report("Its plan, with a row diff", median(diffs), diffs[0].requests)


def run(scratch: Path) -> None:
    """Two sizes, to show whether memory grows with the rows."""
    export = ("run", "output", "export", "--format", "json", "--force", "--output-file", scratch / "run.json")
    for rows in (10_000, 100_000):
        folder, store = one_dataset(scratch / f"project-{rows}", rows, 2000), scratch / f"store-{rows}"
        for command in (APPLY, ("run", "start")):
            azeval(folder, f"local:{store}", *command)
        with served(directory=store) as endpoint:
            for work, command in (("export", export), ("gate", ("run", "show", "--fail-on", "pass-rate=0.9"))):
                measured = azeval(folder, endpoint, *command, "--debug")
                note = f"one run, {measured.cpu_seconds:.1f} s of CPU"
                report(f"A run of {rows:,} rows, {work}", measured, measured.requests, note)


def crowded(scratch: Path) -> None:
    from benchmarks.aged import add_other_teams, client_of

    folder, store = one_dataset(scratch / "project", 2, 200), scratch / "store"
    with served(0, store) as endpoint, client_of(endpoint) as client:
        azeval(folder, endpoint, *APPLY)
        add_other_teams(client, 200)
    for page_size in (100, 10, 2):
        with served(directory=store, page_size=page_size) as endpoint:
            measured = azeval(folder, endpoint, "run", "start", "--no-wait", "--debug")
        pages = measured.requests_to("/evals")
        work = f"run start among 200 of each kind, {page_size} to a page"
        report(work, measured, measured.requests - pages, f"and {pages} pages of evals")


def monitor(scratch: Path) -> None:
    from benchmarks.monitored import monitored_project

    for runs, rows in ((300, 1), (30, 200)):
        folder, store = scratch / f"project-{rows}", scratch / f"store-{rows}"
        with served(0, store) as endpoint:
            monitored_project(folder, endpoint, runs, rows)
        with served(directory=store) as endpoint:
            measured = repeated(partial(azeval, folder, endpoint, "monitor", "status", "--debug"))
        note = f"{measured.cpu_seconds:.1f} s of CPU"
        report(f"monitor status, {runs} runs of {rows} rows", measured, measured.requests, note)


def help_page(_: Path) -> None:
    # In turn, since a busy moment would otherwise fall on one of the two.
    pairs = [(measure(AZEVAL, "--help"), measure(sys.executable, "-c", "import click")) for _ in range(41)]
    ours, click = map(median, zip(*pairs, strict=True))
    report(
        "azeval --help", ours, note=f"{ours.seconds / click.seconds:.1f} times importing click ({click.seconds:.3f} s)"
    )


def azd_extension(_: Path) -> None:
    from benchmarks.extension import time_until_ready

    for package in ("azd.extensions.v1", "azdext"):
        report(f"The azd extension is ready ({package})", repeated(partial(time_until_ready, package), 11))


WORK = {
    "objects": objects,
    "startup": startup,
    "aged": aged,
    "scale": scale,
    "dataset": dataset,
    "run": run,
    "crowded": crowded,
    "monitor": monitor,
    "help": help_page,
    "azd": azd_extension,
}


def main(names: list[str]) -> None:
    if set(names) - WORK.keys():
        sys.exit(__doc__)
    print("| Work | Median | Requests | Peak memory | |\n|---|---|---|---|---|")
    for name in names or WORK:
        with tempfile.TemporaryDirectory() as scratch:
            WORK[name](Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
