import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from azeval.reconciler.authoring.add_rows import Conversation, RowAppender
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.config.workspace import find_workspace
from tests.support.monitors import BAD, GOOD, HOUR, Desk
from tests.support.projects import snapshot
from tests.support.shop import CONFIG, ROWS
from tests.support.staged import Stage, crashed, item, result

QUESTION, ANSWER = "Can I bring my dog?", "We sell no hot dogs."
FAILED, PASSED = result("tone", False, 0.1, reason="Off topic."), result("tone", True, 1)
SYSTEM = {"role": "system", "content": "Secret instructions."}
EARLIER = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello!"}]
ASKED = {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]}
CALL = {"role": "assistant", "content": [{"type": "tool_call", "tool_call_id": "1", "name": "look", "arguments": {}}]}
ANSWERED = {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]}


def traced(query=QUESTION, verdict=FAILED, **columns):
    return item(verdict, answer=None, row={"query": query, "response": ANSWER, **columns})


@pytest.fixture
def add(applied, service):
    """Runs an eval whose items are these, then adds from that run."""
    stage = Stage(service)

    def run(items, *flags, dataset="golden", eval_name="live", code=0):
        if items:
            stage.items = items
            applied.run("run", "start", "--eval", eval_name, "--max-samples", len(items), "--no-wait")
        service.requests.clear()
        document = applied.json("dataset", "add", dataset, "--from-run", list(stage.runs)[-1], *flags, code=code)
        assert service.writes == []
        return document

    return run


def rows_of(folder, name="evals/golden.jsonl"):
    return [json.loads(line) for line in folder.read(name).splitlines()]


def declare(folder, file, content=None, **settings):
    folder.config["datasets"].append({"name": "extra", "file": file})
    folder.write(CONFIG, folder.config)
    if content:
        folder.write(f"evals/{file}", content)
    if settings:
        folder.write("evals/azeval.yaml", {"datasets": {"extra": settings}})


@pytest.mark.parametrize(
    "shape",
    [
        {"last_query_text": QUESTION, "query_history_list": [SYSTEM, ASKED], "response_text": ANSWER},
        {"query_history_list": [SYSTEM, *EARLIER, ASKED], "response": [CALL, ANSWERED]},
        {"query": QUESTION, "response": ANSWER, "trace_id": "t1"},
        {"query": [SYSTEM, ASKED], "response": [CALL, ANSWERED]},
        {"query": json.dumps([SYSTEM, ASKED]), "response": json.dumps([ANSWERED])},
        {"messages": [SYSTEM, *EARLIER, ASKED, CALL, ANSWERED], "conversation_id": "c1"},
    ],
)
def test_the_question_is_taken_from_every_shape_and_the_answer_never_is(applied, add, shape):
    document = add([item(FAILED, answer=None, row=shape)])
    *before, row = rows_of(applied)
    asked = f"User: Hello\nAssistant: Hello!\nUser: {QUESTION}" if "Hello" in str(shape) else QUESTION
    assert (before, list(row), row["query"]) == (ROWS, ["id", "query", "added_from"], asked)
    assert row["added_from"].startswith("run evalrun_1, item 1")
    assert (document["to_fill"], document["added"][0]["reason"]) == (["ground_truth"], "tone: Off topic.")
    assert "customers' own words" in document["notes"][0]


def test_what_is_left_out_is_counted(applied, add):
    judges_call = {"output": [{"role": "assistant", "content": '{"score": 1}'}]}
    items = [
        traced("Fine?", PASSED),
        traced("Broken judge?", crashed("tone")),
        traced(response=[CALL], trace_id="t1") | {"sample": judges_call},
        traced(trace_id="t1"),
        traced("And another thing?", trace_id="t1"),
        traced("Anybody there?", response=""),
        traced("None"),
        traced("can i  bring my DOG?", trace_id="t2"),
        traced("When do you open?"),
        traced([SYSTEM]),
    ]
    document = add(items, "--failed-only", "--set", "ground_truth=Yes, on a lead.")
    assert document["skipped"] == {
        "not_failed": 2,
        "no_answer": 1,
        "already_there": 2,
        "no_question": 1,
    }
    assert (rows_of(applied)[-1]["ground_truth"], document["to_fill"]) == ("Yes, on a lead.", [])
    assert [row["question"] for row in document["added"]] == [QUESTION, "And another thing?", "Anybody there?", "None"]
    assert QUESTION in applied.run("plan").out


