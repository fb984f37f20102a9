"""Evals cannot be edited, so each declared eval has a history of revisions on the service."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.owners import Owners, deciding_stamp
from azeval.reconciler.core.stamps import CLOCK_SKEW_SECONDS, Stamp
from azeval.reconciler.core.stored import comparable
from azeval.schemas.remote import Criterion, Eval, age_order

NAME_KEY, AGENT_KEY, DESCRIPTION_KEY = "azd_eval", "azd_agent", "azd_description"
_LONGEST_NAME_MARK = 100
REGRADES_KEY = "azeval_regrades"  # the id of the revision whose criteria such an eval copies


@dataclass(frozen=True)
class Revision:
    remote: Eval
    stamp: Stamp

    @property
    def number(self) -> int:
        return self.stamp.revision_number

    @property
    def name(self) -> str:
        """The name that was applied, which a rename in the portal leaves alone."""
        return unquote(self.stamp.mark("name")) or self.remote.metadata.get(NAME_KEY) or self.remote.name

    @property
    def is_as_we_made_it(self) -> bool:
        """Criteria cannot be edited, so they are ours if the eval is as old as its stamp. A copy is younger."""
        made, created = self.stamp.made_at, self.remote.created_at
        return bool(made and created and abs((created - made).total_seconds()) <= CLOCK_SKEW_SECONDS)

    @cached_property
    def criteria(self) -> list[Criterion]:
        """As stored, without the parameters and mappings that the service added."""
        added = self.stamp.mark("added").split(",")

        def ours(label: str, values: Mapping[str, Any]) -> dict[str, Any]:
            return {
                key: value
                for key, value in values.items()
                if value is not None and not (added[0] and addition_token(label, key) in added)
            }

        return [
            item.model_copy(
                update={
                    "initialization_parameters": ours(item.name, item.initialization_parameters),
                    "data_mapping": ours(item.name, {k: v for k, v in item.data_mapping.items() if "{{" in str(v)}),
                }
            )
            for item in self.remote.testing_criteria
        ]

    @cached_property
    def pins(self) -> dict[str, str | None]:
        """Each criterion's evaluator version. For one that is not pinned, the version that was newest when stamped."""
        recorded = dict(enumerate(self.stamp.pins.split(",")))
        reformatted = bool(self.stamp.mark("pins"))
        return {
            criterion.name: (None if reformatted else criterion.pin) or recorded.get(index) or None
            for index, criterion in enumerate(self.remote.testing_criteria)
        }

    @property
    def age(self) -> tuple[object, ...]:
        """Oldest first. The service counts whole seconds, so the writers' own clocks come before the random id."""
        created_at, eval_id = age_order(self.remote)
        return created_at, self.stamp.mark("made"), eval_id

    @property
    def unpinned(self) -> bool:
        return any(criterion.evaluator_name and not criterion.pin for criterion in self.remote.testing_criteria)


@dataclass(frozen=True)
class RevisionHistory:
    members: tuple[Revision, ...]  # newest revision first; the oldest first among equals

    @property
    def head(self) -> Revision:
        return self.members[0]

    @property
    def name(self) -> str:
        return self.head.name

    @property
    def stamp(self) -> Stamp:
        """The one that says whose it is."""
        return deciding_stamp(member.stamp for member in reversed(self.members))

    @cached_property
    def revisions(self) -> list[Revision]:
        """Newest first, without duplicates."""
        return list({member.number: member for member in reversed(self.members)}.values())[::-1]

    @property
    def duplicates(self) -> list[Revision]:
        """Evals that a race or a lagging list made with the current revision's number."""
        return [member for member in self.members[1:] if member.number == self.head.number]

    @property
    def exact_duplicates(self) -> list[Revision]:
        """Without any that somebody copied and then edited."""
        head = _as_data(self.head)
        return [member for member in self.duplicates if comparable(_as_data(member)) == comparable(head)]


def _as_data(revision: Revision) -> list[Any]:
    criteria = [
        [item.name, item.evaluator_name, item.pin, item.initialization_parameters, item.data_mapping]
        for item in revision.criteria
    ]
    return [revision.remote.name, criteria]


def name_mark(name: str) -> str:
    """The service may tidy the spaces in a name, and the history is found by it."""
    encoded = quote(name, safe="").replace(".", "%2E")
    return encoded if name != " ".join(name.split()) and len(encoded) <= _LONGEST_NAME_MARK else ""


def addition_token(label: str, key: str) -> str:
    return digest([label, key])[:6]


def _history_of(members: Iterable[Revision]) -> RevisionHistory:
    return RevisionHistory(tuple(sorted(members, key=lambda member: (-member.number, member.age))))


def find_histories(evals: Iterable[Eval], owners: Owners) -> dict[str, RevisionHistory]:
    """Our revision histories by their current name. Those that a race gave one name are read as one."""
    by_id: dict[str, list[Revision]] = defaultdict(list)
    for remote in evals:
        if (stamp := eval_stamp(remote)) and stamp.owner in owners.names:
            by_id[stamp.line].append(Revision(remote, stamp))
    by_name: dict[str, list[Revision]] = defaultdict(list)
    for history in map(_history_of, by_id.values()):
        if owners.owns(history.stamp):
            by_name[history.name] += history.members
    return {name: _history_of(members) for name, members in by_name.items()}


def eval_stamp(remote: Eval) -> Stamp | None:
    stamp = Stamp.read(remote.metadata)
    return stamp if stamp.fingerprint and stamp.owner and stamp.line and stamp.revision_number else None
