"""What `init --evaluator` refers to: a built-in, a name, or a file."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.names import known_builtins
from azeval.reconciler.authoring.publishing import evaluator_in
from azeval.reconciler.config.includes import is_file, path_from
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.kinds.evaluators.contracts import Contract, contract_of
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS
from azeval.reconciler.kinds.evaluators.shipped.expectations import COLUMNS
from azeval.reconciler.rows.missing_columns import suggested_settings
from azeval.reconciler.rows.summary import RowFile, scan_rows
from azeval.schemas.config import BUILTIN_PREFIX, JUDGE_PARAMETERS, Level
from azeval.schemas.errors import AzevalError
from azeval.schemas.evaluator import TEXT_SUFFIXES

_SUFFIXES = (".json", ".yaml", ".yml", *TEXT_SUFFIXES)


def default_evaluator(level: Level) -> str:
    """`task_adherence` grades only single turns."""
    return "builtin.task_adherence" if level == "turn" else "builtin.task_completion"


def expectation_columns(rows: RowFile) -> dict[str, str]:
    """The header of each that the rows have, such as `Must contain` for `must_contain`."""
    names = {re.sub(r"[\s-]+", "_", header.lower()): header for header in rows.summary.ordered_columns}
    return {name: names[name] for name in COLUMNS if name in names}


def evaluators_without_a_judge(dataset: str) -> list[str]:
    """Those that the columns of a file allow. An error in the file is reported later, when it is fitted."""
    with suppress(FileError):
        rows = scan_rows(existing_file(dataset))
        if expectation_columns(rows):
            return [EXPECTATIONS]
        has_truth = column_for("ground_truth", rows.summary.columns) in rows.summary.columns
        if has_truth or suggested_settings(["ground_truth"], rows).get("columns"):
            return ["builtin.f1_score"]
    return []


def is_path(reference: str, suffixes: tuple[str, ...] = _SUFFIXES) -> bool:
    return "/" in reference or "\\" in reference or reference.lower().endswith(suffixes)


def existing_file(written: str, fix: str = "Give its path from the current folder.") -> Path:
    if not is_file(path := path_from(Path.cwd(), written).resolve()):
        raise AzevalError(f"There is no file `{written}`.", fix, code="no_such_file")
    return path


def usual_file(config: ConfigFile, name: str) -> Path | None:
    return next(filter(is_file, (config.folder / "evaluators" / f"{name}{suffix}" for suffix in _SUFFIXES)), None)


def needs_judge(config: ConfigFile, reference: str) -> bool:
    """Code and some built-ins call no model, so `init` does not insist on one unless their definition does."""
    contract = contract_for(config, reference)
    is_known_builtin = reference.startswith(BUILTIN_PREFIX) and contract.type
    if contract.type != "code" and not is_known_builtin:
        return True
    return not set(JUDGE_PARAMETERS).isdisjoint(contract.required_settings)


def contract_for(config: ConfigFile, reference: str) -> Contract:
    return contract_of(_definition(config, reference), None)


def _definition(config: ConfigFile, reference: str) -> Mapping[str, Any]:
    """Empty when it is not known offline."""
    if reference == EXPECTATIONS:
        return {"type": "code"}
    if reference.startswith(BUILTIN_PREFIX):
        return known_builtins().get(reference, {})
    if is_path(reference):
        return evaluator_in(existing_file(reference), reference).definition or {}
    entry = config.entry("evaluators", reference)
    if path := config.file_of(entry) if entry else usual_file(config, reference):
        try:
            return evaluator_in(path, reference).definition or {}
        except AzevalError:  # reported with the config's other errors, once it is written
            return {}
    inline = entry.get("definition", entry) if entry else None
    return inline if isinstance(inline, dict) else {}
