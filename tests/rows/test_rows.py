"""Rows are the same rows in any format, and are published exactly."""

import hashlib
import json
import re
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from azeval.reconciler.core import limits
from azeval.reconciler.core.fingerprints import canonical_row
from azeval.reconciler.core.stamps import PAIRS
from tests.rows.test_workbooks import saved, workbook
from tests.support.scripted import ScriptedAgent
from tests.support.shop import CONFIG

ROWS = [{"id": "007", "query": 'Say "hi", twice\nplease'}, {"id": "1.10", "query": "Größe; =1+1"}]
SAVED = {
    "rows.json": json.dumps(ROWS, indent=2),
    "rows.csv": 'id,query\n007,"Say ""hi"", twice\nplease"\n1.10,Größe; =1+1\n',
    "excel.csv": '\ufeffquery,id,,\r\n"Say ""hi"", twice\r\nplease",007,,\r\nGröße; =1+1,1.10,,\r\n,,,\r\n',
    "german.csv": 'sep=;\nid;query\n007;"Say ""hi"", twice\nplease"\n1.10;"Größe; =1+1"\n',
    "rows.tsv": 'id\tquery\n007\t"Say ""hi"", twice\nplease"\n1.10\tGröße; =1+1',
    "wrapped.json": json.dumps({"tags": ["a"], "data": ROWS, "about": {"rows": [{}]}}, indent=2),
    "rows.yaml": '- id: 007\r\n  query: |-\r\n    Say "hi", twice\r\n    please\r\n'
    "- {id: '1.10', query: Größe; =1+1}",
    "wrapped.yml": f"name: shop\ncases: {json.dumps(ROWS)}",
    "rows.xlsx": saved(workbook([["id", "query"], *(list(row.values()) for row in ROWS)])),
}


def declare(shop, name, content):
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": name}]})
    shop.write(f"evals/{name}", content)


@pytest.mark.parametrize("name", SAVED)
def test_every_format_has_one_fingerprint(shop, portal, name):
    declare(shop, name, SAVED[name])
    shop.apply()
    assert portal.rows("rows", "1.0") == ROWS
    declare(shop, "rows.jsonl", ROWS)
    assert shop.pending() == {}


def test_capitalised_headers_serve_as_inputs(folder):
    evals = [
        {
            "name": "words",
            "dataset": "rows",
            "target": {"name": "clerk"},
            "evaluators": [{"evaluator": "builtin.f1_score"}],
        }
    ]
    folder.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.csv"}], "evals": evals})
    folder.write("evals/rows.csv", "ID,Query,Ground_Truth\n7,Open?,Yes\n")
    with ScriptedAgent(lambda request: "Yes" if request.text == "Open?" else "What?") as agent:
        folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}})
        folder.apply()
        folder.run("run", "start", "--fail-on", "any-failure")
    assert "Open?" in folder.run("run", "output", "show", "7").out


def paste_the_setting(shop):
    """Does what the error says."""
    shop.write("evals/azeval.yaml", re.search(r"in azeval.yaml: (.*)", shop.run("validate", code=1).err)[1])


@pytest.mark.parametrize(
    ("name", "content", "pastes"),
    [
        ("rows.csv", "Question,Expected Answer\nOpen?,Yes\n", 1),
        ("rows.csv", '"Question:\n","Expected\nanswer ${}"\nOpen?,Yes\n', 1),
        ("rows.jsonl", [{"asked": "Open?", "ground_truth": "Yes"}], 1),
        ("rows.jsonl", [{"item": {"query": "Open?", "ground_truth": "Yes"}}], 1),
        ("rows.yaml", "- item: {input: Open?, ground_truth: 'Yes'}", 2),
    ],
)
def test_the_error_for_a_missing_column_gives_the_setting(shop, portal, name, content, pastes):
    criterion = {"evaluator": "builtin.f1_score", "dataMapping": {"ground_truth": "{{item.ground_truth}}"}}
    evals = [{"name": "words", "dataset": "rows", "target": {"name": "clerk"}, "evaluators": [criterion]}]
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": name}], "evals": evals})
    shop.write(f"evals/{name}", content)
    for _ in range(pastes):
        paste_the_setting(shop)
    shop.apply()
    assert portal.rows("rows", "1.0") == [{"query": "Open?", "ground_truth": "Yes"}]
    shop.write("evals/azeval.yaml", "")
    shop.edit(CONFIG, name, "plain.jsonl")
    shop.write("evals/plain.jsonl", portal.rows("rows", "1.0"))
    assert shop.pending() == {}


