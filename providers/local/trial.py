"""Grading a few rows in this process, with no eval and no run, and keeping what the judge was asked."""

import logging
from collections.abc import Iterator
from pathlib import Path

from azeval.providers.local import preflight
from azeval.providers.local.background import WorkerConfig
from azeval.providers.local.errors import WorkError, invalid
from azeval.providers.local.grading import rows
from azeval.providers.local.grading.cases import Case
from azeval.providers.local.grading.items import Item, RowGrader
from azeval.providers.local.grading.messages import sample_of
from azeval.providers.local.inference import Inference
from azeval.providers.local.options import Options
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json, Store
from azeval.schemas.local import LocalModel

Prompts = list[list[Json]]

_ID = "trial"
_NO_MODEL = LocalModel(endpoint="http://model.invalid", name="none")


class _RecordingInference(Inference):
    def __init__(self, config: WorkerConfig, *, asks: bool) -> None:
        super().__init__(config)
        self._asks = asks
        self.prompts: Prompts = []

    def ask_for_json(self, deployment: str, messages: list[Json], schema: Json, temperature: float = 0) -> Json:
        self.prompts.append(messages)
        if not self._asks:
            raise WorkError("The judge was not asked, since azeval.yaml has no `local.model`.")
        return super().ask_for_json(deployment, messages, schema, temperature)


def grade(
    directory: Path,
    options: Options,
    declared: Json,
    data_source: Json,
    level: str,
    *,
    response: str | None = None,
    wants_prompts: bool = False,
) -> Iterator[tuple[Item, Prompts, str]]:
    """Grades the inline rows of `data_source` with one testing criterion. Raises `ApiError` as a run would.

    Yields each output item with what the judge was asked, and what the code printed.
    `response` stands in for the target's. Where there is no model, `wants_prompts` still gives the prompts.
    """
    project = judged = Project(Store(directory), options)
    if wants_prompts and options.settings.model is None:
        judged = Project(project.store, Options(settings=options.settings.model_copy(update={"model": _NO_MODEL})))
    criterion = preflight.resolve(judged, declared, level)
    if refused := preflight.refused_code([criterion]):
        raise invalid(refused)
    config, cases = preflight.worker_config(judged, "runs", _ID), rows.inline(data_source["source"])
    if response is not None:
        sample = sample_of([{"role": "assistant", "content": [{"type": "output_text", "text": response}]}], [])
        data_source, cases = {"type": "jsonl"}, [Case(case.item, sample) for case in cases]
    target = data_source.get("target")
    if target and target["type"] == "azure_ai_agent":
        config = preflight.with_agent(project, config, target["name"], target.get("version"))
    elif target:
        preflight.require_model(project, f"to answer as '{target['model']}'")
    logging.getLogger("azure.ai.evaluation").setLevel(logging.CRITICAL)  # A worker's log goes nowhere, too.
    inference = _RecordingInference(config, asks=judged is project)
    run = {"id": _ID, "eval_id": _ID, "data_source": data_source, "evaluation_level": level}
    printed: list[str] = []
    grader = RowGrader(run, [criterion], config, inference, directory, printed.append)
    for position, case in enumerate(cases):
        inference.prompts = []
        printed.clear()
        yield grader.grade(position, case), inference.prompts, "".join(printed)
