"""`evaluator try`: grades a few rows straight from the files, in a local project that lasts only as long."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from azeval.providers.connect import Wiring, connect
from azeval.providers.endpoint import parse_endpoint
from azeval.providers.foundry.project import Project
from azeval.providers.local import trial as local_trial
from azeval.providers.local.errors import ApiError, NotAvailableLocally
from azeval.providers.local.options import Options
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.lenient_json import Json, as_text
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals import sources, templates
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evals.diffs import for_display
from azeval.reconciler.kinds.evals.mappings import bind_mapping
from azeval.reconciler.kinds.evals.parameters import bind_parameters
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.contracts import contract_of
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS, expectations_evaluator
from azeval.reconciler.rows.summary import RowFile, RowSummary, Shape
from azeval.reconciler.runs.pins.scales import scale_of
from azeval.reconciler.runs.results.classify import Classifier
from azeval.reconciler.runs.sources.selection import Selection
from azeval.schemas.config import BUILTIN_PREFIX, JUDGE_PARAMETERS, Target
from azeval.schemas.errors import AzevalError, Diagnostic
from azeval.schemas.plan import PlannedCriterion
from azeval.schemas.remote import EvaluatorVersion
from azeval.schemas.results import EvaluatorPin, Pins
from azeval.schemas.trial import JudgeMessage, Trial, TriedRow

_DEFAULT_ROWS = 3
_ANY_JUDGE = "local"
_PARAMETER_FLAG = "--parameter"  # stands for a file in a diagnostic


@dataclass(frozen=True)
class TrialRequest:
    name: str  # an evaluator, or its label in an eval
    eval_name: str | None = None
    dataset: str | None = None
    row_ids: Sequence[str] = ()
    limit: int | None = None
    response: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    show_prompt: bool = False


@dataclass(frozen=True)
class _Use:
    eval: DesiredEval
    criterion: DesiredCriterion
    is_declared: bool = True


def try_evaluator(desired: Desired, request: TrialRequest, warn: Callable[[Sequence[Diagnostic]], None]) -> Trial:
    """`warn` hears of the warnings that bear on this evaluator, before anything is graded."""
    if request.name == EXPECTATIONS:
        shipped = expectations_evaluator(desired.owner, Map(Location(desired.workspace.config_path)))
        desired, request = replace(desired, objects=[shipped, *desired.objects]), replace(request, name=shipped.name)
    uses = _uses(desired, request)
    use = uses[0] if uses else _new_use(desired, request)
    with _scratch_project(desired) as (project, folder):
        evaluator = _register(project, desired, use.criterion.evaluator)
        declared = _on_rows(use.eval, desired, request)
        use = replace(use, eval=declared, criterion=_with_parameters(use.criterion, request.parameters))
        columns = _given_columns(declared, use.criterion, request)
        picked = _pick_rows(declared.rows, request, desired.settings.id_column)
        summary, diagnostics = _summary(declared.rows, columns), Diagnostics(desired.workspace.root)
        bound = _bind(use, evaluator, summary, diagnostics)
        warn([*_warnings_about(evaluator.name, desired), *diagnostics.found])
        rows = sources.inline({**row, **columns} for _, row in picked)
        source = sources.rows_source(declared, rows, summary.columns, _agent_version(desired, declared))
        graded = _grade(folder, desired, declared, bound, source, request)
        classifier, tried = _classifier(declared, bound, evaluator), []
        for (row_id, _), (item, prompts, printed) in zip(picked, graded, strict=True):
            row = classifier.row(item)
            tried.append(
                TriedRow(
                    id=row_id,
                    input=row.input,
                    answer=row.answer,
                    tool_calls=row.tool_calls,
                    verdict=row.verdicts[bound.name],
                    prompts=prompts if request.show_prompt else None,
                    printed=printed,
                )
            )
    return Trial(
        evaluator=evaluator.name,
        eval=declared.name if use.is_declared else None,
        other_evals=list(dict.fromkeys(other.eval.name for other in uses if other.eval.name != declared.name)),
        parameters=for_display([bound])[0].parameters,
        mapping=bound.mapping,
        total_rows=summary.count,
        rows=tried,
    )


def trial_error(trial: Trial) -> AzevalError | None:
    """A failing score is an answer. A row with no verdict is not."""
    errored = sum(row.verdict.outcome == "errored" for row in trial.rows)
    return AzevalError(f"{count(errored, 'row')} could not be graded.", code="rows_errored") if errored else None


def _evals(desired: Desired, request: TrialRequest) -> list[DesiredEval]:
    evals = desired.of(DesiredEval)
    if request.eval_name is None:
        return list(evals.values())
    if request.eval_name not in evals:
        fix = did_you_mean(request.eval_name, evals, f"The config has {listed(evals) or 'none'}.")
        raise AzevalError(f"No eval `{request.eval_name}` is declared.", fix, code="not_found")
    return [evals[request.eval_name]]


def _uses(desired: Desired, request: TrialRequest) -> list[_Use]:
    """The easiest to try comes first: one with the rows that were asked for, and then one that calls no target."""

    def effort(use: _Use) -> tuple[bool, ...]:
        return (
            request.dataset not in (None, use.eval.dataset),
            not (use.eval.rows and use.eval.grades_rows),
            use.eval.has_samples and request.response is None,
            use.criterion.label != request.name,
        )

    uses = [
        _Use(declared, criterion)
        for declared in _evals(desired, request)
        for criterion in declared.criteria
        if request.name in (criterion.label, criterion.evaluator)
    ]
    return sorted(uses, key=effort)


def _new_use(desired: Desired, request: TrialRequest) -> _Use:
    """As if the evaluator were added, with nothing beside its name, to --eval or to an eval of stored responses."""
    evaluator, entry = desired.of(DesiredEvaluator).get(request.name), Map(Location(desired.workspace.config_path))
    name = request.name if evaluator or request.name.startswith(BUILTIN_PREFIX) else BUILTIN_PREFIX + request.name
    defaults = {**(evaluator.default_parameters if evaluator else {}), **_judge(desired, request, evaluator)}
    criterion = DesiredCriterion(name.removeprefix(BUILTIN_PREFIX), name, None, None, defaults, {}, entry)
    if request.eval_name:
        return _Use(_evals(desired, request)[0], criterion, is_declared=False)
    levels = evaluator.catalog.get("supported_evaluation_levels") if evaluator else None
    declared = DesiredEval(
        name=name,
        entry=entry,
        id=None,
        description=None,
        dataset=None,
        source=None,
        target=None,
        simulation=None,
        level="conversation" if levels == ["conversation"] else "turn",
        max_samples=None,
        criteria=(),
        rows=None,
    )
    return _Use(declared, criterion, is_declared=False)


def _judge(desired: Desired, request: TrialRequest, evaluator: DesiredEvaluator | None) -> dict[str, str]:
    """The name matters only where it is sent to a model as it is."""
    model = desired.settings.local.model
    is_code = evaluator is not None and (evaluator.definition or {}).get("type") == "code"
    if model is None or model.name or is_code:
        return {"model": (model and model.name) or _ANY_JUDGE}
    judges = (criterion.judge for declared in _evals(desired, request) for criterion in declared.criteria)
    return next(({"model": judge} for judge in judges if judge), {})


def _on_rows(declared: DesiredEval, desired: Desired, request: TrialRequest) -> DesiredEval:
    """The eval with the rows to try. Rows stand in for traces, stored responses and simulated conversations."""
    if not declared.grades_rows:
        target = Target(name=declared.agent or declared.name) if declared.has_samples else None
        declared = replace(declared, source=None, simulation=None, target=target, rows=None)
    files = {name: dataset.rows for name, dataset in desired.of(DesiredDataset).items() if dataset.rows}
    if request.dataset:
        if request.dataset not in files:
            fix = did_you_mean(request.dataset, files, f"The config has {listed(files) or 'none'}.")
            raise AzevalError(f"No dataset `{request.dataset}` is declared with a file.", fix, code="not_found")
        return replace(declared, rows=files[request.dataset])
    is_given_by_flags = (request.columns or request.response is not None) and not request.row_ids
    if declared.rows or is_given_by_flags:
        return declared
    if len(files) != 1:
        choose = f"Pass --dataset with {listed(files, 'or')}, or give" if files else "Give"
        fix = f"{choose} a row with --response TEXT and --set COLUMN=TEXT."
        raise AzevalError(f"There are no rows on disk that belong to `{request.name}`.", fix, code="usage")
    return replace(declared, rows=next(iter(files.values())))


def _with_parameters(criterion: DesiredCriterion, given: Mapping[str, Any]) -> DesiredCriterion:
    """Each value of a flag is located at that flag, so that its error is not blamed on a line of the config."""
    parameters, written = dict(criterion.parameters), Map(criterion.parameters_at.location)
    for name, value in parameters.items():
        written.put(name, criterion.parameters_at.get(name, value), criterion.parameters_at.at(name))
    for name, value in given.items():
        parameters["model" if name in JUDGE_PARAMETERS else name] = value
        written.put(name, value, Location(Path(_PARAMETER_FLAG)))
    entry = copy(criterion.entry)
    entry["initializationParameters"] = written
    return replace(criterion, parameters=parameters, entry=entry)


def _given_columns(declared: DesiredEval, criterion: DesiredCriterion, request: TrialRequest) -> Json:
    if request.response is None or declared.has_samples:
        return dict(request.columns)
    if declared.level == "conversation" or "messages" in criterion.mapping:
        message = f"`{request.name}` grades whole conversations, so it takes no --response."
        raise AzevalError(message, "Give a list of messages in JSON with --set messages=...", code="usage")
    column = templates.column_for("response", declared.rows.summary.columns if declared.rows else ())
    path = criterion.mapping.get("response", templates.item(column)).strip("{}").split(".")[1:]
    value: Any = request.response
    for key in reversed(path[1:]):
        value = {key: value}
    return {**request.columns, path[0]: value}


def _pick_rows(rows: RowFile | None, request: TrialRequest, id_column: str | None) -> list[tuple[str | None, Json]]:
    if rows is None:
        return [(None, {})]
    usual = _DEFAULT_ROWS if request.response is None else 1  # one response answers one question
    limit = request.limit or (None if request.row_ids else usual)
    number = 0

    def counted() -> Iterator[Json]:
        nonlocal number
        for row in rows.rows():
            number += 1
            yield row

    id_column_of = Classifier(Pins(eval="", eval_id=""), id_column).id_column_of
    chosen = Selection({}, request.row_ids).pick(counted(), id_column)
    picked = ((as_text(row[key]) if (key := id_column_of(row)) else str(number), row) for row in chosen)
    return list(islice(list(picked) if request.row_ids else picked, limit))  # only a whole pass finds a mistyped id


def _summary(rows: RowFile | None, added: Mapping[str, Any]) -> RowSummary:
    """Of every row, not only of those that are tried, since the eval infers its mappings from all of them."""
    shapes = rows.summary.shapes if rows else [Shape(columns=(), count=1, lines=[1])]
    return RowSummary(
        fingerprint="",
        count=sum(shape.count for shape in shapes),
        shapes=[shape.model_copy(update={"columns": (*shape.columns, *added)}) for shape in shapes],
    )


@contextmanager
def _scratch_project(desired: Desired) -> Iterator[tuple[Project, Path]]:
    with TemporaryDirectory(prefix="azeval-try-", ignore_cleanup_errors=True) as name:
        endpoint = parse_endpoint(f"local:{name}", "evaluator try", desired.workspace.root)
        project = connect(endpoint, {}, desired.settings.local, Wiring())
        with closing(project.transport):
            yield project, Path(name)


def _register(project: Project, desired: Desired, name: str) -> EvaluatorVersion:
    evaluators = desired.of(DesiredEvaluator)
    if (declared := evaluators.get(name)) is None:
        builtins = {each.name: each for each in project.evaluators.latest("builtin")}
        if name not in builtins:
            short = name.removeprefix(BUILTIN_PREFIX)
            known = [*evaluators, *(each.removeprefix(BUILTIN_PREFIX) for each in builtins)]
            fix = did_you_mean(Path(short).stem, known, "Declare it under `evaluators`, with its `source`.")
            raise AzevalError(f"`{short}` is neither declared nor a built-in.", fix, code="not_found")
        return builtins[name]
    if declared.definition is None:
        fix = f"Save it with `{command('evaluator', 'download', name)}`, and name that file as its `source`."
        raise AzevalError(f"The definition of `{name}` is not in the files.", fix, code="not_found")
    return project.evaluators.publish(name, {**declared.catalog, "definition": declared.definition}, None, bool)


def _bind(use: _Use, evaluator: EvaluatorVersion, rows: RowSummary, diagnostics: Diagnostics) -> PlannedCriterion:
    """As a plan does. Where the eval is not in the files, a fix names flags and not lines."""
    criterion, declared = use.criterion, use.eval
    contract = contract_of(evaluator.definition, evaluator.supported_evaluation_levels)
    found = diagnostics if use.is_declared else Diagnostics(diagnostics.root)
    parameters = bind_parameters(criterion, contract, declared.level, found)
    for problem in found.found:
        if problem.file == _PARAMETER_FLAG:
            raise AzevalError(f"{_PARAMETER_FLAG}: {problem.message}", problem.fix, code="usage")
    mapping = bind_mapping(declared, criterion, contract, rows, found)
    missing = contract.missing_from(mapping)
    if missing and not (use.is_declared and declared.rows):
        flags = ["--response TEXT" if name == "response" else f"--set {name}=TEXT" for name in missing]
        message = f"`{evaluator.name}` needs {listed(missing)}, and nothing provides it."
        raise AzevalError(message, f"Pass {' '.join(flags)}, or a --dataset that has it.", code="usage")
    if not use.is_declared and (errors := [item for item in found.found if item.severity == "error"]):
        raise AzevalError(errors[0].message, "Pass --parameter NAME=VALUE or --set COLUMN=TEXT.", code="usage")
    diagnostics.conclude()
    return PlannedCriterion(
        name=criterion.label, evaluator=evaluator.name, version=None, parameters=parameters, mapping=mapping
    )


def _classifier(declared: DesiredEval, bound: PlannedCriterion, evaluator: EvaluatorVersion) -> Classifier:
    """The one that reads a run's results, so that a row gets the verdict that a gate would give it."""
    pin = EvaluatorPin(
        name=bound.name,
        evaluator=bound.evaluator,
        parameters=bound.parameters,
        mapping=bound.mapping,
        scale=scale_of(evaluator),
    )
    agent = declared.subject if declared.has_samples else None
    return Classifier(Pins(eval=declared.name, eval_id="", agent=agent, evaluators=[pin]))


