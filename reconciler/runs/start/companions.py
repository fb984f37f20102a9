"""The small evals that stand beside a revision, for answers that its own criteria cannot read.

An eval cannot be edited, so a regrade, or a run of an agent that stands in for the target, is sent to one of these.
"""

from typing import Any

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import PREFIX, new_nonce
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.answer_columns import HISTORY_COLUMN
from azeval.reconciler.kinds.evals.listing import STAND_IN_KEY
from azeval.reconciler.kinds.evals.revisions import REGRADES_KEY
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.metadata import NONCE_KEY
from azeval.schemas.remote import Eval

_CRITERIA_KEY = f"{PREFIX}criteria"
_TEXT_OR_MESSAGES = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}
_COLUMN_TYPES = {
    "messages": {"type": "array"},
    HISTORY_COLUMN: _TEXT_OR_MESSAGES,
    f"{PREFIX}output_items": _TEXT_OR_MESSAGES,
}


def companion_eval(history: History, revision: Eval, criteria: list[dict[str, Any]], *, for_regrades: bool) -> Eval:
    """The one with these criteria, which is created if there is none."""
    catalog, mappings = history.catalog, [criterion.get("data_mapping", {}) for criterion in criteria]
    identity = digest([for_regrades, mappings, [(each["name"], each.get("evaluator_version")) for each in criteria]])
    for remote in catalog.regrading_evals(revision):
        if remote.metadata.get(_CRITERIA_KEY) == identity:
            return remote
    mapped = [template for mapping in mappings for template in mapping.values()]
    columns = sorted(set(filter(None, map(templates.column_of, mapped))))
    metadata = {
        f"{PREFIX}owner": history.owner_of_regrades(revision),
        REGRADES_KEY: revision.id,
        _CRITERIA_KEY: identity,
        NONCE_KEY: new_nonce(),
    }
    body = {
        "name": f"{revision.name}-{'regrade' if for_regrades else 'agents'}",
        "metadata": metadata if for_regrades else metadata | {STAND_IN_KEY: "true"},
        "data_source_config": {
            "type": "custom",
            "item_schema": {"type": "object", "properties": {name: _COLUMN_TYPES.get(name, {}) for name in columns}},
            "include_sample_schema": any(map(templates.sample_field_of, mapped)),
        },
        "testing_criteria": criteria,
    }
    remote = history.project.evals.create(body, lambda made: made.metadata.get(NONCE_KEY) == metadata[NONCE_KEY])
    catalog.add_eval(remote)
    return remote
