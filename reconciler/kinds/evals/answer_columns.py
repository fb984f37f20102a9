"""Answers that are sent as columns of their rows: those of a regrade, and those of an agent that azeval called.

An eval's criteria read a target's answer from `{{sample.*}}`, which only a run with a target has. Copies of them read
the same from these columns.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from azeval.reconciler.core.lenient_json import Json, as_map
from azeval.reconciler.core.stamps import PREFIX
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evaluators.contracts import contract_of
from azeval.schemas.remote import Criterion, EvaluatorVersion
from azeval.schemas.secrets import revealed

CALL_COLUMN = f"{PREFIX}call"  # the latency, the tokens and the error of a call that azeval made
HISTORY_COLUMN = f"{PREFIX}history"  # a conversation's messages, up to the user's last

_SAMPLE = re.compile(r"\{\{\s*sample\.")
_ADDED = {"sample", CALL_COLUMN, *(PREFIX + name for name in templates.SAMPLE_FIELDS)}


@dataclass(frozen=True)
class AnswerColumns:
    criteria: list[Json]
    columns: Collection[str]  # those to add to each row

    @classmethod
    def read_by(
        cls, criteria: Collection[Criterion], evaluators: Mapping[str, EvaluatorVersion | None], *, with_history: bool
    ) -> Self:
        """With `with_history`, an evaluator that takes messages gets the conversation so far as its query."""
        copies = [_rewritten(copy_of(criterion)) for criterion in criteria]
        for copy in copies if with_history else ():
            evaluator, mapping = evaluators.get(copy["name"]), copy.get("data_mapping", {})
            is_the_question = str(templates.column_of(mapping.get("query"))).lower() == "query"
            if is_the_question and evaluator and contract_of(evaluator.definition, None).takes_messages("query"):
                mapping["query"] = templates.item(HISTORY_COLUMN)
        columns = set(re.findall(rf"item\.({PREFIX}\w+)", str(copies)))
        return cls(copies, columns | {HISTORY_COLUMN} if with_history else columns)

    def row(self, columns: Json, sample: Json, history: Any = None) -> Json:
        """Code finds the answer in `item["sample"]`, as it does a target's. A field that is not known stays out."""
        said = [{"role": "assistant", "content": [{"type": "text", "text": sample["output_text"]}]}]
        fields = {"output_items": said, "tool_calls": [], "tool_definitions": [], **sample}
        flat = {PREFIX + name: value for name, value in fields.items()}
        flat[HISTORY_COLUMN] = history or columns.get(templates.column_for("query", columns))
        return {**columns, "sample": sample, **{name: flat[name] for name in flat if name in self.columns}}


def copy_of(criterion: Criterion) -> Json:
    """As it is sent when an eval is created."""
    fields = revealed(criterion.model_dump(exclude_unset=True))
    return {key: value for key, value in fields.items() if key != "id" and value not in (None, "")}


def own_columns(row: Json) -> Json:
    return {name: value for name, value in row.items() if name not in _ADDED and name != HISTORY_COLUMN}


def as_from_a_target(item: Json) -> Json:
    """An output item of a called agent's run, as it would be if the service had called the agent."""
    row = as_map(item.get("datasource_item"))
    if CALL_COLUMN not in row:
        return item
    answer = {f"sample.{name}": value for name, value in as_map(row.get("sample")).items()}
    kept = {name: value for name, value in row.items() if name not in _ADDED}
    return item | {"datasource_item": kept | answer, "sample": as_map(row[CALL_COLUMN])}


def _rewritten(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_rewritten(inner) for inner in value]
    return _SAMPLE.sub(rf"{{{{item.{PREFIX}", value) if isinstance(value, str) else value