def test_one_setting_covers_a_usual_sheet(shop):
    criterion = {"evaluator": "builtin.f1_score"}
    evals = [{"name": "words", "dataset": "rows", "target": {"name": "clerk"}, "evaluators": [criterion]}]
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.csv"}], "evals": evals})
    shop.write("evals/rows.csv", "Question,Expected Answer\r\nOpen?,Yes\r\n")
    paste_the_setting(shop)
    assert "ground_truth = {{item.ground_truth}}" in shop.run("plan").out


def test_pull_writes_under_the_files_own_headers(shop, portal):
    declare(shop, "rows.csv", "\ufeffsep=;\r\nQuestion;id\r\nOpen?;1\r\n")
    shop.write("evals/azeval.yaml", "datasets: {rows: {columns: {query: Question}}}")
    shop.apply()
    portal.publish_rows("rows", "2.0", [{"id": "1", "query": "Open?"}, {"id": "2", "query": "Closed?"}])
    shop.run("pull")
    assert shop.read("evals/rows.csv") == "\ufeffsep=;\r\nQuestion;id\r\nOpen?;1\r\nClosed?;2\r\n"
    assert shop.pending() == {}


def test_item_stays_a_column_unless_it_is_unwrapped(shop):
    declare(shop, "rows.jsonl", [{"item": {"query": "Open?"}}])
    fingerprint = "v1:" + hashlib.sha256(b'{"item":{"query":"Open?"}}\n').hexdigest()
    assert shop.json("plan")["changes"][0]["after"]["fingerprint"] == fingerprint


def test_one_file_can_be_read_in_several_ways(shop, portal):
    source = {"type": "local", "file": "rows.csv"}
    criterion = {
        "evaluator": "builtin.f1_score",
        "dataMapping": {"response": "{{item.x}}", "ground_truth": "{{item.b}}"},
    }
    datasets = [{"name": name, "file": "rows.csv"} for name in ("plain", "swapped")]
    shop.write(CONFIG, {"datasets": datasets, "evals": [{"name": "e", "source": source, "evaluators": [criterion]}]})
    shop.write("evals/rows.csv", "a,b\n1,2\n")
    shop.write("evals/azeval.yaml", "datasets: {swapped: {columns: {a: b, b: a}}, rows.csv: {columns: {x: a}}}")
    shop.apply()
    assert portal.rows("plain", "1.0") + portal.rows("swapped", "1.0") == [{"a": "1", "b": "2"}, {"a": "2", "b": "1"}]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("row:\n    unwrap: true", "azeval.yaml:2: error: No dataset `row` is declared.*\n.*Did you mean `rows`"),
        ("rows:\n    columns:\n      query: Questoin", "azeval.yaml:4: .* no column `Questoin`.*\n.*`Question`"),
        ("rows:\n    columns:\n      id: Question", "azeval.yaml:4: .* has both `Question` and `id`"),
        ("rows:\n    columns: {a: id, b: id}", "azeval.yaml:3: .*`id` is given two names"),
        ("rows:\n    sheet: Cases", "azeval.yaml:3: error: rows.csv has no sheets"),
        ("rows:\n    unwrap: true", "rows.csv:2: error: The row has no `item`"),
    ],
)
def test_settings_that_do_not_fit_are_errors(shop, setting, expected):
    declare(shop, "rows.csv", "id,Question\n1,Open?\n")
    shop.write("evals/azeval.yaml", f"datasets:\n  {setting}\n")
    assert re.search(expected, shop.run("validate", code=1).err)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("rows.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', ":1: error: Each of `train` and `test`"),
        ("rows.json", '{"query": "Hi", "history": [{"role": "user"}]}', ":1: error: The file holds no list of rows"),
        ("rows.json", '{"a": [{"b": 1}]}\n{"a": [{"b": 2}]}', ":2: error: More text follows"),
        ("rows.json", '{"data": [\n{"a": 1},\n{"a": NaN}]}', ":3: error: `NaN` is not JSON"),
        ("rows.json", '{"data": [\n{"a": 1},\n7]}', ":3: error: A row must be an object"),
        ("rows.yaml", "- a: 1\n  a: 2\n", ":2: error: `a` is given twice"),
        ("rows.yaml", "- a: 1\n- Open?\n", ":2: error: A row must be an object"),
        ("rows.yaml", f"- a: &a {'x' * 10_000}\n- a: [{'*a, ' * 1000}]", "longer than the limit"),
    ],
    ids=range(8),
)
def test_ambiguous_files_are_errors(shop, name, content, expected):
    declare(shop, name, content)
    assert expected in shop.run("validate", code=1).err