def test_a_dry_run_writes_nothing_and_a_reworded_row_is_not_added_again(applied, add):
    files = snapshot(applied)
    assert len(add([traced(), traced("Other?")], "--dry-run")["added"]) == 2
    error = add([], "--item", "1", "--item", "9", code=1)["error"]
    assert (error["code"], "output list evalrun_1" in error["suggestion"]) == ("not_found", True)
    assert snapshot(applied) == files
    assert [row["question"] for row in add([], "--item", "1")["added"]] == [QUESTION]
    applied.edit("evals/golden.jsonl", "my dog", "a pet")
    assert [row["question"] for row in add([])["added"]] == ["Other?"]  # though `ground_truth` is not filled in yet


def test_a_sheet_keeps_its_headers_and_format(applied, add):
    before = "\ufeffID;Question;Expected Answer\r\n1;Open?;Yes\r\n"
    declare(applied, "sheet.csv", before, columns={"query": "Question", "ground_truth": "Expected Answer"})
    document = add([traced("=1+1; or\nnot?")], dataset="extra")
    (added,) = document["added"]
    assert applied.read("evals/sheet.csv") == (
        "\ufeffID;Question;Expected Answer;added_from\r\n1;Open?;Yes;\r\n"
        f'{added["id"]};"\'=1+1; or\nnot?";;run evalrun_1, item 1\r\n'
    )
    assert document["to_fill"] == ["Expected Answer"]
    assert add([traced()], "--set", "Expected Answer=No", dataset="extra")["to_fill"] == []


def test_the_plan_shows_the_row_added_to_a_sheet_and_what_is_left_to_fill(applied, add):
    sheet = "Question,Expected Answer\n" + "".join(f"Open at {hour}?,Yes\n" for hour in range(9, 14))
    declare(applied, "sheet.csv", sheet, columns={"query": "Question", "ground_truth": "Expected Answer"})
    applied.config["evals"][0]["dataset"] = "extra"
    applied.write(CONFIG, applied.config)
    applied.apply()
    add([traced()], dataset="extra")
    plan = applied.run("plan").out
    assert "1 added, 0 removed, 5 changed" in plan and QUESTION in plan
    assert "sheet.csv:7: warning: `ground_truth` is blank" in plan


def test_recorded_answers_and_conversations_get_what_was_said(applied, add):
    said = [item(FAILED, answer=None, row={"query": [SYSTEM, *EARLIER, ASKED], "response": [ANSWERED]})]
    declare(applied, "extra.jsonl", [{"query": "a", "response": "b"}])
    assert add(said, dataset="extra")["added"][0]["row"]["response"] == ANSWER
    applied.write("evals/extra.jsonl", [{"messages": EARLIER}])
    messages = add([], dataset="extra")["added"][0]["row"]["messages"]
    assert messages == [*EARLIER, ASKED, {"role": "assistant", "content": ANSWER}]
    applied.write("evals/extra.jsonl", [{"messages": EARLIER[:1]}])
    assert add([], dataset="extra")["added"][0]["row"]["messages"] == [*EARLIER, ASKED]


