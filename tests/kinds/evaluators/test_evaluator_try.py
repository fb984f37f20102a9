"""`evaluator try`."""

import tempfile

import pytest

from tests.kinds.evaluators.test_evaluator_files import AGENT, CODE, CONFIG, PROMPT, ROWS, declare, scores, with_source
from tests.support.scripted import Raw, obliging


@pytest.fixture(autouse=True)
def no_endpoint(folder):
    folder.endpoint = None


def tried(folder, *arguments, code=0):
    document = folder.json("evaluator", "try", *arguments, code=code)
    return [(row["id"], row["verdict"]["score"], row["verdict"]["outcome"]) for row in document["rows"]]


def with_model(folder, model, **local):
    folder.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}, **local}})


def test_it_grades_the_files_and_leaves_nothing(example, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = sorted(example.path.rglob("*"))
    assert tried(example, "states-the-facts", "--row", "return-window") == [("return-window", 1, "passed")]
    example.edit("evals/evaluators/states_the_facts.py", "/ len(facts)", "/ len(facts) / 2")
    assert (
        "row return-window  failed  score 0.5, threshold 1" in example.run("evaluator", "try", "states-the-facts").out
    )
    assert sorted(example.path.rglob("*")) == before
    assert list(scratch.iterdir()) == []


def test_it_asks_the_judge_what_a_run_asks_and_shows_that(folder, model):
    criterion = {
        "initializationParameters": {"model": "judge", "threshold": 5},
        "dataMapping": {"response": "{{item.ground_truth}}"},
    }
    with_source(folder, "tone.md", PROMPT, criterion)
    with_model(folder, model)
    model.script = obliging(lambda request: 5 if "Ana" in request.text else 4)
    rows = folder.json("evaluator", "try", "own", "--show-prompt")["rows"]
    asked, model.requests[:] = [request.body for request in model.requests], []
    assert [row["prompts"] for row in rows] == [[body["messages"]] for body in asked]
    assert [(row["verdict"]["outcome"], row["verdict"]["reason"]) for row in rows] == [
        ("failed", "Scripted."),
        ("passed", "Scripted."),
    ]
    folder.endpoint = "local"
    assert scores(folder) == [(4, False), (5, True)]
    assert sorted((request.body for request in model.requests), key=str) == sorted(asked, key=str)


def test_a_response_replaces_the_column_that_is_mapped(folder, model):
    with_source(folder, "tone.md", PROMPT, {"dataMapping": {"response": "{{item.ground_truth}}"}})
    with_model(folder, model)
    assert tried(folder, "own", "--response", "Go away", "--parameter", "model=big") == [("a", 5, "passed")]
    (request,) = model.requests
    assert "How long?.\n\nGo away\n" in request.text and request.body["model"] == "big"


def test_a_target_is_called_unless_a_response_is_given(folder, agent):
    with_source(folder, "a.py", CODE.replace('["response"]', '["sample"]["output_text"]'), **AGENT)
    assert "--response TEXT" in folder.run("evaluator", "try", "own", code=1).err
    assert tried(folder, "own", "--row", "b", "--response", "30 días") == [("b", 1, "passed")]
    folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}})
    agent.script = lambda request: "30 días" if request.text == "Who?" else "Soon"
    assert tried(folder, "own") == [("a", 0, "failed"), ("b", 1, "passed")]


def test_a_built_in_and_an_evaluator_that_no_eval_uses(folder):
    folder.write("evals/rows.jsonl", [{key: row[key] for key in ("response", "ground_truth")} for row in ROWS])
    folder.write("evals/a.py", CODE)
    folder.write(CONFIG, "datasets: [{name: rows, file: rows.jsonl}]\nevaluators: [{name: own, source: a.py}]\n")
    assert tried(folder, "own", "--row", "2") == [("2", 0, "failed")]
    assert tried(folder, "f1_score") == [("1", 1, "passed"), ("2", 0, "failed")]
    flags = ("--response", "red", "--set", "ground_truth=red wine bar", "--parameter", "threshold=0.6")
    assert tried(folder, "builtin.f1_score", *flags) == [(None, 0.5, "failed")]
    assert tried(folder, "regex_match", "--response", "ab", "--parameter", 'patterns=["b$"]') == [(None, 1, "passed")]


