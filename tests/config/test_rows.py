"""Rows are the same rows in any format, and are published exactly."""

import json

import pytest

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


def test_the_cache_never_changes_the_answer(shop, tmp_path, monkeypatch):
    def fingerprint():
        return shop.json("plan")["changes"][0]["after"]["fingerprint"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    declare(shop, "rows.jsonl", [{"query": "a" * 600_000}] * 2)
    first = fingerprint()
    assert fingerprint() == first
    for path in tmp_path.glob("cache/**/*.json"):
        path.write_text("damaged")
    assert fingerprint() == first
    shop.edit("evals/rows.jsonl", "aaa", "aba")
    assert fingerprint() != first
