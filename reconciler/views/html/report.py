"""Fills in the page. Rows go in as data, of which the page's script shows a screenful at a time."""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from azeval import __version__
from azeval.reconciler.api.run_list import EarlierBuild
from azeval.reconciler.api.side_by_side import AgentResult
from azeval.reconciler.core.lenient_json import as_map
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.runs.comparison.collect import started_at
from azeval.reconciler.runs.gates.parse import NO_VALUE_NAME
from azeval.reconciler.runs.gates.verdict import Judgement, gap_in
from azeval.reconciler.runs.results.tally import wilson
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views import side_by_side
from azeval.reconciler.views.comparison_words import NOT_REPORTED
from azeval.reconciler.views.figures import direction_text, groups_note, percent
from azeval.reconciler.views.gates import MOODS, caveats_text, passing_again_text
from azeval.reconciler.views.html import charts
from azeval.reconciler.views.html.rows import RowList, advisory_names
from azeval.reconciler.views.html.text import line_html, page_text, sentence_html
from azeval.reconciler.views.pins import part_text, pin_facts
from azeval.reconciler.views.tool_calls import calls_text
from azeval.schemas.comparison import UsagePerRow
from azeval.schemas.results import Figures, RunReport

if TYPE_CHECKING:
    from jinja2 import Environment

_SCRIPTS = ("elements.js", "diff.js", "detail.js", "rows.js")
_ERRORS_SHOWN = 3
_MOST_DIFFERING = 20
_MOST_BROKEN = 10


class _Usage(NamedTuple):
    label: str
    figure: str
    notes: list[str]


