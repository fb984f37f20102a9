"""A run's rows as text."""

from collections.abc import Iterable, Iterator, Sequence

from azeval.reconciler.core.lenient_json import as_text
from azeval.reconciler.views.comparison_words import question_of
from azeval.reconciler.views.terminal import Line, Part, Style, Styled, excerpt, quoted, shortened, table
from azeval.reconciler.views.tool_calls import calls_text
from azeval.schemas.results import Outcome, Row, Verdict

OUTCOME_STYLES: dict[Outcome, Style] = {"passed": "good", "failed": "bad", "errored": "warn", "skipped": "dim"}


def score_text(score: float | None) -> str:
    return "-" if score is None else f"{round(score, 2):g}"


def failure_lines(row: Row) -> Iterator[Line]:
    """A row in brief, with what went wrong in it."""
    yield [quoted(_title(row), "bold"), "  ", excerpt(question_of(row.input))]
    yield from (["  ", line] for line in _problems(row))


def list_lines(rows: Iterable[Row]) -> Iterator[Line]:
    row = None
    for row in rows:
        scores = ", ".join(f"{name} {_figure(verdict)}" for name, verdict in row.verdicts.items())
        yield [
            _outcome(row.outcome),
            " " * (9 - len(row.outcome)),
            Styled(_title(row), "bold"),
            "  ",
            excerpt(question_of(row.input)),
        ]
        if row.error:
            yield ["    ", excerpt(row.error, style="warn")]
            continue
        yield ["    ", Styled("Scores: ", "dim"), scores]
        if row.outcome != "passed":
            yield from (["    ", line] for line in _problems(row))
    if row is None:
        yield "No rows."


def detail_lines(row: Row) -> Iterator[Line]:
    """Everything about one row, with nothing cut."""
    yield [Styled(_title(row), "bold"), "  ", _outcome(row.outcome)]
    yield from ("", Styled("Input", "bold"))
    for name, value in row.input.items():
        yield from _block(f"  {name}: ", as_text(value) or "")
    for title, text in (("Answer", row.answer), ("Tool calls", calls_text(row.tool_calls, "\n")), ("Error", row.error)):
        if text:
            yield from ("", Styled(title, "bold"), *_block("  ", text))
    for name, verdict in () if row.error else row.verdicts.items():
        threshold = f", threshold {verdict.threshold:g}" if verdict.threshold is not None else ""
        score = f"  score {verdict.score:g}{threshold}" if verdict.score is not None else ""
        yield ""
        yield [Styled(name, "bold"), "  ", _outcome(verdict.outcome), score]
        if text := verdict.error or verdict.reason:
            yield from _block("  ", text)
        yield from table((), [[key, score_text(value)] for key, value in verdict.metrics.items()], indent="  ")
        if verdict.dimensions:
            yield from table(("DIMENSION", "SCORE", "WEIGHT", "REASON"), _dimension_rows(verdict), indent="  ")


def _problems(row: Row) -> Iterator[Line]:
    if row.answer:
        yield [Styled("Answer: ", "dim"), excerpt(row.answer)]
    if row.tool_calls:
        yield [Styled("Calls: ", "dim"), excerpt(calls_text(row.tool_calls))]
    for name, verdict in row.verdicts.items():
        if verdict.outcome in ("failed", "errored"):
            threshold = "" if verdict.threshold is None else f"the threshold is {verdict.threshold:g}"
            why = verdict.error or verdict.reason or threshold
            label = quoted(f"{name} {_figure(verdict)}", OUTCOME_STYLES[verdict.outcome])
            yield [label, ": ", excerpt(why)] if why else label
            if scores := [f"{each.id} {score_text(each.score)}" for each in verdict.dimensions if each.applicable]:
                yield ["  ", quoted(", ".join(scores), "dim")]


def _dimension_rows(verdict: Verdict) -> Iterator[Sequence[Part]]:
    for each in verdict.dimensions:
        score = score_text(each.score) if each.applicable else "n/a"
        yield each.id, score, score_text(each.weight), " ".join((each.reason or "").split())


def _figure(verdict: Verdict) -> str:
    return verdict.outcome if verdict.score is None else score_text(verdict.score)


def _outcome(outcome: Outcome) -> Part:
    return Styled(outcome, OUTCOME_STYLES[outcome])


def _title(row: Row) -> str:
    return f"item {row.id}" + (f" ({shortened(row.key, 60)})" if row.key else "")


def _block(prefix: str, text: str) -> Iterator[Line]:
    for index, line in enumerate(text.splitlines() or [""]):
        yield [" " * len(prefix) if index else Styled(prefix, "dim"), line]
