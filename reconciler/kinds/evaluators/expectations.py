"""`azeval.expectations`: the code evaluator that an eval can use without declaring it."""

import re

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.kinds.evaluators import shipped
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.text_files import CODE_PARAMETERS, code_definition
from azeval.schemas.config import EXPECTATIONS_PREFIX

EXPECTATIONS = "azeval.expectations"
EXPECTATIONS_LABEL = "expectations"

_CATALOG = {
    "display_name": "Expectations",
    "description": "Checks the answer and its tool calls against the row. A row that expects nothing scores 0.01.",
}


def expectations_evaluator(owner: str, used_at: Map) -> DesiredEvaluator:
    """Each owner publishes its own, so that one team's upgrade or destroy does not touch another's."""
    owner = split_owner(owner).main
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", owner)[:60]
    name = EXPECTATIONS_PREFIX + (owner if readable == owner else f"{readable}-{digest(owner)[:8]}")
    definition = code_definition(shipped.joined("answers", "expectations"))
    return DesiredEvaluator(name, used_at, definition, None, None, _CATALOG, default_parameters=CODE_PARAMETERS)


def is_expectations(evaluator: str) -> bool:
    """Takes a name in the project, a preview's too."""
    return evaluator.startswith(EXPECTATIONS_PREFIX)
