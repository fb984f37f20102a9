"""Code and prompts in files of their own, and the checks of what evaluators read."""

import json

import pytest

from tests.support.folder import change_at

CONFIG = "evals/azure.eval.yaml"
CODE = 'def grade(sample, item):\n    return float("30 días" in item["response"])\n'
PROMPT = "Rate the tone of this reply to {{query}}.\n\n{{response}}\n"
ASKING = PROMPT + 'Answer in JSON: {"result": 1 to 5, "reason": "why"}\n'
ROWS = [
    {"id": "a", "query": "How long?", "response": "30 días", "ground_truth": "30 días"},
    {"id": "b", "query": "Who?", "response": "No idea", "ground_truth": "Ana", "note": "new"},
]
AGENT = {"target": {"type": "agent", "name": "bot"}}
JUDGE = {"initializationParameters": {"model": "judge"}}


def declare(folder, entry, criterion=JUDGE, **eval_keys):
    folder.write("evals/rows.jsonl", ROWS)
    evals = [{"name": "gate", "dataset": "rows", "evaluators": [{"evaluator": "own", **criterion}], **eval_keys}]
    datasets = [{"name": "rows", "file": "rows.jsonl"}]
    folder.write(CONFIG, {"datasets": datasets, "evaluators": [{"name": "own", **entry}], "evals": evals})


def with_source(folder, name, content, criterion=JUDGE, **eval_keys):
    folder.write(f"evals/{name}", content)
    declare(folder, {"source": name}, criterion, **eval_keys)


def findings(folder):
    """Each as `FILE:LINE: SEVERITY: MESSAGE FIX`."""
    text = folder.run("validate", code=None).text.replace("\n    ", " ")
    return [line.removeprefix("evals/") for line in text.splitlines() if ": error: " in line or ": warning: " in line]


def fingerprint(folder):
    return change_at(folder.json("plan"), "evaluator.own")["after"]["fingerprint"]


def scores(folder):
    folder.apply()
    folder.run("run", "start", code=None)
    rows = folder.json("run", "output", "list")
    return [(result["score"], result["passed"]) for row in rows["items"] for result in row["results"]]


def test_a_python_file_alone_is_enough_to_run(folder):
    with_source(folder, "facts.py", CODE, {})
    assert scores(folder) == [(1, True), (0, False)]
    assert folder.pending() == {}


@pytest.mark.parametrize(
    ("head", "parameters", "mark", "expected"),
    [
        ("", {}, 3, (3, True)),
        ("", {}, 2, (2, False)),
        ("---\nscale: 0-10\nthreshold: 8\n---\n", {}, 7, (7, False)),
        ("---\nscale: 0-10\nthreshold: 8\n---\n", {"threshold": 7}, 7, (7, True)),
        ("---\nscale: 0-1\n---\n", {}, 0.5, (0.5, True)),
        ("---\nscale: boolean\n---\n", {}, False, (0, False)),
    ],
)
def test_a_prompt_file_sets_its_scale_and_threshold(folder, model, head, parameters, mark, expected):
    with_source(folder, "tone.md", head + PROMPT, {"initializationParameters": {"model": "judge", **parameters}})
    folder.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}}})
    model.script = {"result": mark, "reason": "So."}
    assert scores(folder) == [expected] * 2
    asked = min(request.text for request in model.requests)
    assert asked.startswith("Rate the tone of this reply to How long?.\n\n30 días\n\nAnswer with one JSON object")


