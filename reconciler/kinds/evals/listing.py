"""Reads every eval of a project. Nothing filters that list, so it is the only way to find one."""

from collections.abc import Iterable

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import PREFIX, has_stamp
from azeval.reconciler.kinds.evals.revisions import NAME_KEY, REGRADES_KEY
from azeval.schemas.remote import Eval, Run

# Beside REGRADES_KEY, on an eval that holds the runs of agents which stood in for that revision's target.
STAND_IN_KEY = f"{PREFIX}stand_in"


def every_eval(project: Project, lists: Lists) -> list[Eval]:
    """Oldest first, each with its stamp even if lists leave stamps out. It is read once for a command."""
    return lists.get("evals", lambda: _with_stamps(project))


def read_evals(project: Project) -> list[Eval]:
    """A fresh read, without the companion evals."""
    return without_companions(_with_stamps(project))


def without_companions(evals: Iterable[Eval]) -> list[Eval]:
    """Companion evals hold regrades and the runs of called agents."""
    return [remote for remote in evals if not remote.metadata.get(REGRADES_KEY)]


def stand_ins_of(revision_id: str, evals: Iterable[Eval]) -> list[Eval]:
    """The companion evals whose runs count as that revision's own."""
    return [each for each in evals if STAND_IN_KEY in each.metadata and each.metadata.get(REGRADES_KEY) == revision_id]


def runs_with_stand_ins(project: Project, revision_id: str, evals: Iterable[Eval]) -> list[Run]:
    ids = [revision_id, *(each.id for each in stand_ins_of(revision_id, evals))]
    return [run for eval_id in ids for run in project.runs.of(eval_id)]


def _with_stamps(project: Project) -> list[Eval]:
    listed = project.evals.all()
    if any(has_stamp(remote.metadata) for remote in listed):
        return listed
    lists_have_metadata = any(remote.metadata for remote in listed)
    doubtful = [remote.id for remote in listed if NAME_KEY in remote.metadata or not lists_have_metadata]
    reads = gather(project.evals.get, doubtful)
    return [read for remote in listed if (read := reads.get(remote.id, remote))]
