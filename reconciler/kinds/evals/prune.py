"""Which evals a prune may delete, and what evals and their runs keep alive."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.wording import count
from azeval.reconciler.engine.decisions import Deletable, Use
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.kind import ApplyContext, ObserveContext, raced
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.listing import STAND_IN_KEY, runs_with_stand_ins
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.evals.revisions import REGRADES_KEY
from azeval.reconciler.kinds.evals.row_copies import RowCopies
from azeval.reconciler.kinds.evals.usage import dataset_of, read_usage, row_copy_of
from azeval.schemas.plan import Reason


def claimed_histories(desired: Desired, observed: ObservedEvals) -> set[str]:
    evals = desired.of(DesiredEval)
    bound = {declared.id for declared in evals.values()}
    return {
        name
        for name, history in observed.histories.items()
        if name in evals or any(member.remote.id in bound for member in history.members)
    }


def owned_evals(observed: ObservedEvals, context: ObserveContext) -> Iterator[Deletable]:
    desired, options = context.desired, context.options
    claimed, bound = claimed_histories(desired, observed), {item.id for item in desired.of(DesiredEval).values()}
    names: dict[str, str] = {}  # by id
    duplicates: set[str] = set()
    for name, history in observed.histories.items():
        if name in claimed:
            duplicates.update(member.remote.id for member in history.exact_duplicates if member.remote.id not in bound)
        else:  # the oldest revision first, so that a history keeps its name until the last of it is gone
            names |= {member.remote.id: name for member in reversed(history.members)}
    names |= {eval_id: eval_id for eval_id in sorted(duplicates)}
    chosen = [eval_id for eval_id, name in names.items() if not options.targets or f"eval.{name}" in options.targets]
    existing = {remote.id for remote in observed.evals}
    stamps = {remote.id: Stamp.read(remote.metadata) for remote in (*observed.evals, *observed.regrades)}
    ours = [remote for remote in observed.regrades if desired.owners.owns(Stamp.read(remote.metadata))]
    orphans = [
        each.id for each in ours if STAND_IN_KEY in each.metadata and each.metadata[REGRADES_KEY] not in existing
    ]
    names |= {eval_id: eval_id for eval_id in orphans}
    runs_of = partial(runs_with_stand_ins, context.project, evals=observed.regrades)
    for eval_id, runs in gather(runs_of, [*chosen, *orphans], context.depth.workers).items():
        reason: Reason = "duplicate" if eval_id in duplicates else "undeclared"
        name, its_runs = names[eval_id], count(len(runs), "run")
        kept = f"it has {its_runs}" if runs and not options.delete_runs else None
        last = observed.histories[name].stamp if name in observed.histories else Stamp()
        stamp = desired.owners.weaker(stamps[eval_id], last)
        yield Deletable("eval", name, eval_id, eval_id, kept, reason, f"its {its_runs}" if runs else None, stamp)

    # A companion eval goes with its revision. Regrades can be had again, and other runs were counted above.
    for remote in observed.regrades:
        source = remote.metadata[REGRADES_KEY]
        if STAND_IN_KEY in remote.metadata:
            goes = source in names
        else:
            goes = remote in ours and (source in names or source not in existing)
        if goes:
            yield Deletable("eval", names.get(source, remote.id), remote.id, remote.id)


def uses_of_evals(deletable: Sequence[Deletable], observed: ObservedEvals, context: ObserveContext) -> Iterator[Use]:
    """The runs of every eval in the project are read only when a dataset could be deleted."""
    for remote in observed.regrades:
        source = remote.metadata[REGRADES_KEY]
        if any(item.id == source for item in observed.evals):
            does = "holds runs of" if STAND_IN_KEY in remote.metadata else "regrades runs for"
            yield Use("eval", None, remote.id, f"it {does} {source}", ("eval", source))
    for remote in (*observed.evals, *observed.regrades):
        reason = f"it is pinned by the eval `{remote.name}` ({remote.id})"
        for item in remote.testing_criteria:  # a criterion that is not pinned could have used any version
            yield Use("evaluator", item.evaluator_name or "", item.pin, reason, ("eval", remote.id))
    if not any(part.kind == "dataset" and not part.kept for part in deletable):
        return
    stand_ins = [remote for remote in observed.regrades if STAND_IN_KEY in remote.metadata]
    for eval_id, runs in read_usage(context.project, [*observed.evals, *stand_ins]).runs.items():
        pinned = filter(None, [*map(dataset_of, runs), *map(row_copy_of, runs)])
        for (name, version), number in Counter(pinned).items():
            yield Use("dataset", name, version, f"it is pinned by {count(number, 'run')}", ("eval", eval_id))
    owners = context.desired.owners
    spared = {part.id for part in deletable if part.kind == "eval" and context.why_spared(part.address, part.stamp)}
    for remote in observed.evals:
        stamp = Stamp.read(remote.metadata)
        if stamp.dataset and (remote.id in spared or not owners.owns(stamp)):
            yield Use("dataset", stamp.dataset, None, f"the eval `{remote.name}` of {owners.holder(stamp)} uses it")


def delete_eval(eval_id: str, context: ApplyContext) -> None:
    """Deleting an eval takes its runs, so they are looked for once more."""
    remote = context.project.evals.get(eval_id)
    if remote is None:
        return
    holds_only_regrades = REGRADES_KEY in remote.metadata and STAND_IN_KEY not in remote.metadata
    if not (context.options.delete_runs or holds_only_regrades) and context.project.runs.of(eval_id):
        raise raced(f"{eval_id} was kept, because a run was started on it")
    context.shared(_row_copies).delete_eval(eval_id)


def _row_copies(context: ApplyContext) -> RowCopies:
    return RowCopies(context.project)
