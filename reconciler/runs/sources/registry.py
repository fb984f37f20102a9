"""Every kind of source. The first that takes a request serves it, so the general ones come last."""

from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.sources.base import AnswerSource, ProjectReads, SourceContext
from azeval.reconciler.runs.sources.called import CalledAgent
from azeval.reconciler.runs.sources.earlier_run import EarlierRun
from azeval.reconciler.runs.sources.model import ModelAgent
from azeval.reconciler.runs.sources.recorded import StoredResponses, Traces
from azeval.reconciler.runs.sources.rows import DeclaredRows

SOURCES: list[type[AnswerSource]] = [Traces, StoredResponses, CalledAgent, ModelAgent, DeclaredRows, EarlierRun]


def source_for_eval(context: SourceContext) -> AnswerSource:
    return next(filter(None, (kind.for_eval(context) for kind in SOURCES)))


def source_for_run(found: Found, project: ProjectReads) -> AnswerSource:
    return next(filter(None, (kind.for_run(found, project) for kind in SOURCES)))