def _warnings_about(name: str, desired: Desired) -> list[Diagnostic]:
    evaluator = desired.of(DesiredEvaluator).get(name)
    places = (evaluator.written_at, evaluator.text and evaluator.text.start) if evaluator else ()
    files = {desired.workspace.shown(place.file) for place in places if place}
    return [warning for warning in desired.warnings if warning.file in files]


def _agent_version(desired: Desired, declared: DesiredEval) -> str | None:
    version = desired.settings.of_eval(declared.name).agent_version
    return None if version == "latest" else version


def _grade(
    folder: Path, desired: Desired, declared: DesiredEval, bound: PlannedCriterion, source: Json, request: TrialRequest
) -> Iterator[tuple[Json, list[list[JudgeMessage]], str]]:
    local = desired.settings.local
    if declared.agent and request.response is None and not local.agent_address(declared.agent):
        message = f"`{declared.name}` grades what the agent `{declared.agent}` says, and it has no local address."
        fix = "Pass --response TEXT, or add `local: {agent: http://localhost:8088/responses}` to azeval.yaml."
        raise AzevalError(message, fix, code="usage")
    criterion = {
        "type": "azure_ai_evaluator",
        "name": bound.name,
        "evaluator_name": bound.evaluator,
        "initialization_parameters": bound.parameters,
        "data_mapping": bound.mapping,
    }
    options = Options(settings=local, settings_folder=desired.workspace.settings_path.parent)
    response = request.response if declared.has_samples else None
    try:
        for item, prompts, printed in local_trial.grade(
            folder, options, criterion, source, declared.level, response=response, wants_prompts=request.show_prompt
        ):
            yield json.loads(item.text), [[_message(each) for each in prompt] for prompt in prompts], printed
    except ApiError as error:
        fix = error.fix if isinstance(error, NotAvailableLocally) else "Correct it in the files."
        raise AzevalError(str(error), fix, code="not_available_locally") from error


def _message(sent: Json) -> JudgeMessage:
    return JudgeMessage(role=sent["role"], content=as_text(sent["content"]) or "")
