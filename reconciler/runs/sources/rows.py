"""Rows from a dataset or a local file. They hold their answers, or Foundry calls the eval's target for each."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Self

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import claimed_fingerprint
from azeval.reconciler.kinds.evals import sources, templates
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.row_checks import RowChecks
from azeval.reconciler.kinds.evaluators.contracts import contract_of
from azeval.reconciler.rows.summary import RowFile
from azeval.reconciler.runs.sources.base import AnswerSource, Evaluators, SourceContext
from azeval.schemas.agents import turns_of
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval


class DeclaredRows(AnswerSource):
    @classmethod
    def for_eval(cls, context: SourceContext) -> Self | None:
        declared, version = context.declared, None
        if declared.agent:
            version = context.project.agent_version(declared.agent, context.agent_version)
        rows = choose_rows(context)
        body = sources.rows_source(declared, rows.body, rows.columns, version, context.concurrency)
        return cls(body, rows.pins | {"agent_version": version}, rows.columns, rows=rows.read)


class ChosenRows(NamedTuple):
    body: Json  # the `source` within a `data_source`
    pins: Json
    columns: Collection[str] = ()
    read: Callable[[], Iterable[Json]] = list  # the rows themselves, where they could be read


def choose_rows(context: SourceContext, *, is_called_here: bool = False) -> ChosenRows:
    """Checks the rows, and picks those to send. The service cannot cap a dataset, so a sample goes inline."""
    desired, selection, cap = context.desired, context.request.selection, context.cap
    declared = _on_dataset(context, context.request.dataset) if context.request.dataset else context.declared
    rows, version = declared.rows, None
    pins: Json = {}
    if declared.dataset:
        version = context.project.dataset(desired.of(DesiredDataset)[declared.dataset], desired.owner)
        pins |= {"dataset": version.name, "dataset_version": version.version}
        if not (rows := rows or context.project.rows_of(version, needed=bool(is_called_here or cap or selection))):
            pins["dataset_fingerprint"] = claimed_fingerprint(version)
            return ChosenRows(sources.registered(version.id or ""), pins)
    if rows is None:
        raise AzevalError(f"`{declared.name}` has no rows.", "Give it a `dataset` or a `source`.", code="no_rows")
    diagnostics = Diagnostics(desired.workspace.root)
    _check_columns(declared, context.revision, context.evaluators, rows, diagnostics)
    diagnostics.conclude()
    size = rows.summary.count
    chosen = list(selection.pick(rows.rows(), desired.settings.id_column)) if selection else None
    sent = min(cap or size, size if chosen is None else len(chosen))
    _check_size(rows, sent)
    results_per_row = declared.simulation.num_conversations if declared.simulation else 1
    pins |= {
        "dataset_fingerprint": rows.summary.fingerprint,
        "rows": sent * results_per_row,
        "sampled_from": size * results_per_row if sent < size else None,
        "selection": selection.text if selection and sent < size else None,
    }

    def read() -> Iterable[Json]:
        return islice(chosen or rows.rows(), sent)

    if declared.has_samples and rows.summary.turns_line and not is_called_here and any(map(turns_of, read())):
        message = f"Line {rows.summary.turns_line} of the rows has `turns`, and Foundry asks its target only once."
        fix = "Pass --agent with an agent that has a `url` or `python`, or leave such rows out with --where."
        raise AzevalError(message, fix, code="usage")
    body = sources.registered(version.id or "") if version and sent == size else sources.inline(read())
    return ChosenRows(body, pins, rows.summary.columns, read)


def _on_dataset(context: SourceContext, name: str) -> DesiredEval:
    datasets = context.desired.of(DesiredDataset)
    if name not in datasets:
        fix = did_you_mean(name, datasets, f"Use {listed(datasets, 'or')}, or add it under `datasets`.")
        raise AzevalError(f"The dataset `{name}` is not declared.", fix, code="not_found")
    return replace(context.declared, dataset=name, rows=datasets[name].rows)


def _check_columns(
    declared: DesiredEval, remote: Eval, evaluators: Evaluators, rows: RowFile, diagnostics: Diagnostics
) -> None:
    """Against the mappings that were frozen into the eval, which were inferred from other rows than these."""
    checks = RowChecks(declared, rows.summary, rows.path if declared.rows else None, diagnostics)
    checks.run()
    for criterion in remote.testing_criteria if declared.grades_rows else ():
        columns = {name: templates.column_of(template) for name, template in criterion.data_mapping.items()}
        lacking = {name: column for name, column in columns.items() if column and rows.summary.lacking(column)[0]}
        evaluator = evaluators.get(criterion.name)
        needed = contract_of(evaluator.definition, None).missing_from(columns.keys() - lacking) if evaluator else []
        written = next((item for item in declared.criteria if item.label == criterion.name), None)
        location = written.entry.at("evaluator") if written else declared.entry.at("name")
        for name, column in lacking.items():
            if name in (*needed, "response", "messages") and not (written and name in written.mapping):
                checks.require(column, location, "needs")


def _check_size(rows: RowFile, sent: int) -> None:
    if sent > limits.RUN_ROWS:
        message = f"This run would have {count(sent, 'row')}, and the service takes {limits.RUN_ROWS:,}."
        raise AzevalError(message, "Split the dataset, or pass --max-samples.", code="too_many_rows")
    if sent == rows.summary.count and (line := rows.summary.oversized_line):
        message = f"The row on line {line} is larger than the 2 MB that the service takes."
        raise AzevalError(message, "Shorten it.", code="row_too_large")
