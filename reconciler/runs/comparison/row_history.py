"""When each broken row stopped passing."""

from collections.abc import Iterable, Sequence

from azeval.reconciler.runs.comparison.comparability import match_evaluators, pin_changes
from azeval.reconciler.runs.comparison.pairing import pair
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.schemas.comparison import BuildName, FailingRow


def with_history(broken: Sequence[FailingRow], candidate: RunData, builds: Iterable[RunData]) -> list[FailingRow]:
    """`builds` are those before the candidate, red ones too, newest first. Only as many are read as it takes."""
    failing_since = dict.fromkeys(range(len(broken)), candidate)
    told = list(broken)
    for build in builds if broken else ():
        labels = match_evaluators(build.graders, candidate.graders)
        before = {row.label: row.baseline for row in pair([build], candidate).shared}
        for index, first in list(failing_since.items()):
            row = broken[index]
            if row.row not in before or row.evaluator not in labels:
                continue
            if not any(attempt.result(labels[row.evaluator]).status == "passed" for attempt in before[row.row]):
                failing_since[index] = build
                continue
            del failing_since[index]
            changed = pin_changes(build.pins, first.pins) if build.pins and first.pins else []
            told[index] = row.model_copy(
                update={"last_passed": _name(build), "first_failed": _name(first), "changed": changed}
            )
        if not failing_since:
            break
    return told


def _name(build: RunData) -> BuildName:
    commit = build.pins.commit if build.pins else None
    return BuildName(run_id=build.about.run_ids[0], commit=commit, created_at=build.about.created_at)
