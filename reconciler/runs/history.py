"""Finds an eval by name or id, and its runs across all of its revisions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from providers.foundry.project import Project
from reconciler.core.parallel import gather
from reconciler.core.stamps import Stamp
from reconciler.core.suggestions import command
from reconciler.core.wording import did_you_mean, listed
from reconciler.kinds.evals.revisions import RevisionHistory, eval_stamp, find_histories, read_evals
from reconciler.runs.pins import NONCE_KEY, facts_of, read_pins
from schemas.errors import AzevalError
from schemas.remote import Eval, Run
from schemas.results import Pins


@dataclass(frozen=True)
class Found:
    """A run, and the revision that it belongs to."""

    eval: Eval
    run: Run

    @cached_property
    def pins(self) -> Pins:
        return read_pins(self.run, self.eval)

    def started_from(self, origin: str) -> bool:
        return facts_of(self.run).get("origin") == origin


class Catalog:
    """The project's evals, listed once."""

    def __init__(self, project: Project, owners: Collection[str]) -> None:
        self._project, self._owners = project, owners

    @cached_property
    def _evals(self) -> list[Eval]:
        return read_evals(self._project)

    @cached_property
    def _lines(self) -> dict[str, RevisionHistory]:
        return find_histories(self._evals, self._owners)

    def revisions(self, wanted: str, *, declared: bool = False) -> list[Eval]:
        """Newest first: our line of this name, else the only such eval of anyone's, else the eval with this id."""
        if line := self._lines.get(wanted):
            return [member.remote for member in line.members]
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
        if remote := next((item for item in self._evals if item.id == wanted), None) or self._unlisted(wanted):
            return [remote]
        fix = did_you_mean(wanted, [item.name for item in self._evals], f"See `{command('list')}`.")
        raise AzevalError(f"The project has no eval with the name or id `{wanted}`.", fix, code="not_found")

    def name_of(self, remote: Eval) -> str | None:
        """The current name of our line that holds this eval."""
        lines = self._lines.items()
        return next((name for name, line in lines if any(item.remote.id == remote.id for item in line.members)), None)

    def history(self, revisions: Sequence[Eval]) -> list[Found]:
        """Newest first. Inline rows are left out; `find` has them."""
        runs = gather(self._project.runs.with_metadata, [remote.id for remote in revisions])
        found = [Found(remote, run) for remote in reversed(revisions) for run in runs[remote.id]]
        return sorted(found, key=_started)[::-1]

    def find(self, run_id: str, revisions: Sequence[Eval] | None = None) -> Found:
        """Among these revisions, or else in the whole project, starting with our own evals."""
        if revisions is None:
            ours = {item.id for item in self._evals if Stamp.read(item.metadata).owner in self._owners}
            groups = [[item for item in self._evals if (item.id in ours) is wanted] for wanted in (True, False)]
        else:
            groups = [list(revisions[:1]), list(revisions[1:])]
        for group in groups:
            runs = gather(lambda eval_id: self._project.runs.get(eval_id, run_id), [remote.id for remote in group])
            for remote in group:
                if run := runs[remote.id]:
                    return Found(remote, run)
        where = f"The eval `{revisions[0].name}`" if revisions else "The project"
        raise AzevalError(f"{where} has no run `{run_id}`.", f"See `{command('run', 'list')}`.", code="not_found")

    def _unlisted(self, eval_id: str) -> Eval | None:
        return self._project.evals.get(eval_id) if eval_id.startswith("eval_") else None


def _started(found: Found) -> tuple[float, str]:
    created = found.run.created_at
    return created.timestamp() if created else 0, found.run.metadata.get(NONCE_KEY, "").partition("-")[0]