def report_html(judgement: Judgement, earlier: Sequence[EarlierBuild] = (), agents: Sequence[AgentResult] = ()) -> str:
    """Every figure is of all the judged runs together, as the gates' are. `earlier` builds are oldest first."""
    report, runs = judgement.report, [own for _, own in judgement.runs]
    rows = RowList(judgement)
    scores: dict[str, Counter[tuple[float, bool]]] = defaultdict(Counter)
    thresholds: dict[str, set[float]] = defaultdict(set)
    for index, (results, _) in enumerate(judgement.runs):
        for row in results.rows():
            rows.add(index, row)
            for name, verdict in row.verdicts.items():
                if verdict.score is not None and not verdict.off_scale:
                    scores[name][verdict.score, verdict.outcome == "passed"] += 1
                if verdict.threshold is not None:
                    thresholds[name].add(verdict.threshold)
    gated = report.gated
    assert gated
    counts = gated.counts
    scales = {pin.name: pin.scale for pin in report.pins.evaluators}
    link = str(report.run.get("portal_url") or "")

    shown_first = sorted(runs, key=lambda run: run.run["id"] != report.run["id"])

    templates = _templates()
    # A browser changes the line ends before it checks the hash.
    script = "".join(_source(templates, name) for name in _SCRIPTS).replace("\r\n", "\n")
    return templates.get_template("report.html.j2").render(
        report=report,
        runs=runs,
        agents=agents,
        gated=gated,
        counts=counts,
        overall_interval=None if report.repeats else wilson(counts.passed, counts.checked),
        advisory=advisory_names(report),
        standings=rows.standings,
        retry=[command("run", "retry", run.run["id"]) for run in runs if run.summary.errors and report.pins.has_rows],
        noun="attempt" if report.repeats else "row",
        verdict=_verdict(report, runs),
        portal=link if link.startswith("https://") else None,
        notice=as_map(report.run.get("properties")).get("notice"),
        remarks=list(dict.fromkeys(_remarks(report, runs))),
        errors=sum((Counter(run.summary.errors) for run in runs), Counter[str]()).most_common(_ERRORS_SHOWN),
        pins=list(pin_facts(report.pins)),
        scales=scales,
        thresholds=thresholds,
        histograms={name: charts.histogram(scores[name], scale) for name, scale in scales.items()},
        usage=list(_usage(report, runs, gated)),
        models=_tokens_by_model(runs),
        trend=charts.trend([*earlier, EarlierBuild(shown_first, report.gate)]) if earlier else None,
        broken=rows.broken(),
        # With no `<` in it, nothing can end the script element that holds it.
        data=json.dumps(rows.data(), ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=_source(templates, "report.css"),
    )


def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": page_text, "words": sentence_html, "line": line_html}
    templates.filters |= {"percent": percent, "number": "{:,}".format}
    templates.globals |= {
        "charts": charts,
        "words": words,
        "side_by_side": side_by_side,
        "calls_text": calls_text,
        "MOST_DIFFERING": _MOST_DIFFERING,
        "MOST_BROKEN": _MOST_BROKEN,
        "count": count,
        "listed": listed,
        "direction_text": direction_text,
        "groups_note": groups_note,
        "rows_link": _rows_link,
        "started": lambda run: words.time_text(started_at(run)),
        "NO_VALUE_NAME": NO_VALUE_NAME,
        "NOT_REPORTED": NOT_REPORTED,
        "version": __version__,
    }
    return templates


def _source(templates: "Environment", name: str) -> str:
    assert templates.loader
    return templates.loader.get_source(templates, name)[0]


def _rows_link(**filters: str | None) -> str:
    """The address of the rows with these filters, and no others."""
    return "#rows?" + urlencode({name: page_text(value) for name, value in filters.items() if value is not None})


def _verdict(report: RunReport, runs: Sequence[RunReport]) -> tuple[str, str]:
    """Its tone and its words."""
    if report.caveats:
        return "warn", f"Gate passed{caveats_text(report)}"
    if report.gate != "none":
        return MOODS[report.gate], f"Gate {report.gate}"
    comparison = report.comparison
    if comparison and (comparison.conclusion != "inconclusive" or any(item.gap for item in comparison.binding)):
        return words.tone(comparison), words.headline(comparison).removesuffix(".")
    counts = [run.summary.gated_counts if advisory_names(report) else run.summary.counts for run in runs]
    total = count(sum(each.checked for each in counts), "attempt" if report.repeats else "row")
    tone = "warn" if any(gap_in(run.summary) for run in runs) else "plain"
    return tone, f"{sum(each.passed for each in counts):,} of {total} passed"


def _remarks(report: RunReport, runs: Sequence[RunReport]) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if report.no_baseline:
        yield f"There is nothing to compare with: {report.no_baseline}."
    if report.loosened and report.gate != "passed":
        yield f"Warning: {'; '.join(report.loosened)}."
    yield from filter(None, [passing_again_text(report)])
    if part := part_text(report.pins):
        yield f"This run has only {part}."
    for number, run in enumerate(runs, 1):
        remarks = list(run.summary.discrepancies)
        if gap := gap_in(run.summary):
            remarks.append(f"Warning: {gap}.")
        if run.summary.retries:
            remarks.append(f"Some rows were retried, in {', '.join(run.summary.retries)}.")
        yield from (f"Run {number}: {remark}" if len(runs) > 1 else remark for remark in remarks)


def _usage(report: RunReport, runs: Sequence[RunReport], gated: Figures) -> Iterator[_Usage]:
    """A total is not reported unless every run reports its part."""
    summaries = [run.summary for run in runs]
    before = report.comparison.baseline.usage if report.comparison else UsagePerRow()

    def entry(label: str, now: float | None, old: float | None, show: Callable[[float], str], *notes: str) -> _Usage:
        baseline = [f"baseline {NOT_REPORTED if old is None else show(old)}"] if report.comparison else []
        return _Usage(label, NOT_REPORTED if now is None else show(now), [*baseline, *filter(None, notes)])

    def total(parts: list[int | None]) -> int | None:
        return None if None in parts else sum(filter(None, parts))

    def in_all(tokens: int | None) -> str:
        return "" if tokens is None else f"{tokens:,} in all"

    if report.pins.has_target:
        yield entry("Target latency, median", gated.latency_p50_ms, before.latency_p50_ms, words.duration_text)
        yield entry("Target latency, p95", gated.latency_p95_ms, before.latency_p95_ms, words.duration_text)
        used = total([each.target_tokens for each in summaries])
        yield entry("Target tokens per row", gated.tokens_per_row, before.target_tokens, words.rounded, in_all(used))
    if any(each.judge_tokens for each in summaries) or any(pin.calls_judge for pin in report.pins.evaluators):
        used, returned = total([each.judge_tokens for each in summaries]), gated.counts.total - gated.counts.missing
        per_row = used / returned if used and returned else None
        yield entry("Judge tokens per row", per_row, before.judge_tokens, words.rounded, in_all(used))


def _tokens_by_model(runs: Sequence[RunReport]) -> dict[str, Counter[str]]:
    models: dict[str, Counter[str]] = defaultdict(Counter)
    for used in (used for run in runs for used in run.summary.usage if used.total_tokens):
        models[used.model].update(used.model_dump(exclude={"model"}))
    return models
