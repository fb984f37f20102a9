"""The end of `run start` and `run show`: wait, count and gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reconciler.cli.runs.gating import GateFlags, gate_error
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.review import review
from reconciler.cli.runs.sides import Baseline
from reconciler.core.suggestions import command
from reconciler.runs.gating import Gating
from reconciler.runs.history import Found
from reconciler.runs.lenient_json import error_text
from reconciler.runs.results import run_json
from reconciler.runs.waiting import wait_for
from reconciler.views.junit import JUnit
from reconciler.views.run import heading_lines, progress_text, result_lines
from reconciler.views.terminal import Line, Styled
from schemas.errors import AzevalError
from schemas.results import FORMAT_VERSION, GateVerdict, Pins, RunReport


@dataclass(frozen=True)
class Watched:
    """A run, its gates, and in the end what became of it."""

    found: Found
    runs: Sequence[Found]  # `found` among its repeats
    pins: Pins
    flags: GateFlags
    gating: Gating
    baseline: Baseline | None = None  # where it was read before the run started
    report: RunReport | None = None
    error: AzevalError | None = None

    def reattach(self) -> str:
        return command("run", "show", self.found.run.id, "--wait", *self.flags.words)

    def updated(self, latest: Sequence[Found]) -> "Watched":
        by_id = {found.run.id: found for found in latest}
        return replace(self, found=by_id[self.found.run.id], runs=[by_id[found.run.id] for found in self.runs])

    @property
    def gate(self) -> GateVerdict:
        return self.report.gate if self.report else "unjudged" if self.gating.binds else "none"

    @property
    def document(self) -> dict[str, Any]:
        """azd's shape, which is the service's run, with ours beside it."""
        run = run_json(self.found.run, self.found.eval)
        if self.report:
            return {**run, **self.report.model_dump(exclude={"run"})}
        unjudged: dict[str, Any] = {
            "summary": None,
            "failures": [],
            "gates": [],
            "repeats": None,
            "comparison": None,
            "gate": self.gate,
        }
        return {**run, "format_version": FORMAT_VERSION, "pins": self.pins.model_dump(), **unjudged}

    def lines(self) -> Iterator[Line]:
        run = self.found.run
        yield from heading_lines(run, self.pins)
        if self.report:
            yield from result_lines(self.report, command("run", "output", "list", run.id, "--failed-only"))
        elif not self.error:
            yield from ("", error_text(run.error) or progress_text([self.found]))
        if run.report_url and not self.report:
            yield [Styled("Portal: ", "bold"), run.report_url]


def conclude(
    lookup: Lookup, runs: Sequence[Watched], *, wait: bool, timeout: float | None, junit: JUnit | None
) -> list[Watched]:
    """Whatever stops it, each run comes back, with the way to pick it up again."""
    done = list(runs)
    try:
        if wait:
            with lookup.waiting() as update:

                def on_poll(latest: Sequence[Found], waited: float) -> None:
                    done[:] = [item.updated(latest) for item in runs]
                    update(progress_text(latest), waited)

                session, started = lookup.session, [found for item in runs for found in item.runs]
                latest = wait_for(session.project, started, timeout, session.output.say, on_poll)
            done = [item.updated(latest) for item in runs]
        for index, item in enumerate(done):
            done[index] = _concluded(lookup, item, junit, waited=wait)
    except KeyboardInterrupt:
        return left(done, AzevalError("Interrupted. The run was not cancelled.", code="interrupted"))
    except AzevalError as error:
        return left(done, error)
    return done


def left(runs: Sequence[Watched], why: AzevalError) -> list[Watched]:
    def stopped(item: Watched) -> Watched:
        gone = why.code == "not_found" and item.found.run.id in why.message
        advice = [why.suggestion, None if gone else f"To pick it up again: {item.reattach()}"]
        return replace(item, error=AzevalError(why.message, " ".join(filter(None, advice)) or None, code=why.code))

    return [item if item.report or item.error else stopped(item) for item in runs]


def _concluded(lookup: Lookup, item: Watched, junit: JUnit | None, *, waited: bool) -> Watched:
    completed = [found for found in item.runs if found.run.state == "completed"]
    must_complete = waited or item.gating.binds
    if item.found.run.state == "completed" and (len(completed) == len(item.runs) or not must_complete):
        report = review(lookup, item.found, completed, item.gating, baseline=item.baseline, patient=waited, junit=junit)
        return replace(item, report=report, error=gate_error(report.gates))
    if not must_complete:
        return item
    if run := next((found.run for found in item.runs if found.run.finished and found.run.state != "completed"), None):
        subject = f"The repeat `{run.id}`" if len(item.runs) > 1 else "The run"
        what = "failed" if run.state == "failed" else "was cancelled"
        message = f"{subject} {what}" + (f": {reason}" if (reason := error_text(run.error)) else ".")
        return replace(item, error=AzevalError(message, code=f"run_{run.state}"))
    message = (
        "The time limit passed, and the run goes on." if waited else "The run has not finished, so it cannot be gated."
    )
    fix = f"To wait for it: {item.reattach()}"
    return replace(item, error=AzevalError(message, fix, code="timeout" if waited else "run_unfinished"))
