"""A model and its instructions, which Foundry runs in place of the eval's target."""

from dataclasses import replace
from typing import Self

from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.kinds.evals import sources, templates
from azeval.reconciler.kinds.evals.answer_columns import copy_of
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.sources.base import AnswerSource, ProjectReads, SourceContext
from azeval.reconciler.runs.sources.rows import choose_rows
from azeval.schemas.config import Target
from azeval.schemas.remote import Eval


class ModelAgent(AnswerSource):
    @classmethod
    def for_eval(cls, context: SourceContext) -> Self | None:
        if not (agent := context.agent) or agent.settings.kind != "model" or not (model := agent.settings.model):
            return None
        rows = choose_rows(context)
        declared = replace(context.declared, target=Target(type="model", name=model))
        body = sources.rows_source(declared, rows.body, rows.columns, None, context.concurrency)
        if agent.instructions:
            system = {"type": "message", "role": "system", "content": agent.instructions}
            body["input_messages"]["template"].insert(0, system)
        return cls(body, rows.pins | agent.pins, rows.columns, _reading_text(context.revision))

    @classmethod
    def for_run(cls, found: Found, project: ProjectReads) -> Self | None:
        if not (found.pins.agent_address and found.pins.model):
            return None
        return cls(found.run.data_source, criteria=_reading_text(found.eval))


def _reading_text(revision: Eval) -> list[Json] | None:
    """Criteria that read only `output_text`, which is all that a model gives. None if the eval's own do."""
    criteria = [copy_of(criterion) for criterion in revision.testing_criteria]
    mappings = [criterion.get("data_mapping", {}) for criterion in criteria]
    of_agents = [
        (mapping, name, field)
        for mapping in mappings
        for name, template in mapping.items()
        if (field := templates.sample_field_of(template)) not in (None, "output_text")
    ]
    for mapping, name, field in of_agents:
        del mapping[name]
        if field == "output_items":
            mapping[name] = templates.sample("output_text")
    return criteria if of_agents else None