def test_what_a_prompty_file_publishes(folder, service, portal):
    head = "---\nname: Warmth\ndescription: Is it warm?\nmodel:\n  api: chat\ninputs:\n  query: {type: string}\n---\n"
    with_source(folder.on(service), "tone.prompty", f"{head}system:\n{ASKING}")
    assert findings(folder) == []
    folder.apply()
    (stored,) = portal.versions("evaluator", "own")
    assert (stored["display_name"], stored["description"]) == ("Warmth", "Is it warm?")
    assert stored["definition"] == {
        "type": "prompt",
        "prompt_text": f"system:\n{ASKING}",
        "init_parameters": {
            "type": "object",
            "properties": {"deployment_name": {"type": "string"}, "threshold": {"type": "number"}},
            "required": ["deployment_name", "threshold"],
        },
        "data_schema": {
            "type": "object",
            "properties": {"query": {"type": "string"}, "response": {"type": "string"}},
            "required": ["query", "response"],
        },
        "metrics": {"result": {"type": "ordinal", "desirable_direction": "increase", "min_value": 1, "max_value": 5}},
    }
    assert portal.evals()[0]["testing_criteria"][0]["initialization_parameters"]["threshold"] == 3


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("facts.py", CODE, "v1:82b8dd0b88dc34d7"),
        ("tone.md", f"---\nthreshold: 4\n---\n{PROMPT}", "v1:8830c1b8f2287066"),
    ],
)
def test_a_source_has_one_fingerprint_however_it_is_saved(folder, name, content, expected):
    """The value is fixed, since a change in what is added around the text would republish everyone's evaluators."""
    crlf = content.replace("\n", "\r\n")
    for saved in (content, crlf, f"\ufeff{crlf}", content.replace("\n", "\r"), content.rstrip(), content + " \n\n"):
        with_source(folder, name, saved)
        assert fingerprint(folder)[:19] == expected


@pytest.mark.parametrize(("kind", "name", "text"), [("code", "a.py", CODE), ("prompt", "a.txt", ASKING.rstrip())])
def test_included_text_has_the_fingerprint_of_inline_text(folder, monkeypatch, kind, name, text):
    definition = {"type": kind, "metrics": {"result": {"type": "ordinal", "min_value": 0, "max_value": 5}}}
    declare(folder, {"definition": definition | {f"{kind}_text": text}})
    inline = fingerprint(folder)
    folder.write(f"evals/own/{name}", "\ufeff" + text.replace("\n", "\r\n"))
    folder.write("evals/own/own.json", definition | {f"{kind}_text": {"$ref": name}})
    monkeypatch.setenv("PLACE", "own")
    for entry in (
        {"definition": definition | {f"{kind}_text": {"$ref": f"${{PLACE}}/{name}"}}},
        {"definition": {"$ref": "own/own.json"}},
        {"$ref": "own/own.json"},
        {"source": "own/own.json"},
    ):
        declare(folder, entry)
        assert fingerprint(folder) == inline


@pytest.mark.parametrize("name", ["rubric.md", "rubric.py"])
def test_a_definition_in_a_file_of_any_name_is_still_a_definition(folder, name):
    rubric = {"dimensions": [{"id": "kind", "description": "Is kind to {{query}}."}]}
    declare(folder, {"definition": rubric})
    inline = fingerprint(folder)
    with_source(folder, name, json.dumps(rubric))
    assert fingerprint(folder) == inline


