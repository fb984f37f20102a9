"""JUnit XML. A run has a suite for its gates, and one for each evaluator whose cases are the rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from azeval.reconciler.runs.gates.verdict import Judgement
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views.comparison_words import input_text, row_label
from azeval.reconciler.views.figures import group_rows
from azeval.reconciler.views.terminal import render, shortened
from azeval.reconciler.views.tool_calls import calls_text
from azeval.schemas.errors import AzevalError
from azeval.schemas.monitor_status import StatusReport
from azeval.schemas.results import GateOutcome, Pins, Row, RunReport, Verdict

_TEXT_LENGTH = 4000
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(runs: Iterable[TrackedRun], unstarted: Mapping[str, AzevalError]) -> str:
    document = _Document()
    for item in runs:
        if item.judgement:
            document.run(item.judgement)
        else:
            document.unfinished(
                _title(item.pins), item.error.message if item.error else f"The run is {item.found.run.state}."
            )
    for name, error in unstarted.items():
        document.unfinished(name, error.message)
    return document.xml()


def monitors_xml(report: StatusReport) -> str:
    """Each monitor has a case that says whether it is grading, and one for each gate."""
    document = _Document()
    is_all_off = all(monitor.health.state == "off" for monitor in report.monitors)
    for monitor in report.monitors:
        health = monitor.health
        is_grading, is_excused = health.state == "grading", health.state == "off" and not is_all_off
        grading = GateOutcome(
            gate="grading", held=is_grading, unjudged=not is_grading, advisory=is_excused, detail=health.detail
        )
        document.gates(monitor.name, [grading, *monitor.gates])
    return document.xml()


class _Document:
    def __init__(self) -> None:
        self._root = Element("testsuites", name="azeval")
        self._cases: dict[str, list[tuple[int, Element]]] = defaultdict(list)

    def run(self, judgement: Judgement) -> None:
        for number, (results, report) in enumerate(judgement.runs, 1):
            for row in results.rows():
                self._add(row)
            self._finish(report, f" (run {number})" if len(judgement.runs) > 1 else "")
        self.gates(_title(judgement.report.pins), judgement.report.gates)
        if groups := judgement.report.groups:
            suite = self._suite(f"{_title(judgement.report.pins)}.by {groups.column}", [])
            properties = SubElement(suite, "properties")
            for value, passed, *_ in group_rows(groups, len(groups.values)):
                SubElement(properties, "property", name=_line(value), value=f"{passed} passed")

    def _add(self, row: Row) -> None:
        question = input_text(row.input)
        # Test tabs follow a case from build to build by its name, so an id stands alone.
        name = row.key or f"{row_label(row)}: {shortened(question, 80)}"
        for evaluator, verdict in row.verdicts.items():
            case = Element("testcase", name=_line(name))
            if verdict.outcome != "passed":
                tag = {"failed": "failure", "errored": "error", "skipped": "skipped"}[verdict.outcome]
                why = verdict.error or verdict.reason or ""
                details = {"Input": question, "Answer": row.answer, "Calls": calls_text(row.tool_calls), "Reason": why}
                SubElement(case, tag, message=_line(_message(verdict))).text = "\n".join(
                    f"{label}: {_text(text)}" for label, text in details.items() if text
                )
            self._cases[evaluator].append((row.index or 0, case))

    def _finish(self, report: RunReport, suffix: str) -> None:
        for evaluator in report.summary.evaluators:
            cases = [case for _, case in sorted(self._cases[evaluator.name], key=lambda entry: entry[0])]
            if evaluator.counts.missing:
                cases.append(Element("testcase", name="missing rows"))
                SubElement(cases[-1], "error", message=f"Rows with no result: {evaluator.counts.missing:,}.")
            if evaluator.advisory:
                _excuse(cases)
            suite = self._suite(f"{_title(report.pins)}.{evaluator.name}{suffix}", cases)
            suite.insert(0, properties := Element("properties"))
            SubElement(properties, "property", name="run_id", value=_line(str(report.run.get("id"))))
        self._cases.clear()

    def gates(self, name: str, outcomes: Iterable[GateOutcome]) -> None:
        cases = []
        for outcome in outcomes:
            cases.append(Element("testcase", name=_line(outcome.gate)))
            if outcome.status != "held":
                tag = {"breached": "failure", "unjudged": "error"}.get(outcome.status, "skipped")
                SubElement(cases[-1], tag, message=_line(outcome.detail))
        if cases:
            self._suite(f"{name}.gates", cases)

    def unfinished(self, eval_name: str, message: str) -> None:
        """So that a run which gave no rows is not an empty, green report."""
        SubElement(case := Element("testcase", name="run"), "error", message=_line(message))
        self._suite(f"{eval_name}.run", [case])

    def xml(self) -> str:
        for total in ("tests", *_TOTALS):
            self._root.set(total, str(sum(int(suite.attrib[total]) for suite in self._root)))
        indent(self._root)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(self._root, encoding="unicode")}\n'

    def _suite(self, name: str, cases: list[Element]) -> Element:
        totals = {total: str(sum(case.find(tag) is not None for case in cases)) for total, tag in _TOTALS.items()}
        suite = SubElement(self._root, "testsuite", {"name": _line(name), "tests": str(len(cases)), **totals})
        for case in cases:
            case.set("classname", _line(name))
        suite.extend(cases)
        return suite


def _excuse(cases: Iterable[Element]) -> None:
    """What is advisory must not turn a test tab red."""
    for problem in (child for case in cases for child in case if child.tag != "skipped"):
        problem.tag = "skipped"
        problem.set("message", f"Advisory. {problem.get('message')}")


def _message(verdict: Verdict) -> str:
    if verdict.outcome != "failed":
        return verdict.error or verdict.reason or verdict.outcome
    against = "" if verdict.threshold is None else f" against a threshold of {verdict.threshold:g}"
    return "Failed." if verdict.score is None else f"Scored {verdict.score:.4g}{against}."


def _line(text: str, width: int = 300) -> str:
    """XML cannot hold control characters or these two, even escaped."""
    return render(shortened(text, width)).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def _text(text: str) -> str:
    return "\n".join(_line(line, _TEXT_LENGTH) for line in shortened(text, _TEXT_LENGTH).splitlines())


def _title(pins: Pins) -> str:
    return f"{pins.eval}.{pins.answered_by}" if pins.side_by_side else pins.eval