def test_duplicate_ids_draw_a_warning(shop):
    declare(shop, "rows.csv", "id,Case\n1,a\n,b\n,c\n1,d\n2,b\n1,e\n")
    warning = "rows.csv:5: warning: This row has the same `id` as the row on line 2. In all, 2 rows repeat an id."
    assert warning in shop.run("validate").text
    shop.write("evals/azeval.yaml", "id_column: key\ndatasets: {rows: {columns: {key: Case}}}")
    assert "rows.csv:6: warning: This row has the same `Case` as the row on line 3.\n" in shop.run("validate").text


def test_the_most_tags_fit_beside_the_stamp(shop, portal):
    for arguments in (
        ["init"],
        ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-ma"],
    ):
        subprocess.run(["git", *arguments], cwd=shop.path, check=True, capture_output=True)
    shop.dataset["tags"] = {f"{number}".ljust(47, "k"): "v" * 512 for number in range(limits.DATASET_TAGS)}
    shop.save().apply()
    shop.rows.pop()
    shop.save().apply()
    stored = portal.versions("dataset", "golden")[-1]["tags"]
    assert shop.dataset["tags"].items() <= stored.items() and len(stored) == PAIRS and shop.pending() == {}
    shop.dataset["tags"] = dict.fromkeys(map(str, range(limits.DATASET_TAGS + 1)), "v")
    assert f"room for {limits.DATASET_TAGS} tags" in shop.save().run("validate", code=1).err


def test_big_integers_stay_exact(shop, portal):
    declare(shop, "rows.json", '[{"id": 123456789012345678901234567890}]')
    shop.apply()
    assert portal.rows("rows", "1.0") == [{"id": 123456789012345678901234567890}]
    shop.edit("evals/rows.json", "890}", "891}")
    assert shop.pending() == {"dataset.rows": "new_version"}


TEXT = st.text('ab /<\x7f"\né', max_size=2)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@settings(derandomize=True, database=None, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(TEXT, VALUES, max_size=3), st.booleans())
def test_the_quick_canonical_form_is_the_canonical_form(row, escaped):
    row["long"] = "x" * 600
    assert canonical_row(row, json.dumps(row, ensure_ascii=escaped)) == json.dumps(row, sort_keys=True, separators=",:")


def test_the_cache_never_changes_the_answer(shop, tmp_path, monkeypatch):
    def fingerprint():
        return shop.json("plan")["changes"][0]["after"]["fingerprint"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rows = [{"query": letter * 1_500_000} for letter in "abcdefg"]
    declare(shop, "rows.jsonl", rows)
    first = "v1:" + hashlib.sha256("".join(f'{{"query":"{row["query"]}"}}\n' for row in rows).encode()).hexdigest()
    assert fingerprint() == fingerprint() == first
    (cached,) = (
        tmp_path.glob("cache/azeval/*/*/*") if sys.platform == "linux" else pytest.skip("finds the cache on Linux")
    )
    cached.write_text("damaged")
    assert fingerprint() == first
    shop.edit("evals/rows.jsonl", "aaa", "aba")
    assert fingerprint() != first


def test_the_cache_follows_the_settings(shop, tmp_path, monkeypatch):
    def plan(text):
        shop.write("evals/azeval.yaml", text)
        result = shop.run("plan", "-o", "json")
        return result.json["changes"][0]["after"]["fingerprint"], "has the same" in result.text

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    declare(shop, "rows.jsonl", [{"item": {"a": "x" * 600_000}}] * 2)
    texts = [
        "",
        "id_column: item",
        "datasets: {rows: {unwrap: true}}",
        "datasets: {rows: {unwrap: true, columns: {b: a}}}",
    ]
    first = list(map(plan, texts))
    assert len(set(first)) == len(texts)
    assert list(map(plan, texts)) == first
