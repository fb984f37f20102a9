"""What `init --evaluator` refers to: a built-in, a name, or a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.names import known_builtins
from azeval.reconciler.authoring.publishing import evaluator_in
from azeval.reconciler.config.includes import is_file, path_from
from azeval.reconciler.kinds.evaluators.contracts import Contract, contract_of
from azeval.schemas.config import BUILTIN_PREFIX, JUDGE_PARAMETERS, Level
from azeval.schemas.errors import AzevalError
from azeval.schemas.evaluator import TEXT_SUFFIXES

_SUFFIXES = (".json", ".yaml", ".yml", *TEXT_SUFFIXES)


def default_evaluator(level: Level) -> str:
    """`task_adherence` grades only single turns."""
    return "builtin.task_adherence" if level == "turn" else "builtin.task_completion"


def is_path(reference: str, suffixes: tuple[str, ...] = _SUFFIXES) -> bool:
    return "/" in reference or "\\" in reference or reference.lower().endswith(suffixes)


def existing_file(written: str, fix: str = "Give its path from the current folder.") -> Path:
    if not is_file(path := path_from(Path.cwd(), written).resolve()):
        raise AzevalError(f"There is no file `{written}`.", fix, code="no_such_file")
    return path


def usual_file(config: ConfigFile, name: str) -> Path | None:
    return next(filter(is_file, (config.folder / "evaluators" / f"{name}{suffix}" for suffix in _SUFFIXES)), None)


def needs_judge(config: ConfigFile, reference: str) -> bool:
    """Code calls no model, so `init` does not insist on one unless its definition does."""
    contract = contract_for(config, reference)
    if contract.type != "code" or reference.startswith(BUILTIN_PREFIX):
        return True
    return not set(JUDGE_PARAMETERS).isdisjoint(contract.required_settings)


def contract_for(config: ConfigFile, reference: str) -> Contract:
    return contract_of(_definition(config, reference), None)


def _definition(config: ConfigFile, reference: str) -> Mapping[str, Any]:
    """Empty when it is not known offline."""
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
