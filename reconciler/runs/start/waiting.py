"""Polls runs until they finish."""

from collections.abc import Callable, Sequence
from functools import partial

from azeval.providers.events import log
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lenient_json import as_count
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.outages import RetryWindow
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import OUTCOMES

_LOG_EVERY_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_ABSENT_FOR_SECONDS = 60  # a run that was just made may not be readable yet


class RunGone(AzevalError):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"The run `{run_id}` is gone. It was deleted, or cancelled and removed.", code="not_found")
        self.run_id = run_id


def wait_for(
    project: Project,
    runs: Sequence[Found],
    timeout: float | None,
    say: Callable[[str], None],
    on_poll: Callable[[Sequence[Found]], None],
) -> list[Found]:
    """The runs as last read. Some are unfinished only if `timeout` has passed."""
    clock, latest, pause = project.clock, list(runs), _FIRST_PAUSE
    started = clock.now()
    deadline = None if timeout is None else started + timeout
    retry_window = RetryWindow(clock, say, deadline=deadline)
    absent_since: dict[str, float] = {}
    while True:
        for index, found in enumerate(latest):
            if found.run.finished:
                continue
            if run := retry_window.call(partial(project.runs.get, found.eval_id, found.run.id)):
                absent_since.pop(run.id, None)
                if run.state != found.run.state:
                    log("run_state", run=run.id, eval=found.eval_id, state=run.state)
                kept = {"metadata": run.metadata or found.run.metadata, "eval_id": found.eval_id}
                latest[index] = Found(found.eval, run.model_copy(update=kept))
            elif clock.now() - absent_since.setdefault(found.run.id, clock.now()) >= _ABSENT_FOR_SECONDS:
                raise RunGone(found.run.id)
        now = clock.now()
        if all(found.run.finished for found in latest) or (deadline is not None and now >= deadline):
            return latest
        on_poll(latest)
        clock.sleep(pause if deadline is None else min(pause, deadline - now))
        pause = min(pause * 1.3, _LONGEST_PAUSE)


class Waiter:
    """Waits for runs, with one time limit for all that a command waits for."""

    def __init__(self, history: History, timeout: float | None) -> None:
        self._history, self._timeout = history, timeout
        self._started = history.project.clock.now()
        self._logged = 0.0

    def __call__(self, runs: Sequence[Found]) -> list[Found]:
        """Each state that is read goes to the catalog, so that it is known even if the wait is cut short."""
        history, clock = self._history, self._history.project.clock
        left = None if self._timeout is None else max(self._timeout - (clock.now() - self._started), 0)
        with history.reporter.progress("Waiting") as update:

            def on_poll(latest: Sequence[Found]) -> None:
                waited = clock.now() - self._started
                minutes, seconds = divmod(int(waited), 60)
                if for_log := waited - self._logged >= _LOG_EVERY_SECONDS:
                    self._logged = waited
                for found in latest:
                    history.catalog.remember(found)
                update(f"{progress_text(latest)} ({minutes}:{seconds:02})", for_log)

            latest = wait_for(history.project, runs, left, history.reporter.say, on_poll)
        for found in latest:
            history.catalog.remember(found)
        return latest


def progress_text(runs: Sequence[Found]) -> str:
    def one(found: Found) -> str:
        counts = found.run.result_counts
        done = sum(as_count(counts.get(key)) or 0 for key in OUTCOMES)
        total = found.pins.rows or as_count(counts.get("total"))
        rows = f", {done:,} of {count(total, 'row')}" if total and counts and not found.run.finished else ""
        return f"{found.pins.eval}: {found.run.state_text}{rows}"

    return "; ".join(map(one, runs))
