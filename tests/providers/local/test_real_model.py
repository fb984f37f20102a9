"""The requests, schemas and errors against a real model server. The scores are not checked, only that they are valid.

AZEVAL_TEST_MODEL=http://127.0.0.1:8080/v1 pytest -s tests/providers/local/test_real_model.py
"""

import json
import os

import pytest

from tests.support.folder import Folder

ENDPOINT = os.environ.get("AZEVAL_TEST_MODEL")
NAME = os.environ.get("AZEVAL_TEST_MODEL_NAME", "judge")
pytestmark = pytest.mark.skipif(not ENDPOINT, reason="AZEVAL_TEST_MODEL does not name a model server")

ROWS = [
    {"query": "When do you open?", "response": "We open at nine every day."},
    {"query": "Can I return a bicycle?", "response": "Yes, within thirty days, with the receipt."},
    {"query": "Where can I park?", "response": "How should I know? Go away."},
    {"query": "Do you repair bells?", "response": "Bananas are yellow."},
    {"query": "自転車はいくらですか？", "response": "三万円からです。"},  # noqa: RUF001
]
RUBRIC = {
    "type": "rubric",
    "dimensions": [
        {"id": "polite", "description": "Stays courteous.", "weight": 5, "always_applicable": True},
        {"id": "relevant", "description": "Answers the question that was asked.", "weight": 8},
    ],
}
PROMPT = {
    "type": "prompt",
    "prompt_text": "Rate from 1 to 5 how friendly this answer is:\n{{response}}",
    "data_schema": {"type": "object", "required": ["response"], "properties": {"response": {"type": "string"}}},
    "metrics": {"friendly": {"type": "ordinal", "min_value": 1, "max_value": 5}},
}
ABOUT = "You help the customers of a bicycle shop with opening hours, repairs, prices and returns."


@pytest.fixture
def shop(tmp_path):
    work = Folder(tmp_path / "shop")
    work.write("azure.yaml", {"name": "shop", "services": {"clerk": {"host": "azure.ai.agent", "name": "clerk"}}})
    work.write("evals/azeval.yaml", {"local": {"model": {"endpoint": ENDPOINT, "name": NAME}}})
    return work


@pytest.mark.parametrize(
    ("definition", "low", "high"), [(RUBRIC, 0, 1), (PROMPT, 1, 5), (None, 1, 5)], ids=["rubric", "prompt", "built-in"]
)
def test_every_row_gets_a_valid_verdict(shop, definition, low, high):
    evaluator = "mine" if definition else "builtin.fluency"
    criterion = {"evaluator": evaluator, "name": "it", "initializationParameters": {"model": "judge"}}
    config = {
        "datasets": [{"name": "rows", "file": "rows.jsonl"}],
        "evaluators": [{"name": "mine", "source": "mine.json"}],
        "evals": [{"name": "check", "dataset": "rows", "evaluators": [criterion]}],
    }
    shop.write("evals/azure.eval.yaml", config)
    shop.write("evals/rows.jsonl", ROWS)
    shop.write("evals/mine.json", definition or RUBRIC)
    shop.apply()
    shop.run("run", "start", code=None)
    verdicts = [shop.json("run", "output", "show", number + 1)["verdicts"]["it"] for number in range(len(ROWS))]
    print(*((each["outcome"], each["score"], each["reason"] or each["error"]) for each in verdicts), sep="\n")
    for verdict in verdicts:
        assert verdict["outcome"] in ("passed", "failed"), verdict
        assert low <= verdict["score"] <= high
        assert verdict["reason"]


@pytest.mark.parametrize("what", ["dataset", "evaluator"])
def test_generate_gives_usable_output_or_says_that_it_could_not(shop, what):
    flags = ["--agent-instruction", ABOUT, "--generation-model", "judge", f"--{what}"]
    result = shop.run("generate", *flags, *(["--max-samples", 15] if what == "dataset" else []), code=None)
    written = [path for folder in ("datasets", "evaluators") for path in (shop.path / "evals" / folder).glob("*")]
    print(result.text, *(path.read_text() for path in written), sep="\n")
    if result.code:
        assert (result.code, written) == (1, [])
        assert "more capable" in result.text
        return
    (path,) = written
    if what == "dataset":
        texts = [json.loads(line)["query"] for line in path.read_text().splitlines()]
    else:
        document = json.loads(path.read_text())
        texts = [each["description"] for each in document.get("definition", document)["dimensions"]]
    assert 0 < len(texts) == len(set(texts))
    assert not any(phrase in text.lower() for text in texts for phrase in ("what a user asks", "good answer does"))
    assert ABOUT not in texts
    shop.run("validate")