GRADE = "def grade(sample, item):\n"
FINDINGS = {
    "syntax": ("a.py", f"{GRADE}    x = 1\n    return (\n", "a.py:3: error: Not valid Python"),
    "stray return": ("a.py", f"{CODE}return 1\n", "a.py:3: error: Not valid Python"),
    "too deep": ("a.py", f"{GRADE}    return {'1+' * 50_000}1\n", "a.py:1: error: Not valid Python"),
    "no grade": ("a.py", "class Check:\n    def grade(self): ...\n", "a.py:1: error: The code has no top-level"),
    "one argument": ("a.py", "\ndef grade(row):\n    return 1\n", "a.py:2: error: `grade` must take two"),
    "swapped": ("a.py", "def grade(item, sample):\n    return 1\n", "a.py:1: error: `grade` gets `sample` first"),
    "size": ("a.py", CODE + "#" * 262_144, "a.py:1: error: The code is 256 KB"),
    "empty": ("a.py", "\n", "a.py:1: error: The file has no code"),
    "utf-16": ("a.py", "def grade(a, b): return 1".encode("utf-16-le"), "a.py:1: error: The file holds a NUL"),
    "package": ("a.py", f"import re\nimport requests\n{CODE}", "a.py:2: warning: Foundry is not known to have `req"),
    "network": ("a.py", f"from urllib import request\n{CODE}", "a.py:1: warning: Code has no network"),
    "relative": ("a.py", f"from . import shared\n{CODE}", "a.py:1: error: A relative import"),
    "globals": ("a.py", f"{GRADE}    return len(globals())\n", "a.py:2: error: Foundry refuses"),
    "compile": ("a.py", f'import re\nWORD = re.compile("a")\n{CODE}', "a.py:2: error: Foundry refuses code that calls"),
    "sys": (
        "a.py",
        f'{CODE}if __name__ == "__main__":\n    import sys\n',
        "a.py:4: error: Foundry refuses code that imp",
    ),
    "socket": ("a.py", f"from socket import socket\n{CODE}", "a.py:1: error: Foundry refuses code that imports"),
    "bool": ("a.py", f'{GRADE}    return "a" in item["response"]\n', "a.py:2: error: `grade` returns a bool"),
    "all": ("a.py", f"{GRADE}    if item:\n        return all(item)\n", "a.py:3: error: `grade` returns a bool"),
    "dict": ("a.py", f'{GRADE}    return {{"score": 1}}\n', "a.py:2: error: `grade` returns a dict"),
    "grade by keyword": ("a.py", "def grade(response, query):\n    return 1\n", "a.py:1: error: Foundry calls `grade`"),
    "two": ("a.py", "def a(response): ...\ndef b(query): ...\n", "a.py:2: error: The evaluator could be `a` or `b`"),
    "keyword": ("a.py", "\ndef a(*, respons): ...\n", "a.py:2: error: The code reads `respons`, which no row"),
    "settings": (
        "a.py",
        "class A:\n    def __init__(self, model_config): ...\n    def __call__(self, response): ...\n",
        "a.py:2: error: `A` needs `model_config`",
    ),
    "sample": ("a.py", f'{GRADE}    return len(sample["output_text"])\n', "a.py:2: warning: Foundry may pass an"),
    "no target": ("a.py", f'{GRADE}    return len(item["sample"])\n', "a.py:2: warning: The code reads `item["),
    "column": ("a.py", f'{GRADE}    return len(item["respons"])\n', "a.py:2: warning: The code reads `respons`"),
    "placeholder": ("a.md", "---\nscale: 1-3\n---\n\nRate\n{{respons}}\n", "a.md:6: error: The prompt reads `respons`"),
    "some rows": ("a.md", "Rate {{note}}\n", "a.md:1: warning: The prompt reads `note`, which is missing from 1 row"),
    "item": ("a.md", "Rate\n{{item.response}}\n", "a.md:2: warning: Foundry is not known to fill"),
    "nothing to grade": ("a.md", "Rate the tone.\n", "a.md:1: error: The prompt has no placeholder"),
    "logic": ("a.prompty", f"{PROMPT}{{% if query %}}\n", "a.prompty:4: warning: Foundry is known to fill only"),
    "other scale": ("a.md", f"{PROMPT}Score it from 0 to 10.\n", "a.md:4: error: The prompt asks for the scale"),
    "bad scale": ("a.md", f"---\nname: A\nscale: 5-1\n---\n{PROMPT}", "a.md:3: error: `5-1` is not a scale"),
    "off scale": ("a.md", f"---\nthreshold: 0.7\n---\n{PROMPT}", "a.md:2: error: The threshold 0.7 is outside"),
    "mistyped key": ("a.md", f"---\ntreshold: 4\n---\n{PROMPT}", "a.md:2: warning: `treshold` is not used"),
    "bad yaml": ("a.md", f"---\nname: A\nscale: a: b\n---\n{PROMPT}", "a.md:3: error: Not valid YAML"),
    "unclosed": ("a.md", f"---\nscale: 1-3\n{PROMPT}", "a.md:1: error: The settings at the top have no end"),
    "own model": ("a.prompty", f"---\nmodel: gpt-4o\n---\n{PROMPT}", "a.prompty:2: warning: `model` is not used"),
}


