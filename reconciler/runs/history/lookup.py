"""Which eval and which run a command is about, and which rules azeval.yaml has for them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Protocol

from azeval.providers.foundry.project import Project
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.git import current_commit
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.previews import is_same_object, split_owner
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.applied import applied_dataset
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.revisions import RevisionHistory
from azeval.reconciler.rows.remote import RemoteRows
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.history.catalog import OLDER_REVISIONS_READ, RunCatalog
from azeval.reconciler.runs.history.renames import BaselineSources, with_former_name
from azeval.reconciler.runs.pins.metadata import Origin, origin_of
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.pins.scales import EvaluatorReader
from azeval.reconciler.runs.start.preflight import Preflight
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval
from azeval.schemas.results import GateRules, Pins
from azeval.schemas.run_settings import EvalSettings
from azeval.schemas.settings import Settings

_RECENT_RUNS = 300  # how far back a run that was started from here is looked for


class Session(Protocol):
    """What runs need of the API's session. Each part is opened when it is first used."""

    @property
    def workspace(self) -> Workspace: ...
    @property
    def desired(self) -> Desired: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def owners(self) -> set[str]: ...
    @property
    def preview(self) -> str | None: ...
    @property
    def project(self) -> Project: ...
    @property
    def lists(self) -> Lists: ...
    @property
    def remote_rows(self) -> RemoteRows: ...
    @property
    def planner(self) -> Planner: ...


