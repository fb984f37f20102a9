"""What a kind of object must answer, and what the engine gives it to do so."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.sections import names_in
from azeval.reconciler.config.workspace import CONFIG_SECTIONS
from azeval.reconciler.core.declared import Declared, InPreview
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.parallel import DEFAULT_PARALLELISM
from azeval.reconciler.core.stamps import Stamp, new_nonce
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.decisions import Decision, Deletable, O, Observation, Observed, PlanInput, Stamped, Use
from azeval.reconciler.engine.desired import Desired
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Change, Notice, PlanOptions, State

if TYPE_CHECKING:
    from azeval.providers.foundry.project import Project
    from azeval.reconciler.rows.remote import RemoteRows

D = TypeVar("D", bound=Declared)
T = TypeVar("T")

# By kind and name. None stands for an entry that was too invalid to use.
Declarations = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Depth:
    every_version: bool = False  # do not let the top-level lists settle anything
    every_blob: bool = False  # hash stored files, rather than trust their stamps
    notices: bool = True  # read what only those need: the rules, and whether agents and deployments exist
    is_ahead: bool = False  # the config is still being parsed, so read the lists that it is likely to need
    workers: int = DEFAULT_PARALLELISM


@dataclass(frozen=True)
class ObserveContext:
    project: "Project"
    rows: "RemoteRows"
    desired: Desired
    options: PlanOptions
    depth: Depth
    _observation: Callable[[str], Observation]
    lists: Lists  # each is read once, even where a preview observes main too

    def observed(self, observation: type[O]) -> O:
        """Kinds are observed side by side, so this waits. While observing, ask only for an earlier kind."""
        found = self._observation(observation.kind)
        assert isinstance(found, observation)
        return found

    def why_spared(self, address: str, stamp: Stamp) -> str | None:
        """Why an object of ours that is not declared must be left as it is, though nothing needs it."""
        owners, options = self.desired.owners, self.options
        if doubt := owners.doubt(stamp):
            return doubt
        is_meant = options.destroy or address in options.targets or self.desired.workspace.preview
        git, workspace = owners.repository, self.desired.workspace
        if is_meant or not (git and git.lacks(stamp.checkout)):
            return None
        kind, _, name = address.partition(".")
        section = f"{kind}s"
        path = workspace.config_path if section in CONFIG_SECTIONS else workspace.settings_path
        if any(name in names_in(text, path, section) for text in git.texts_since_merge(stamp.checkout, path)):
            return None  # main took it in under another commit, and then removed it
        return (
            f"commit {stamp.commit[:12]} applied it, and is not in this checkout's history. Merge that commit "
            f"first, or delete it with `{command('apply', '--prune', '--target', address)}`"
        )


@dataclass(frozen=True)
class ApplyContext:
    project: "Project"
    rows: "RemoteRows"
    owners: Owners
    options: PlanOptions = field(default_factory=PlanOptions)
    warnings: dict[str, str] = field(default_factory=dict)  # by address
    _shared: dict[object, Any] = field(default_factory=dict)

    @property
    def owner(self) -> str:
        return self.owners.current

    def stamp(self, fingerprint: str | None, **fields: Any) -> Stamp:
        stamp = Stamp(fingerprint or "", self.owners.current, new_nonce(), **fields)
        return stamp.applied_at(self.owners.checkout).applied_from(self.owners.repository_name)

    def shared(self, make: Callable[["ApplyContext"], T]) -> T:
        """One object for all the workers of this apply."""
        found: T = self._shared.get(make) or self._shared.setdefault(make, make(self))
        return found

    def warn_of_stored(self, declared: Declared, changed_paths: Sequence[str]) -> None:
        """For declared values that the service changed in answer to our own write."""
        if changed_paths:
            self.warnings[declared.address] = (
                f"The service stored another value for {listed(changed_paths)} than the files declare. "
                "azeval remembers what it stored, and will plan no change for it."
            )


class Kind(Protocol[D]):
    """Subclass it, to get the methods that have a body."""

    name: str  # the first part of an address
    section: str  # its key in the files
    settles: bool = False  # whether its dependants must wait for `settle`
    bills: bool = False  # whether its objects cost money until they are switched off

    def read(self, document: Map, earlier: Declarations, context: ReadContext) -> Mapping[str, D | None]:
        """The entries of its section in `document`. Errors go to the context's diagnostics."""
        ...

    def observe(self, selected: Sequence[D], context: ObserveContext) -> Observation: ...

    def plan(self, declared: D, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
        """Pure. `decided` has the predicted state of what it depends on."""
        ...

    def review(self, decided: Mapping[str, Decision], inputs: PlanInput) -> Iterable[Notice]:
        """What the whole plan means for its objects that nobody declares. Pure."""
        return ()

    def switch_offs(self, inputs: PlanInput) -> Iterable[Decision]:
        """For its objects of ours that are no longer declared, and still cost money. Pure."""
        return ()

    def in_preview(
        self, declared: D, own: InPreview, on_main: Decision | None, earlier: Mapping[str, Declared]
    ) -> D | None:
        """The object as a preview has it: with `own`, or shared with main. None leaves it out. Pure."""
        return None

    def explain(self, decision: Decision, project: "Project", rows: "RemoteRows", desired: Desired) -> Decision:
        """Adds what a reviewer wants to see, and no decision depends on."""
        return decision

    def apply(self, declared: D, decision: Decision, needed: Mapping[str, State], context: ApplyContext) -> Change:
        """The change as it turned out. `needed` has the real state of what it depends on."""
        ...

    def switch_off(self, decision: Decision, context: ApplyContext) -> None:
        """In place of `apply`, for a decision that stops billing."""
        return

    def settle(self, context: ApplyContext) -> Mapping[str, State | AzevalError]:
        """Called once, after all its writes. By address, what the next process will find."""
        return {}

    def stamped(self, observed: Observed) -> Iterable[Stamped]:
        """Everybody's stamped objects, from the lists alone. Pure."""
        ...

    def claimed(self, desired: Desired, observed: Observed) -> Collection[str]:
        """The names of the stamped objects that the files still account for. Pure."""
        return {declared.remote_name for declared in desired.objects if declared.kind == self.name}

    def owned(self, observed: Observed, context: ObserveContext) -> Iterable[Deletable]:
        """What a prune may delete, in the order in which it would."""
        ...

    def uses(self, deletable: Sequence[Deletable], context: ObserveContext) -> Iterable[Use]:
        """What its objects, whoever owns them, need of `deletable`."""
        return ()

    def delete(self, name: str, part: str, context: ApplyContext) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Graph(Desired):
    """What is desired, with the kinds that can bring it about. A kind itself is given only `Desired`."""

    kinds: Sequence[Kind[Any]]  # each after those that it may depend on

    def kind(self, name: str) -> Kind[Any]:
        return next(kind for kind in self.kinds if kind.name == name)


def raced(what: str) -> AzevalError:
    return AzevalError(
        f"{what} while this apply was running; another apply or the portal is writing to the project.",
        f"Let it finish, then run `{command('plan')}`. In CI, put applies in one concurrency group.",
        code="concurrent_write",
    )


def stamp_not_kept(what: str) -> AzevalError:
    return AzevalError(
        f"The service accepted the stamp on {what} but does not return it, so azeval cannot tell what it owns.",
        "Run `azeval doctor --probe`, and report what it prints.",
        code="stamps_not_returned",
    )