@pytest.mark.parametrize(
    ("file", "content", "settings"),
    [
        ("extra.yaml", "# Ours.\n- query: Open?  # kept\n", {}),
        ("extra.json", '{"rows": [\r\n  {"Query": "Open?"}\r\n]}', {}),
        ("extra.jsonl", '{"item": {"input": "Open?"}}', {"unwrap": True, "columns": {"query": "input"}}),
        ("extra.tsv", "query\tid\nOpen?\t1\n", {}),
    ],
)
def test_any_text_reads_back_from_any_format(applied, add, portal, file, content, settings):
    questions = ['yes: "no" # ${HOME}\n- 1', "1.10", "=A1", "'=A1", " @home", "안녕\u2028\t\x1b[2J😀"]
    declare(applied, file, content, **settings)
    assert len(add([traced(text) for text in questions], dataset="extra")["added"]) == 6
    assert add([], dataset="extra")["skipped"] == {"already_there": 6}
    applied.apply()
    assert [row.get("query") or row["Query"] for row in portal.rows("extra", "1.0")] == ["Open?", *questions]


def test_rows_of_a_dataset_run_keep_their_own_columns_in_a_new_file(applied, add):
    items = [item(FAILED, answer=answer, row=row) for answer, row in zip(["Never.", "No.", "?"], ROWS, strict=True)]
    add(items, "--dry-run", eval_name="gate")
    declare(applied, "regressions.jsonl")
    assert add([], "--item", "hours", "--item", "sunday", dataset="extra")["notes"] == []
    assert [row.get("ground_truth") for row in rows_of(applied, "evals/regressions.jsonl")] == ["At nine.", None]


def test_a_refusal_changes_nothing(applied, add):
    add([traced()], "--dry-run")
    workbook = openpyxl.Workbook()
    workbook.active.append(["query"])
    workbook.active.append(["Open?"])
    workbook.save(applied.path / "evals" / "book.xlsx")
    declare(applied, "book.xlsx")
    files = snapshot(applied)
    assert "never writes a workbook" in add([], dataset="extra", code=1)["error"]["message"]
    assert "`golden`?" in add([], dataset="goldn", code=1)["error"]["suggestion"]
    for value in ("query=x", "id=1", "nonsense"):
        assert add([], "--set", value, code=1)["error"]["code"] == "usage"
    assert snapshot(applied) == files


@pytest.mark.parametrize("monitor", ["traffic", "sampled"])
def test_a_monitors_failures_are_added_once(tmp_path, service, monitor):
    desk = Desk(tmp_path / "desk", service, monitor)
    words = ("dataset", "add", "golden", "--from-monitor", monitor, "--failed-only")
    assert desk.json(*words, code=1)["error"]["code"] == "no_runs"
    desk.chats([GOOD, BAD])
    desk.apply()
    service.advance(HOUR + 60)
    for _ in range(100):
        if (document := desk.json(*words, code=None)).get("added"):
            break
        time.sleep(0.1)  # the local project grades in the background
    assert [(item["row"]["query"], item["row"]["response"]) for item in document["added"]] == [tuple(BAD.values())]
    assert desk.json(*words)["added"] == []
    assert desk.json(*words, "--item", "1", code=1)["error"]["code"] == "usage"
    desk.datasets.append({"name": "failures", "file": "failures.jsonl"})
    desk.save().run("dataset", "add", "failures", *words[3:])
    assert [row["query"] for row in rows_of(desk, "evals/failures.jsonl")] == [BAD["query"]]


def test_a_question_that_is_its_rows_id_stays_the_question(applied, add):
    applied.write("evals/azeval.yaml", {"id_column": "query"})
    assert len(add([traced("One?"), traced("Two?"), traced(" one?")])["added"]) == 2
    assert [row["query"] for row in rows_of(applied)[-2:]] == ["One?", "Two?"]
    assert add([])["added"] == []


def test_one_question_about_two_contexts_is_two_rows(applied, add):
    rows = [{"query": "Summarise", "context": text} for text in ("A tale.", "A song.")]
    add([item(FAILED, answer="A tale.", row=row) for row in rows], "--dry-run", eval_name="gate")
    declare(applied, "extra.jsonl")
    add([], dataset="extra")
    assert [row["context"] for row in rows_of(applied, "evals/extra.jsonl")] == ["A tale.", "A song."]
    assert (
        add([], dataset="extra")["added"]
        == add([traced("summarise")], dataset="extra", eval_name="live")["added"]
        == []
    )


