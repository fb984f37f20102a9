"""What `monitor status` prints."""

from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from azeval.schemas.results import Figures, GateOutcome, GateVerdict, Groups, Result, Row, verdict_of, worst_verdict

MonitorState = Literal["grading", "off", "not_applied", "stopped", "waiting", "silent", "stuck", "failing"]


class Health(Result):
    state: MonitorState
    detail: str
    fix: str | None = Field(default=None, description="The likely cause, and what to do about it.")


class RunCounts(Result):
    completed: int = 0
    failed: int = Field(default=0, description="Failed or cancelled.")
    no_traces: int = Field(default=0, description="Failed only because they found no trace to grade.")
    running: int = 0


class FailedRow(Result):
    run_id: str
    row: Row


class RevisionResults(Result):
    """The runs on one revision of the eval, judged together. Other revisions have other criteria."""

    eval_id: str
    revision: int | None
    run_ids: list[str] = Field(description="Newest first.")
    figures: Figures
    groups: Groups | None = None
    gates: list[GateOutcome]
    failures: list[FailedRow] = Field(description="A few, from the newest runs.")
    agent_versions: list[str] = Field(description="As the rows name them.")
    judge_tokens: int | None = Field(description="Null unless every run reports them.")
    target_tokens: int | None


class MonitorStatus(Result):
    name: str
    eval: str
    watches: Literal["dataset", "traces", "responses"]
    rule_id: str | None
    health: Health
    last_run_at: datetime | None = Field(description="Within the window.")
    next_run_at: datetime | None
    runs: RunCounts
    results: list[RevisionResults] = Field(description="The revision with the newest run first.")
    notes: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gate(self) -> GateVerdict:
        """A monitor that should be grading and is not has no verdict, whatever it graded earlier."""
        if self.health.state == "off":
            return "none"
        return verdict_of(self.gates) if self.health.state == "grading" else "unjudged"

    @property
    def gates(self) -> list[GateOutcome]:
        return [gate for each in self.results for gate in each.gates]


class StatusReport(Result):
    format_version: Literal[1] = 1
    since: datetime
    until: datetime
    monitors: list[MonitorStatus]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gate(self) -> GateVerdict:
        if all(monitor.health.state == "off" for monitor in self.monitors):
            return "unjudged"
        return worst_verdict([monitor.gate for monitor in self.monitors])
