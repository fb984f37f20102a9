"""Runs that were started as repeats of one another, and what they show of each row."""

from collections.abc import Collection, Sequence
from statistics import fmean

from reconciler.core.stamps import new_nonce
from reconciler.runs.classify import combined
from reconciler.runs.comparison.pairing import grouped, has_ids, label_of
from reconciler.runs.comparison.sides import Attempt, RunData
from reconciler.runs.tally import wilson
from schemas.comparison import RepeatedRate, Repeats, UnsteadyRow
from schemas.results import Counts, Pins, RunReport


def repeat_pins(times: int) -> list[str | None]:
    """`GROUP:NUMBER/TIMES` for each run, or nothing for a run on its own."""
    group = new_nonce()
    return [f"{group}:{number}/{times}" for number in range(1, times + 1)] if times > 1 else [None]


def group_of(pins: Pins) -> str | None:
    return pins.repeat and pins.repeat.partition(":")[0]


def place_of(pins: Pins) -> str:
    """As in `2 of 3`; empty for a run on its own."""
    return (pins.repeat or "").partition(":")[2].replace("/", " of ")


def times_of(pins: Pins) -> int:
    times = (pins.repeat or "").rpartition("/")[2]
    return int(times) if times.isdecimal() and len(times) < 5 else 1


def pooled(reports: Sequence[RunReport]) -> RunReport:
    """Every try in one set of counts, for the gates that have a fixed limit. It has no intervals."""
    summaries = [report.summary for report in reports]
    evaluators = [
        same[0].model_copy(
            update={
                "counts": _added([item.counts for item in same]),
                "scored": sum(item.scored for item in same),
                "score_sum": sum(item.score_sum for item in same),
                "interval": None,
            }
        )
        for same in zip(*(summary.evaluators for summary in summaries), strict=True)
    ]
    totals = {
        "counts": _added([summary.counts for summary in summaries]),
        "gated_counts": _added([summary.gated_counts for summary in summaries]),
        "size_known": all(summary.size_known for summary in summaries),
        "evaluators": evaluators,
        "interval": None,
    }
    return reports[0].model_copy(update={"summary": summaries[0].model_copy(update=totals)})


def _added(counts: Sequence[Counts]) -> Counts:
    return Counts(**{name: sum(getattr(item, name) for item in counts) for name in Counts.model_fields})


def summarise(side: RunData, reports: Sequence[RunReport], advisory: Collection[str] = ()) -> Repeats:
    rows = list(grouped(side, by_id=has_ids(side)).values())
    counted = [name for name in side.graders if name not in advisory] or list(side.graders)
    steady = 0
    found: dict[str, list[UnsteadyRow]] = {"always_failing": [], "flaky": [], "errored": []}
    for tries in rows:
        outcomes = [combined([item.mark(name).status for name in counted]) for item in tries]
        outcomes += ["errored"] * (len(side.about.run_ids) - len(tries))
        wrong = any(item.mark(name).status == "failed" for item in tries for name in counted)
        if not wrong and "errored" not in outcomes:
            steady += "passed" in outcomes
            continue
        row = UnsteadyRow(
            row=label_of(tries[0]),
            input=side.text_of(tries[0]).input,
            passes=outcomes.count("passed"),
            errors=outcomes.count("errored"),
            tries=len(outcomes),
            evaluators=[name for name in counted if any(t.mark(name).status in ("failed", "errored") for t in tries)],
        )
        found["errored" if not wrong else "flaky" if row.passes else "always_failing"].append(row)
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
    statuses = ([status for item in tries if (status := item.mark(name).status) != "skipped"] for tries in rows)
    shares = [row.count("passed") / len(row) for row in statuses if row]
    if not (interval := wilson(round(sum(shares)), len(shares))):
        return None
    return RepeatedRate(evaluator=name, pass_rate=fmean(shares), interval=interval, rows=len(shares))