class Lookup:
    """One for each command, since it remembers what it has read."""

    def __init__(self, session: Session, reporter: Reporter | None = None) -> None:
        self.session, self.reporter = session, reporter or Reporter()

    @cached_property
    def declared(self) -> dict[str, DesiredEval]:
        """Empty without a config: runs can be read from anywhere."""
        return dict(self.session.desired.of(DesiredEval)) if self.session.workspace.config_path.is_file() else {}

    @cached_property
    def project(self) -> Project:
        _ = self.declared  # first, so that invalid files send no request
        return self.session.project

    @cached_property
    def catalog(self) -> RunCatalog:
        return RunCatalog(self.project, self.session.owners, self.session.lists)

    @cached_property
    def evaluators(self) -> EvaluatorReader:
        return EvaluatorReader(self.project)

    @cached_property
    def preflight(self) -> Preflight:
        return Preflight(self.project, self.evaluators, self.reporter.warn)

    @cached_property
    def origin(self) -> Origin:
        return origin_of(self.session.workspace.root)

    @cached_property
    def commit(self) -> str:
        return current_commit(self.session.workspace.root)

    def eval_name(self, given: str | None) -> str:
        names = list(self.declared)
        if given or len(names) == 1:
            return given or names[0]
        if not names:
            fix = f"Add one with `{command('init')}`, or name one in the project with --eval."
            raise AzevalError("No eval is declared.", fix, code="no_eval")
        if chosen := self.reporter.choose("Which eval?", names):
            return chosen
        raise AzevalError("Several evals are declared.", f"Pass --eval {listed(names, 'or')}.", code="ambiguous_eval")

    def revisions(self, name: str) -> list[Eval]:
        declared = self.declared.get(name)
        if declared and declared.id:
            return self.catalog.revisions(declared.id)
        return self.catalog.revisions(name, declared=declared is not None)

    def baseline_sources(self, name: str, revision: Eval | None) -> BaselineSources:
        """For a preview they are main's, whether or not the command names the preview."""
        is_preview = split_owner(Stamp.read(revision.metadata).owner)[1] if revision else self.session.preview
        histories = self.main_histories(revision)
        if not is_preview:
            own = self.catalog.revisions_beside(revision) if revision else self.revisions(name)
        else:
            own = [member.remote for member in histories[name].members] if name in histories else []
        if revision is None or name not in self.declared or self.declared[name].id:
            return BaselineSources(own)
        undeclared = [
            history
            for old_name, history in histories.items()
            if old_name not in self.declared and history.head.remote not in own
        ]
        return with_former_name(own, revision, undeclared)

    def main_histories(self, revision: Eval | None) -> dict[str, RevisionHistory]:
        """Those of the revision's owner or, if it is a preview's, of that preview's main."""
        owner, _ = split_owner(Stamp.read(revision.metadata if revision else {}).owner)
        return self.catalog.histories_of({owner} if revision and owner not in self._main_owners else self._main_owners)

    def has_former_dataset(self, pins: Pins) -> bool:
        """Whether a run's dataset is one that the files no longer name."""
        if not (self.declared and pins.dataset):
            return False
        names = [each.name for each in self.session.desired.of(DesiredDataset).values()]
        names += [each.dataset for each in self.declared.values() if each.dataset]
        return not any(is_same_object(name, pins.dataset) for name in names)

    def owner_of_regrades(self, revision: Eval) -> str:
        """A preview's regrades go when the preview does."""
        owner = Stamp.read(revision.metadata).owner
        return owner if split_owner(owner)[1] else self.session.workspace.owner(self.session.settings)

    @cached_property
    def _main_owners(self) -> frozenset[str]:
        return self.session.workspace.main_owners(self.session.settings)

    def history(self, name: str) -> Iterator[Found]:
        """Newest first, and read as it is taken."""
        revisions = self.revisions(name)
        return self.catalog.runs(revisions, self._matching_files(name, revisions)[:1])

    def run(self, eval_name: str | None, run_id: str | None, *, gated: bool = False) -> Found:
        """Without an id: the last run that was started from here, or else the newest.

        A command that is `gated` only takes a run of these files that it cannot have confused with another.
        """
        if run_id:
            found = self.catalog.find(run_id, self.revisions(eval_name) if eval_name else None, self.declared)
        else:
            found = self.catalog.reread(self._last_run(self.eval_name(eval_name), gated=gated))
        self.catalog.remember(found)
        return found

    def check_started_here(self, found: Found) -> None:
        """Before a run that was not named is cancelled."""
        if found.origin.place != self.origin.place:
            fix = f"To cancel the newest: {command('run', 'cancel', found.run.id)}"
            raise AzevalError("No run of this eval was started from here.", fix, code="no_runs")
        self._started_here(_recent(self.catalog.runs_of(found.eval)), strict=True)

    def name_of(self, found: Found) -> str:
        """The name in these files, though another branch may have renamed the eval, or this one has."""
        history = self.catalog.history_of(found.eval)
        names = [name for name, declared in self.declared.items() if declared.id == found.eval.id]
        if history:
            names += [history.name, found.pins.eval, *(member.name for member in history.members)]
        elif split_owner(Stamp.read(found.eval.metadata).owner)[0] in self._main_owners:
            names.append(found.pins.eval)  # main's seen from a preview, or a preview's seen from main
        names.append(found.eval.name)
        known = self.declared or self.session.settings.evals
        return next((name for name in names if name in known), names[0])

    def settings_for(self, name: str) -> EvalSettings:
        return self.session.settings.evals.get(name) or EvalSettings()

    def rules_for(self, name: str) -> GateRules:
        """Those of azeval.yaml."""
        shared = self.settings_for(name).model_dump(include=set(GateRules.model_fields))
        return self._relative_to_here(GateRules(**shared))

    def recorded_rules(self, found: Found) -> GateRules | None:
        """Those that the run was started with."""
        pins = self.catalog.with_repeats(found)[0].pins if found.pins.confirms else found.pins
        return self._relative_to_here(pins.rules) if pins.rules else None

    def rules_to_record(self, rules: GateRules) -> GateRules:
        if not rules.baseline or baseline_kind(rules.baseline) != "file":
            return rules
        path = Path(os.path.relpath(rules.baseline, self.session.workspace.settings_path.parent))
        return rules.model_copy(update={"baseline": f"./{path.as_posix()}"})

    def _relative_to_here(self, rules: GateRules) -> GateRules:
        """In azeval.yaml and in a run, the path of a baseline is relative to azeval.yaml."""
        if not rules.baseline or baseline_kind(rules.baseline) != "file":
            return rules
        path = Path(os.path.normpath(self.session.workspace.settings_path.parent / rules.baseline))
        path = path.relative_to(Path.cwd()) if path.suffix and path.is_relative_to(Path.cwd()) else path
        return rules.model_copy(update={"baseline": str(path)})

    def _last_run(self, name: str, *, gated: bool) -> Found:
        revisions = self.revisions(name)
        matching = self._matching_files(name, revisions)
        likely = [each for index, each in enumerate(revisions) if index <= OLDER_REVISIONS_READ or each in matching[:1]]
        if own := self._started_here(_recent(self.catalog.runs(likely, likely)), strict=gated):
            if gated:
                self._check_stands_for_files(name, own, matching)
            newest = next(_recent(self.catalog.runs(likely, likely)))
            if own.run.id != newest.run.id:
                self.reporter.say(f"Taking the last run started from here; {newest.run.id} is newer.")
            return own
        start = f"Start one with `{command('run', 'start', '--eval', name)}`"
        if not (found := next(_recent(self.history(name)), None)):
            only_monitors = any(self.history(name))
            message = f"`{name}` has only the runs of monitors." if only_monitors else f"`{name}` has no runs yet."
            raise AzevalError(message, f"{start}, or name a run." if only_monitors else f"{start}.", code="no_runs")
        if gated:
            runs = _recent(self.catalog.runs(matching))
            if not (found := next((each for each in runs if self._is_run_of_files(name, each)), None)):
                message = f"`{name}` has no whole run of these files at this commit, so there is nothing to gate."
                fix = f"{start}, after an apply if the files changed, or name a run."
                raise AzevalError(message, fix, code="no_runs")
        self.reporter.say(f"No run was started from here, so taking the newest, {found.run.id}.")
        return found

    def _started_here(self, runs: Iterable[Found], *, strict: bool) -> Found | None:
        """One job may start a run and a later one judge it, but that job cannot choose between two jobs' runs."""
        by_other_jobs = []
        for found in runs:
            if found.origin == self.origin:
                return found
            if found.origin.place == self.origin.place:
                by_other_jobs.append(found)
        if strict and len({found.origin for found in by_other_jobs}) > 1:
            message = f"Other jobs of this pipeline started {listed(found.run.id for found in by_other_jobs)}."
            raise AzevalError(message, "Name the run by its id.", code="ambiguous_run")
        return next(iter(by_other_jobs), None)

    def _check_stands_for_files(self, name: str, found: Found, matching: Sequence[Eval]) -> None:
        by_id = f"To judge it all the same: {command('run', 'show', found.run.id)}"
        if found.pins.selection:
            message = f"The last run covers only {found.pins.selection}, so it cannot stand for `{name}`."
            raise AzevalError(message, f"Start a whole run. {by_id}", code="no_runs")
        if name in self.declared and not (found.eval in matching and self._has_these_rows(name, found)):
            message = f"The last run of `{name}` is not of these files: its evaluators or its rows differ."
            raise AzevalError(message, f"Apply the files and start a run. {by_id}", code="no_runs")

    def _is_run_of_files(self, name: str, found: Found) -> bool:
        """For a run that someone else started, whose agent may come from other code."""
        declared, pins = self.declared.get(name), found.pins
        if declared is None:
            return not pins.selection
        is_whole = not pins.sampled_from or (not pins.selection and 0 < (declared.max_samples or 0) <= (pins.rows or 0))
        return (
            is_whole
            and (not pins.commit or not self.commit or pins.commit == self.commit)
            and (declared.dataset is None or is_same_object(declared.dataset, pins.dataset or ""))
            and self._has_these_rows(name, found)
        )

    def _has_these_rows(self, name: str, found: Found) -> bool:
        pins = found.pins
        datasets = self.session.desired.of(DesiredDataset).values()
        dataset = next((each for each in datasets if is_same_object(each.name, pins.dataset or "")), None)
        rows = dataset.rows if dataset else self.declared[name].rows
        if rows and pins.dataset_fingerprint:
            return rows.summary.fingerprint == pins.dataset_fingerprint
        if dataset:
            applied = applied_dataset(self.project, self.session.remote_rows, dataset, self.session.desired.owner)
            return (applied.name, applied.version) == (pins.dataset, pins.dataset_version)
        return rows is None and self.declared[name].dataset is None

    def _matching_files(self, name: str, revisions: Sequence[Eval]) -> list[Eval]:
        """The revisions that hold what the files declare."""
        declared = self.declared.get(name)
        if declared is None or declared.id:
            return list(revisions)
        # An eval that was never adopted has no stamp to tell by.
        return [item for item in revisions if Stamp.read(item.metadata).fingerprint in (declared.fingerprint, "")]


def _recent(runs: Iterable[Found]) -> Iterator[Found]:
    return islice((found for found in runs if found.stands_alone), _RECENT_RUNS)
