"""Which eval and which run a command is about."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from reconciler.cli.session import Session
from reconciler.core.suggestions import command
from reconciler.core.wording import count, listed
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.runs.history import Catalog, Found
from reconciler.runs.outages import RetryWindow
from reconciler.runs.pins import origin_of
from reconciler.runs.results import Results
from schemas.errors import AzevalError
from schemas.remote import Eval
from schemas.run_settings import EvalSettings

_LOG_EVERY_SECONDS = 30
_LOG_EVERY_ROWS = 10_000


class Lookup:
    def __init__(self, session: Session) -> None:
        self.session = session

    @cached_property
    def declared(self) -> dict[str, DesiredEval]:
        """Empty without a config: runs can be read from anywhere."""
        return dict(self.session.desired.of(DesiredEval)) if self.session.workspace.config_path.is_file() else {}

    @cached_property
    def catalog(self) -> Catalog:
        _ = self.declared  # faulty files send nothing
        return Catalog(self.session.project, self.session.owners)

    @cached_property
    def origin(self) -> str:
        return origin_of(self.session.workspace.root)

    def eval_name(self, given: str | None) -> str:
        names = list(self.declared)
        if given or len(names) == 1:
            return given or names[0]
        if not names:
            fix = f"Add one with `{command('init')}`, or name one in the project with --eval."
            raise AzevalError("No eval is declared.", fix, code="no_eval")
        if self.session.interactive:
            return self.session.choose("Which eval?", names)
        raise AzevalError("Several evals are declared.", f"Pass --eval {listed(names, 'or')}.", code="ambiguous_eval")

    def revisions(self, name: str) -> list[Eval]:
        declared = self.declared.get(name)
        if declared and declared.id:
            return self.catalog.revisions(declared.id)
        return self.catalog.revisions(name, declared=declared is not None)

    def history(self, eval_name: str | None) -> list[Found]:
        """Newest first."""
        name = self.eval_name(eval_name)
        return self.catalog.history(self.revisions(name))

    def run(self, eval_name: str | None, run_id: str | None) -> Found:
        """Without an id: the last run that was started from here, or else the newest."""
        if run_id:
            return self.catalog.find(run_id, self.revisions(eval_name) if eval_name else None)
        name = self.eval_name(eval_name)
        if not (runs := self.history(name)):
            fix = f"Start one with `{command('run', 'start', '--eval', name)}`."
            raise AzevalError(f"`{name}` has no runs yet.", fix, code="no_runs")
        chosen = next((found for found in runs if found.started_from(self.origin)), runs[0])
        if chosen is not runs[0]:
            self.session.output.say(f"Taking the last run started from here; {runs[0].run.id} is newer.")
        elif not chosen.started_from(self.origin):
            self.session.output.say(f"No run was started from here, so taking the newest, {chosen.run.id}.")
        return self.catalog.find(chosen.run.id, [chosen.eval])

    def settings_for(self, remote: Eval) -> EvalSettings:
        by_name = self.session.settings.evals
        return (by_name and by_name.get(self.name_of(remote))) or EvalSettings()

    def name_of(self, remote: Eval) -> str:
        """The eval's present name, whatever it was called when the run was made."""
        bound = next((name for name, declared in self.declared.items() if declared.id == remote.id), None)
        return bound or self.catalog.name_of(remote) or remote.name

    @contextmanager
    def results(self, found: Found, *, patient: bool = False) -> Iterator[Results]:
        """Shows progress while the rows are read. `patient` sits out outages, for a run that was waited for."""
        project, output = self.session.project, self.session.output
        with output.status("Reading results") as show:

            def progress(read: int, expected: int | None) -> None:
                text = f"Read {read:,} of {count(expected, 'row')}" if expected else f"Read {count(read, 'row')}"
                show(text)
                if not sys.stderr.isatty() and read % _LOG_EVERY_ROWS == 0:
                    output.say(text)

            patience = RetryWindow(project.clock, output.say) if patient else None
            yield Results(project, found.eval, found.run, self.session.settings.id_column, progress, patience)

    @contextmanager
    def waiting(self) -> Iterator[Callable[[str, float], None]]:
        """Takes a status and the seconds waited. A log gets a line now and then, in place of the spinner."""
        output, logged = self.session.output, 0.0
        with output.status("Waiting") as show:

            def update(text: str, waited: float) -> None:
                nonlocal logged
                minutes, seconds = divmod(int(waited), 60)
                show(text := f"{text} ({minutes}:{seconds:02})")
                if not sys.stderr.isatty() and waited - logged >= _LOG_EVERY_SECONDS:
                    logged = waited
                    output.say(text)

            yield update
