"""Fits a team's own file of rows to a new eval: offers `sheet`, `unwrap` and `columns` for azeval.yaml."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.init.evaluators import contract_for, expectation_columns
from azeval.reconciler.authoring.init.request import InitRequest
from azeval.reconciler.authoring.session import Prompter
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.kinds.evaluators.contracts import Contract
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS
from azeval.reconciler.rows.columns import SeveralSheets
from azeval.reconciler.rows.missing_columns import looks_wrapped, missing_columns_fix, suggested_settings
from azeval.reconciler.rows.reading import SEED_COLUMN
from azeval.reconciler.rows.summary import RowFile, scan_rows

_FROM_AGENT = ("response", "tool_calls", "tool_definitions")
_WRAPPED_MESSAGES = "conversation.messages"
_NO_COLUMN = "none of these"


def fit_rows(
    config: ConfigFile, request: InitRequest, evaluators: Sequence[str], name: str, path: Path, prompter: Prompter
) -> list[str]:
    """Adds what is certain or agreed to, in memory. Returns notes, such as that a column is still missing."""
    before = config.dataset_settings(name)

    def read(settings: dict[str, Any]) -> RowFile:
        return scan_rows(path, settings=before.model_copy(update=settings), name=name)

    chosen: dict[str, Any] = {}
    try:
        rows = read(chosen)
    except SeveralSheets as error:
        if not prompter.interactive:
            raise
        chosen["sheet"] = prompter.choose(f"Which sheet of {path.name} holds the rows?", error.sheets)
        rows = read(chosen)
    contracts = [contract_for(config, reference) for reference in evaluators]
    notes = []
    if _missing(request, contracts, rows) and looks_wrapped(rows):
        with suppress(FileError):  # `item` holds no object, so it is an ordinary column
            rows = read(chosen | {"unwrap": True})
            chosen["unwrap"] = True
            notes.append(f"The columns of {path.name} are inside `item`, so azeval.yaml now sets `unwrap` for it.")
    spelled = expectation_columns(rows) if EXPECTATIONS in evaluators else {}
    columns = {column: header for column, header in spelled.items() if header.lower() != column}
    if "messages" in _missing(request, contracts, rows) and _WRAPPED_MESSAGES in rows.summary.nested:
        columns["messages"] = _WRAPPED_MESSAGES
        rows = read(chosen | {"columns": before.columns | columns})
    if prompter.interactive:
        columns |= _ask_for_columns(_missing(request, contracts, rows), rows, prompter)
    elif request.called and (likely := suggested_settings(_missing(request, contracts, rows), rows).get("columns")):
        columns = likely | columns
        read_as = ", ".join(f"`{header}` as `{column}`" for column, header in likely.items())
        notes.append(f"azeval.yaml reads {read_as}. Change `columns` there if that is wrong.")
    if columns:
        chosen["columns"] = before.columns | columns
        rows = read(chosen)
    for key, value in chosen.items():
        config.set_setting(("datasets", name, key), value)
    missing = _missing(request, contracts, rows)
    if missing and missing != ["query"]:  # validation reports that one, but not what a built-in needs
        notes.append(f"The eval needs {listed(missing)} in its rows. {missing_columns_fix(missing, rows)}")
    return notes


def _missing(request: InitRequest, contracts: Sequence[Contract], rows: RowFile) -> list[str]:
    columns = rows.summary.columns
    if request.simulation:
        needed = [SEED_COLUMN]
    elif request.level == "conversation":
        needed = ["messages"]
    else:
        needed = ["query"]
        provided = {"query", *_FROM_AGENT, *columns}
        for contract in contracts:
            needed += contract.missing_from(provided)
            needed += [name for name, required in (contract.columns or {}).items() if required and name != "sample"]
    return [
        name
        for name in dict.fromkeys(needed)
        if rows.summary.lacking(column_for(name, columns))[0] == rows.summary.count
    ]


def _ask_for_columns(missing: list[str], rows: RowFile, prompter: Prompter) -> dict[str, str]:
    likely = suggested_settings(missing, rows).get("columns", {})
    free = [
        header
        for header in (*rows.summary.ordered_columns, *rows.summary.nested)
        if header not in rows.settings.columns
    ]
    columns = {}
    for column in missing:
        guess = [likely[column]] if likely.get(column) in free else []
        others = [header for header in free if header not in guess]
        # Enter takes the first choice, so without a likely header the first is none.
        choices = [*guess, *others, _NO_COLUMN] if guess else [_NO_COLUMN, *others]
        header = prompter.choose(f"The eval needs `{column}`. Which column of {rows.path.name} holds it?", choices)
        if header != _NO_COLUMN:
            columns[column] = header
            free.remove(header)
    return columns
