"""Whether an eval's rows give `azeval.expectations` something to check, in cells that it can read."""

import unicodedata
from collections.abc import Collection
from itertools import islice

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.wording import closest, listed
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS, is_expectations
from azeval.reconciler.kinds.evaluators.shipped.answers import column, objects_in
from azeval.reconciler.kinds.evaluators.shipped.expectations import COLUMNS, expectations_of
from azeval.reconciler.rows.reading import read_rows
from azeval.reconciler.rows.summary import RowFile

_TOOL_COLUMNS = {"expected_tools", "forbidden_tools"}
_FORMATS = 'Write tools as `find, refund(amount=20)`. Put `;` between phrases, and "quotes" around one with a comma.'


def check_expectations(declared: DesiredEval, columns: Collection[str] | None, diagnostics: Diagnostics) -> None:
    """`columns` is None for a registered dataset that has not been read."""
    criterion = next((each for each in declared.criteria if is_expectations(each.evaluator)), None)
    if criterion is None or (columns is None and declared.grades_rows):
        return
    at, columns = criterion.entry.at("evaluator"), [name.lower() for name in columns or ()]
    if criterion.mapping:
        message = f"{EXPECTATIONS} finds its columns by name, so it takes no mapping."
        diagnostics.error(criterion.mapping_at.location, message, "Rename a column with `columns` in azeval.yaml.")
    for name in columns:
        if name not in COLUMNS and _is_misspelled(name):
            message = f"The rows have `{name}`, which {EXPECTATIONS} would not check."
            diagnostics.error(at, message, f"Name the column `{closest(name, COLUMNS)}`.")
    expected = _expected_in(declared, declared.rows, diagnostics) if declared.rows else set(columns) & set(COLUMNS)
    if not (expected and declared.grades_rows):
        message = f"No row of `{declared.name}` expects anything, so {EXPECTATIONS} has nothing to check."
        diagnostics.error(at, message, f"Fill in one of the columns {listed(COLUMNS, 'or')}.")
    elif expected - _TOOL_COLUMNS and not declared.has_samples and "response" not in columns:
        message = f"`{declared.name}` has no answers for {EXPECTATIONS} to check."
        diagnostics.error(at, message, "Add a `target`, or a `response` column.")


def _is_misspelled(name: str) -> bool:
    """Such as `forbidden_tool` or `must contain`, but not `expected_output`."""
    return "".join(filter(str.isalpha, name)).rstrip("s") in [each.replace("_", "").rstrip("s") for each in COLUMNS]


def _expected_in(declared: DesiredEval, file: RowFile, diagnostics: Diagnostics) -> set[str]:
    """The columns that some row fills in."""
    expected: set[str] = set()
    unreadable: dict[int, tuple[str, str]] = {}
    has_calls = declared.has_samples
    for line, row, _ in read_rows(file.path, lambda _: None, file.settings):  # its errors are the dataset's
        has_calls = has_calls or column(row, "tool_calls") is not None or bool(objects_in(column(row, "response")))
        try:
            expectations = expectations_of(row)
        except ValueError as error:
            unreadable[line] = str(error), _FORMATS
            continue
        expected.update(expectations)
        for name, entries in expectations.items():
            if _has_split_accent(str(entries)):
                message = f"`{name}` has an accent that is saved apart from its letter, so answers would not match."
                unreadable[line] = message, "Type that letter again, or save the file as Unicode NFC."
    for line, (message, fix) in islice(unreadable.items(), limits.ERRORS_PER_FILE):
        diagnostics.error(Location(file.path, line), message, fix)
    if expected & _TOOL_COLUMNS and not has_calls:
        message = f"Rows of `{declared.name}` expect something of the tool calls, and no row holds any."
        diagnostics.error(declared.entry.at("dataset", "source"), message, "Add a `target`, or a `tool_calls` column.")
    return expected or (set(COLUMNS) if unreadable else set())


def _has_split_accent(text: str) -> bool:
    """The evaluator cannot join them itself, since Foundry is not known to let code import `unicodedata`."""
    return len(unicodedata.normalize("NFC", text)) < len(text)
