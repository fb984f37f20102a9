"""Reads a workspace into the desired graph, reporting every fault in one pass."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from reconciler.config.dataset_entries import read_dataset
from reconciler.config.desired import Declared, Desired, DesiredEval, DesiredEvaluator
from reconciler.config.documents import load_document
from reconciler.config.eval_entries import read_eval
from reconciler.config.evaluator_entries import read_evaluator
from reconciler.config.includes import REF, Includes
from reconciler.config.places import Fault, Map, Place, Report, Seq
from reconciler.config.reading import Reading
from reconciler.config.settings_checks import check_settings
from reconciler.config.wiring import warn_of_two_deployers
from reconciler.config.workspace import CATALOGS, CONFIG_NAME, Workspace, declarations_of
from reconciler.suggestions import command
from reconciler.wording import did_you_mean, listed
from schemas.errors import AzevalError

D = TypeVar("D", bound=Declared)

_OLDER_FORMAT_KEYS = frozenset(("agent", "options", "dataset", "dataset_reference", "dataset_file", "trace_days"))


def load_desired(workspace: Workspace) -> Desired:
    """Raises `ConfigError` with every fault. It touches no network."""
    if not workspace.config_path.is_file():
        fix = "Run `azeval init` to write one, or point to yours with --path."
        raise AzevalError(f"There is no {workspace.shown(workspace.config_path)}.", fix, code="no_config")
    report = Report(workspace.root)
    reading = Reading(workspace, report)
    settings, settings_at = workspace.read_settings(report)
    document = _document(workspace, report)
    datasets = _catalog(document, "datasets", lambda entry: read_dataset(entry, reading), report)
    evaluators = _catalog(document, "evaluators", lambda entry: read_evaluator(entry, reading), report)
    evals = _catalog(document, "evals", lambda entry: read_eval(entry, datasets, evaluators, reading), report)
    if document:
        check_settings(settings, settings_at, evals, report)
    _warn_of_twins(_sound(evals), report)
    warn_of_two_deployers(workspace, report)
    for catalog in (datasets, evaluators):
        _warn_of_case_clashes(_sound(catalog), report)
    warnings = tuple(report.conclude())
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


def is_older_format(document: Map) -> bool:
    """Whether this is the eval.yaml of `azd ai agent eval`: one eval, at the top level."""
    return "evals" not in document and "datasets" not in document and bool(_OLDER_FORMAT_KEYS & document.keys())


def _document(workspace: Workspace, report: Report) -> Map:
    empty = Map(Place(workspace.config_path))
    inline = declarations_of(workspace.service) if workspace.service else empty
    try:
        document = inline if inline.keys() - {REF} else load_document(workspace.config_path, report)
        if document is None:
            return empty
        if not isinstance(document, Map):
            raise Fault(Place(workspace.config_path, 1), "The file does not hold a map.", f"Use {listed(CATALOGS)}.")
        if is_older_format(document):
            message = "This is the older eval.yaml format, of the removed `azd ai agent eval` command."
            raise Fault(document.place, message, f"Run `{command('migrate')}` to convert it to {CONFIG_NAME}.")
        resolved: Map = Includes(workspace.variables, report).resolve(document)
    except Fault as fault:
        report.fault(fault)
        return empty
    for key in resolved.keys() - {*CATALOGS, REF}:
        report.error(
            resolved.at(key),
            f"`{key}` is not a key here.",
            did_you_mean(key, CATALOGS, f"Use {listed(CATALOGS, 'or')}."),
        )
    return resolved


def _catalog(document: Map, key: str, read: Callable[[Map], D | None], report: Report) -> dict[str, D | None]:
    """Each declared name, with None where the entry was too faulty to use."""
    entries = document.get(key)
    if not isinstance(entries, Seq):
        if entries is not None:
            report.error(document.at(key), f"`{key}` must be a list.", "Start each entry with `- name: NAME`.")
        return {}
    found: dict[str, D | None] = {}
    first_at: dict[str, Place] = {}
    for entry, place in zip(entries, entries.places, strict=True):
        if not isinstance(entry, Map):
            name = entry if isinstance(entry, str) else "NAME"
            report.error(place, f"Each entry of `{key}` must be a map.", f"Write `- name: {name}`.")
            found.setdefault(name, None)
            continue
        written, name_at = str(entry.get("name")), entry.at("name")
        declared = read(entry)
        name = declared.name if declared else written
        if declared and name in first_at:
            report.error(name_at, f"`{name}` is already declared, at {report.cite(first_at[name])}.", "Rename one.")
        found.setdefault(name, declared)
        first_at.setdefault(name, name_at)
    return found


def _sound(catalog: Mapping[str, D | None]) -> dict[str, D]:
    return {name: declared for name, declared in catalog.items() if declared}


def _warn_of_twins(evals: Mapping[str, DesiredEval], report: Report) -> None:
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
            report.warning(item.entry.at("name"), message, "Remove one, unless you want two run histories.")


def _warn_of_case_clashes(catalog: Mapping[str, Declared], report: Report) -> None:
    seen: dict[str, str] = {}
    for name, item in catalog.items():
        if (other := seen.setdefault(name.casefold(), name)) != name:
            message = f"`{name}` and `{other}` differ only in case, so the service may take them for one {item.kind}."
            report.warning(item.entry.at("name"), message, "Rename one.")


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
