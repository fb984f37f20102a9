"""Whether rows hold what an eval reads from them."""

from pathlib import Path

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.wording import closest, count, listed
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.rows.columns import ORIGIN_COLUMN, WRAPPER
from azeval.reconciler.rows.missing_columns import missing_columns_fix
from azeval.reconciler.rows.reading import SEED_COLUMN, SEED_SETTINGS, TURNS
from azeval.reconciler.rows.summary import LONGEST_SEED, RowFile, RowSummary, SeedError

_ADDED_TO_ROWS = ("sample", "agent_id", "agent_name", "agent_version", "conversation_id", "response_id", "trace_id")
_SEED_MESSAGES: dict[SeedError, str] = {
    "description": f"`{SEED_COLUMN}` must be text of 1 to {LONGEST_SEED} characters.",
    "settings": f"`{SEED_SETTINGS}` must be an object.",
    "turns": f"`{TURNS}` must be a whole number from 1 up.",
    "turns_over_maximum": f"`{TURNS}` is more than the row's `max_num_turns`.",
}


def check_rows(declared: DesiredEval, rows: RowFile, diagnostics: Diagnostics) -> None:
    RowChecks(declared, rows.summary, rows.path, diagnostics).run()


class RowChecks:
    """`path` is None for rows that were downloaded; errors then point at the eval's `dataset`."""

    def __init__(self, declared: DesiredEval, summary: RowSummary, path: Path | None, diagnostics: Diagnostics) -> None:
        self._eval = declared
        self._summary = summary
        self._path = path
        self._diagnostics = diagnostics

    def run(self) -> None:
        declared = self._eval
        if declared.simulation:
            self._check_seeds(declared.simulation.max_turns)
            return
        if declared.target and declared.level == "turn":
            query = templates.column_for("query", self._summary.columns)
            self.require(query, declared.entry.at("target"), "sends to the target")
            if line := self._summary.listed_query_line:
                message = f"`{query}` is a list of texts, which the target would get as one question."
                self._diagnostics.error(self._row(line), message, "For a conversation, put the list under `turns`.")
        self._check_blanks()
        for criterion in declared.criteria:
            for name, template in criterion.mapping.items():
                if mapped := templates.column_of(template):
                    self.require(mapped, criterion.mapping_at.at(name), "maps")
            for used in templates.in_parameters(criterion):
                self._check_parameter(used)

    def _check_blanks(self) -> None:
        """Some rows may have no `ground_truth` by design, unless `dataset add` left it for someone to fill in."""
        for column, blanks in self._summary.blanks.items():
            if column.lower() == "response" and self._eval.target:
                continue
            is_optional = column.lower() == "ground_truth" and ORIGIN_COLUMN not in self._summary.columns
            if blanks.count == self._summary.count or not is_optional:
                self.report_blanks(column)

    def report_blanks(self, column: str, needed_by: str | None = None) -> None:
        """It is an error when an evaluator needs a column that is blank throughout: every score would be wrong."""
        if (blanks := self._summary.blanks.get(column)) is None:
            return
        if blanks.count < self._summary.count:
            more = f", and in {count(blanks.count - 1, 'more row')}" if blanks.count > 1 else ""
            message = f"`{column}` is blank in row {blanks.line}{more}."
            self._diagnostics.warning(self._row(blanks.line), message, "Fill it in.")
        elif needed_by:
            message = f"`{column}` is blank in every row, and {needed_by} needs it."
            fix = "Fill it in, or add a `target` that answers." if column.lower() == "response" else "Fill it in."
            self._diagnostics.error(self._row(blanks.line), message, fix)
        else:
            message = f"`{column}` is blank in every row."
            self._diagnostics.warning(self._row(blanks.line), message, "Fill it in, or delete the column.")

    def _check_parameter(self, used: templates.ParameterTemplate) -> None:
        """Only warns while some rows can be graded, or the text may be no template."""
        column, columns = templates.column_of(used.text), self._summary.columns
        if column is None:
            return
        if column in columns:
            self.require(column, used.location, "reads", only_warn=True)
            return
        match = closest(column, columns)
        template = templates.tidy(templates.item(match)) if match else None
        is_response = column == "response" and self._eval.target is not None
        fix = f"Did you mean {template}?" if template and not is_response else self._fix_for_missing(column)
        # The service may unwrap rows of {"item": ...}, and adds keys of its own to a row that a target answers.
        may_exist = WRAPPER in columns or (self._eval.has_samples and column in _ADDED_TO_ROWS)
        is_fatal = used.is_filled and not may_exist and not self._eval.id
        report = self._diagnostics.error if is_fatal else self._diagnostics.warning
        report(used.location, f"No row has a `{column}` column.", fix)

    def require(self, column: str, location: Location, use: str, *, only_warn: bool = False) -> None:
        report = self._diagnostics.warning if only_warn else self._diagnostics.error
        missing, lines = self._summary.lacking(column)
        if missing == self._summary.count:
            report(location, f"No row has a `{column}` column.", self._fix_for_missing(column))
        elif missing:
            rest = f" So do {count(missing - 1, 'more row')}." if missing > 1 else ""
            subject = "The row" if self._path else f"Row {lines[0]} of the registered dataset"
            message = f"{subject} lacks `{column}`, which {self._diagnostics.cite(location)} {use}.{rest}"
            also = f" (lines {', '.join(map(str, lines))}{', ...' if missing > len(lines) else ''})" if rest else ""
            report(self._row(lines[0]), message, f"Add `{column}` to every row{also}.")

    def _row(self, line: int) -> Location:
        return Location(self._path, line) if self._path else self._eval.entry.at("dataset")

    def _fix_for_missing(self, column: str) -> str:
        if column == "response" and self._eval.target:
            return f'The {self._eval.target.type}\'s response is "{templates.sample("output_text")}".'
        if self._path and self._eval.rows:
            return missing_columns_fix(list(dict.fromkeys([*self._absent_columns(), column])), self._eval.rows)
        if match := closest(column, self._summary.columns):
            return f"The rows have `{match}`; use one name in both places."
        return f"Add it. The rows have {listed(sorted(self._summary.columns))}."

    def _absent_columns(self) -> list[str]:
        """All that the eval names and no row has, so that one setting fixes them together."""
        declared, columns = self._eval, self._summary.columns
        named = [templates.column_of(each) for criterion in declared.criteria for each in criterion.mapping.values()]
        if declared.target and declared.level == "turn" and not declared.simulation:
            named.insert(0, templates.column_for("query", columns))
        return [column for column in named if column and column not in columns]

    def _check_seeds(self, most_turns: int) -> None:
        self.require(SEED_COLUMN, self._eval.entry.at("simulation"), "plays")
        for column in sorted(self._summary.columns & {"messages", "query", "response"}):
            line = min(shape.lines[0] for shape in self._summary.shapes if column in shape.columns)
            message = f"A simulation writes the conversation itself, so a scenario cannot have `{column}`."
            self._diagnostics.error(self._row(line), message, f"Remove `{column}`.")
        for error, line in self._summary.seed_errors.items():
            self._diagnostics.error(self._row(line), _SEED_MESSAGES[error], "Correct the scenario.")
        turns, line = self._summary.most_turns
        if turns > most_turns:
            message = f"`{TURNS}` is {turns}, and `{self._eval.name}` stops at {most_turns} turns."
            self._diagnostics.error(self._row(line), message, "Lower it, or raise `maxTurns`.")
