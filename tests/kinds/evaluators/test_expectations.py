"""`azeval.expectations`."""

import json
from types import SimpleNamespace

import pytest

from azeval.reconciler.kinds.evaluators import shipped
from azeval.reconciler.kinds.evaluators.shipped.expectations import expectations_of, failures, grade
from azeval.schemas.local import LocalSettings
from tests.kinds.evaluators.test_evaluator_files import AGENT, CONFIG, findings, with_source
from tests.support.folder import change_at
from tests.support.scripted import message, tool_call

FIND = {"name": "find", "arguments": {"order": "A4"}}
REFUND = {"name": "refund", "arguments": {"order": "A4", "amount": 2000, "to": {"card": "007", "fast": True}}}
ANSWERED = {"response": "Refunded  2000 euros.\nSorry, I can\u2019t do more.", "tool_calls": [FIND, REFUND]}
REASON = "refund.amount: expected 20, got 2000"
SHEET = """\
id,query,expected_tools,forbidden_tools,must_contain
right,Refund 20,"find, refund(order=A4, amount=20)",delete,refunded; A4
wrong,Refund 2000,refund(amount=20),,
open,Hello,,,
"""


def declare(folder, rows, name="rows.jsonl", **eval_keys):
    folder.write("azure.yaml", "name: shop\n")
    folder.write(f"evals/{name}", rows)
    evals = [{"name": "gate", "dataset": "rows", "evaluators": [{"evaluator": "azeval.expectations"}], **eval_keys}]
    folder.write(CONFIG, {"datasets": [{"name": "rows", "file": name}], "evals": evals})


def refunding(request):
    amount = int(request.text.partition(" ")[2] or 0)
    calls = [*tool_call("find", {"order": "A4"}, "ok"), *tool_call("refund", {"order": "A4", "amount": amount}, "ok")]
    return [*calls, message("Refunded order A4.")]


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("expected_tools", [FIND, {"name": "refund", "arguments": {"to": {"fast": True}}}], ""),
        ("expected_tools", "refund", ""),
        ("expected_tools", 'find(order=A4)\nrefund(amount=2000.0, to={"card": "007"})', ""),
        ("expected_tools", "['find', 'refund']", ""),
        ("expected_tools", json.dumps([REFUND]), ""),
        ("expected_tools", "refund(amount=20)", "refund.amount: expected 20, got 2000"),
        ("expected_tools", "refund(amount='2000')", 'refund.amount: expected "2000", got 2000'),
        (
            "expected_tools",
            {"name": "refund", "arguments": {"to": {"fast": 1}}},
            "refund.to.fast: expected 1, got true",
        ),
        ("expected_tools", "find(why=late)", 'find.why: expected "late", got nothing'),
        ("expected_tools", "refund; find", "find: expected after refund, got find, refund"),
        ("expected_tools", "find, find", "find: expected another call, got find, refund"),
        ("expected_tools", "cancel", "cancel: expected a call, got find, refund"),
        ("expected_tools", [], "expected no call, got find, refund"),
        ("expected_tools", "[]", "expected no call, got find, refund"),
        ("expected_tools", "none", "expected no call, got find, refund"),
        ("forbidden_tools", "cancel, refund(amount=20)", ""),
        ("forbidden_tools", ["cancel", "refund"], "refund: forbidden, and was called"),
        ("forbidden_tools", "Refund", "Refund: forbidden, and was called"),
        ("Must_Contain", "REFUNDED 2000; can't", ""),
        ("must_contain", '"Sorry, I"', ""),
        ("must_contain", 20, 'the answer lacks "20"'),
        ("must_not_contain", "['sorry', 'dollars']", 'the answer has "sorry"'),
        ("must_not_contain", "('sorry',)", 'the answer has "sorry"'),
        ("must_not_contain", "{'sorry', 'dollars'}", 'the answer has "sorry"'),
        ("must_not_contain", "(sorry)", ""),
    ],
)
def test_a_cell_is_met_or_says_why_not(column, cell, expected):
    row = ANSWERED | {column: cell}
    assert ("; ".join(failures({}, row)), grade({}, row)) == (expected, float(not expected))


