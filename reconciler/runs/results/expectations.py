"""Why `azeval.expectations` gave a row its score. Foundry returns only the number, so the same code runs here."""

from typing import Any

from azeval.reconciler.kinds.evaluators.shipped.expectations import NOTHING_EXPECTED, failures
from azeval.schemas.results import Verdict

_SKIPPED = Verdict(outcome="skipped", reason="The row expects nothing.", expects_nothing=True)


def explained(verdict: Verdict, row: dict[str, Any]) -> Verdict:
    """The outcome always follows the score, which the pinned version gave. `row` holds the answer too."""
    if verdict.score == NOTHING_EXPECTED:
        return _SKIPPED
    if verdict.outcome == "passed":
        return verdict
    try:
        reason = "; ".join(failures({}, row))
    except (ValueError, RecursionError) as error:
        return verdict.model_copy(update={"error": str(error)}) if verdict.outcome == "errored" else verdict
    return verdict.model_copy(update={"reason": reason}) if reason and verdict.outcome == "failed" else verdict
