"""Finds the versions that hold what the local files declare, whether or not they are the newest."""

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.previews import preview_name, split_owner
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.kind import Depth
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import claimed_fingerprint
from azeval.reconciler.kinds.evals.criteria import draft_criteria
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.matching import stale_reasons
from azeval.reconciler.kinds.evals.plan import EvalDecision
from azeval.reconciler.kinds.evals.revisions import Revision, RevisionHistory
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import PlanOptions
from azeval.schemas.remote import DatasetVersion, Eval


def applied_dataset(project: Project, rows: RemoteRows, declared: DesiredDataset, owner: str = "") -> DatasetVersion:
    """For a dataset that is only named, its pinned version or else its newest. `owner` may be a preview's."""
    found = _holding(project, rows, declared, declared.name, declared.version)
    if found is None and declared.rows and split_owner(owner).preview:
        found = _holding(project, rows, declared, preview_name(declared.name, owner), None)
    if found:
        return found
    if declared.rows is None:
        raise AzevalError(
            f"The dataset `{declared.name}` is not in the project.", "Publish it first.", code="not_found"
        )
    raise _never_applied(f"The rows of `{declared.name}` were", declared.address)


def _holding(
    project: Project, rows: RemoteRows, declared: DesiredDataset, name: str, pin: str | None
) -> DatasetVersion | None:
    versions = list(filter(None, [project.datasets.get(name, pin)])) if pin else project.datasets.versions(name)
    if versions and declared.rows is None:
        return versions[-1]
    for item in reversed(versions):
        if claimed_fingerprint(item) == declared.fingerprint:
            return item
    for item in reversed(versions):  # lists may leave stamps out, and the newest may have none at all
        if claimed_fingerprint(item) is None and (stored := project.datasets.get(name, item.version)):
            found = claimed_fingerprint(stored) or (rows.fingerprint(stored) if item is versions[-1] else None)
            if found == declared.fingerprint:
                return stored
    return None


def applied_revision(planner: Planner, declared: DesiredEval) -> tuple[Revision, RevisionHistory | None]:
    """The revision to run, and its history. An eval bound by `id` has no history, and perhaps an empty stamp."""
    planned = planner.decide(PlanOptions(targets=[declared.address]), Depth(notices=False), keep_lists=True)
    inputs, decided = planned.inputs, {decision.change.address: decision for decision in planned.decisions}
    decision = decided[declared.address]
    if not (isinstance(decision, EvalDecision) and isinstance(decision.declared, DesiredEval)):
        message = f"`{declared.name}` is bound to an eval by `id`, so a preview has no copy of it to run."
        raise AzevalError(message, "Run it without --preview, or remove `id`.", code="not_in_preview")
    declared = decision.declared
    if declared.id:
        if not isinstance(decision.remote, Eval):
            raise AzevalError(decision.findings[0].detail, "Correct `id`, or remove it.", code="not_found")
        return Revision(decision.remote, Stamp.read(decision.remote.metadata)), None
    history, reasons = decision.history, []
    for revision in history.revisions if history else ():
        if (
            history
            and revision.stamp.fingerprint == declared.fingerprint
            and (revision is history.head or not revision.unpinned)
        ):
            found = list(stale_reasons(declared, draft_criteria(declared, revision, decided, inputs), revision, inputs))
            if not found:
                return revision, history
            reasons.append(found[0].detail)
    if reasons:
        message = f"The applied eval `{declared.name}` no longer matches the files. {reasons[0]}"
        raise AzevalError(message, f"Run `{command('plan')}` to see what it needs.", code="not_applied")
    raise _never_applied(f"The eval `{declared.name}`, as the files now declare it, was", declared.address)


def _never_applied(subject: str, address: str) -> AzevalError:
    fix = f"Run `{command('apply')}` (or `{command('apply', '--target', address)}`) first."
    return AzevalError(f"{subject} never applied to this project.", fix, code="not_applied")
