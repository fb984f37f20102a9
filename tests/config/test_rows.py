"""Rows are the same rows in any format, and are published exactly."""

import hashlib
import json
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reconciler.core.fingerprints import canonical_row
from tests.support.scripted import ScriptedAgent
from tests.support.shop import CONFIG

ROWS = [{"id": "007", "query": 'Say "hi", twice\nplease'}, {"id": "1.10", "query": "Größe; =1+1"}]
SAVED = {
    "rows.json": json.dumps(ROWS, indent=2),
    "rows.csv": 'id,query\n007,"Say ""hi"", twice\nplease"\n1.10,Größe; =1+1\n',
    "excel.csv": '\ufeffquery,id,,\r\n"Say ""hi"", twice\r\nplease",007,,\r\nGröße; =1+1,1.10,,\r\n,,,\r\n',
    "german.csv": 'sep=;\nid;query\n007;"Say ""hi"", twice\nplease"\n1.10;"Größe; =1+1"\n',
    "rows.tsv": 'id\tquery\n007\t"Say ""hi"", twice\nplease"\n1.10\tGröße; =1+1',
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
    folder.write("evals/rows.csv", "ID,Query,Ground Truth\n7,Open?,Yes\n")
    assert "Rename the column `Ground Truth` to `ground_truth`" in folder.run("plan", code=1).err
    folder.edit("evals/rows.csv", "Ground Truth", "Ground_Truth")
    with ScriptedAgent(lambda request: "Yes" if request.text == "Open?" else "What?") as agent:
        folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}})
        folder.apply()
        folder.run("run", "start", "--fail-on", "any-failure")
    assert "Open?" in folder.run("run", "output", "show", "7").out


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
