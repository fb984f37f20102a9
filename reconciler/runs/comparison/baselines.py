"""Finds the runs that a name stands for: an id, `latest`, `previous`, a label, or an exported file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from reconciler.core import limits
from reconciler.core.diagnostics import FileError
from reconciler.core.suggestions import command
from reconciler.core.versioned_json import read_versioned
from reconciler.runs.comparison.repeats import group_of
from reconciler.runs.history import Found
from schemas.errors import AzevalError
from schemas.results import FORMAT_VERSION, Pins, RunExport

_LARGEST_EXPORT = 1024 * limits.MIB


def with_repeats(found: Found, history: Sequence[Found]) -> list[Found]:
    """Oldest first. `found` itself need not be listed yet."""
    if not (group := group_of(found.pins)):
        return [found]
    members = {item.run.id: item for item in reversed(history) if group_of(item.pins) == group}
    return list((members | {found.run.id: found}).values())


class Candidate(NamedTuple):
    """What decides which run is its baseline."""

    run_ids: Sequence[str] = ()  # none before it has started
    pins: Pins | None = None


def pick(name: str, history: Sequence[Found], candidate: Candidate) -> Found | None:
    """The newest completed run that fits, among those before the candidate. `history` is newest first.

    A label may also name a later run when no earlier one has it. A sample, or another dataset, would leave
    most of a whole run's rows unchecked, so it is the last resort.
    """
    locations = [index for index, item in enumerate(history) if item.run.id in candidate.run_ids]
    others = [item for item in history if item.run.id not in candidate.run_ids]
    earlier = history[locations[-1] + 1 :] if locations and name != "latest" else others
    key, _, value = (part.strip() for part in name.partition("="))
    choices = [item for item in (*earlier, *others) if item.pins.labels.get(key) == value] if "=" in name else earlier
    if (pins := candidate.pins) is not None:
        choices = sorted(
            choices,
            key=lambda item: (
                item.pins.dataset != pins.dataset,
                bool(item.pins.sampled_from) and not pins.sampled_from,
            ),
        )
    return next((item for item in choices if item.run.state == "completed"), None)


def read_export(path: Path) -> RunExport:
    how = f"Write one with `{command('run', 'output', 'export', '--format', 'json')}`."
    try:
        document = read_versioned(path, _LARGEST_EXPORT, kind="results", newest=FORMAT_VERSION, code="invalid_export")
        return RunExport.model_validate(document)
    except FileError as fault:
        raise AzevalError(f"{path}: {fault.message}", how, code="invalid_export") from fault
    except (ValidationError, ValueError, RecursionError) as error:
        raise AzevalError(f"{path} is not an exported run, or it is damaged.", how, code="invalid_export") from error
