"""Finds an eval by name or id, and its runs across its revisions, reading no more than the caller takes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from heapq import merge
from itertools import chain, groupby, islice, tee

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.parallel import DEFAULT_PARALLELISM, gather
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.kinds.evals.listing import STAND_IN_KEY, every_eval, stand_ins_of
from azeval.reconciler.kinds.evals.revisions import REGRADES_KEY, RevisionHistory, eval_stamp, find_histories
from azeval.reconciler.runs.pins.run import Found, creation_time, group_of, start_time, times_of
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run, age_order

OLDER_REVISIONS_READ = 3  # an old checkout can still start runs on a revision that was replaced

_ORDER_CHECKED = 20  # the smallest page that the service sends


class _RunList:
    """One eval's runs, newest first. A page is read when someone first gets that far."""

    def __init__(self, project: Project, remote: Eval, revision: Eval) -> None:
        """`revision` is `remote` itself, unless that is a companion eval which holds some of its runs."""
        stream = project.runs.descending(remote.id)
        head = list(islice(stream, _ORDER_CHECKED))
        times = [start_time(run) for run in head]
        seconds = [second for second, _ in times]
        self.is_whole = True
        runs: Iterable[Run]
        if len(head) > 1 and len(set(times)) == 1:  # nothing shows which way this list runs
            runs = project.runs.of(remote.id)[::-1]
        else:
            is_descending = bool(head) and seconds == sorted(seconds, reverse=True) and times[0] >= times[-1]
            runs = chain(head, stream) if is_descending else sorted([*head, *stream], key=start_time)[::-1]
            self.is_whole = not is_descending or len(head) < _ORDER_CHECKED
        runs = (run.model_copy(update={"eval_id": remote.id}) for run in runs)
        (self._start,) = tee(self._in_order(revision, runs), 1)

    def __iter__(self) -> Iterator[Found]:
        return copy(self._start)

    def _in_order(self, remote: Eval, runs: Iterable[Run]) -> Iterator[Found]:
        seen = set()
        for _, same_second in groupby(runs, lambda run: run.created_at):
            for run in sorted(same_second, key=start_time, reverse=True):
                if run.id not in seen:
                    seen.add(run.id)
                    yield Found(remote, run)
        self.is_whole = True


