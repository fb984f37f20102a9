"""Answers that an agent has already given: its traces, or its stored responses. Nothing is called."""

from typing import Self

from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.runs.sources.base import AnswerSource, SourceContext


class Traces(AnswerSource):
    @classmethod
    def for_eval(cls, context: SourceContext) -> Self | None:
        if not (source := context.declared.source) or source.type != "traces":
            return None
        version = None if context.agent_version == "latest" else context.agent_version
        body = sources.traces_source(source, version, context.cap, context.project.now())
        return cls(body, {"agent_version": version})


class StoredResponses(AnswerSource):
    @classmethod
    def for_eval(cls, context: SourceContext) -> Self | None:
        if not (source := context.declared.source) or source.type != "responses":
            return None
        ids = list(dict.fromkeys(source.response_ids or ()))[: context.cap]
        rows = len(ids) if context.declared.level == "turn" else None
        return cls(sources.responses_source(ids, source.max_turns), {"rows": rows})