def test_a_conversation_is_known_whatever_its_spacing_and_parts(applied, add):
    contents = ["One ", "Two\nlines", [{"type": "text", "text": "Three"}]]
    declare(applied, "extra.jsonl", [{"messages": [{"role": "user", "content": each}]} for each in contents])
    assert add([traced(text) for text in ("one", "Two lines", "Three")], dataset="extra")["added"] == []


def test_a_file_that_was_made_while_the_run_was_read_is_added_to(applied, add, service):
    add([traced()], "--dry-run")
    declare(applied, "extra.jsonl")

    def meanwhile(request, forward):
        applied.write("evals/extra.jsonl", [{"id": "1", "query": "Theirs?"}])
        return forward(request)

    service.middleware.insert(0, meanwhile)
    add([], dataset="extra")
    assert [row["query"] for row in rows_of(applied, "evals/extra.jsonl")] == ["Theirs?", QUESTION]


def refund_of(order):
    said = [("user", f"Where is {order}?"), ("assistant", "It is late."), ("user", "ok refund it")]
    return [{"role": role, "content": text} for role, text in said]


@pytest.mark.parametrize(
    ("file", "content", "column", "expected"),
    [
        ("extra.csv", "query\nHi\n", "query", "User: Where is B7?\nAssistant: It is late.\nUser: ok refund it"),
        ("extra.csv", "query,turns\nok refund it,\n", "turns", ["Where is B7?", "ok refund it"]),
        ("extra.jsonl", [{"query": "Hello", "messages": EARLIER[:1]}], "messages", refund_of("B7")),
    ],
)
def test_conversations_that_end_alike_each_keep_their_history(applied, add, portal, file, content, column, expected):
    declare(applied, file, content)
    assert len(add([traced(refund_of(order)) for order in ("A4", "B7", "A4")], dataset="extra")["added"]) == 2
    assert add([], dataset="extra")["added"] == []
    applied.apply()
    assert portal.rows("extra", "1.0")[-1][column] == expected


def test_a_stored_response_gets_the_turns_of_those_before_it(add):
    items = [
        traced("Where is A4?", PASSED, response_id="r1"),
        traced("ok refund it", response_id="r2", previous_response_id="r1"),
    ]
    (added,) = add(items, "--failed-only")["added"]
    assert added["row"]["query"] == f"User: Where is A4?\nAssistant: {ANSWER}\nUser: ok refund it"


def test_one_question_from_two_kinds_of_customer_is_two_rows(applied, add):
    rows = [{"query": "Is delivery free?", "tier": tier} for tier in ("gold", "basic")]
    add([item(FAILED, answer="Maybe.", row=row) for row in rows], "--dry-run", eval_name="gate")
    declare(applied, "extra.jsonl")
    add([], dataset="extra")
    assert len({row["id"] for row in rows_of(applied, "evals/extra.jsonl")}) == 2


def test_a_row_that_a_sheet_cannot_hold_is_named_and_the_rest_are_added(applied, add):
    declare(applied, "extra.csv", "query\nOpen?\n")
    document = add([traced("a\x00b"), traced()], dataset="extra")
    assert [row["question"] for row in document["added"]] == [QUESTION]
    assert document["notes"][0].startswith("The row from run evalrun_1, item 1 was left out: it holds a NUL")


def test_commands_that_add_at_once_lose_no_row(applied):
    applied.write("evals/golden.jsonl", [{"id": str(number), "query": f"{number}?"} for number in range(300)])
    config = ConfigFile(find_workspace(str(applied.path / CONFIG), None))

    def add_one(number):
        asked = Conversation(
            f"New {number}", None, [{"role": "user", "content": f"New {number}"}], f"{number}.", None, False
        )
        return RowAppender(config, "golden", ()).add([asked], Counter(), dry_run=False).written

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_one, range(4)))
    assert sorted(row["query"] for row in rows_of(applied)[300:]) == [f"New {number}" for number in range(4)]
