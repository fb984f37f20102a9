"""Where things go in the report's charts. The templates draw them as SVG, which needs no script."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconciler.runs.changes import changes_between
from reconciler.runs.comparison.collect import started_at
from schemas.comparison import Comparison
from schemas.results import RunReport, Scale

TREND_WIDTH, TREND_HEIGHT = 1000, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 24, 34, 30
_BINS = 10
_MOST_DATES = 8


class Bar(NamedTuple):
    scores: str
    tick: str
    passed: int
    failed: int

    @property
    def rows(self) -> int:
        return self.passed + self.failed


def histogram(scores: Mapping[tuple[float, bool], int], scale: Scale | None) -> list[Bar]:
    """From how often each score passed or failed: a bar for each whole score, or else ten bins."""
    if not scores:
        return []
    values = [score for score, _ in scores]
    ends = [*values, *(end for end in ((scale.minimum, scale.maximum) if scale else ()) if end is not None)]
    low, high = min(ends), max(ends)
    bins: Counter[tuple[int, bool]] = Counter()
    if low == high or (high - low <= _BINS and all(float(value).is_integer() for value in ends)):
        width, labels = 1.0, [f"{low + step:g}" for step in range(int(high - low) + 1)]
        ticks = labels
    else:
        width = high / _BINS - low / _BINS
        labels = [f"{low + step * width:.3g} to {low + (step + 1) * width:.3g}" for step in range(_BINS)]
        ticks = [f"{low:.3g}", *[""] * (_BINS - 2), f"{high:.3g}"]
    for (score, passed), times in scores.items():
        bins[min(int(score / width - low / width + 1e-9), len(labels) - 1), passed] += times
    return [Bar(label, ticks[index], bins[index, True], bins[index, False]) for index, label in enumerate(labels)]


class Point(NamedTuple):
    x: float
    y: float
    title: str


class Marker(NamedTuple):
    x: float
    changes: list[str]


class Trend(NamedTuple):
    series: dict[str, list[Point]]
    markers: list[Marker]
    rates: list[tuple[float, str]]  # the y axis
    dates: list[tuple[float, str]]
    left: int = _LEFT
    right: int = TREND_WIDTH - _RIGHT
    top: int = _TOP
    bottom: int = TREND_HEIGHT - _BOTTOM


def trend(runs: Sequence[RunReport]) -> Trend | None:
    """The last run's evaluators over `runs`, which are oldest first."""
    if len(runs) < 2:
        return None
    names = [item.name for item in runs[-1].summary.evaluators]
    rates = [{item.name: item.pass_rate for item in run.summary.evaluators if item.name in names} for run in runs]
    lowest = min((rate for run in rates for rate in run.values() if rate is not None), default=0)
    floor = min(math.floor(lowest * 5 - 0.1) / 5, 0.8) if lowest > 0.02 else 0
    step = (TREND_WIDTH - _LEFT - _RIGHT) / len(runs)
    xs = [round(_LEFT + step * (index + 0.5), 1) for index in range(len(runs))]
    times = [(started_at(run.run) or "")[:16].replace("T", " ") for run in runs]

    def y(rate: float) -> float:
        return round(_TOP + (1 - rate) / (1 - floor) * (TREND_HEIGHT - _TOP - _BOTTOM), 1)

    series = {
        name: [
            Point(x, y(rate), f"{name}: {rate:.1%}, {when}, {run.run.get('id')}")
            for x, when, run, found in zip(xs, times, runs, rates, strict=True)
            if (rate := found.get(name)) is not None
        ]
        for name in names
    }
    markers = [
        Marker(xs[index] - step / 2, changes)
        for index in range(1, len(runs))
        if (changes := [item.detail for item in changes_between(runs[index - 1].pins, runs[index].pins)])
    ]
    ticks = [floor + (1 - floor) * quarter / 4 for quarter in range(5)]
    dates = [(x, when[5:]) for x, when in zip(xs, times, strict=True)][:: -math.ceil(len(runs) / _MOST_DATES)]
    return Trend(series, markers, [(y(rate), f"{rate:.0%}") for rate in ticks], dates)


def reach(comparison: Comparison) -> float:
    """Half the width of the axis that the differences share."""
    rates = [item.pass_rate for item in comparison.evaluators if item.pass_rate]
    return 1.08 * max([0.05, *(abs(end) for rate in rates for end in (rate.difference, *(rate.interval or ())))])
