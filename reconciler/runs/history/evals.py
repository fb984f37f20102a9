"""The runs of the evals that these files declare, under the names that the files give them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from azeval.providers.foundry.project import Project
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.git import Repository
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.previews import is_same_object, split_owner
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.revisions import RevisionHistory
from azeval.reconciler.rows.remote import RemoteRows
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.gates.rules import rules_in, rules_recorded
from azeval.reconciler.runs.history.catalog import RunCatalog
from azeval.reconciler.runs.history.renames import BaselineSources, with_former_name
from azeval.reconciler.runs.pins.metadata import Origin, origin_of
from azeval.reconciler.runs.pins.run import Build, Found
from azeval.reconciler.runs.results.evaluators import EvaluatorReader
from azeval.reconciler.runs.results.project import ProjectResults, ResultsReader
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval
from azeval.schemas.results import GateRules, GateVerdict, Pins
from azeval.schemas.settings import Settings


class History:
    """One for each command, since it remembers what it has read."""

    def __init__(
        self,
        project: Project,
        remote_rows: RemoteRows,
        lists: Lists,
        workspace: Workspace,
        settings: Settings,
        desired: Desired | None,
        reporter: Reporter,
    ) -> None:
        """`desired` is None without a config: runs can be read from anywhere."""
        self.project, self.remote_rows, self.reporter = project, remote_rows, reporter
        self.workspace, self.settings, self.owners = workspace, settings, workspace.owners(settings)
        self.declared = dict(desired.of(DesiredEval)) if desired else {}
        self.datasets = list(desired.of(DesiredDataset).values()) if desired else []
        self.catalog = RunCatalog(self.project, self.owners, lists)
        self.evaluators = EvaluatorReader(self.project)
        self.reader = ResultsReader(self.project, self.evaluators, self.retries_of, settings.id_column, reporter)
        self.sides: dict[Hashable, RunData] = {}  # builds that have been read for a comparison
        self.replays: dict[Hashable, GateVerdict] = {}
        self._kept: dict[tuple[str, ...], ProjectResults] = {}

    def results(
        self, found: Found, *, keep: bool = False, patient: bool = False, quiet: bool = False
    ) -> ProjectResults:
        return ProjectResults(self.reader, found, keep=keep, patient=patient, quiet=quiet)

    def kept_results(self, found: Found, *, patient: bool = False, quiet: bool = False) -> ProjectResults:
        """The same results for every caller, so that a run is read once, and again only after a retry."""
        key = (found.run.id, *(each.run.id for each in self.retries_of(found) if each.completed))
        if key not in self._kept:
            self._kept[key] = self.results(found, keep=True, patient=patient, quiet=quiet)
        return self._kept[key]

    def forget(self, found: Found) -> None:
        """Frees the memory and the temporary files that hold its rows."""
        self._kept = {key: results for key, results in self._kept.items() if results.run.id != found.run.id}
        self.sides = {key: side for key, side in self.sides.items() if found.run.id not in side.about.run_ids}

    def retries_of(self, found: Found) -> list[Found]:
        """The runs of its errored rows, oldest first."""
        return [each for each in self.catalog.retries_of(found) if not each.pins.recheck]

    def rechecks_of(self, found: Found) -> list[Found]:
        """The runs that tried its failing rows again, oldest first."""
        return [each for each in self.catalog.retries_of(found) if each.pins.recheck]

    def find(self, run_id: str, eval_name: str | None = None) -> Found:
        found = self.catalog.find(run_id, self.revisions(eval_name) if eval_name else None, self.declared)
        self.catalog.remember(found)
        return found

    def find_again(self, listed: Found) -> Found:
        """Reads a run by its id, which gives what a list leaves out."""
        found = self.catalog.reread(listed)
        self.catalog.remember(found)
        return found

    def whole_run(self, found: Found) -> Found:
        """A retry is judged as part of the run that it retried."""
        return self.catalog.find(found.pins.retry_of, [found.eval]) if found.pins.retry_of else found

    def build_of(self, found: Found) -> Build:
        pins = self.evaluators.scaled(found.pins, found.eval)
        return Build(self.name_of(found), pins, found.eval, self.catalog.with_repeats(found))

    @cached_property
    def origin(self) -> Origin:
        return origin_of(self.workspace.root)

    @cached_property
    def repository(self) -> Repository:
        return self._main_owners.repository or Repository(self.workspace.root)

    def revisions(self, name: str) -> list[Eval]:
        declared = self.declared.get(name)
        if declared and declared.id:
            return self.catalog.revisions(declared.id)
        return self.catalog.revisions(name, declared=declared is not None)

    def baseline_sources(self, name: str, revision: Eval | None) -> BaselineSources:
        """For a preview they are main's, whether or not the command names the preview."""
        is_preview = split_owner(Stamp.read(revision.metadata).owner).preview if revision else self.workspace.preview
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
        stamp = Stamp.read(revision.metadata if revision else {})
        on_main = replace(stamp, owner=split_owner(stamp.owner).main)
        is_ours = revision is None or self._main_owners.owns(on_main)
        return self._main_histories if is_ours else self.catalog.histories_of(Owners.of(on_main))

    def has_former_dataset(self, pins: Pins) -> bool:
        """Whether a run's dataset is one that the files no longer name."""
        if not (self.declared and pins.dataset):
            return False
        names = [each.name for each in self.datasets]
        names += [each.dataset for each in self.declared.values() if each.dataset]
        return not any(is_same_object(name, pins.dataset) for name in names)

    def check_writable(self, remote: Eval) -> None:
        """Call it before a run is started, stopped or deleted. A preview may read main's, and never changes them."""
        preview, stamp = self.workspace.preview, Stamp.read(remote.metadata)
        if preview and not self.owners.owns(stamp):
            message = f"The eval `{remote.name}` is not of the preview `{preview}`, so its runs are left as they are."
            raise AzevalError(message, "Leave out --preview, and unset AZEVAL_PREVIEW.", code="not_in_preview")

    def owner_of_regrades(self, revision: Eval) -> str:
        """A preview's regrades go when the preview does."""
        owner = Stamp.read(revision.metadata).owner
        return owner if split_owner(owner).preview else self.owners.current

    @cached_property
    def _main_owners(self) -> Owners:
        return self.workspace.on_main.owners(self.settings)

    @cached_property
    def _main_histories(self) -> dict[str, RevisionHistory]:
        return self.catalog.histories_of(self._main_owners)

    def runs(self, name: str) -> Iterator[Found]:
        """Newest first, and read as it is taken."""
        revisions = self.revisions(name)
        return self.catalog.runs(revisions, self.matching_files(name, revisions)[:1])

    def name_of(self, found: Found) -> str:
        """The name in these files, though another branch may have renamed the eval, or this one has."""
        history = self.catalog.history_of(found.eval)
        names = [name for name, declared in self.declared.items() if declared.id == found.eval.id]
        if history:
            names += [history.name, found.pins.eval, *(member.name for member in history.members)]
        elif split_owner(Stamp.read(found.eval.metadata).owner).main in self._main_owners.names:
            names.append(found.pins.eval)  # main's seen from a preview, or a preview's seen from main
        names.append(found.eval.name)
        known = self.declared or self.settings.evals
        return next((name for name in names if name in known), names[0])

    def rules_for(self, name: str) -> GateRules:
        """Those of azeval.yaml."""
        return rules_in(self.settings, name, self.workspace.settings_path.parent)

    def recorded_rules(self, found: Found) -> GateRules | None:
        """Those that the run was started with."""
        pins = self.catalog.with_repeats(found)[0].pins if found.pins.confirms else found.pins
        rules = rules_recorded(pins, self.workspace.settings_path.parent)
        return rules and rules.model_copy(update={"accepted": self.rules_for(self.name_of(found)).accepted})

    def matching_files(self, name: str, revisions: Sequence[Eval]) -> list[Eval]:
        """The revisions that hold what the files declare."""
        declared = self.declared.get(name)
        if declared is None or declared.id:
            return list(revisions)
        # An eval that was never adopted has no stamp to tell by.
        return [item for item in revisions if Stamp.read(item.metadata).fingerprint in (declared.fingerprint, "")]
