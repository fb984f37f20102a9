"""An eval with a target never grades a stored answer in the target's place."""

import pytest

from tests.kinds.evaluators.test_evaluator_files import AGENT, CONFIG, GRADE, JUDGE, ROWS, findings, with_source

STORED = {"dataMapping": {"response": "{{item.response}}"}}
ANSWER = {"dataMapping": {"response": "{{sample.output_text}}"}}
FALLS_BACK = (
    f'{GRADE}    said = item["sample"]["output_text"] if "sample" in item else item["response"]\n    return 1\n'
)
LOOKS_EVERYWHERE = f"""{GRADE}    said = sample or item.get("sample") or item.get("sample.output_text")
    return len(said or item["response"])
"""


def with_target(folder, name, content, criterion):
    with_source(folder, name, content, JUDGE | criterion, **AGENT)
    folder.write("evals/rows.jsonl", [row | {"answer": "Stored."} for row in ROWS])


@pytest.mark.parametrize(
    ("name", "content", "criterion", "expected"),
    [
        ("a.md", "Rate\n{{answer}}", {}, "a.md:2: error: `own` grades the column `answer`, not what the target"),
        ("a.md", "Rate {{response}}", STORED, "error: `own` grades {{item.response}}, not what the target"),
        ("a.md", "Rate {{ground_truth}}", {}, "error: `gate` has a target, and none of its evaluators reads"),
        ("a.md", "{{response}}", {"evaluator": "builtin.fluency"} | STORED, "`fluency` grades {{item.response}}"),
        ("a.py", f'{GRADE}    return len(item.get("response", ""))\n', {}, "a.py:2: error: The code can read the col"),
        ("a.py", f'{GRADE}    return len(item["response"])\n', ANSWER, "a.py:2: error: The code can read the column"),
        ("a.py", FALLS_BACK, {}, "a.py:2: error: The code can read the column `response` in place of"),
        ("a.py", f'{GRADE}    return len(item["answer"])\n', {}, "a.py:2: error: `own` grades the column `answer`"),
        ("a.py", "def check(*, answer): ...", {}, "a.py:1: error: `own` grades the column `answer`"),
    ],
)
def test_it_is_refused_before_the_run(folder, name, content, criterion, expected):
    with_target(folder, name, content, criterion)
    (found,) = findings(folder)
    assert expected in found
    assert folder.json("run", "start", code=1)["error"]["code"] == "invalid_config"


@pytest.mark.parametrize(
    ("name", "content", "criterion"),
    [
        ("a.md", "Is {{response}} as good as {{answer}}?", {}),
        ("a.md", "Rate {{answer}}", {"dataMapping": {"answer": "{{sample.output_text}}"}}),
        ("a.md", "{{new}} {{response}}", {"dataMapping": {"new": "{{sample.output_text}}", **STORED["dataMapping"]}}),
        ("a.py", f'{GRADE}    return float(item["sample"]["output_text"] == item["response"])\n', {}),
        ("a.py", LOOKS_EVERYWHERE, {}),
        ("a.py", "def check(*, response, answer): ...", {}),
        ("a.py", "def check(*, tool_calls): ...", {}),
    ],
)
def test_a_stored_answer_beside_the_targets_is_a_reference(folder, name, content, criterion):
    with_target(folder, name, content, criterion)
    assert findings(folder) == []


def test_a_registered_evaluator_on_a_registered_dataset_is_checked_by_the_plan(folder, service, portal):
    portal.publish_rows("rows", "1", ROWS)
    portal.publish_evaluator("own", {"type": "code", "code_text": FALLS_BACK})
    evals = [{"name": "gate", "dataset": "rows", "evaluators": [{"evaluator": "own"}], **AGENT}]
    folder.on(service).write(CONFIG, {"datasets": [{"name": "rows"}], "evaluators": [{"name": "own"}], "evals": evals})
    assert "The code can read the column `response`" in folder.run("plan", code=1).err
