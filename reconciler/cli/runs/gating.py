"""From the flags and azeval.yaml to what a run is judged by, and from the judgement to an exit code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reconciler.cli.main import INTERRUPTED
from reconciler.cli.runs.lookup import Lookup
from reconciler.runs.comparison.gate import ALLOW
from reconciler.runs.gate_syntax import Gate, baseline_kind
from reconciler.runs.gates import COMPLETE
from reconciler.runs.gating import Gating, gating_for
from schemas.errors import AzevalError
from schemas.remote import Eval
from schemas.results import GateOutcome, Pins

BREACHED = "gate_breached"
_EXIT_CODES = {BREACHED: 2, "interrupted": INTERRUPTED}


@dataclass(frozen=True)
class GateFlags:
    fail_on: Sequence[Gate] = ()
    no_gate: bool = False
    baseline: str | None = None
    allow_missing_baseline: bool = False
    junit_file: Path | None = None

    def gating(self, lookup: Lookup, remote: Eval, pins: Pins, *, starting: bool) -> Gating:
        settings = lookup.settings_for(remote)
        kept = settings.model_copy(update={"fail_on": []}) if self.no_gate else settings
        gating = gating_for(pins, self.fail_on, kept, starting=starting)
        in_settings = kept_baseline(lookup, settings.baseline) if gating.regression_gates or not self.no_gate else None
        if self.baseline and in_settings and self.baseline != in_settings:
            lookup.session.output.say(f"--baseline takes the place of `{settings.baseline}`, which azeval.yaml names.")
        if not self.no_gate:
            _warn_if_undeclared(lookup, remote)
        return replace(
            gating,
            baseline=self.baseline or in_settings or ("previous" if gating.regression_gates else None),
            allow_missing_baseline=self.allow_missing_baseline or settings.allow_missing_baseline,
        )

    @property
    def words(self) -> list[str]:
        words = [word for gate in self.fail_on for word in ("--fail-on", gate.text)] + ["--no-gate"] * self.no_gate
        words += ["--junit", str(self.junit_file)] if self.junit_file else []
        return words + (["--baseline", self.baseline] if self.baseline else []) + [ALLOW] * self.allow_missing_baseline


def _warn_if_undeclared(lookup: Lookup, remote: Eval) -> None:
    """After a rename that was not applied, its gates stand under the new name."""
    gated = any(section.fail_on for section in lookup.session.settings.evals.values())
    if gated and lookup.declared and (name := lookup.name_of(remote)) not in lookup.declared:
        text = f"`{name}` is not declared, so no gate in azeval.yaml applies. If it was renamed, apply that first."
        lookup.session.output.warn(text)


def kept_baseline(lookup: Lookup, name: str | None) -> str | None:
    """A file that azeval.yaml names is relative to it."""
    if name and baseline_kind(name) == "file":
        path = lookup.session.workspace.settings_path.parent / name
        return str(path.relative_to(Path.cwd()) if path.suffix and path.is_relative_to(Path.cwd()) else path)
    return name


def gate_error(gates: Sequence[GateOutcome]) -> AzevalError | None:
    """Not knowing outranks a breach. Scripts written for azd look for a breach's first words."""
    faults = ". ".join(f"{item.gate}: {item.detail}" for item in gates if item.status in ("breached", "unjudged"))
    if unjudged := {item.gate for item in gates if item.status == "unjudged"}:
        fix = f"Where the baseline is at fault, name another, or pass {ALLOW}."
        fix = "Start the repeats again." if unjudged == {COMPLETE} else fix
        return AzevalError(f"The gate could not be judged. {faults}.", fix, code="gate_unjudged")
    return AzevalError(f"evaluation quality gate not met. {faults}.", code=BREACHED) if faults else None


def exit_code(error: AzevalError | None) -> int:
    return _EXIT_CODES.get(error.code, 1) if error else 0