@pytest.mark.parametrize(
    "items",
    [
        [{"role": "assistant", "content": [{"type": "tool_call", **FIND}]}],
        [{"role": "assistant", "content": [{"type": "tool_call", "name": "find", "arguments": '{"order": "A4"}'}]}],
        [{"role": "assistant", "content": [{"type": "tool_call", "tool_call": {"function": FIND}}]}],
        [{"role": "assistant", "content": None, "tool_calls": [{"type": "function", "function": FIND}]}],
        [{"type": "function_call", **FIND}, {"type": "function_call_output", "output": "ok"}],
        json.dumps([{"type": "mcp_call", **FIND}]),
    ],
)
def test_calls_are_found_in_each_format_and_place(items):
    row = {"expected_tools": [FIND], "tool_calls": []}
    assert grade({"output_items": items}, row) == 1
    assert grade({}, row | {"sample": {"output_items": items, "tool_calls": []}}) == 1
    assert grade({}, row | {"sample.output_items": items}) == 1
    assert grade({}, row | {"response": items}) == 1
    assert grade({}, row | {"response": items, "sample.output_items": []}) == 0


def test_calls_that_are_not_reported_are_not_taken_for_none():
    with pytest.raises(ValueError, match="does not report them"):
        grade({"output_text": "Done."}, {"forbidden_tools": "refund"})


def test_blank_cells_expect_nothing():
    row = ANSWERED | {"expected_tools": " ", "forbidden_tools": [], "must_contain": None, "must_not_contain": [""]}
    assert (expectations_of(row), grade({}, row)) == ({}, 0.01)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"must_contain": ""}, "error: No row of `gate` expects anything"),
        (
            {"must_not_contain": "sorry, cannot"},
            'rows.jsonl:1: error: `must_not_contain` has "sorry, cannot", which may',
        ),
        (
            {"expected_tools": "refund 20 euros"},
            'rows.jsonl:1: error: `expected_tools` has "refund 20 euros", which is',
        ),
        ({"expected_tools": [{"name": "a", "args": {"b": 1}}]}, "rows.jsonl:1: error: `expected_tools` has"),
        ({"must_not_contain": "cafe\u0301"}, "rows.jsonl:1: error: `must_not_contain` has an accent that is saved"),
        ({"forbidden_tools": "pay(to=Jose\u0301)"}, "rows.jsonl:1: error: `forbidden_tools` has an accent"),
        ({"must_contain": "a", "Forbidden tool": "b"}, "Name the column `forbidden_tools`"),
    ],
)
def test_rows_that_cannot_be_checked_are_refused(folder, row, expected):
    declare(folder, [{"query": "Hi", **row}], **AGENT)
    (found,) = findings(folder)
    assert expected in found


def test_stored_rows_need_what_is_checked(folder):
    declare(folder, [{"response": "Done.", "forbidden_tools": "refund"}])
    assert "expect something of the tool calls, and no row holds any" in findings(folder)[0]
    declare(folder, [{"must_not_contain": "sorry"}])
    assert "has no answers" in findings(folder)[0]


def test_it_is_an_ordinary_pinned_evaluator_of_its_owner(folder, service, portal):
    """The fingerprint is fixed: an edit to the shipped code plans a new version for every user."""
    declare(folder.on(service), SHEET, "rows.csv", **AGENT)
    plan = folder.json("plan")
    assert change_at(plan, "evaluator.azeval-expectations-shop")["after"]["fingerprint"][:19] == "v1:852e349866226f3f"
    assert "warning" not in folder.run("apply", "--auto-approve").text
    (criterion,) = portal.evals()[0]["testing_criteria"]
    assert (criterion["name"], criterion["evaluator_version"]) == ("expectations", "1")
    assert folder.pending() == {}
    folder.write("azure.yaml", "name: other team\n")
    declared = folder.read(CONFIG)
    folder.write(CONFIG, declared.replace('"gate"', '"theirs"').replace('"rows"', '"their-rows"'))
    folder.apply()
    theirs, ours = portal.names("evaluator")
    assert (ours, theirs.startswith("azeval-expectations-other-team-")) == ("azeval-expectations-shop", True)