@pytest.mark.parametrize("case", FINDINGS)
def test_a_mistake_is_reported_once_on_its_line(folder, case):
    name, content, expected = FINDINGS[case]
    with_source(folder, name, content)
    (found,) = findings(folder)
    assert found.startswith(expected)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.py", f"import numpy, yaml\nfrom sklearn.metrics import f1_score\nfrom urllib import parse\n{CODE}"),
        ("a.py", f"try:\n    import regex\nexcept ImportError:\n    regex = None\n{CODE}"),
        ("a.py", f'{CODE}if __name__ == "__main__":\n    import rich\n'),
        ("a.py", f'{GRADE}    return len(item["note"]) if "note" in item else item.get("other", 0)\n'),
        ("a.py", 'import re\nPATTERN = "\\d"\ngrade = lambda sample, item: 1\n'),
        ("a.py", f'# eval(x)\n{GRADE}    def said(a):\n        return a in "exec()"\n    return float(said("e"))\n'),
        ("a.md", f"---\nA rule above and below.\n---\n{PROMPT}"),
        ("a.md", f'Score 1 to 5. Allow 2-3 typos. {PROMPT}Reply in JSON: {{{{"result": 3, "reason": "x"}}}}'),
    ],
)
def test_sound_files_draw_no_warning(folder, name, content):
    with_source(folder, name, content)
    assert findings(folder) == []


@pytest.mark.parametrize(
    ("words", "scale"),
    [
        ("Return 1 if the reply gives the fact, and 0 if it does not.", "0-1"),
        ("Score 1.0 if it is right and 0.0 otherwise.", "0-1"),
        ("Return only 0 or 1.", "0-1"),
        ("Output '1' if it is right, otherwise output '0'.", "0-1"),
        ("Give a score between 0.0 and 1.0.", "0-1"),
        ("Use a 1-10 scale.", "1-10"),
        ("Rate it from 1 (rude) to 7 (warm).", "1-7"),
        ("Give it a mark out of 100.", "0-100"),
        ("Score it 1, 2 or 3.", "1-3"),
        ("Score it.\n0: wrong\n1: partly right\n2: right", "0-2"),
        ("Rate it from -1 to 1.", "-1-1"),
        ("Is it right? Answer yes or no.", "boolean"),
        ("Respond with PASS or FAIL.", "boolean"),
        ("Return true if it is polite, and false otherwise.", "boolean"),
    ],
)
def test_a_prompt_is_not_published_on_a_scale_that_it_contradicts(folder, words, scale):
    for head in ("", "---\nscale: 2-9\n---\n"):
        with_source(folder, "a.prompty", head + PROMPT + words)
        (found,) = findings(folder)
        assert ": error: " in found and f"Put `scale: {scale}`" in found
    with_source(folder, "a.prompty", f"---\nscale: {scale}\n---\n{PROMPT}{words}")
    assert findings(folder) == []


@pytest.mark.parametrize(
    "words",
    [
        "Score it, and give a reason in 1-2 sentences.",
        "Score 1 to 5. Give 0 or 1 points for each fact.",
        "Score it.\n0. If it is empty, stop.\n1. If not, read it.\n2. For each fact, think.",
        "Give a score of 1 or 2 to a rude reply, and 4 or 5 to a warm one.",
        "Score 5 if it is warm, 3 if it is flat.",
        "Rate it. It should answer a yes or no question directly.",
        "Rate it. Refunds take 3 to 5 days, and 2 out of 3 parcels come early.",
    ],
)
def test_other_numbers_in_a_prompt_are_no_scale(folder, words):
    with_source(folder, "a.md", PROMPT + words)
    assert findings(folder) == []


def test_a_definition_is_held_to_its_own_metric(folder):
    metrics = {"result": {"type": "ordinal", "min_value": 0, "max_value": 10}}
    declare(folder, {"definition": {"type": "prompt", "prompt_text": ASKING, "metrics": metrics}})
    (found,) = findings(folder)
    assert ": error: The prompt asks for the scale 1-5, and would be scored from 0 to 10." in found


def test_a_required_input_that_is_blank_in_every_row_is_refused(folder):
    with_source(folder, "a.py", CODE, {"evaluator": "builtin.f1_score"})
    folder.write("evals/rows.jsonl", [row | {"ground_truth": ""} for row in ROWS])
    assert "`ground_truth` is blank in every row, and builtin.f1_score needs it" in folder.run("plan", code=1).err


