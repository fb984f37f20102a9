"""Runs that were started as repeats of one another, and what they show of each row."""

from collections.abc import Collection, Sequence
from statistics import fmean

from reconciler.runs.classify import combined
from reconciler.runs.comparison.pairing import grouped, has_ids, label_of
from reconciler.runs.comparison.sides import Side, Try
from reconciler.runs.tally import wilson
from reconciler.stamps import new_nonce
from schemas.comparison import RepeatedRate, Repeats, UnsteadyRow
from schemas.results import Pins

MOST_REPEATS = 20


def repeat_pins(times: int) -> list[str | None]:
    """`GROUP:NUMBER/TIMES` for each run, or nothing for a run on its own."""
    group = new_nonce()
    return [f"{group}:{number}/{times}" for number in range(1, times + 1)] if times > 1 else [None]


def group_of(pins: Pins) -> str | None:
    return pins.repeat and pins.repeat.partition(":")[0]


def times_of(pins: Pins) -> int:
    times = (pins.repeat or "").rpartition("/")[2]
    return int(times) if times.isdecimal() and len(times) < 5 else 1


def summarise(side: Side, advisory: Collection[str] = ()) -> Repeats:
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
    return Repeats(run_ids=side.about.run_ids, rows=len(rows), evaluators=rates, always_passing=steady, **found)


def _rate(name: str, rows: Sequence[Sequence[Try]]) -> RepeatedRate | None:
    statuses = ([status for item in tries if (status := item.mark(name).status) != "skipped"] for tries in rows)
    shares = [row.count("passed") / len(row) for row in statuses if row]
    if not (interval := wilson(round(sum(shares)), len(shares))):
        return None
    return RepeatedRate(evaluator=name, pass_rate=fmean(shares), interval=interval, rows=len(shares))
