"""The Python API: the commands' own workflows, with no terminal."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from azeval.reconciler.api import reconcile
from azeval.reconciler.api.session import Session
from azeval.reconciler.api.start import check_runs, start_runs
from azeval.reconciler.core.scope import Scope
from azeval.reconciler.engine.plan import conflict_error
from azeval.reconciler.runs.gates.parse import parse_gate
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.sources.base import Request
from azeval.reconciler.views.blocks import Block, terminal_lines
from azeval.reconciler.views.plan import drift_lines, plan_lines
from azeval.reconciler.views.run import run_lines
from azeval.reconciler.views.terminal import render
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Change, Finding, Plan, PlanOptions
from azeval.schemas.results import Row, RunReport

__all__ = ["AzevalError", "DriftResult", "PlanResult", "Project", "RunResult"]


@dataclass(frozen=True)
class PlanResult:
    """What an apply would change, or did. `str()` gives it as `azeval plan` prints it."""

    _plan: Plan = field(repr=False)

    @property
    def changes(self) -> Sequence[Change]:
        return self._plan.pending

    @property
    def has_changes(self) -> bool:
        return bool(self.changes)

    def __str__(self) -> str:
        return _text(plan_lines(self._plan))


@dataclass(frozen=True)
class DriftResult:
    """Where the project and the files differ. `str()` gives it as `azeval drift` prints it."""

    _plan: Plan = field(repr=False)

    @property
    def findings(self) -> Sequence[Finding]:
        return self._plan.drift

    @property
    def has_drift(self) -> bool:
        return bool(self.findings)

    def __str__(self) -> str:
        return _text(drift_lines(self._plan))


@dataclass(frozen=True)
class RunResult:
    """A finished run. `str()` gives it as `azeval run start` prints it."""

    id: str
    passed: bool  # whether its gates held or, if it has none, whether every row passed
    rows: Sequence[Row] = field(repr=False)
    _verdict: str = field(repr=False)
    _text: str = field(repr=False)

    def assert_passed(self) -> None:
        """Raises `AssertionError` with the verdict and the worst rows."""
        __tracebackhide__ = True  # pytest then shows the test's own line
        if not self.passed:
            raise AssertionError(f"{self._verdict}\n\n{self._text}")

    def __str__(self) -> str:
        return self._text


class Project:
    """The files that the command would find from the current folder, and the Foundry project that they are for.

    The arguments are --path, --project-endpoint, --environment and --preview, with the same defaults. Each method reads
    the files anew, and raises `AzevalError` where the command would exit 1.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        endpoint: str | None = None,
        environment: str | None = None,
        preview: str | None = None,
    ) -> None:
        given = {"path": path, "endpoint": endpoint, "environment": environment, "preview": preview}
        if empty := [name for name, value in given.items() if isinstance(value, str) and not value.strip()]:
            raise AzevalError(f"`{empty[0]}` is empty.", "Is its variable unset?", code="usage")
        self._scope = Scope(None if path is None else os.fspath(path), environment, endpoint, preview, Path.cwd())

    def plan(self) -> PlanResult:
        """What `apply` would change. Nothing is written."""
        with self._session() as session:
            plan = reconcile.plan(session, PlanOptions())
            if conflict := conflict_error(plan):
                raise conflict
        return PlanResult(plan)

    def apply(self) -> PlanResult:
        """Makes the project match the files, without asking. It deletes nothing."""
        with self._session() as session:
            applied = reconcile.apply(session, PlanOptions(), reconcile.Operator())
            if applied.error:
                raise applied.error
        return PlanResult(applied.plan)

    def drift(self) -> DriftResult:
        with self._session() as session:
            return DriftResult(reconcile.drift(session))

    def run(
        self,
        eval_name: str | None = None,
        *,
        agent: str | Callable[..., Any] | None = None,
        fail_on: Iterable[str] = (),
        labels: Mapping[str, str] | None = None,
        timeout: float | None = None,
        resume: bool = False,
    ) -> RunResult:
        """Runs an eval and waits for it. `agent` is a function, or a name under `agents` in azeval.yaml."""
        with self._session() as session:
            gates = [parse_gate(text) for text in ([fail_on] if isinstance(fail_on, str) else fail_on)]
            request = Request(agent=agent, labels=labels or {}, resume=resume)
            checked = check_runs(session, eval_name, request, GateFlags(fail_on=gates))
            started = start_runs(session, checked, wait=True, timeout=timeout)
            for refusal in started.unstarted.values():
                raise refusal
            (run,) = started.runs
            if not run.judgement:
                raise run.error or AzevalError("The run has no result.")
            report = run.judgement.report
            rows = [row for results, _ in run.judgement.runs for row in results.rows()]
        passed = not run.error and (report.gate != "none" or _every_row_passed(report))
        verdict = run.error.message if run.error else "The eval has no gate, and not every row passed."
        return RunResult(run.found.run.id, passed, rows, verdict, _text(run_lines(run)))

    @contextmanager
    def _session(self) -> Iterator[Session]:
        try:
            with Session(replace(self._scope)) as session:
                yield session
        except AzevalError as error:
            if error.code == "interrupted":  # so that Ctrl-C stops a test run, and does not just fail one test
                raise KeyboardInterrupt(error.message) from None
            if error.suggestion:
                error.add_note(error.suggestion)
            raise


def _every_row_passed(report: RunReport) -> bool:
    counts = report.gated.counts if report.gated else report.summary.gated_counts
    return counts.passed > 0 and counts.passed + counts.skipped == counts.total


def _text(blocks: Iterable[Block]) -> str:
    return "\n".join(map(render, terminal_lines(blocks))).strip()
