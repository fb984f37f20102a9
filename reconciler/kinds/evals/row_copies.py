"""The datasets that exist only to hold a run's rows. They are hidden, and are deleted with their runs.

The service makes one of the rows that a request holds. azeval makes one of rows that are too large for a request.
"""

import secrets
from collections.abc import Collection, Iterable
from functools import cached_property

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import Stamp, has_stamp
from azeval.reconciler.core.strict_json import readable_line
from azeval.reconciler.kinds.datasets.stamp import INLINE_RUN_DATASETS, ROWS_OF_EVAL_KEY
from azeval.reconciler.kinds.evals.sources import version_in
from azeval.reconciler.kinds.evals.usage import read_usage, row_copy_of
from azeval.schemas.remote import DatasetVersion, Run

NameAndVersion = tuple[str, str]


def upload_rows(project: Project, eval_id: str, rows: Iterable[Json], stamp: Stamp) -> DatasetVersion:
    """Adds a version to the eval's one dataset of copies, so that even one whose run never started goes with it."""
    datasets, name = project.datasets, _name_for(eval_id)
    version = f"{project.clock.utc_now():%Y%m%d}.{secrets.randbelow(10**9)}"
    data_uri = datasets.upload(name, version, "rows.jsonl", (f"{readable_line(row)}\n".encode() for row in rows))
    made = datasets.register(name, version, data_uri, stamp.onto({ROWS_OF_EVAL_KEY: eval_id}, f"Dataset `{name}`"))
    listed = datasets.await_listed(name, version)
    return made if made.id else listed


class RowCopies:
    """Deletes runs together with the copies of their rows. The copies go first, since only the runs name them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._deleted: set[str] = set()  # the ids of runs

    def delete_run(self, eval_id: str, run: Run) -> None:
        self._delete_copies([run])
        self._project.runs.delete(eval_id, run.id)

    def delete_eval(self, eval_id: str) -> None:
        runs = self._project.runs.of(eval_id)
        uploaded = self._project.datasets.listed_versions(_name_for(eval_id))
        self._delete_copies(runs, [(item.name, item.version) for item in uploaded])
        self._project.evals.delete(eval_id)

    def _delete_copies(self, runs: Collection[Run], uploaded: Collection[NameAndVersion] = ()) -> None:
        """Keeps one that another run or a rule reads: a run that is started again reads the first one's copy."""
        self._deleted.update(run.id for run in runs)
        if copies := {*filter(None, map(row_copy_of, runs)), *uploaded}:
            needed = {version_in(run.data_source) for run in self._every_run if run.id not in self._deleted}
            gather(self._delete_copy, [copy for copy in copies - needed if copy[0] not in self._text_of_rules])

    def _delete_copy(self, copy: NameAndVersion) -> None:
        """A copy with a full stamp has been imported, and is now somebody's dataset."""
        if (found := self._project.datasets.get(*copy)) and not has_stamp(found.tags):
            self._project.datasets.delete(*copy)

    @cached_property
    def _every_run(self) -> list[Run]:
        return [run for runs in read_usage(self._project, self._project.evals.all()).runs.values() for run in runs]

    @cached_property
    def _text_of_rules(self) -> str:
        rules = self._project.rules
        return str([rule.as_json() for rule in (*(rules.all() or ()), *(rules.schedules() or ()))])


def _name_for(eval_id: str) -> str:
    return f"{INLINE_RUN_DATASETS}azeval-{digest(eval_id)}"
