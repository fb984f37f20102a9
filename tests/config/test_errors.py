"""Bad input gets its file, its line and a fix, all in one pass and with no request."""

import pytest

from azeval.reconciler.core import limits
from tests.support.shop import CONFIG, RUBRIC


def faults(folder):
    found = folder.json("validate", code=1)["error"]["diagnostics"]
    assert all(item["fix"] for item in found)
    return [
        (item["file"], item["line"], f"{item['message']} {item['fix']}")
        for item in found
        if item["severity"] == "error"
    ]


def test_every_slip_is_reported_in_one_pass(shop, service):
    config = """\
datasets:
  - {name: golden, file: golden.jsonl}
evaluators:
  - {name: tone, source: tone.json}
evals:
  - name: gate
    dataset: golden
    maxSampls: 3
    target: {name: clerk}
    evaluators:
      - evaluator: builtin.coherence
        dataMapping: {response: "{{item.response}}"}
        data_mapping: {}
      - evaluator: builtin.f1_score
        dataMapping: {ground_truth: "{{item.truth}}"}
      - evaluator: toen
"""
    shop.write(CONFIG, config)
    shop.write("evals/golden.jsonl", '{"query": "a", "truth": "b"}\n{"query": "c"}\n{"query": "d",}\n')
    shop.edit("evals/tone.json", '"weight": 5', '"weight": 0.5')
    expected = [
        (CONFIG, 8, "Did you mean `maxSamples`?"),
        (CONFIG, 12, "{{sample.output_text}}"),
        (CONFIG, 13, "two formats"),
        (CONFIG, 16, "Did you mean `tone`?"),
        ("evals/golden.jsonl", 2, "lacks `truth`, which evals/azure.eval.yaml:15 maps"),
        ("evals/golden.jsonl", 3, "trailing comma"),
        ("evals/tone.json", 8, "1 to 10"),
    ]
    for (file, line, text), (in_file, on_line, words) in zip(faults(shop), expected, strict=True):
        assert (file, line, words in text) == (in_file, on_line, True), text
    shop.run("apply", "--auto-approve", code=1)
    assert service.requests == []


BOMB = "a: &a [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 10)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)
CONFIGS = {
    "duplicate key": ("evals: []\nevals: []\n", 2, "given twice"),
    "tabs": ("evals:\n\t- name: a\n", 2, "not tabs"),
    "unquoted template": (
        "evals:\n- name: a\n  evaluators:\n  - evaluator: builtin.fluency\n    dataMapping: {response: {{item.a}}}\n",
        5,
        "quotes",
    ),
    "fenced": ("```yaml\nevals: []\n```\n", 1, "Remove the ```"),
    "no-break space": ("evals:\n- name:\xa0a\n  dataset: b\n", 2, "no-break space"),
    "older format": ("name: smoke\nagent: {name: clerk}\nevaluators: [relevance]\n", 1, "azeval migrate"),
    "misspelt file": ("datasets:\n- name: a\n  file: goldn.jsonl\n", 3, "Did you mean `golden.jsonl`?"),
    "name twice": ("datasets:\n- name: a\n- name: a\n", 3, "already declared"),
    "include cycle": ("evals:\n- $ref: azure.eval.yaml\n", 2, "includes itself"),
    "include of a url": ("evals:\n- $ref: https://example.invalid/a.yaml\n", 2, "path of a file"),
    "latin-1": ("evals: []\n# caf\xe9\n".encode("latin-1"), 2, "not UTF-8"),
    "utf-16": ("evals: []\n".encode("utf-16"), 1, "UTF-8"),
    "alias bomb": (BOMB, 6, "aliases expanded"),
    "deep": ("evals: " + "[" * 70 + "]" * 70, 1, "nested more than 64"),
    "deeper": ("\nevals: " + "[" * 600, 2, "nested more than 64"),
    "large": ("#" * (limits.DOCUMENT_BYTES + 1), None, "limit of 4 MiB"),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_configs(shop, case):
    content, line, words = CONFIGS[case]
    shop.write(CONFIG, content)
    assert [(file, at) for file, at, text in faults(shop) if words in text] == [(CONFIG, line)], faults(shop)


ROW = '{"query": "a"}\n'
ROWS = {
    "nan.jsonl": (ROW + '{"score": NaN}\n', 2, "`NaN` is not JSON"),
    "twice.jsonl": (ROW + '{"a": 1, "a": 2}\n', 2, "given twice"),
    "pretty.jsonl": ('{\n  "query": "a"\n}\n', 1, "pretty-printed"),
    "array.jsonl": ('[{"query": "a"}]\n', 1, "Rename the file to .json"),
    "empty.jsonl": ("\n", 1, "no rows"),
    "deep.jsonl": (ROW + '{"a":' * 100_000 + "\n", 2, "nested more than 64"),
    "long.jsonl": (ROW + "x" * (limits.ROW_CHARACTERS + 5), 2, "limit of 8 MiB"),
    "comma.json": ('[\n  {"query": "a"},\n\n]\n', 2, "Remove the comma at column 17"),
    "lfs.csv": ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", 1, "git lfs pull"),
    "short.csv": ("query,answer\nWhy?\n", 2, "Add a separator for each empty cell"),
    "fenced.json": ("```json\n[]\n```\n", 1, "Remove the ```"),
    "fenced.jsonl": ("```json\n" + ROW, 1, "Remove the ```"),
    "lines.json": (ROW + ROW, 2, "name the file .jsonl"),
    "cp1252.csv": ("query\ncaf\xe9\n".encode("cp1252"), 2, "CSV UTF-8"),
    "either.csv": ("query;a,b\n1;2,3\n", 1, "either could separate"),
    "ragged.csv": ("query,answer\na,b\nc,d,e\n", 3, "3 cells"),
    "open.csv": ('query,answer\n"a,b\n', 2, "Close the quote"),
    "twice.csv": ("query,query\na,b\n", 1, "named twice"),
}


@pytest.mark.parametrize("name", ROWS)
def test_rows(folder, name):
    content, line, words = ROWS[name]
    folder.write(CONFIG, {"datasets": [{"name": "rows", "file": name}]})
    folder.write(f"evals/{name}", content)
    ((file, at, text),) = faults(folder)
    assert (file, at, words in text) == (f"evals/{name}", line, True), text


def test_a_chain_of_includes_has_a_limit(folder):
    folder.write(CONFIG, "$ref: 0.yaml\n")
    for number in range(40):
        folder.write(f"evals/{number}.yaml", f"$ref: {number + 1}.yaml\n")
    assert "more than 32 files deep" in faults(folder)[0][2]


def test_a_rubric_needs_weights_on_all_dimensions_or_none(shop):
    shop.write("evals/tone.json", RUBRIC | {"dimensions": [*RUBRIC["dimensions"], {"id": "x", "description": "X."}]})
    assert "has no weight" in faults(shop)[0][2]


def test_names_that_differ_only_in_case_warn(shop):
    shop.config["datasets"].append({"name": "Golden", "file": "golden.jsonl"})
    assert "only in case" in shop.save().json("validate")["warnings"][0]["message"]


@pytest.mark.parametrize("arguments", [["plann"], ["plan", "--nope"], ["plan", "--parallelism", "0"], ["local"]])
def test_usage_errors_exit_one_and_are_json_on_request(folder, arguments):
    assert folder.json(*arguments, code=1)["error"]["code"] == "usage"
