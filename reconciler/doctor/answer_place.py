"""Asks where a code evaluator finds a target's answer, with a run of one row against a model."""

from collections.abc import Callable, Iterator

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lenient_json import as_maps, as_number
from azeval.reconciler.doctor.traffic import NotHeld
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.kinds.evaluators.text_files import CODE_PARAMETERS, code_definition
from azeval.schemas.doctor import Answer

_QUESTION = "Where code finds a target's answer"
_RUN_WITHIN_SECONDS = 900
_PLACES = ('`item["sample"]`', '`item["sample.output_text"]`', "the `sample` argument")
# Code can return only a number, so each place is one bit of the score.
_CODE = """\
def grade(sample, item):
    places = (item.get("sample") or {}).get("output_text"), item.get("sample.output_text"), sample.get("output_text")
    return sum(2**index for index, found in enumerate(places) if found is not None) / 8
"""


def ask_where_the_answer_is(project: Project, name: str, check_stop: Callable[[], None]) -> Iterator[Answer]:
    """`name` is that of a scratch dataset of one row. The evaluator and the eval get it too."""
    models = [each.name for each in project.deployments() if "embed" not in f"{each.name} {each.model_name}"]
    if not (models and (dataset := next(iter(project.datasets.versions(name)), None)) and dataset.id):
        yield Answer(question=_QUESTION, answer="not asked: it needs a model deployment and a dataset")
        return
    evaluators = project.evaluators
    body = {"evaluator_type": "custom", "categories": ["quality"], "definition": code_definition(_CODE)}
    published = evaluators.publish(name, body, evaluators.settled_newest(name), lambda _: True)
    evaluators.await_listed(name, published.version)
    criterion = {
        "type": "azure_ai_evaluator",
        "name": "place",
        "evaluator_name": name,
        "evaluator_version": published.version,
        "initialization_parameters": CODE_PARAMETERS,
    }
    config = {"type": "custom", "item_schema": {"type": "object"}, "include_sample_schema": True}
    eval_name = f"{name}-answer"
    made = project.evals.create(
        {"name": eval_name, "data_source_config": config, "testing_criteria": [criterion]},
        lambda item: item.name == eval_name,
    )
    source = {
        "type": "azure_ai_target_completions",
        "source": sources.registered(dataset.id),
        "target": {"type": "azure_ai_model", "model": models[0]},
        "input_messages": {"type": "template", "template": [{"type": "message", "role": "user", "content": "Say hi."}]},
    }
    yield Answer(question=_QUESTION, answer=_places_in_run(project, made.id, source, check_stop))


def _places_in_run(project: Project, eval_id: str, source: object, check_stop: Callable[[], None]) -> str:
    try:
        run = project.runs.start(eval_id, {"name": "place", "data_source": source}, lambda _: True)
    except ServiceError as error:
        return f"not known: the run was refused ({error.status})"
    try:
        for _ in project.clock.polls(_RUN_WITHIN_SECONDS):
            check_stop()
            if (run := project.runs.get(eval_id, run.id) or run).finished:
                break
    finally:
        if not run.finished:
            project.runs.cancel(eval_id, run.id)
    results = [result for item in project.runs.items(eval_id, run.id) for result in as_maps(item.get("results"))]
    if not results or results[0].get("passed") is None or (score := as_number(results[0].get("score"))) is None:
        return f"not known: the run ended as `{run.state}`, with no score"
    if not (found := [place for index, place in enumerate(_PLACES) if round(score * 8) >> index & 1]):
        raise NotHeld("It is in none of the three places that azeval's code reads.")
    return ", ".join(found)
