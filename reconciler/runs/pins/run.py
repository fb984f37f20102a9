"""A run in the project, and the build that it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from azeval.reconciler.core.lenient_json import as_map, error_text
from azeval.reconciler.core.stamps import new_nonce
from azeval.reconciler.runs.pins.metadata import NONCE_KEY, Origin, facts_of, read_pins
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run
from azeval.schemas.results import Pins

StartTime = tuple[float, str]


@dataclass(frozen=True)
class Found:
    """A run, and the revision that it belongs to."""

    eval: Eval
    run: Run

    @cached_property
    def pins(self) -> Pins:
        return read_pins(self.run, self.eval)

    @property
    def eval_id(self) -> str:
        """Where the service keeps it: the revision or, if another agent stood in for its target, a companion eval."""
        return self.run.eval_id or self.eval.id

    @property
    def origin(self) -> Origin:
        facts = facts_of(self.run)
        return Origin(facts.get("origin", ""), facts.get("job", ""))

    @property
    def started(self) -> StartTime:
        return start_time(self.run)

    @property
    def completed(self) -> bool:
        return self.run.state == "completed"

    @property
    def by_monitor(self) -> bool:
        """Started by a rule or a schedule, and not by a person or a build."""
        return (
            self.run.metadata.get("trigger_type", "oneoff") not in ("oneoff", "")
            or self.run.id.startswith("continuousevalrun_")
            or " - Scheduled Run [" in (self.run.name or "")
            or bool(as_map((self.run.model_extra or {}).get("properties")).get("evaluation_rule_id"))
        )

    @property
    def stands_alone(self) -> bool:
        """Whether it can be meant by `latest`, a label or no id at all."""
        return not (self.by_monitor or self.pins.retry_of or self.pins.confirms)

    @property
    def is_gated_build(self) -> bool:
        """Whether it was started on its own with gates, and so is green or red."""
        return self.stands_alone and not self.pins.side_by_side and bool(self.pins.rules and self.pins.rules.has_gates)

    @property
    def build_key(self) -> str:
        """The same for all the repeats of a run."""
        return group_of(self.pins) or self.run.id


@dataclass(frozen=True)
class Build:
    """What one command graded: a run, with its repeats and the runs that confirmed it."""

    name: str  # of its eval, in these files
    pins: Pins
    revision: Eval | None  # None for an exported file, which may be compared with no project at all
    runs: Sequence[Found] = ()  # oldest first, and none before it has started
    exported_id: str | None = None

    @property
    def first(self) -> Found | None:
        return self.runs[0] if self.runs else None

    @property
    def run_ids(self) -> list[str]:
        return [self.exported_id] if self.exported_id else [found.run.id for found in self.runs]


def start_time(run: Run) -> StartTime:
    """The service counts seconds, and our nonce starts with the millisecond."""
    return run.created_at.timestamp() if run.created_at else 0, run.metadata.get(NONCE_KEY, "").partition("-")[0]


def repeat_pins(times: int) -> list[str | None]:
    """`GROUP:NUMBER/TIMES` for each run, or nothing for a run on its own."""
    group = new_nonce()
    return [f"{group}:{number}/{times}" for number in range(1, times + 1)] if times > 1 else [None]


def group_of(pins: Pins) -> str | None:
    return pins.repeat and pins.repeat.partition(":")[0]


def position_of(pins: Pins) -> str:
    """As in `2 of 3`; empty for a run on its own."""
    return (pins.repeat or "").partition(":")[2].replace("/", " of ")


def times_of(pins: Pins) -> int:
    times = (pins.repeat or "").rpartition("/")[2]
    return int(times) if times.isdecimal() and len(times) < 5 else 1


def creation_time(remote: Eval) -> float:
    return remote.created_at.timestamp() if remote.created_at else 0


def failure_of(found: Found, subject: str) -> AzevalError:
    """For a run that finished and did not complete."""
    what, reason = "failed" if found.run.state == "failed" else "was cancelled", error_text(found.run.error)
    return AzevalError(f"{subject} {what}" + (f": {reason}" if reason else "."), code=f"run_{found.run.state}")
