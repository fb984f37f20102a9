"""Polls runs until they finish."""

from collections.abc import Callable, Sequence
from functools import partial

from azeval.providers.foundry.project import Project
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.outages import RetryWindow
from azeval.schemas.errors import AzevalError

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
            if run := retry_window.call(partial(project.runs.get, found.eval.id, found.run.id)):
                absent_since.pop(run.id, None)
                latest[index] = Found(
                    found.eval, run.model_copy(update={"metadata": run.metadata or found.run.metadata})
                )
            elif clock.now() - absent_since.setdefault(found.run.id, clock.now()) >= _ABSENT_FOR_SECONDS:
                raise RunGone(found.run.id)
        now = clock.now()
        if all(found.run.finished for found in latest) or (deadline is not None and now >= deadline):
            return latest
        on_poll(latest)
        clock.sleep(pause if deadline is None else min(pause, deadline - now))
        pause = min(pause * 1.3, _LONGEST_PAUSE)
