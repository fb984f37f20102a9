"""Fills in the page. Rows go in as data, of which the page's script shows a screenful at a time."""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from reconciler import __version__
from reconciler.core.wording import count
from reconciler.runs.comparison.collect import started_at
from reconciler.runs.lenient_json import as_map
from reconciler.runs.verdict import Judgement, gap_in
from reconciler.views import comparison_words as words
from reconciler.views.html import charts
from reconciler.views.run import percent, pin_facts
from reconciler.views.terminal import shortened, visible
from schemas.comparison import Comparison, FlippedRow
from schemas.results import Row, RunReport

_TEXT_LENGTH = 10_000
_FAILURES_FIRST = ("failed", "errored", "skipped", "passed")


def report_html(judgement: Judgement, earlier: Sequence[RunReport] = ()) -> str:
    page, shown = Report(), judgement.report.run["id"]
    for row in next(results for results, _ in judgement.runs if results.run.id == shown).rows():
        page.add(row)
    return page.html(judgement.report, earlier)


class Report:
    """Give `add` each row of the run, then `html` its report."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []
        self._scores: dict[str, Counter[tuple[float, bool]]] = defaultdict(Counter)

    def add(self, row: Row) -> None:
        verdicts = []
        for name, verdict in row.verdicts.items():
            if verdict.score is not None:
                self._scores[name][verdict.score, verdict.outcome == "passed"] += 1
            dimensions = [[_text(part.id), part.score, _text(part.reason)] for part in verdict.dimensions]
            reason = _text(verdict.error or verdict.reason)
            verdicts.append([_text(name), verdict.outcome, verdict.score, reason, dimensions])
        self._rows.append(
            {
                "row": _text(words.row_label(row)),
                "index": row.index or 0,
                "outcome": row.outcome,
                "input": [[_text(name), _text(value)] for name, value in row.input.items() if value != row.answer],
                "question": _text(shortened(words.input_text(row.input), 300)),
                "answer": _text(row.answer),
                "verdicts": verdicts,
            }
        )

    def html(self, report: RunReport, earlier: Sequence[RunReport] = ()) -> str:
        """`earlier` runs are oldest first."""
        from jinja2 import Environment, PackageLoader, StrictUndefined

        loader = PackageLoader(__package__)
        templates = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        templates.filters |= {"text": _text, "words": _words, "percent": percent, "number": "{:,}".format}
        script, style = (loader.get_source(templates, name)[0] for name in ("rows.js", "report.css"))
        script = script.replace("\r\n", "\n")  # a browser would, before it checks the hash
        scales = {pin.name: pin.scale for pin in report.pins.evaluators}
        link = str(report.run.get("portal_url") or "")
        return templates.get_template("report.html.j2").render(
            report=report,
            verdict=_verdict(report),
            started=words.time_text(started_at(report.run)),
            notice=as_map(report.run.get("properties")).get("notice"),
            portal=link if link.startswith("https://") else None,
            remarks=[*report.summary.discrepancies, *([f"Warning: {gap}."] if (gap := gap_in(report.summary)) else ())],
            pins=list(pin_facts(report.pins)),
            scales=scales,
            histograms={name: charts.histogram(self._scores[name], scale) for name, scale in scales.items()},
            trend=charts.trend([*earlier, report]),
            charts=charts,
            words=words,
            count=count,
            data=self._data(report.comparison),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            style=style,
            version=__version__,
        )

    def _data(self, comparison: Comparison | None) -> str:
        flipped = {_text(row.row): _flip(row) for row in (comparison.flipped if comparison else ())}
        rows = [row | flipped.get(row["row"], {}) for row in self._rows]
        rows.sort(key=lambda row: (_FAILURES_FIRST.index(row["outcome"]), "changes" not in row, row["index"]))
        # With no `<` in it, nothing can end the script element that holds it.
        return json.dumps(rows, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _flip(row: FlippedRow) -> dict[str, Any]:
    return {
        "changes": [[_text(flip.evaluator), words.CHANGES[flip.change]] for flip in row.flips],
        "answerBefore": _text(row.flips[0].baseline.answer),
        "before": [
            [_text(flip.evaluator), flip.baseline.status, flip.baseline.score, _text(flip.baseline.reason), []]
            for flip in row.flips
        ],
    }


def _verdict(report: RunReport) -> tuple[str, str]:
    """Its tone and its words."""
    if report.gate != "none":
        return {"passed": "good", "breached": "bad", "unjudged": "warn"}[report.gate], f"Gate {report.gate}"
    if comparison := report.comparison:
        return words.tone(comparison), words.headline(comparison).removesuffix(".")
    counts = report.summary.counts
    return "plain", f"{counts.passed:,} of {count(counts.total, 'row')} passed"


def _text(value: Any) -> str:
    """Line breaks stay, and other control characters are spelled out."""
    if value is None:
        return ""
    text = shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), _TEXT_LENGTH)
    return "\n".join(map(visible, text.replace("\r\n", "\n").replace("\t", "    ").split("\n")))


def _words(sentence: str) -> str:
    """One of azeval's own sentences, set for a page."""
    from markupsafe import Markup

    pieces = _text(sentence).replace("->", "\N{RIGHTWARDS ARROW}").split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else piece for index, piece in enumerate(pieces)
    )
