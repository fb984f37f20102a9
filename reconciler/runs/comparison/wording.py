"""Phrases about a comparison that both its gates and its views use."""

from collections.abc import Sequence

from azeval.reconciler.core.wording import count
from azeval.schemas.comparison import Comparison, EvaluatorComparison


def gone_text(comparison: Comparison) -> str:
    rows = comparison.rows
    verb = "are" if rows.gone > 1 else "is"
    gone = f"{rows.gone:,}" if rows.gone else "none"
    return f"{gone} of the baseline's {count(rows.baseline_rows, 'row')} {verb} gone"


def no_regression_text(comparison: Comparison, evaluators: Sequence[EvaluatorComparison] | None = None) -> str:
    """For evaluators of which none regressed: by default, the binding ones."""
    items = [item for item in (comparison.binding if evaluators is None else evaluators) if item.pass_rate]
    broke, fixed = (items[0].broke, items[0].fixed) if len(items) == 1 else (comparison.broke, comparison.fixed)
    shared = count(comparison.rows.shared, "shared row")
    if broke and fixed:
        were = "was" if fixed == 1 else "were"
        return f"{broke:,} of {shared} broke and {fixed:,} {were} fixed, too close to be sure of a regression"
    if broke:
        return f"{broke:,} of {shared} broke, too few to be sure of a regression"
    if items and all(item.unchanged for item in items):
        return f"no verdict or score changed in {shared}"
    return f"no regression found in {shared}"
