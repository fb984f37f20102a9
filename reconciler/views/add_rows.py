"""What `dataset add` appended, and what is left for a person to do."""

from collections.abc import Iterator

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.views.terminal import Line, Styled, advice, one_line
from azeval.schemas.authoring import AddResult, SkipReason

_ROWS_SHOWN = 20
_WIDTH = 100
_SKIPPED: dict[SkipReason, str] = {
    "not_failed": "did not fail",
    "no_question": "had no question that could be read",
    "no_answer": "only called a tool",
    "already_there": "already in the file",
}


def added_lines(result: AddResult) -> Iterator[Line]:
    for item in result.added[:_ROWS_SHOWN]:
        yield [Styled(f"+ {item.id}  ", "good"), one_line(item.question, _WIDTH)]
        if item.reason:
            yield Styled(f"    {one_line(item.reason, _WIDTH)}", "dim")
    if len(result.added) > _ROWS_SHOWN:
        yield f"  and {len(result.added) - _ROWS_SHOWN:,} more"
    rows = count(len(result.added), "row")
    if result.added:
        yield ""
        yield f"Added {rows} to {result.file}." if result.written else f"Dry run: would add {rows} to {result.file}."
    else:
        yield f"Nothing to add to {result.file}."
    if skipped := [f"{number:,} {_SKIPPED[reason]}" for reason, number in result.skipped.items()]:
        yield f"Skipped: {', '.join(skipped)}."
    if result.to_fill:
        yield [Styled("Left to fill in: ", "warn"), f"{listed(result.to_fill)}, which every other row has."]
    for note in result.notes:
        yield [Styled("Note: ", "warn"), note]
    if result.written:
        yield advice(f"Nothing was published. Review the rows, then run `{command('plan')}`.")
