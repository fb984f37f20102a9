"""The end of `run start` and `run show`: wait, count, gate, print, and choose the exit code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reconciler.cli.main import INTERRUPTED
from reconciler.cli.run_lookup import Lookup
from reconciler.runs.gate_syntax import Gate
from reconciler.runs.gates import judged
from reconciler.runs.gating import Gating, gating_for
from reconciler.runs.history import Found
from reconciler.runs.loose import error_text
from reconciler.runs.results import run_json
from reconciler.runs.waiting import wait_for
from reconciler.views.errors import error_json
from reconciler.views.run import heading_lines, progress_text, result_lines, status_part
from reconciler.views.run_list import side_by_side_lines
from reconciler.views.terminal import Line, Styled
from schemas.errors import AzevalError
from schemas.remote import Eval
from schemas.results import FORMAT_VERSION, Pins, RunReport

BREACHED = "gate_breached"
_EXIT_CODES = {BREACHED: 2, "interrupted": INTERRUPTED}


@dataclass(frozen=True)
class GateFlags:
    fail_on: Sequence[Gate] = ()
    no_gate: bool = False

    def gating(self, lookup: Lookup, remote: Eval, pins: Pins, *, starting: bool) -> Gating:
        settings = lookup.settings_for(remote)
        kept = settings.model_copy(update={"fail_on": []}) if self.no_gate else settings
        return gating_for(pins, self.fail_on, kept, starting=starting)

    @property
    def words(self) -> list[str]:
        return [word for gate in self.fail_on for word in ("--fail-on", gate.text)] + ["--no-gate"] * self.no_gate


@dataclass(frozen=True)
class Watched:
    """A run, its gates, and in the end what became of it."""

    found: Found
    pins: Pins
    flags: GateFlags
    gating: Gating
    report: RunReport | None = None
    error: AzevalError | None = None

    def reattach(self, lookup: Lookup) -> str:
        return lookup.command("run", "show", self.found.run.id, "--wait", *self.flags.words)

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
            "gate": "unjudged" if self.gating.binds else "none",
        }
        return {**run, "format_version": FORMAT_VERSION, "pins": self.pins.model_dump(), **unjudged}

    def lines(self, lookup: Lookup) -> Iterator[Line]:
        run = self.found.run
        yield from heading_lines(run, self.pins)
        if self.report:
            yield from result_lines(self.report, lookup.command("run", "output", "list", run.id, "--failed-only"))
        elif not self.error:
            yield from ("", error_text(run.error) or progress_text([self.found]))
        if run.report_url and not self.report:
            yield [Styled("Portal: ", "bold"), run.report_url]


def conclude(lookup: Lookup, runs: Sequence[Watched], *, wait: bool, timeout: float | None) -> list[Watched]:
    """Whatever stops it, each run comes back, with the way to pick it up again."""
    done = list(runs)
    try:
        if wait:
            with lookup.waiting() as update:

                def on_poll(latest: Sequence[Found], waited: float) -> None:
                    done[:] = [replace(item, found=found) for item, found in zip(runs, latest, strict=True)]
                    update(progress_text(latest), waited)

                session = lookup.session
                latest = wait_for(session.project, [item.found for item in runs], timeout, session.output.say, on_poll)
            done = [replace(item, found=found) for item, found in zip(runs, latest, strict=True)]
        for index, item in enumerate(done):
            done[index] = _concluded(lookup, item, waited=wait)
    except KeyboardInterrupt:
        return left(lookup, done, AzevalError("Interrupted. The run was not cancelled.", code="interrupted"))
    except AzevalError as error:
        return left(lookup, done, error)
    return done


def left(lookup: Lookup, runs: Sequence[Watched], why: AzevalError) -> list[Watched]:
    def stopped(item: Watched) -> Watched:
        gone = why.code == "not_found" and item.found.run.id in why.message
        advice = [why.suggestion, None if gone else f"To pick it up again: {item.reattach(lookup)}"]
        return replace(item, error=AzevalError(why.message, " ".join(filter(None, advice)) or None, code=why.code))

    return [item if item.report or item.error else stopped(item) for item in runs]


def _concluded(lookup: Lookup, item: Watched, *, waited: bool) -> Watched:
    run = item.found.run
    if run.state == "completed":
        with lookup.results(item.found, patient=waited) as results:
            report = judged(results.report(item.gating.advisory), item.gating)
        return replace(item, report=report, error=breach_error(report))
    if not waited and not item.gating.binds:
        return item
    if run.finished:
        what = "failed" if run.state == "failed" else "was cancelled"
        message = f"The run {what}" + (f": {reason}" if (reason := error_text(run.error)) else ".")
        return replace(item, error=AzevalError(message, code=f"run_{run.state}"))
    message = (
        "The time limit passed, and the run goes on." if waited else "The run has not finished, so it cannot be gated."
    )
    fix = f"To wait for it: {item.reattach(lookup)}"
    return replace(item, error=AzevalError(message, fix, code="timeout" if waited else "run_unfinished"))


def breach_error(report: RunReport) -> AzevalError | None:
    """Scripts written for azd look for these first words."""
    breaches = [f"{item.gate}: {item.detail}" for item in report.gates if not item.held and not item.advisory]
    return AzevalError(f"evaluation quality gate not met. {'. '.join(breaches)}.", code=BREACHED) if breaches else None


def exit_code(error: AzevalError | None) -> int:
    return _EXIT_CODES.get(error.code, 1) if error else 0


def print_one(lookup: Lookup, item: Watched) -> int:
    lookup.session.output.result(item.document, [*item.lines(lookup), *[""] * bool(item.error)], item.error)
    return exit_code(item.error)


def print_all(lookup: Lookup, runs: Sequence[Watched], unstarted: dict[str, AzevalError]) -> int:
    """Not knowing outranks a breach."""
    errors = {item.pins.eval: item.error for item in runs if item.error} | unstarted
    documents = [{**item.document, **(error_json(item.error) if item.error else {})} for item in runs]
    documents += [unstarted_json(name, error) for name, error in unstarted.items()]
    overview = [(item.pins.eval, status_part(item.found.run), item.report) for item in runs]
    overview += [(name, Styled("not started", "bad"), None) for name in unstarted]
    lines = [*(line for item in runs for line in item.lines(lookup)), *side_by_side_lines(overview)]
    error = worst_error(lookup, errors)
    lookup.session.output.result({"items": documents, "count": len(documents)}, lines, error)
    return exit_code(error)


def unstarted_json(name: str, error: AzevalError) -> dict[str, Any]:
    return {"eval_name": name, "status": "not_started", **error_json(error)}


def worst_error(lookup: Lookup, errors: dict[str, AzevalError]) -> AzevalError | None:
    """The one that decides the exit code. The others are said at once."""
    named = [AzevalError(f"{name}: {item.message}", item.suggestion, code=item.code) for name, item in errors.items()]
    named.sort(key=lambda error: (error.code == "interrupted", error.code != BREACHED))
    for error in named[:-1]:
        lookup.session.output.say(error.message, *filter(None, [error.suggestion]))
    return named[-1] if named else None
