"""Where things go in the report's charts. The templates draw them as SVG, which needs no script."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from azeval.reconciler.api.run_list import EarlierBuild
from azeval.reconciler.runs.comparison.collect import started_at
from azeval.reconciler.runs.comparison.comparability import pin_changes
from azeval.schemas.comparison import Comparison
from azeval.schemas.results import RunReport, Scale

TREND_HEIGHT = 190
_TREND_MARGIN = 14
_BINS = 10
_FIRST_HUE, _GOLDEN_ANGLE = 262, 137.5  # steps of this angle never return to a hue
_DASHES = ("none", "7 4", "2 4")
_HUES_PER_DASH = 5
_LINE_GAP = 3.5  # pixels between lines that would lie on one another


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


class TrendColumn(NamedTuple):
    """A column of the trend: a run, or its repeats together."""

    name: str
    run_ids: list[str]
    started: str
    commit: str | None
    labels: dict[str, str]  # with its branch
    verdict: str
    changes: list[str]  # since the build before it, apart from the commit
    x: float  # in percent of the chart's width, like `edge`
    edge: float


class Point(NamedTuple):
    x: float
    y: float
    rate: float


class Series(NamedTuple):
    name: str
    hue: float
    dashes: str
    points: list[Point | None]  # one for each build

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        """The line has a gap where a build has no rate."""
        return [(start, end) for start, end in pairwise(self.points) if start and end]


class Trend(NamedTuple):
    builds: list[TrendColumn]
    series: list[Series]
    ticks: list[tuple[float, str]]  # the y axis


def trend(history: Sequence[EarlierBuild]) -> Trend:
    """The pass rates of the last build's evaluators. `history` is oldest first. A build has its first run's name."""
    groups = [build.runs for build in history]
    width = 100 / len(groups)
    builds = [
        TrendColumn(
            name=str(first.run.get("name") or first.run.get("id")),
            run_ids=[str(run.run.get("id")) for run in groups[index]],
            started=(started_at(first.run) or "")[:16].replace("T", " "),
            commit=first.pins.commit,
            labels=({"branch": first.pins.branch} if first.pins.branch else {}) | first.pins.labels,
            verdict=history[index].verdict,
            changes=_changes(groups[index - 1][0], first) if index else [],
            x=round(width * (index + 0.5), 3),
            edge=round(width * index, 3),
        )
        for index, (first, *_) in enumerate(groups)
    ]
    rates = {item.name: [_pass_rate(runs, item.name) for runs in groups] for item in groups[-1][0].summary.evaluators}
    lowest = min((rate for line in rates.values() for rate in line if rate is not None), default=0)
    floor = min(math.floor(lowest * 5 - 0.1) / 5, 0.8) if lowest > 0.02 else 0

    def y(rate: float) -> float:
        return round(_TREND_MARGIN + (1 - rate) / (1 - floor) * (TREND_HEIGHT - 2 * _TREND_MARGIN), 1)

    heights = [
        _spread({name: y(rate) for name, line in rates.items() if (rate := line[index]) is not None})
        for index in range(len(builds))
    ]
    series = [
        Series(
            name,
            hue=(_FIRST_HUE + index * _GOLDEN_ANGLE) % 360,
            dashes=_DASHES[index // _HUES_PER_DASH % len(_DASHES)],
            points=[
                None if rate is None else Point(build.x, height[name], rate)
                for build, height, rate in zip(builds, heights, line, strict=True)
            ],
        )
        for index, (name, line) in enumerate(rates.items())
    ]
    ticks = [floor + (1 - floor) * quarter / 4 for quarter in range(5)]
    return Trend(builds, series, [(y(rate), f"{rate:.0%}") for rate in ticks])


def _spread(heights: Mapping[str, float]) -> dict[str, float]:
    """Moves points apart, downwards, until each line can be seen. The table under the chart has the exact rates."""
    spread: dict[str, float] = {}
    least = -math.inf
    for name, height in sorted(heights.items(), key=lambda entry: entry[1]):
        spread[name] = max(height, least)
        least = spread[name] + _LINE_GAP
    overflow = max(least - TREND_HEIGHT, 0)
    return {name: round(height - overflow, 1) for name, height in spread.items()}


def _changes(before: RunReport, after: RunReport) -> list[str]:
    return [change.detail for change in pin_changes(before.pins, after.pins) if change.what != "commit"]


def _pass_rate(runs: Sequence[RunReport], evaluator: str) -> float | None:
    summaries = [item for run in runs for item in run.summary.evaluators if item.name == evaluator]
    applicable = sum(item.applicable for item in summaries)
    return sum(item.counts.passed for item in summaries) / applicable if applicable else None


def reach(comparison: Comparison) -> float:
    """Half the width of the axis that the differences share."""
    rates = [item.pass_rate for item in comparison.evaluators if item.pass_rate]
    return 1.08 * max([0.05, *(abs(end) for rate in rates for end in (rate.difference, *(rate.interval or ())))])
