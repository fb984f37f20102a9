"""Accepts a red build, by writing what it broke into azeval.yaml."""

import os
from collections.abc import Iterable
from dataclasses import replace

from azeval.reconciler.api.runs import RunName, find_whole_run
from azeval.reconciler.api.session import Session
from azeval.reconciler.authoring.config_file import EditedFiles
from azeval.reconciler.core.wording import listed
from azeval.reconciler.runs.gates.acceptance import acceptance_for
from azeval.reconciler.runs.gates.candidate import Baseline, Candidate
from azeval.reconciler.runs.gates.rules import GateFlags, Gating
from azeval.reconciler.runs.gates.verdict import COMPLETE, Judge, gate_error
from azeval.reconciler.runs.history.baselines import check_completed
from azeval.reconciler.runs.history.evidence import candidate_of
from azeval.reconciler.runs.history.green import baseline_of
from azeval.reconciler.runs.start.tracking import track
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import GateOutcome, verdict_of
from azeval.schemas.run_documents import AcceptedRun
from azeval.schemas.run_settings import Acceptance


def accept_build(session: Session, name: RunName, flags: GateFlags, reason: str) -> AcceptedRun:
    """The entry names no more than the gates that the build was started with need. Nothing is sent to the project."""
    if reason.strip() == "TEXT":  # as pasted from a verdict
        raise AzevalError("The entry needs a reason.", "Replace TEXT with why the change is meant.", code="usage")
    found, history = find_whole_run(session, name, gated=True), session.history
    check_completed(found.run)
    item = track(history, found, flags, as_started=True)
    if item.eval_name not in history.declared:
        raise AzevalError(f"These files declare no eval `{item.eval_name}`.", "Accept it in its own.", code="no_eval")
    if any(entry.run in item.build.run_ids for entry in item.gating.rules.accepted):
        fix = "Commit azeval.yaml. To write the entry again, remove it first."
        raise AzevalError(f"{found.run.id} is already accepted.", fix, code="nothing_to_accept")
    gating, baseline = baseline_of(history, item.gating, item.build)
    candidate = candidate_of(history, found, item.build, gating)
    before = Judge(candidate, gating, baseline)
    if (error := gate_error(before.outcomes)) is None:
        why = "passed its gates" if gating.binds else "has no gate"
        raise AzevalError(f"{found.run.id} {why}, so there is nothing to accept.", code="nothing_to_accept")
    if any(not finding.is_final for finding in before.findings.values()) and before.ask:
        raise error
    entry = acceptance_for(before, gating, baseline, " ".join(reason.split()))
    after = _outcomes_with(entry, candidate, gating, baseline)
    if COMPLETE in _failed(after) or _failed(after) >= _failed(before.outcomes):
        gates = listed(sorted(_failed(after)))
        fix = "An entry excuses rows and levels. It cannot excuse missing results, or a limit: change that in the gate."
        raise AzevalError(f"No entry would make {gates} hold for {found.run.id}.", fix, code="nothing_to_accept")
    files, path = EditedFiles(), session.workspace.settings_path
    written = entry.model_dump(exclude_defaults=True) | {"reason": entry.reason.replace("${", "$${")}
    files[path].append(("evals", item.eval_name, "accepted"), written)
    files.save()
    shown = os.path.relpath(path, session.workspace.root)
    return AcceptedRun(file=shown, eval=item.eval_name, entry=entry, gates=after, gate=verdict_of(after))


def _outcomes_with(
    entry: Acceptance, candidate: Candidate, gating: Gating, baseline: Baseline | None
) -> list[GateOutcome]:
    """A build that was certain to be red ran no more than it had to, so it is judged on the runs that it has."""
    gating = gating.with_rules(accepted=[*gating.rules.accepted, entry])
    judge = Judge(candidate, gating, baseline)
    if not all(finding.is_final for finding in judge.findings.values()):
        judge = Judge(replace(candidate, can_run_again=False), gating, baseline)
    return judge.outcomes


def _failed(outcomes: Iterable[GateOutcome]) -> set[str]:
    return {outcome.gate for outcome in outcomes if outcome.fails_the_command}
