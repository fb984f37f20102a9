"""Grades a run's stored answers with other evaluators, with no call to its target.

An eval's criteria cannot be edited and read the answer from `{{sample.*}}`, which only a run with a target has. So the
answers go inline to a small eval of their own, whose criteria read them from columns.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.core.lenient_json import as_count, as_map
from azeval.reconciler.core.stamps import PREFIX, new_nonce
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.kinds.evals import sources, templates
from azeval.reconciler.kinds.evals.revisions import REGRADES_KEY
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.pins.metadata import NONCE_KEY
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import ROW_COLUMN, answer_column
from azeval.reconciler.runs.results.project import ProjectResults, stands_for
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.start.prepare import Prepared, Request
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.remote import Criterion, Eval
from azeval.schemas.results import EvaluatorPin, Pins, Row, Verdict

_SAMPLE = re.compile(r"\{\{\s*sample\.")


@dataclass(frozen=True)
class RegradeRequest:
    answers: Results
    revision: Eval  # whose criteria are to grade them
    pins: Pins  # of a run on that revision
    labels: Collection[str]

    @property
    def evaluators(self) -> list[EvaluatorPin]:
        return [pin for pin in self.pins.evaluators if pin.name in self.labels]

    @property
    def obstacle(self) -> str | None:
        """Why the stored answers cannot be used."""
        before = self.answers.pins
        if before.level != self.pins.level:
            return f"they are of the {before.level} level, and not the {self.pins.level} level"
        if answer_column(self.pins) not in (None, answer_column(before)):
            return f"they are not in the column `{answer_column(self.pins)}`"
        return None

    def answered_rows(self) -> Iterator[Row]:
        return (row for row in self.answers.rows() if not row.error)

    def cost(self) -> tuple[int, int]:
        """Answers, and calls to a judge."""
        answers = sum(1 for _ in self.answered_rows())
        return answers, answers * sum(pin.calls_judge for pin in self.evaluators)


def find_regrade(lookup: Lookup, request: RegradeRequest) -> Found | None:
    """The newest that graded these answers with the same evaluators and judge models, in whatever state it is."""

    def fits(found: Found) -> bool:
        is_of_these = found.pins.regrade_of == request.answers.run.id
        return is_of_these and all(covers(found, request.pins, label) for label in request.labels)

    found = (
        next(filter(fits, lookup.catalog.runs_of(remote)), None)
        for remote in lookup.catalog.regrading_evals(request.revision)
        if {criterion.name for criterion in remote.testing_criteria}.issuperset(request.labels)
    )
    return max(filter(None, found), key=lambda run: run.started, default=None)


def is_reusable(found: Found, *, errors_allowed: float = 0.5) -> bool:
    """One that an outage spoiled is made again."""
    if not found.run.finished:
        return True
    graded = sum(as_count(found.run.result_counts.get(key)) or 0 for key in ("passed", "failed", "skipped"))
    return found.completed and graded >= (found.pins.rows or 0) * (1 - errors_allowed)


def start_regrade(lookup: Lookup, request: RegradeRequest) -> Found:
    run_id, (answers, calls) = request.answers.run.id, request.cost()
    lookup.reporter.say(
        f"Regrading the {count(answers, 'stored answer')} of {run_id} with {listed(request.labels)}: "
        f"{count(calls, 'judge call')}, and no call to the target."
    )
    remote = _regrading_eval(lookup, request)
    has_own_code = any(
        not pin.evaluator.startswith(BUILTIN_PREFIX) and not pin.calls_judge for pin in request.evaluators
    )
    fields = {templates.sample_field_of(each) for pin in request.evaluators for each in pin.mapping.values()}
    rows = (_with_answer(row, fields, nested=has_own_code) for row in request.answered_rows())
    pins = Pins(
        eval=request.pins.eval,
        eval_id=remote.id,
        level=request.pins.level,
        source="local",
        rows=answers,
        models=request.pins.models,
        regrade_of=run_id,
        evaluators=request.evaluators,
    )
    asked = Request(name=f"regrade-{run_id}", origin=lookup.origin)
    found = Prepared(remote, pins, {"type": "jsonl", "source": sources.inline(rows)}, asked).start(lookup.project)
    lookup.catalog.remember(found, just_started=True)
    return found


def regraded_verdicts(results: ProjectResults) -> dict[str | None, dict[str, Verdict]]:
    """By the item id in the run that was regraded."""
    return {stands_for(row): row.verdicts for row in results.rows()}


def covers(regrade: Found, pins: Pins, label: str) -> bool:
    """Whether the regrade used this evaluator as `pins` have it."""
    used, wanted = (next((pin for pin in each.evaluators if pin.name == label), None) for each in (regrade.pins, pins))
    if used is None or wanted is None:
        return False
    same_content = used.digest == wanted.digest or None in (used.digest, wanted.digest)
    same_judge = used.judge_model == wanted.judge_model or not wanted.calls_judge
    return same_content and same_judge and used.version == wanted.version


def _regrading_eval(lookup: Lookup, request: RegradeRequest) -> Eval:
    """It has only the criteria that are needed, since each one is paid for."""
    versions = {pin.name: pin.version for pin in request.evaluators}
    for remote in lookup.catalog.regrading_evals(request.revision):
        if {criterion.name: criterion.pin for criterion in remote.testing_criteria} == versions:
            return remote
    criteria = [
        _reading_columns(each, versions[each.name])
        for each in request.revision.testing_criteria
        if each.name in versions
    ]
    columns = {
        templates.column_of(each) for criterion in criteria for each in criterion.get("data_mapping", {}).values()
    }
    properties = {column: {"type": "array"} if column == "messages" else {} for column in sorted(filter(None, columns))}
    owner, nonce = lookup.owner_of_regrades(request.revision), new_nonce()
    body = {
        "name": f"{request.revision.name}-regrade",
        "metadata": {f"{PREFIX}owner": owner, REGRADES_KEY: request.revision.id, NONCE_KEY: nonce},
        "data_source_config": {
            "type": "custom",
            "item_schema": {"type": "object", "properties": properties},
            "include_sample_schema": False,
        },
        "testing_criteria": criteria,
    }
    remote = lookup.project.evals.create(body, lambda made: made.metadata.get(NONCE_KEY) == nonce)
    lookup.catalog.add_eval(remote)
    return remote


def _reading_columns(criterion: Criterion, version: str | None) -> dict[str, Any]:
    def rewritten(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rewritten(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [rewritten(inner) for inner in value]
        return _SAMPLE.sub(rf"{{{{item.{PREFIX}", value) if isinstance(value, str) else value

    fields = {key: value for key, value in criterion.as_json().items() if key != "id" and value not in (None, "")}
    if version:
        fields["evaluator_version"] = version
    return {key: rewritten(value) for key, value in fields.items()}


def _with_answer(row: Row, fields: Collection[str | None], *, nested: bool) -> dict[str, Any]:
    """The row with a column for each field of its answer. Custom code reads `item["sample"]`, as in the first run."""
    stored = as_map(row.item.get("datasource_item"))
    sample: dict[str, Any] = {
        "output_text": row.answer or "",
        "output_items": [{"role": "assistant", "content": row.answer or ""}],
    }
    sample |= {key.removeprefix("sample."): value for key, value in stored.items() if key.startswith("sample.")}
    columns = {PREFIX + name: value for name, value in sample.items() if name in fields or name == "output_text"}
    return {**({"sample": sample} if nested else {}), **row.input, **columns, ROW_COLUMN: row.id}
