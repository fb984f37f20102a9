"""What `evaluator try` prints."""

from collections import Counter
from collections.abc import Iterator

from azeval.reconciler.core.lenient_json import as_text
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.views.run_rows import OUTCOME_STYLES, score_text
from azeval.reconciler.views.terminal import Line, Styled, one_line, shortened, table
from azeval.reconciler.views.tool_calls import calls_text
from azeval.schemas.trial import Trial, TriedRow

_WIDTH = 200


def trial_lines(trial: Trial) -> Iterator[Line]:
    yield [Styled(trial.evaluator, "bold"), f", as `{trial.eval}` uses it" if trial.eval else ""]
    parameters = ", ".join(f"{name}={shortened(as_text(value) or '', 60)}" for name, value in trial.parameters.items())
    mapping = ", ".join(f"{name}={template}" for name, template in trial.mapping.items())
    for title, text in (("parameters", parameters), ("mapping", mapping)):
        yield from _field(title, text)
    for row in trial.rows:
        yield ""
        yield from _row_lines(row)
    yield ""
    outcomes = Counter(row.verdict.outcome for row in trial.rows)
    counts = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.most_common())
    rest = f" --row or --limit chooses from all {trial.total_rows:,}." if trial.total_rows > len(trial.rows) else ""
    yield f"{count(len(trial.rows), 'row')}: {counts}.{rest}"
    if trial.other_evals:
        yield f"--eval tries it as in {listed(trial.other_evals, 'or')}."
    yield Styled("Graded by the local project, so Foundry's scores may differ. Nothing was published.", "dim")


def _row_lines(row: TriedRow) -> Iterator[Line]:
    verdict = row.verdict
    score = "" if verdict.score is None else f"  score {score_text(verdict.score)}"
    threshold = f", threshold {verdict.threshold:g}" if score and verdict.threshold is not None else ""
    title = "your row" if row.id is None else f"row {shortened(row.id, 60)}"
    yield [Styled(title, "bold"), "  ", Styled(verdict.outcome, OUTCOME_STYLES[verdict.outcome]), score + threshold]
    for name, text in (("query", as_text(row.input.get("query"))), ("response", row.answer)):
        yield from _field(name, one_line(text or "", _WIDTH))
    yield from _field("tool calls", calls_text(row.tool_calls, "\n"))
    yield from _field("printed", row.printed)
    yield from _field("error", verdict.error)
    yield from _field("reason", None if verdict.dimensions else verdict.reason)
    dimensions = [
        [each.id, score_text(each.score) if each.applicable else "n/a", " ".join((each.reason or "").split())]
        for each in verdict.dimensions
    ]
    yield from table((), dimensions, indent="    ")
    if row.prompts == [] and verdict.outcome != "errored":
        yield from _field("prompt", "none: no judge is asked")
    for message in (message for prompt in row.prompts or () for message in prompt):
        yield Styled(f"  sent to the judge as {message.role}:", "dim")
        for line in message.content.splitlines():
            yield [Styled("  | ", "dim"), line]


def _field(title: str, text: str | None) -> Iterator[Line]:
    for index, line in enumerate((text or "").splitlines()):
        yield [Styled(f"  {'' if index else title:<12}", "dim"), line]
