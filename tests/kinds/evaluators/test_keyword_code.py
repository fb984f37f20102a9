"""Classes and functions that take columns as keywords, as azure-ai-evaluation has them."""

import pytest

from azeval.reconciler.kinds.evaluators.python_code import published_code
from azeval.schemas.local import LocalSettings
from tests.kinds.evaluators.test_evaluator_files import AGENT, findings, fingerprint, scores, with_source
from tests.kinds.evaluators.test_evaluator_pull import assert_pulled, publish_edited
from tests.support.scripted import message, tool_call

CLASS = """\
from __future__ import annotations
json = column = "names that the added code uses too"

def words(text):
    return text.split()

class Same:
    def __init__(self, strict: bool = True):
        self.strict = strict

    def __call__(self, *, response: str, ground_truth: str, **kwargs) -> dict:
        return {"same": words(response) == words(ground_truth), "same_reason": json + column}
"""
ROW = {"query": "Who?", "response": "Ana", "Ground_Truth": "Ana"}


def graded(code, item=ROW, sample=None):
    module = {}
    exec(published_code(code), module)
    return module["grade"](sample or {}, item)


def test_a_class_grades_unedited(folder):
    with_source(folder, "same.py", CLASS, {})
    assert findings(folder) == []
    shown = folder.run("plan").out
    assert "class Same:" in shown and "def grade" not in shown
    assert scores(folder) == [(1, True), (0, False)]
    assert folder.pending() == {}


def test_a_default_does_not_stand_in_for_every_answer(folder):
    with_source(folder, "a.py", "def check(*, response=''):\n    return 'sorry' not in response\n")
    folder.write("evals/rows.jsonl", [{"query": "Hi"}])
    (found,) = findings(folder)
    assert found.startswith("a.py:1: error: The code reads `response`, which no row of `gate` has.")


def test_what_is_added_has_a_fixed_fingerprint(folder):
    """An edit to the shipped code plans a new version for every user, so it needs a line in the changelog."""
    with_source(folder, "same.py", CLASS)
    assert fingerprint(folder)[:19] == "v1:116992a9b1994d41"


@pytest.mark.parametrize(
    "code",
    [
        "def same(response, ground_truth):\n    return float(response == ground_truth)",
        "async def same(*, response, context=None):\n    return {'score': int(not context), 'words': 7}",
        "def same(response):\n    return {'length': 3, 'fits': False, 'length_score': 1.0}",
        "def same(**kwargs):\n    return {'x': kwargs['response'] == 'Ana', 'x_threshold': 3}",
        "def same(*, question, answer):\n    return {'x': float((question, answer) == ('Who?', 'Ana'))}",
        "def same(*, response):\n    return {'x': 4.0, 'x_result': 'pass', 'x_threshold': 3}",
        "class Base:\n    def __call__(self, response):\n        return self.score\nclass Own(Base):\n    score = 1",
        "def same(response):\n    return 1\ndef main():\n    print(same('a'))\ndef _other(response): ...",
    ],
)
def test_each_way_of_writing_one_gives_its_score(code):
    assert graded(code) == 1


@pytest.mark.parametrize(
    ("result", "error"),
    [("{'stars': 2}", "from 0 to 1"), ("{'a': 1, 'b': 0}", "one number"), ("{'a': 'good'}", "one number")],
)
def test_no_score_is_guessed(result, error):
    with pytest.raises(ValueError, match=error):
        graded(f"def check(response):\n    return {result}")


@pytest.mark.parametrize("said", ["", None])
def test_a_target_that_says_nothing_is_not_given_the_stored_answer(said):
    output = {"output_text": said}
    assert graded(CLASS, ROW, output) == 0
    assert graded(CLASS, ROW | {"sample": output}) == 0
    assert graded(CLASS, ROW | {"sample.output_text": said}) == 0


@pytest.mark.parametrize(("place", "kind"), [("item", "prompt"), ("flat", "hosted"), ("argument", "hosted")])
def test_it_gets_the_targets_answer_and_calls_in_one_format(folder, service, agent, place, kind):
    local = LocalSettings(agent=agent.url, agent_kinds={"bot": kind})
    service.configure(settings=local, answer_for_code=place)
    code = """def check(*, response, tool_calls, ground_truth):
    return response == ground_truth and tool_calls[0]["arguments"]["id"] == 7
"""
    with_source(folder.on(service), "a.py", code, {}, **AGENT)
    agent.script = lambda _: [*tool_call("find", {"id": 7}, "found"), message("Ana")]
    assert scores(folder) == [(0, False), (1, True)]  # the stored responses would give the opposite


def test_pull_writes_back_only_the_users_part(folder, service, portal):
    with_source(folder.on(service), "same.py", CLASS)
    publish_edited(folder, portal, lambda stored: {"code_text": stored["code_text"].replace("= True", "= False", 1)})
    assert_pulled(folder, portal)
    assert folder.read("evals/same.py") == CLASS.replace("= True", "= False")
