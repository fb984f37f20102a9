"""Phrases about a comparison that both its gates and its views use."""

from collections.abc import Sequence

from azeval.reconciler.core.wording import count, listed
from azeval.schemas.comparison import Comparison, EvaluatorComparison, FailingRow


def gone_text(comparison: Comparison) -> str:
    rows = comparison.rows
    verb = "is" if rows.gone == 1 else "are"
    return f"{rows.gone:,} of the baseline's {count(rows.baseline_rows, 'row')} {verb} gone"


def proof_text(row: FailingRow) -> str:
    tries = "1 try" if row.tries == 1 else f"{row.tries} tries"
    how = "errored in" if row.only_errors else "failed"
    return f"passed {row.builds_passed} of {count(row.builds, 'build')}; {how} {row.failures} of {tries}"


def no_regression_text(comparison: Comparison, evaluators: Sequence[EvaluatorComparison] | None = None) -> str:
    """For evaluators of which none regressed: by default, the binding ones."""
    items = [item for item in (comparison.binding if evaluators is None else evaluators) if item.pass_rate]
    broke, fixed = (items[0].broke, items[0].fixed) if len(items) == 1 else (comparison.broke, comparison.fixed)
    shared = count(comparison.rows.shared, "shared row")
    if lower := [item.name for item in items if item.accepted_level]:
        return f"{listed(lower)} fell no further than the level that was accepted"
    if any(item.rows_checked for item in items) and not comparison.unproved and broke:
        return f"no regression found in {shared}; noise can explain the {count(broke + fixed, 'row')} that changed"
    if broke and fixed:
        were = "was" if fixed == 1 else "were"
        return f"{broke:,} of {shared} broke and {fixed:,} {were} fixed, too close to be sure of a regression"
    if broke:
        return f"{broke:,} of {shared} broke, too few to be sure of a regression"
    if items and all(item.unchanged for item in items):
        return f"no verdict or score changed in {shared}"
    return f"no regression found in {shared}"