def test_two_pieces_of_code_cannot_map_one_name_from_two_columns(folder):
    with_source(folder, "a.py", CODE)
    config = json.loads(folder.read(CONFIG))
    config["evals"][0]["evaluators"] = [
        {"evaluator": "own", "name": column, "dataMapping": {"response": f"{{{{item.{column}}}}}"}}
        for column in ("query", "ground_truth")
    ]
    folder.write(CONFIG, config)
    (found,) = findings(folder)
    assert "error: `response` is {{item.ground_truth}} here and {{item.query}} for `query`" in found


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [({"pass_threshold": 3}, "scores from 0 to 1"), ({"threshold": 0.9}, "takes `pass_threshold`")],
)
def test_a_threshold_that_would_not_apply_is_refused(folder, parameters, expected):
    with_source(folder, "a.py", CODE, {"initializationParameters": parameters})
    (found,) = findings(folder)
    assert ": error: " in found and expected in found


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "code", "code_text": "def grade(:"},
        {"type": "code", "code_text": "def grade(row): return 1"},
        {"type": "prompt", "prompt_text": "Rate {{item.typo}}"},
        {"type": "prompt", "prompt_text": "Rate it"},
    ],
)
def test_inline_text_only_draws_warnings(folder, definition):
    declare(folder, {"definition": definition})
    assert "warning" in folder.run("validate").out


def test_an_include_that_is_missing_or_broken(folder):
    declare(folder, {"definition": {"type": "code", "code_text": {"$ref": "a.py"}}})
    assert "`a.py` does not exist" in findings(folder)[0]
    folder.write("evals/a.py", "\n\ndef grade(:\n")
    assert findings(folder)[0].startswith("a.py:3: error: Not valid Python")
    declare(folder, {"definition": {"$ref": "a.py"}})
    assert "Name it as an evaluator's `source`" in findings(folder)[0]


GRADER = """\
datasets: [{name: rows, file: rows.jsonl}]
evals:
  - name: gate
    dataset: rows
    evaluators:
      - evaluator: builtin.%s
        initializationParameters:
          input:
            - {role: system, content: "Compare with {{item.ground_truth}}."}
            - {role: user, content: "It said: %s"}
"""


@pytest.mark.parametrize(
    ("grader", "template", "expected"),
    [
        (
            "score_model",
            "{{ item.groundtruth }}",
            "10: error: No row has a `groundtruth` column. Did you mean {{item.g",
        ),
        ("label_model", "{{sample.output_text}}", "10: error: Nothing is called"),
        ("label_model", "{{item.note}}", "rows.jsonl:1: warning: The row lacks `note`"),
        ("label_model", "{{item.Expected Answer}}", "10: warning: Foundry is not known to fill"),
        ("python_grader", "{{item.typo}}", "10: warning: No row has a `typo` column"),
    ],
)
def test_templates_in_parameters_are_checked_at_any_depth(folder, grader, template, expected):
    folder.write("evals/rows.jsonl", ROWS)
    folder.write(CONFIG, GRADER % (grader, template))
    (found,) = findings(folder)
    assert expected in found


def test_rows_that_the_service_may_unwrap_only_draw_warnings(folder):
    folder.write("evals/rows.jsonl", [{"item": row, "sample": {"output_text": "Hi"}} for row in ROWS])
    folder.write(CONFIG, GRADER % ("label_model", "{{sample.output_text}}"))
    assert [": warning: " in found for found in findings(folder)] == [True, True]


def test_templates_are_checked_against_a_registered_dataset(folder, service, portal):
    portal.publish_rows("rows", "1", ROWS)
    check = {"input": "{{item.response}}", "reference": "{{item.groundtruth}}", "operation": "eq"}
    parameters = {"name": "same", "type": "string_check", **check}
    criteria = [{"evaluator": "builtin.string_check", "initializationParameters": parameters}]
    evals = [{"name": "gate", "dataset": "rows", "evaluators": criteria}]
    folder.on(service).write(CONFIG, {"datasets": [{"name": "rows"}], "evals": evals})
    assert "No row has a `groundtruth` column" in folder.run("plan", code=1).text


def test_an_openai_grader_needs_no_name_or_type(folder):
    check = {"input": "{{item.response}}", "reference": "{{item.ground_truth}}", "operation": "eq"}
    declare(folder, {"source": "a.py"}, {"evaluator": "builtin.string_check", "initializationParameters": check})
    folder.write("evals/a.py", CODE)
    assert scores(folder) == [(1, True), (0, False)]