def test_rows_stand_in_for_traces(example, model):
    with_model(example, model)
    document = example.json(
        "evaluator", "try", "support-quality", "--eval", "support-live", "--dataset", "support-recorded"
    )
    assert document["mapping"] == {"query": "{{item.query}}", "response": "{{item.response}}"}
    assert [len(row["verdict"]["dimensions"]) for row in document["rows"]] == [3, 3, 3]


def test_a_row_with_no_verdict_has_no_score_and_exits_1(folder, model):
    with_source(folder, "a.py", 'def grade(sample, item):\n    return len(item["note"]) / 3\n')
    assert tried(folder, "own", code=1) == [("a", None, "errored"), ("b", 1, "passed")]
    assert "KeyError: 'note' (line 2)" in folder.run("evaluator", "try", "own", code=1).out
    with_source(folder, "tone.md", PROMPT)
    with_model(folder, model)
    model.script = Raw(400)
    assert tried(folder, "own", "--limit", "1", code=1) == [("a", None, "errored")]


def test_what_code_prints_is_shown_under_its_row(folder):
    with_source(folder, "a.py", 'def check(*, id):\n    print("seen", id)\n    return 1 / (id == "a")\n')
    first, second = folder.run("evaluator", "try", "own", code=1).out.split("row b")
    assert "printed     seen a" in first and "printed     seen b" in second and "seen a" not in second


def test_an_error_of_the_config_is_not_blamed_on_a_flag(folder):
    with_source(folder, "a.py", CODE, {"initializationParameters": {"pass_threshold": "high"}})
    error = folder.json("evaluator", "try", "own", "--parameter", "model=x", code=1)["error"]
    assert error["message"].startswith(CONFIG)
    assert tried(folder, "own", "--parameter", "pass_threshold=1") == [("a", 1, "passed"), ("b", 0, "failed")]


def test_the_prompt_is_shown_with_no_model(folder):
    with_source(folder, "tone.md", PROMPT)
    assert "needs a model" in folder.run("evaluator", "try", "own", code=1).err
    shown = folder.run("evaluator", "try", "own", "--response", "\x1b[2JHi", "--show-prompt", code=1).out
    assert "| Rate the tone of this reply to How long?." in shown
    assert "| \\x1b[2JHi" in shown and "score" not in shown.partition("sent to")[0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["owns"], "Did you mean `own`?"),
        (["own", "--row", "a", "--row", "z"], "No row has the id `z`."),
        (["own", "--eval", "gat"], "Did you mean `gate`?"),
        (["own", "--dataset", "row"], "Did you mean `rows`?"),
        (["own", "--set", "query"], "COLUMN=TEXT"),
        (["f1_score", "--response", "x"], "--set ground_truth=TEXT"),
        (["regex_match"], "needs `patterns`"),
        (["violence"], "safety service"),
    ],
)
def test_a_mistake_is_named(folder, arguments, expected):
    with_source(folder, "a.py", CODE)
    assert expected in folder.run("evaluator", "try", *arguments, code=1).err


def test_an_evaluator_that_is_only_named_cannot_be_tried(folder):
    declare(folder, {})
    assert "evaluator download own" in folder.run("evaluator", "try", "own", code=1).err


@pytest.mark.parametrize(
    ("flag", "words"),
    [("pass_threshold=abc", "must be a number"), ("treshold=1", "no parameter"), ("pass_threshold=3", "from 0 to 1")],
)
def test_a_bad_parameter_is_blamed_on_its_flag(example, flag, words):
    error = example.json("evaluator", "try", "states-the-facts", "--parameter", flag, code=1)["error"]
    assert (error["code"], error["message"].startswith("--parameter: "), words in error["message"]) == (
        "usage",
        True,
        True,
    )
