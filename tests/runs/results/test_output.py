"""`run output`: listing, showing and exporting rows."""

import csv
import gc
import io
import json

import httpx
import pytest

from azeval.schemas.results import Row, RunExport
from tests.support.staged import crashed, graded, item, result

DIMENSIONS = [
    {"id": "polite", "score": 1, "weight": 5, "applicable": True, "reason": "It sneers."},
    {"id": "brief", "score": None, "weight": 3, "applicable": False},
]
RUDE = item(
    result("tone", False, 0, reason="Rude.", properties={"dimension_scores": DIMENSIONS}),
    result("coherence", True, 4),
    row={"id": "sunday", "query": "Open on Sunday?"},
    answer="Go away.",
)
BROKEN = item(result("tone", True, 1), crashed("coherence"))


@pytest.fixture
def ran(applied, stage):
    stage.items = [graded(), RUDE, BROKEN]
    applied.run("run", "start", "--eval", "gate")
    return applied


def output(folder, verb, *flags, code=0):
    return folder.run("run", "output", verb, "--eval", "gate", *flags, code=code)


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_list_filters_and_pages(ran):
    def ids(*flags):
        page = output(ran, "list", "-o", "json", *flags).json
        assert page["count"] == len(page["items"])
        return [row["id"] for row in page["items"]], page["continuation_token"]

    assert ids("--failed-only") == (["2"], None)
    assert ids("--status", "errored,passed", "--all") == (["1", "3"], None)
    assert ids("--limit", 2) == (["1", "2"], "2")
    assert ids("--after", 2) == (["3"], None)
    assert "not `wrong`" in output(ran, "list", "--status", "wrong", code=1).err
    assert output(ran, "list").out == output(ran, "list", "--all").out
    assert "The judge timed out." in output(ran, "list", "--status", "errored").out
    output(ran, "list", "--failed-only", "--output-file", "failed.json")
    (row,) = json.loads(ran.read("failed.json"))
    assert (row["results"], row["datasource_item"]) == (RUDE["results"], RUDE["datasource_item"])
    assert (row["outcome"], row["input"], row["answer"]) == (
        "failed",
        {"id": "sunday", "query": "Open on Sunday?"},
        "Go away.",
    )


def test_show_gives_a_rubrics_dimensions(ran):
    shown = output(ran, "show", "2").out
    assert shown == output(ran, "show", "sunday").out
    assert ["polite", "1", "5", "It", "sneers."] in [line.split() for line in shown.splitlines()]
    assert ["brief", "n/a", "3"] in [line.split() for line in shown.splitlines()]
    assert "no item `9`" in output(ran, "show", "9", code=1).err


def test_csv_has_a_line_per_run_evaluator_or_row(ran):
    (totals,) = table(output(ran, "export").out)
    assert [totals[key] for key in ("run_id", "total", "passed", "failed", "errored")] == [
        "evalrun_1",
        "3",
        "1",
        "1",
        "1",
    ]
    per_evaluator = table(output(ran, "export", "--per", "evaluator").out)
    assert [list(line.values())[:6] for line in per_evaluator] == [
        ["evalrun_1", "completed", "tone", "2", "1", "0"],
        ["evalrun_1", "completed", "coherence", "2", "0", "1"],
    ]
    assert [line["tone.score"] for line in table(output(ran, "export", "--per", "row").out)] == ["1.0", "0.0", "1.0"]
    ran.run("run", "start", "--eval", "gate")
    assert [line["run_id"] for line in table(output(ran, "export", "--all").out)] == ["evalrun_1", "evalrun_2"]


def test_json_holds_all_that_a_comparison_needs(ran):
    written = output(ran, "export", "--output-file", "run.json", "-o", "json").json
    assert written == {"output_file": "run.json", "format": "json", "count": 3}
    document = json.loads(ran.read("run.json"))
    assert document == output(ran, "export", "-o", "json").json
    assert document["items"] == [
        json.loads(line) for line in output(ran, "export", "--format", "jsonl").out.splitlines()
    ]
    export = RunExport.model_validate(document)
    tone, coherence = export.pins.evaluators
    assert (tone.fingerprint[:3], tone.judge_model, coherence.scale.maximum) == ("v1:", "judge@local", 5)
    assert [(row.key, row.outcome) for row in export.items] == [
        (None, "passed"),
        ("sunday", "failed"),
        (None, "errored"),
    ]
    assert document["summary"] == ran.json("run", "show", "evalrun_1")["summary"]


def test_a_failed_export_leaves_nothing_half_written(ran, service, stage):
    ran.write("run.json", "before")
    stage.page_size = 2
    service.middleware.insert(
        0, lambda sent, forward: httpx.Response(500) if sent.url.params.get("after") == "2" else forward(sent)
    )
    output(ran, "export", "--output-file", "run.json", code=1)
    assert ran.read("run.json") == "before"
    assert list(output(ran, "export", "-o", "json", code=1).json) == ["error"]


def test_rows_stay_text(applied, stage):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "a\n::error::x", "\x1b[2J", "##[error]x", "[bold]\ud83d"]
    stage.items = [
        item(
            result("tone", False, -1, reason=text),
            result("coherence", False, float("nan")),
            row={"query": text},
            answer=text,
        )
        for text in texts
    ]
    printed = applied.run("run", "start", "--eval", "gate").text + output(applied, "show", "7").text
    for flags in (["list", "--all"], ["export", "--per", "row"], ["export", "--format", "jsonl"]):
        printed += output(applied, *flags).text
    assert "\x1b" not in printed
    assert "##[" not in printed
    assert not [line for line in printed.splitlines() if line.lstrip().startswith("::")]
    for flags in (["export"], ["list"], ["show", "1"]):
        json.loads(output(applied, *flags, "-o", "json").out, parse_constant=pytest.fail)

    output(applied, "export", "--per", "row", "--output-file", "rows.csv")
    rows = table(applied.read("rows.csv"))
    for column in ("query", "answer", "tone.reason"):
        assert [row[column] for row in rows[:9]] == [f"'{text}" for text in texts[:6]] + texts[6:9]
    assert rows[0]["tone.score"] == "-1.0"


@pytest.mark.parametrize("words", [["show"], ["output", "export", "--format", "json"], ["output", "list", "--all"]])
def test_rows_are_streamed(applied, service, stage, words):
    stage.items, held = [RUDE] * 300, []
    applied.run("run", "start", "--eval", "gate", "--no-wait")

    def count_rows(request, forward):
        if request.url.params.get("after") == "200":
            held.append(sum(type(each) is Row and each.key == "sunday" for each in gc.get_objects()))
        return forward(request)

    service.middleware.insert(0, count_rows)
    applied.run("run", *words, "evalrun_1")
    assert 0 < held[0] < 50
