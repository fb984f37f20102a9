"""What the repeats of a run show of each row: steady, flaky or always failing."""

from collections.abc import Collection, Sequence
from statistics import fmean

from azeval.reconciler.runs.comparison.sides import Attempt, RunData
from azeval.reconciler.runs.results.classify import combined
from azeval.reconciler.runs.results.tally import wilson
from azeval.schemas.comparison import RepeatedRate, Repeats, UnsteadyRow
from azeval.schemas.results import RunReport


def summarise(side: RunData, reports: Sequence[RunReport], advisory: Collection[str] = ()) -> Repeats:
    rows = side.rows
    counted = [name for name in side.graders if name not in advisory] or list(side.graders)
    steady = 0
    found: dict[str, list[UnsteadyRow]] = {"always_failing": [], "flaky": [], "errored": []}
    for attempts in rows:
        outcomes = [combined([item.result(name).status for name in counted]) for item in attempts]
        outcomes += ["errored"] * (len(side.about.run_ids) - len(attempts))
        wrong = any(item.result(name).status == "failed" for item in attempts for name in counted)
        if not wrong and "errored" not in outcomes:
            steady += "passed" in outcomes
            continue
        row = UnsteadyRow(
            row=attempts[0].label,
            input=side.text_of(attempts[0]).input,
            passes=outcomes.count("passed"),
            errors=outcomes.count("errored"),
            tries=len(outcomes),
            evaluators=[
                name for name in counted if any(each.result(name).status in ("failed", "errored") for each in attempts)
            ],
        )
        if wrong:
            found["flaky" if row.passes else "always_failing"].append(row)
        else:
            found["errored"].append(row)
    rates = [rate for name in side.graders if (rate := _rate(name, rows))]
    return Repeats(
        run_ids=side.about.run_ids,
        pass_rates=[report.summary.pass_rate for report in reports],
        rows=len(rows),
        evaluators=rates,
        always_passing=steady,
        **found,
    )


def _rate(name: str, rows: Sequence[Sequence[Attempt]]) -> RepeatedRate | None:
    statuses = ([status for item in attempts if (status := item.result(name).status) != "skipped"] for attempts in rows)
    shares = [row.count("passed") / len(row) for row in statuses if row]
    if not (interval := wilson(round(sum(shares)), len(shares))):
        return None
    return RepeatedRate(evaluator=name, pass_rate=fmean(shares), interval=interval, rows=len(shares))
