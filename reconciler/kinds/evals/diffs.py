"""How an eval on the service differs from the one that would be made."""

from collections.abc import Iterable
from typing import Any

from azeval.reconciler.core.diffs import diff_fields, without_secrets
from azeval.reconciler.core.fingerprints import normalised
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.revisions import DESCRIPTION_KEY, Revision
from azeval.schemas.plan import FieldChange, PlannedCriterion
from azeval.schemas.secrets import hidden_parameters


def stored_criteria(revision: Revision) -> list[PlannedCriterion]:
    return [
        PlannedCriterion(
            name=item.name,
            evaluator=item.evaluator_name or item.type or "",
            version=revision.pins[item.name],
            parameters=item.initialization_parameters,
            mapping=item.data_mapping,
        )
        for item in revision.criteria
    ]


def for_display(criteria: Iterable[PlannedCriterion]) -> list[PlannedCriterion]:
    return [item.model_copy(update={"parameters": without_secrets(item.parameters)}) for item in criteria]


def content_diff(head: Revision, declared: DesiredEval, criteria: Iterable[PlannedCriterion]) -> list[FieldChange]:
    return diff_fields(_content(head.stamp.shape, stored_criteria(head)), _content(declared.shape, criteria))


def in_place_diff(revision: Revision, declared: DesiredEval) -> list[FieldChange]:
    stored = {
        "name": revision.remote.name,
        "description": revision.remote.metadata.get(DESCRIPTION_KEY) or None,
        "dataset": revision.stamp.dataset or None,
        "target": revision.stamp.target or None,
    }
    return diff_fields(normalised(stored), normalised(declared.in_place_fields))


def _content(shape: str, criteria: Iterable[PlannedCriterion]) -> dict[str, Any]:
    described = dict(zip(("level", "source", "target type"), shape.split("/"), strict=False))
    by_label = {
        item.name: item.model_dump(exclude={"name"}) | {"parameters": hidden_parameters(normalised(item.parameters))}
        for item in criteria
    }
    return {**described, "criteria": by_label}