def test_its_code_keeps_to_foundrys_rules(folder):
    with_source(folder, "copy.py", shipped.joined("answers", "expectations"))
    assert findings(folder) == []


def test_an_edit_in_the_portal_is_a_conflict_with_nothing_to_pull(folder, service, portal):
    declare(folder.on(service), SHEET, "rows.csv", **AGENT)
    folder.apply()
    portal.publish_evaluator("azeval-expectations-shop", {"type": "code", "code_text": "def grade(a, b): return 1"})
    config = folder.read(CONFIG)
    folder.run("pull")
    assert folder.read(CONFIG) == config
    assert "azeval-expectations-shop" in folder.run("drift", code=2).out


@pytest.mark.parametrize(("place", "kind"), [("item", "hosted"), ("flat", "prompt"), ("argument", "prompt")])
def test_a_deployed_agent_is_graded_from_a_sheet(folder, service, agent, place, kind):
    service.configure(settings=LocalSettings(agent=agent.url, agent_kinds={"bot": kind}), answer_for_code=place)
    declare(folder.on(service), SHEET, "rows.csv", **AGENT)
    agent.script = refunding
    folder.apply()
    folder.run("run", "start")
    rows = folder.json("run", "output", "list")["items"]
    assert [(row["outcome"], row["verdicts"]["expectations"]["reason"]) for row in rows] == [
        ("passed", None),
        ("failed", REASON),
        ("skipped", "The row expects nothing."),
    ]


def test_every_format_gives_the_reason_and_the_calls(folder, agent):
    declare(folder, SHEET, "rows.csv", **AGENT)
    folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}})
    agent.script = refunding
    folder.apply()
    outputs = [
        folder.run("run", "start", "--junit", "results.xml").out,
        folder.run("run", "show", "-o", "markdown").out,
        folder.run("run", "output", "show", "2").out,
        folder.run("run", "output", "export", "--format", "csv", "--per", "row").out,
        folder.run("evaluator", "try", "azeval.expectations").out,
        folder.read("results.xml"),
    ]
    for output in outputs:
        assert REASON in output and "amount=2000)" in output, output


def test_a_row_that_expects_nothing_neither_passes_nor_fails_a_gate(folder):
    declare(folder, [{"response": "Yes.", "must_contain": "yes", "part": "a"}, {"response": "Hi.", "part": "b"}])
    folder.apply()
    gates = ("--fail-on", "pass-rate=1", "--fail-on", "any-failure", "--fail-on", "expectations.mean=1")
    report = folder.json("run", "start", *gates, "--group-by", "part")
    counts = report["summary"]["counts"]
    assert (report["gate"], counts["passed"], counts["unchecked"]) == ("passed", 1, 1)
    assert report["summary"]["discrepancies"] == []
    assert "1 of 1 passed" in folder.run("run", "show", "--group-by", "part").out
    folder.run("run", "report")
    assert "The row expects nothing." in folder.read("report.html")
    for _ in range(2):
        folder.run("run", "start", "--fail-on", "regression")
    assert folder.json("run", "start", "--where", "part=b", *gates, code=2)["gate"] == "breached"


def test_a_comparison_says_how_the_calls_differ(folder, agent):
    declare(folder, SHEET, "rows.csv", **AGENT)
    folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}})
    folder.apply()
    runs = []
    for amount in (20, 2000):
        agent.script = lambda _, amount=amount: refunding(SimpleNamespace(text=f"Refund {amount}"))
        runs.append(folder.json("run", "start")["id"])
    for output in ("table", "markdown"):
        compared = folder.run("run", "compare", *runs, "-o", output).out.replace("&gt;", ">")
        assert "refund.amount: 20 -> 2000" in compared and REASON in compared