class RunCatalog:
    """The project's evals, listed once, and their runs."""

    def __init__(self, project: Project, owners: Owners, lists: Lists) -> None:
        self._project, self._owners, self._shared_lists = project, owners, lists
        self._lists: dict[str, _RunList] = {}
        self._known: dict[str, dict[str, Found]] = defaultdict(dict)
        self._started: set[str] = set()

    @cached_property
    def _everything(self) -> list[Eval]:
        return every_eval(self._project, self._shared_lists)

    @cached_property
    def _evals(self) -> list[Eval]:
        return [remote for remote in self._everything if REGRADES_KEY not in remote.metadata]

    @cached_property
    def _histories(self) -> dict[str, RevisionHistory]:
        return find_histories(self._evals, self._owners)

    def revisions(self, wanted: str, *, declared: bool = False) -> list[Eval]:
        """Newest first: our eval of this name, else the only such eval of anyone's, else the eval with this id."""
        if history := self._histories.get(wanted):
            return [member.remote for member in history.members]
        # Another owner's eval is never taken for one that these files declare.
        namesakes = [item for item in self._evals if item.name == wanted and not (declared and eval_stamp(item))]
        if len({Stamp.read(item.metadata).line or item.id for item in namesakes}) > 1:
            fix = f"Pass one id to --eval: {listed([item.id for item in namesakes], 'or')}."
            raise AzevalError(f"Several evals are called `{wanted}`.", fix, code="ambiguous_eval")
        if namesakes:
            return sorted(namesakes, key=lambda item: -Stamp.read(item.metadata).revision_number)
        if declared:
            message = f"The eval `{wanted}` was never applied to this project."
            raise AzevalError(message, f"Run `{command('apply')}` first.", code="not_applied")
        if remote := self.eval_with_id(wanted):
            return [self._revision_of(remote)]
        fix = did_you_mean(wanted, [item.name for item in self._evals], f"See `{command('list')}`.")
        raise AzevalError(f"The project has no eval with the name or id `{wanted}`.", fix, code="not_found")

    def histories_of(self, owners: Owners) -> dict[str, RevisionHistory]:
        return find_histories(self._evals, owners)

    def eval_with_id(self, eval_id: str) -> Eval | None:
        known = next((item for item in self._everything if item.id == eval_id), None)
        return known or (self._project.evals.get(eval_id) if eval_id.startswith("eval_") else None)

    def history_of(self, remote: Eval) -> RevisionHistory | None:
        """Ours that holds this revision."""
        histories = self._histories.values()
        return next((each for each in histories if any(item.remote.id == remote.id for item in each.members)), None)

    def revisions_beside(self, remote: Eval) -> list[Eval]:
        history = self.history_of(remote)
        return [member.remote for member in history.members] if history else [remote]

    def regrading_evals(self, revision: Eval) -> list[Eval]:
        """Those that copy this revision's criteria, newest first. They are ours, or its owner's."""
        owners = {*self._owners.names, Stamp.read(revision.metadata).owner}
        return [
            remote
            for remote in reversed(self._everything)
            if remote.metadata.get(REGRADES_KEY) == revision.id and Stamp.read(remote.metadata).owner in owners
        ]

    def add_eval(self, remote: Eval) -> None:
        self._everything.append(remote)

    def remember(self, found: Found, *, just_started: bool = False) -> None:
        """A run that was just started or read, which the list may lack or show as it was."""
        self._known[found.eval.id][found.run.id] = found
        if just_started:
            self._started.add(found.run.id)

    def as_last_read(self, found: Found) -> Found:
        return self._known[found.eval.id].get(found.run.id, found)

    def runs_of(self, remote: Eval) -> Iterator[Found]:
        """Newest first. Inline rows are left out; `reread` has them."""
        self.open([remote])
        known = dict(self._known[remote.id])
        waiting = sorted(known.values(), key=lambda found: (found.started, found.run.id in self._started))
        lists = [self._lists[holder.id] for holder in self._holders(remote)]
        for found in merge(*lists, key=lambda found: found.started, reverse=True):
            # Of two runs with the same time, one that this command started is the newer.
            while waiting and (waiting[-1].started, waiting[-1].run.id in self._started) > (found.started, False):
                yield waiting.pop()
            if found.run.id not in known:
                yield found
            elif known[found.run.id] in waiting:
                waiting.remove(known[found.run.id])
                yield known[found.run.id]
        yield from reversed(waiting)

    def runs(self, revisions: Sequence[Eval], first: Iterable[Eval] = ()) -> Iterator[Found]:
        """Newest first, across revisions that are newest first too.

        A run is only yielded once the revision that was current when it started has been read, with a few older ones
        and those in `first`. Runs that were started on a still older revision come when that revision is reached.
        """
        position = {remote.id: index for index, remote in enumerate(revisions)}
        streams: dict[str, Iterator[Found]] = {}
        heads: dict[str, Found] = {}

        def advance(eval_id: str) -> None:
            heads.pop(eval_id, None)
            if found := next(streams[eval_id], None):
                heads[eval_id] = found

        def include(more: Iterable[Eval]) -> None:
            new = [remote for remote in more if remote.id in position and remote.id not in streams]
            self.open(new)
            for remote in {remote.id: remote for remote in new}.values():
                streams[remote.id] = self.runs_of(remote)
                advance(remote.id)

        reached = 1 + OLDER_REVISIONS_READ
        include([*revisions[:reached], *first])
        while heads or reached < len(revisions):
            newest = max(heads.values(), key=lambda found: (found.started, -position[found.eval.id]), default=None)
            if newest and (
                reached >= len(revisions)
                or creation_time(revisions[reached - OLDER_REVISIONS_READ - 1]) <= newest.started[0]
            ):
                yield newest
                advance(newest.eval.id)
            else:
                step = 1 + reached // 8  # a long search takes longer strides
                include(revisions[reached : reached + step])
                reached += step

    def is_read(self, revisions: Iterable[Eval]) -> bool:
        """Whether going through all their runs would send no request."""
        holders = (holder for remote in revisions for holder in self._holders(remote))
        return all(holder.id in self._lists and self._lists[holder.id].is_whole for holder in holders)

    def since(self, found: Found) -> list[Found]:
        """The later runs of its revision, oldest first."""
        later = []
        for other in self.runs_of(found.eval):
            if other.started[0] < found.started[0]:
                break
            later.append(other)
        return later[::-1]

    def retries_of(self, found: Found) -> list[Found]:
        """Oldest first."""
        if found.by_monitor or found.pins.retry_of or found.pins.regrade_of:
            return []
        return [other for other in self.since(found) if other.pins.retry_of == found.run.id]

    def with_repeats(self, found: Found) -> list[Found]:
        """`found` among the runs that one command started, oldest first. It need not be listed yet."""
        if first := found.pins.confirms:
            head = next((other for other in self.runs_of(found.eval) if other.run.id == first), None)
            members = self.with_repeats(head) if head and not head.pins.confirms else []
        else:
            members = [found]
            if group := group_of(found.pins):
                repeats = (other for other in self.runs_of(found.eval) if group_of(other.pins) == group)
                members = list(islice(repeats, times_of(found.pins)))[::-1]
            if members and found.stands_alone:
                ids = {member.run.id for member in members}
                members += [other for other in self.since(members[0]) if other.pins.confirms in ids]
        return list(({member.run.id: member for member in members} | {found.run.id: found}).values())

    def find(self, run_id: str, revisions: Sequence[Eval] | None = None, likely: Collection[str] = ()) -> Found:
        """Among these revisions, or else in the whole project. The service needs the eval's id, so this is a search.

        It tries the newest revisions first, and before others those of the evals named in `likely`.
        """
        holders = (holder for remote in revisions or () for holder in self._holders(remote))
        unsearched, size = iter(self._search_order(likely)) if revisions is None else holders, 1.0
        while batch := list(islice(unsearched, min(int(size), DEFAULT_PARALLELISM))):
            runs = gather(lambda eval_id: self._project.runs.get(eval_id, run_id), [remote.id for remote in batch])
            for remote in batch:
                if run := runs[remote.id]:
                    return Found(self._revision_of(remote), run.model_copy(update={"eval_id": remote.id}))
            size *= 1.4
        where = f"The eval `{revisions[0].name}`" if revisions else "The project"
        raise AzevalError(f"{where} has no run `{run_id}`.", f"See `{command('run', 'list')}`.", code="not_found")

    def reread(self, found: Found) -> Found:
        return self.find(found.run.id, [found.eval])

    def _search_order(self, likely: Collection[str]) -> list[Eval]:
        rank = {
            member.remote.id: (bool(likely) and name not in likely, depth)
            for name, history in self._histories.items()
            for depth, member in enumerate(history.members)
        }
        newest_first = sorted(self._everything, key=age_order, reverse=True)
        return sorted(newest_first, key=lambda remote: rank.get(self._revision_of(remote).id, (2, 0)))

    def _holders(self, revision: Eval) -> list[Eval]:
        """The evals that the service keeps its runs in."""
        return [revision, *stand_ins_of(revision.id, self._everything)]

    def _revision_of(self, holder: Eval) -> Eval:
        wanted = holder.metadata.get(REGRADES_KEY) if STAND_IN_KEY in holder.metadata else None
        return next((remote for remote in self._evals if remote.id == wanted), holder) if wanted else holder

    def open(self, evals: Iterable[Eval]) -> None:
        """Reads the first page of their runs, side by side."""
        holders = {holder.id: (holder, remote) for remote in evals for holder in self._holders(remote)}
        if new := [eval_id for eval_id in holders if eval_id not in self._lists]:
            self._lists |= gather(lambda eval_id: _RunList(self._project, *holders[eval_id]), new)


def existing_at(revisions: Iterable[Eval], found: Found) -> list[Eval]:
    """Those that can hold a run from before this one."""
    return [remote for remote in revisions if remote.id == found.eval.id or creation_time(remote) <= found.started[0]]
