"""What to tell someone whose rows lack a column that an eval needs."""

from collections.abc import Sequence
from typing import Any

from azeval.reconciler.core.wording import listed
from azeval.reconciler.rows.columns import MOST_HEADERS_SHOWN, WRAPPER, guess_headers, settings_line
from azeval.reconciler.rows.reading import is_table
from azeval.reconciler.rows.summary import RowFile

_INPUTS = ("query", "response", "ground_truth", "context", "messages")


def suggested_settings(needed: Sequence[str], rows: RowFile) -> dict[str, Any]:
    """The dataset's settings, with what would likely provide `needed`. A column with no likely header is left out."""
    settings = rows.settings.model_dump(exclude_defaults=True)
    if looks_wrapped(rows):
        return settings | {"unwrap": True}
    in_use = {*needed, *_INPUTS, *rows.settings.columns}
    free = [column for column in rows.summary.ordered_columns if column not in in_use]
    inside = [name for name in rows.summary.nested if name.partition(".")[0] in free]
    values = [name for name in (*free, *inside) if not any(other.startswith(f"{name}.") for other in inside)]
    guesses = guess_headers([column for column in needed if column not in rows.summary.columns], values)
    if guesses and "ground_truth" not in {*guesses, *map(str.lower, rows.summary.columns)}:
        # It is usually the next thing to be missed, and no mapping can be using a header that has a space or a dot.
        spaced = [header for header in values if not header.isidentifier() and header not in guesses.values()]
        guesses |= guess_headers(["ground_truth"], spaced)
    return settings | {"columns": rows.settings.columns | guesses} if guesses else settings


def missing_columns_fix(needed: Sequence[str], rows: RowFile) -> str:
    """Lists the file's headers, and gives the line to paste into azeval.yaml."""
    settings = suggested_settings(needed, rows)
    if looks_wrapped(rows):
        return f"The columns are inside `item`. Set this in azeval.yaml: {settings_line(rows.name, settings)}"
    columns = settings.get("columns", {})
    unknown = [column for column in needed if column not in columns and column not in rows.summary.columns]
    settings["columns"] = columns | dict.fromkeys(unknown, "HEADER")
    headers = [rows.settings.columns.get(column, column) for column in rows.summary.ordered_columns]
    headers += rows.summary.nested
    advice = "Add the column, or name its header" if unknown else "To use these headers as they are, set this"
    return (
        f"{rows.path.name} has {listed(headers, most=MOST_HEADERS_SHOWN)}. "
        f"{advice} in azeval.yaml: {settings_line(rows.name, settings)}"
    )


def looks_wrapped(rows: RowFile) -> bool:
    only_wrapper = rows.summary.columns <= {WRAPPER, "sample", "id"} and not rows.summary.lacking(WRAPPER)[0]
    return only_wrapper and not rows.settings.unwrap and not is_table(rows.path)
