"""The `run` commands that are billed: `start`, `retry` and `regrade`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from azeval.reconciler.api import runs as api
from azeval.reconciler.api.regrade import regrade_runs
from azeval.reconciler.api.side_by_side import check_agents, side_by_side
from azeval.reconciler.api.start import check_runs, start_runs
from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.runs.options import (
    eval_option,
    gate_options,
    label_option,
    pairs,
    run_argument,
    timeout_option,
)
from azeval.reconciler.cli.runs.printing import (
    exit_code,
    print_agents,
    print_all,
    print_one,
    print_started,
    write_junit,
)
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.results.rows import missing_results
from azeval.reconciler.runs.sources.base import Request
from azeval.reconciler.runs.sources.selection import Selection
from azeval.reconciler.runs.start.check import dry_run
from azeval.reconciler.views.run import dry_run_lines, regraded_lines
from azeval.schemas.run_documents import Items
from azeval.schemas.run_settings import MOST_REPEATS


@click.command(
    cls=Command,
    formats=["markdown"],
    common=["--eval", "--fail-on", "--agent", "--agent-version", "--preview", "--dry-run"],
    example=[
        "azeval run start --eval support-gate --fail-on regression",
        "azeval run start --eval support-gate --fail-on pass-rate=0.9 --fail-on 'any-failure[category=safety]'",
        "azeval run start --eval support-gate --where category=billing --dry-run",
        "azeval run start --eval support-gate --agent laptop --agent short",
        "azeval run start --all",
    ],
)
@eval_option
@click.option("--all", "every_eval", is_flag=True, help="Run every declared eval, side by side.")
@click.option("--name", metavar="NAME", help="The run's name. Default: the eval's, and the time.")
@click.option("--dataset", metavar="NAME", help="Use this declared dataset in place of the eval's.")
@click.option("--max-samples", type=click.IntRange(0), metavar="N", help="Only the first N rows; 0 is all of them.")
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", callback=pairs, help="Only such rows. Repeatable.")
@click.option("--row", "row_ids", multiple=True, metavar="ID", help="Only this row. Repeatable.")
@click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    help="Ask this agent of azeval.yaml in place of the eval's target. Repeat it to compare several.",
)
@click.option(
    "--agent-version",
    "versions",
    multiple=True,
    metavar="VERSION",
    help="Of the deployed target. Repeat it to compare several. Default: that in azeval.yaml, or else the latest.",
)
@click.option("--resume", is_flag=True, help="Keep the answers that an agent gave before this command was interrupted.")
@label_option("Recorded with the run. Repeatable.")
@click.option("--repeat", type=click.IntRange(1, MOST_REPEATS), metavar="N", help="Run N times, to find flaky rows.")
@click.option("--dry-run", "is_dry", is_flag=True, help="Make every check and show the cost, but start nothing.")
@click.option("--wait/--no-wait", default=True, help="Wait for the results, which is the default.")
@timeout_option
@click.option(
    "--regrade/--no-regrade", default=True, help="Regrade the baseline if an evaluator changed. Default: yes."
)
@gate_options()
def start(
    session: CliSession,
    eval_name: str | None,
    every_eval: bool,
    where: dict[str, list[str]],
    row_ids: Sequence[str],
    agents: Sequence[str],
    versions: Sequence[str],
    repeat: int | None,
    is_dry: bool,
    wait: bool,
    timeout: float | None,
    flags: GateFlags,
    **asked: Any,
) -> int:
    """Run an eval, wait for it, and gate on the results.

    Exits 0 when it completed and any gates held, 2 when a gate was breached, and 1 when it failed or did not finish.
    """
    if not wait and (flags.junit_file or timeout is not None):
        raise click.UsageError("--junit and --timeout need a wait. Pass them to `run show --wait`, or drop --no-wait.")
    if every_eval and (eval_name or asked["dataset"] or where or row_ids):
        raise click.UsageError(
            "--all runs each eval on its own rows, so it takes no --eval, --dataset, --where or --row."
        )
    if every_eval and flags.baseline and baseline_kind(flags.baseline) in ("id", "file"):
        raise click.UsageError("--all needs a baseline for each eval: `previous`, a label, or those in azeval.yaml.")
    if is_dry and session.output.format == "markdown":
        raise click.UsageError("--dry-run prints text or json.")
    request = Request(**asked, selection=Selection(where, row_ids) if where or row_ids else None)
    requests = _for_each_agent(request, agents, versions)
    several_agents = len(requests) > 1
    if several_agents and every_eval:
        raise click.UsageError("Several agents are compared on one eval. Name it with --eval, in place of --all.")
    if several_agents:
        checked = check_agents(session, eval_name, requests, flags, repeat)
    else:
        checked = check_runs(session, eval_name, requests[0], flags, repeats=repeat, every_eval=every_eval)
    several = every_eval or several_agents
    if is_dry:
        plans = [dry_run(session.history, item) for item in checked]
        lines = [line for plan in plans for line in dry_run_lines(plan)]
        session.output.result(Items(items=plans, count=len(plans)) if several else plans[0], lines)
        return 0
    started = start_runs(session, checked, wait=wait, timeout=timeout)
    if started.unstarted and not several:
        write_junit(flags.junit_file, (), started.unstarted)
        session.output.error(refusal := next(iter(started.unstarted.values())))
        return exit_code(refusal)
    if several_agents and wait:
        return print_agents(session, side_by_side(checked, started), flags.junit_file)
    if not started.waited:
        return print_started(session, started.runs, started.unstarted, several=several)
    if every_eval:
        return print_all(session, started.runs, started.unstarted, flags.junit_file)
    return print_one(session, started.runs[0])


def _for_each_agent(request: Request, agents: Sequence[str], versions: Sequence[str]) -> list[Request]:
    """A request for each agent or version that was named, or else this one alone."""
    if agents and versions:
        raise click.UsageError("--agent-version is of the deployed target. To compare with that, name it with --agent.")
    if agents:
        return [replace(request, agent=name) for name in agents]
    return [replace(request, agent_version=version) for version in versions] or [request]


@click.command(
    cls=Command,
    formats=["markdown"],
    common=["--eval", "--preview"],
    example=["azeval run retry --eval support-gate", "azeval run retry RUN"],
)
@run_argument
@timeout_option
@gate_options()
def retry(session: CliSession, name: api.RunName, timeout: float | None, flags: GateFlags) -> int:
    """Run the errored and missing rows again, and finish the gate.

    They run on the same pins, and the build is then judged by the gates that it was started with. A failure stays a
    failure. The exit codes are those of `run start`.
    """
    return print_one(session, api.retry(session, name, flags, timeout))


@click.command(cls=Command, example=["azeval run regrade RUN", "azeval run regrade baseline.json --like RUN"])
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@eval_option
@click.option("--like", metavar="RUN", help="Use this run's evaluators in place of those that the files declare.")
@timeout_option
def regrade(
    session: CliSession, runs: Sequence[str], eval_name: str | None, like: str | None, timeout: float | None
) -> int:
    """Grade stored answers with today's evaluators.

    RUN is a run id or an exported file. Only the evaluators that changed are used, and the agent is not called. Later
    comparisons with RUN use the result.
    """
    items = regrade_runs(session, runs, eval_name, like, timeout)
    runs_read = [each for item in items for each in ((item.run_id, item.before), (item.regrade_run_id, item.after))]
    shortfalls = (missing_results(run, of.counts.missing, of.counts.total) for run, of in runs_read if run and of)
    error, lines = next(filter(None, shortfalls), None), [line for item in items for line in regraded_lines(item)]
    session.output.result(Items(items=items, count=len(items)), lines, error)
    return exit_code(error)
