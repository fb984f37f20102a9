"""The kinds that azeval manages."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from reconciler.config.context import ReadContext
from reconciler.config.deploy_hooks import warn_of_two_deployers
from reconciler.config.sections import read_config, read_section
from reconciler.config.workspace import Workspace
from reconciler.core.declared import Declared
from reconciler.core.diagnostics import Diagnostics
from reconciler.engine.desired import Desired
from reconciler.kinds.datasets.config import DesiredDataset, read_dataset
from reconciler.kinds.evals.config import read_eval
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evaluators.config import DesiredEvaluator, read_evaluator
from schemas.errors import AzevalError
from schemas.settings import Settings


def declare(workspace: Workspace, settings: Settings, objects: Iterable[Declared]) -> Desired:
    """For objects that are in no file yet."""
    found = list(objects)
    datasets = {item.name: item for item in found if isinstance(item, DesiredDataset)}
    evaluators = {item.name: item for item in found if isinstance(item, DesiredEvaluator)}
    evals = {item.name: item for item in found if isinstance(item, DesiredEval)}
    return Desired(workspace, settings, workspace.owner(settings), datasets, evaluators, evals)


D = TypeVar("D", bound=Declared)


def load_desired(workspace: Workspace, check: Callable[..., None] | None = None) -> Desired:
    """Raises `ConfigError` with every fault. It touches no network."""
    if not workspace.config_path.is_file():
        fix = "Run `azeval init` to write one, or point to yours with --path."
        raise AzevalError(f"There is no {workspace.shown(workspace.config_path)}.", fix, code="no_config")
    diagnostics = Diagnostics(workspace.root)
    settings, settings_at = workspace.read_settings(diagnostics)
    context = ReadContext(workspace, diagnostics, settings, settings_at)
    document = read_config(workspace, diagnostics)
    datasets = read_section(document, "datasets", lambda entry: read_dataset(entry, context), diagnostics)
    evaluators = read_section(document, "evaluators", lambda entry: read_evaluator(entry, context), diagnostics)
    evals = read_section(document, "evals", lambda entry: read_eval(entry, datasets, evaluators, context), diagnostics)
    if document:
        context.check_dataset_settings()
    if document and check:
        check(settings, settings_at, evals, diagnostics)
    _warn_of_twins(_sound(evals), diagnostics)
    warn_of_two_deployers(workspace, diagnostics)
    for catalog in (datasets, evaluators):
        _warn_of_case_clashes(_sound(catalog), diagnostics)
    warnings = tuple(diagnostics.conclude())
    return Desired(
        workspace=workspace,
        settings=settings,
        owner=workspace.owner(settings),
        datasets=_sound(datasets),
        evaluators=_with_levels_in_use(_sound(evaluators), _sound(evals)),
        evals=_sound(evals),
        warnings=warnings,
        blank=not document,
    )


def _sound(catalog: Mapping[str, D | None]) -> dict[str, D]:
    return {name: declared for name, declared in catalog.items() if declared}


def _warn_of_twins(evals: Mapping[str, DesiredEval], diagnostics: Diagnostics) -> None:
    seen: dict[tuple[object, ...], str] = {}
    for item in evals.values():
        substance = (
            item.fingerprint,
            item.dataset,
            item.max_samples,
            repr((item.source, item.target, item.simulation)),
        )
        if (twin := seen.setdefault(substance, item.name)) != item.name and not item.id:
            message = f"`{item.name}` differs from `{twin}` only in name, so running both pays twice."
            diagnostics.warning(item.entry.at("name"), message, "Remove one, unless you want two run histories.")


def _warn_of_case_clashes(catalog: Mapping[str, Declared], diagnostics: Diagnostics) -> None:
    seen: dict[str, str] = {}
    for name, item in catalog.items():
        if (other := seen.setdefault(name.casefold(), name)) != name:
            message = f"`{name}` and `{other}` differ only in case, so the service may take them for one {item.kind}."
            diagnostics.warning(item.entry.at("name"), message, "Rename one.")


def _with_levels_in_use(
    evaluators: dict[str, DesiredEvaluator], evals: Mapping[str, DesiredEval]
) -> dict[str, DesiredEvaluator]:
    """The service's default level is `turn`, and it silently skips such an evaluator in a conversation eval."""
    used = {
        criterion.evaluator for item in evals.values() if item.level == "conversation" for criterion in item.criteria
    }
    levels = {"rubric": ["turn", "conversation"], "prompt": ["conversation"]}
    for name in used & evaluators.keys():
        evaluator = evaluators[name]
        if supported := levels.get((evaluator.definition or {}).get("type", "")):
            evaluators[name] = replace(
                evaluator, catalog={"supported_evaluation_levels": supported, **evaluator.catalog}
            )
    return evaluators
