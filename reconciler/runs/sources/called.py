"""An agent that azeval calls itself, at a URL or in Python. Foundry gets the rows with their answers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from azeval.providers.agents.calls import Answer, conversation_of
from azeval.providers.agents.replies import flat_definitions
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.core.wording import count
from azeval.reconciler.kinds.evals import sources, templates
from azeval.reconciler.kinds.evals.answer_columns import CALL_COLUMN, AnswerColumns, own_columns
from azeval.reconciler.kinds.evaluators.expectations import is_expectations
from azeval.reconciler.kinds.evaluators.shipped.expectations import expectations_of
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.sources.agents.collect import AnswerCollector, keyed
from azeval.reconciler.runs.sources.agents.saved_answers import AnswerStore, SavedAnswers
from azeval.reconciler.runs.sources.base import AnswerSource, ProjectReads, SourceContext
from azeval.reconciler.runs.sources.rows import choose_rows
from azeval.schemas.errors import AzevalError

_CALLS_UNKNOWN = (
    "The row is about tool calls, and the agent does not say which it made. "
    "Have it return `tool_calls`, even when empty, or set `tool_calls` for it in azeval.yaml."
)


@dataclass(kw_only=True)
class CalledAgent(AnswerSource):
    collector: AnswerCollector
    reading: AnswerColumns
    rows: Callable[[], Iterable[Json]]
    store: AnswerStore
    is_whole_run: bool = True  # a few rows that are asked again may all fail
    resume: bool = False
    _saved: SavedAnswers | None = field(default=None, init=False)

    @classmethod
    def for_eval(cls, context: SourceContext) -> Self | None:
        if not (agent := context.agent) or agent.settings.kind == "model":
            return None
        rows = choose_rows(context, is_called_here=True)
        collector = context.project.agents.collector(agent, context.declared.name)
        collector.check(rows.read())
        reading = AnswerColumns.read_by(
            context.revision.testing_criteria, context.evaluators, with_history=_has_conversations(rows.read())
        )
        return cls(
            {"type": "jsonl", "source": rows.body},
            rows.pins | agent.pins,
            rows.columns,
            reading.criteria,
            collector=collector,
            reading=reading,
            rows=rows.read,
            store=AnswerStore(collector.root, [context.declared.name, agent.pins, rows.pins]),
            resume=context.request.resume,
        )

    @classmethod
    def for_run(cls, found: Found, project: ProjectReads) -> Self | None:
        pins = found.pins
        if not (pins.agent and pins.agent_address) or pins.model:
            return None
        agent = project.agents.as_pinned(found)
        collector = project.agents.collector(agent, pins.eval)

        def rows() -> Iterator[Json]:
            return map(own_columns, project.rows_sent(found.run.data_source.get("source") or {}))

        reading = AnswerColumns.read_by(
            found.eval.testing_criteria, project.evaluators_of(found), with_history=_has_conversations(rows())
        )
        store = AnswerStore(collector.root, found.run.id)
        return cls(
            found.run.data_source,
            criteria=reading.criteria,
            collector=collector,
            reading=reading,
            rows=rows,
            store=store,
        )

    def only(self, rows: Iterable[Json], run_id: str) -> Self:
        chosen, store = list(map(own_columns, rows)), AnswerStore(self.collector.root, run_id)
        return replace(self, rows=lambda: chosen, store=store, is_whole_run=False)

    def data_source(self) -> Json:
        self._saved = saved = self._resumed() or self.store.new()
        try:
            self.collector.collect(self.rows, saved, needs_an_answer=self.is_whole_run)
        except KeyboardInterrupt:
            raise AzevalError("Interrupted before the run was started.", code="interrupted") from None
        return {
            "type": "jsonl",
            "source": sources.streamed(self._item(row, saved[key]) for key, row in keyed(self.rows())),
        }

    def finish(self, *, started: bool) -> None:
        if (saved := self._saved) is None:
            return
        self._saved = None
        if started:
            saved.close()
            self.store.clear()
        elif saved.answered:
            saved.close()
            answers = f"{count(saved.answered, 'answer')} of {self.collector.chosen.name}"
            step = "add --resume to the same command" if self.is_whole_run else "retry the run"
            self.collector.reporter.say(f"Saved {answers}. To go on from there, {step}.")
        else:
            saved.delete()

    def _resumed(self) -> SavedAnswers | None:
        """The saved answers, for the first of a build's repeats. The others must be asked anew.

        A retry needs no flag: it completes an earlier run, so answers from nearer that time serve at least as well.
        """
        if not self.is_whole_run:
            with suppress(AzevalError):  # a file has changed since, so the rows are asked again
                return self.store.resume()
            return None
        if not self.resume:
            return None
        self.resume, saved, name = False, self.store.resume(), self.collector.chosen.name
        answers = count(saved.answered, "saved answer") if saved else "no saved answers"
        self.collector.reporter.say(f"Resuming with {answers} of {name}.")
        return saved

    def _item(self, row: Json, answer: Answer) -> Json:
        given, turns = conversation_of(row)
        query = templates.column_for("query", row)
        columns = row if row.get(query) else row | {query: "\n".join(turns)}
        error = answer.error
        if not self.collector.sees_tool_calls and self._expects_of_tools(row):
            error = error or _CALLS_UNKNOWN
        definitions = answer.tool_definitions or flat_definitions(row.get("tool_definitions"))
        sample: Json = {"output_text": answer.text, "tool_definitions": definitions}
        if error:
            sample = {"output_text": "", "tool_calls": []}
        elif self.collector.sees_tool_calls:  # otherwise, code would take the lack of calls for a fact
            sample |= {"output_items": answer.messages, "tool_calls": answer.tool_calls}
        call = {"error": error, "latency_ms": answer.latency_ms, "usage": {"total_tokens": answer.tokens}}
        history = answer.history if given or len(turns) > 1 else None
        return self.reading.row(columns, sample, history) | {CALL_COLUMN: call}

    def _expects_of_tools(self, row: Json) -> bool:
        if not any(is_expectations(criterion.get("evaluator_name", "")) for criterion in self.reading.criteria):
            return False
        try:
            return any(column.endswith("_tools") for column in expectations_of(row))
        except ValueError:  # the evaluator reports a cell that cannot be read
            return False


def _has_conversations(rows: Iterable[Json]) -> bool:
    return any(given or len(turns) > 1 for given, turns in map(conversation_of, rows))
