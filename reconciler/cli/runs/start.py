"""`run start`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from reconciler.cli.base import Command
from reconciler.cli.runs.gating import GateFlags, exit_code
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.options import eval_option, gate_options, label_option, text_option
from reconciler.cli.runs.printing import Unstarted, print_all, print_one, print_started, write_junit
from reconciler.cli.runs.review import baseline_before_start
from reconciler.cli.runs.verdict import Watched, conclude, left
from reconciler.cli.session import Session
from reconciler.core.git import current_commit
from reconciler.core.suggestions import command
from reconciler.core.wording import listed
from reconciler.runs.comparison.repeats import repeat_pins
from reconciler.runs.gate_syntax import Gate, baseline_kind, find_label, label_of
from reconciler.runs.gating import labels_of
from reconciler.runs.history import Found
from reconciler.runs.preflight import Preflight
from reconciler.runs.prepare import Prepared, Request, prepare
from reconciler.runs.rerun import prepare_rerun
from reconciler.views.junit import JUnit
from schemas.errors import AzevalError
from schemas.run_settings import MOST_REPEATS


@click.command(
    cls=Command,
    formats=["markdown"],
    example=[
        "azeval run start --eval support-gate --fail-on pass-rate=0.9 --fail-on error-rate=0",
        "azeval run start --eval support-gate --max-samples 5 --label branch=main",
        "azeval run start --eval support-gate --repeat 3 --fail-on regression --baseline branch=main",
        "azeval run start --all",
    ],
)
@eval_option
@click.option("--all", "every_eval", is_flag=True, help="Run every declared eval, side by side.")
@text_option("--name", metavar="NAME", help="The run's name. Default: the eval's, and the time.")
@text_option("--dataset", metavar="NAME", help="Use this declared dataset in place of the eval's.")
@click.option("--max-samples", type=click.IntRange(0), metavar="N", help="Only the first N rows; 0 is all of them.")
@text_option("--agent-version", metavar="VERSION", help="Default: the one in azeval.yaml, or else the latest.")
@label_option("Recorded with the run. Repeatable.")
@click.option(
    "--repeat",
    type=click.IntRange(1, MOST_REPEATS),
    metavar="N",
    help="Run N times, to tell flaky rows from failing ones.",
)
@click.option("--wait/--no-wait", default=True, help="Wait for the results, which is the default.")
@gate_options
def start(
    session: Session,
    eval_name: str | None,
    every_eval: bool,
    wait: bool,
    fail_on: Sequence[Gate],
    no_gate: bool,
    baseline: str | None,
    allow_missing_baseline: bool,
    timeout: float | None,
    junit_file: Path | None,
    repeat: int | None,
    **asked: Any,
) -> int:
    """Run an eval, wait for it, and gate on the results.

    Exits 0 when it completed and any gates held, 2 when a gate was breached, and 1 when it failed or did not finish.
    """
    if not wait and (fail_on or junit_file or timeout is not None):
        raise click.UsageError(
            "--fail-on, --junit and --timeout need a wait. Pass them to `run show --wait`, or drop --no-wait."
        )
    if every_eval and (eval_name or asked["dataset"]):
        raise click.UsageError("--all runs each eval on its own rows, so it takes no --eval or --dataset.")
    if every_eval and baseline and baseline_kind(baseline) in ("id", "file"):
        raise click.UsageError("--all needs a baseline for each eval: `previous`, a label, or those in azeval.yaml.")
    lookup = Lookup(session)
    request = Request(**asked, commit=current_commit(session.workspace.root), origin=lookup.origin)
    names = _runnable(lookup) if every_eval else [lookup.eval_name(eval_name)]
    with session.output.status("Checking"):
        prepared = [_prepare(lookup, name, request, alone=not every_eval) for name in names]
    flags = _flags_for_each(GateFlags(fail_on, no_gate, baseline, allow_missing_baseline, junit_file), prepared)
    gatings = [
        own.gating(lookup, item.eval, item.pins, starting=True) for item, own in zip(prepared, flags, strict=True)
    ]
    baselines = [
        baseline_before_start(lookup, item.eval, item.pins, gating)
        for item, gating in zip(prepared, gatings, strict=True)
    ]

    runs: list[Watched] = []
    unstarted: Unstarted = {}
    for index, item in enumerate(prepared):
        try:
            started = _start(lookup, item, repeat or lookup.settings_for(item.eval).repeat)
            pins = item.pins.model_copy(update={"repeat": started[0].pins.repeat})
            runs.append(Watched(started[0], started, pins, flags[index], gatings[index], baselines[index]))
        except AzevalError as error:
            unstarted[item.pins.eval] = error
        except KeyboardInterrupt:
            fix = f"See `{command('run', 'list', '--eval', names[index])}` before you start another."
            unstarted[item.pins.eval] = AzevalError("Interrupted. The run may have started.", fix, code="interrupted")
            runs, wait = left(runs, AzevalError("Interrupted.", code="interrupted")), False
            break
    junit = JUnit() if junit_file else None
    if unstarted and not every_eval:
        write_junit(junit, junit_file, (), unstarted)
        session.output.error(refusal := next(iter(unstarted.values())))
        return exit_code(refusal)
    if not wait:
        _await_listed(session, [item for item in runs if not item.error])
        return print_started(lookup, runs, unstarted, several=every_eval)
    runs = conclude(lookup, runs, wait=True, timeout=timeout, junit=junit)
    if every_eval:
        return print_all(lookup, runs, unstarted, junit, junit_file)
    return print_one(lookup, runs[0], junit, junit_file)


def _start(lookup: Lookup, prepared: Prepared, times: int) -> list[Found]:
    started: list[Found] = []
    for pin in repeat_pins(times):
        once = replace(prepared, pins=prepared.pins.model_copy(update={"repeat": pin}))
        try:
            started.append(once.start(lookup.session.project))
        except AzevalError as error:
            if not started:
                raise
            message = f"{error.message} Of its {times} repeats, {listed(item.run.id for item in started)} had started."
            raise AzevalError(message, error.suggestion, code=error.code) from error
        lookup.session.output.say(f"Started {started[-1].run.id} for {prepared.pins.eval}.")
    return started


def _await_listed(session: Session, runs: Sequence[Watched]) -> None:
    """The runs have started whatever happens here, so Ctrl-C still leads to their ids."""
    with suppress(KeyboardInterrupt), session.output.status("Waiting until the run is listed"):
        for item in runs:
            if not session.project.runs.await_listed(item.found.eval.id, [found.run.id for found in item.runs]):
                text = f"{item.found.run.id} is not listed yet, so name it by its id in the next command."
                session.output.warn(text)


def _runnable(lookup: Lookup) -> list[str]:
    names = [name for name, item in lookup.declared.items() if item.dataset or item.source or item.id]
    if not names:
        raise AzevalError("No eval with rows is declared.", "Add one with `azeval init`.", code="no_eval")
    return names


def _prepare(lookup: Lookup, name: str, request: Request, *, alone: bool) -> Prepared:
    session, declared = lookup.session, lookup.declared.get(name)
    preflight = Preflight(session.project, session.output.warn)
    if not alone:
        request = replace(request, agent_version=request.agent_version if declared and declared.agent else None)
    if declared and (declared.dataset or declared.source or not declared.id):
        return prepare(session.planner, declared, request, preflight)
    newest = lookup.revisions(name)[:1]
    if not (history := lookup.catalog.history(newest)):
        message = f"`{name}` has no rows in the config, and no earlier run whose rows could be used again."
        raise AzevalError(message, "Declare it under `evals`, with a `dataset` or a `source`.", code="no_rows")
    session.output.say(f"Using the data source of {history[0].run.id}, the last run of {name}.")
    return prepare_rerun(lookup.catalog.find(history[0].run.id, newest), request, preflight, session.remote_rows)


def _flags_for_each(flags: GateFlags, prepared: Sequence[Prepared]) -> list[GateFlags]:
    """A gate on one evaluator applies to the evals that have it, and some eval must."""
    labels = [labels_of(item.pins) for item in prepared]
    for name in filter(None, (gate.evaluator for gate in flags.fail_on)):
        if not any(find_label(name, own) for own in labels):
            label_of(name, {label: label for own in labels for label in own})
    return [
        replace(
            flags, fail_on=[gate for gate in flags.fail_on if not gate.evaluator or find_label(gate.evaluator, own)]
        )
        for own in labels
    ]
