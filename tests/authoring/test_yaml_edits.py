import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from azeval.reconciler.authoring.dialects import CURRENT, HOWTO, Dialect, dialect_of
from azeval.reconciler.authoring.yaml_edit.file import CannotEdit, YamlFile


def opened(folder, text, name="file.yaml"):
    (folder / name).write_bytes(text.encode())
    return YamlFile(folder / name)


EDITS = [
    ("", "set", ("a", "b"), 1, "a:\n  b: 1\n"),
    ("# only this", "append", ("a",), "x", "# only this\na:\n  - x\n"),
    ("a:   old  # why\n", "set", ("a",), "1.0", 'a:   "1.0"  # why\n'),
    ("a: 'old'\n", "set", ("a",), "it's", "a: 'it''s'\n"),
    ("a: # later\nb: 1\n", "append", ("a",), {"x": 1}, "a: # later\n  - x: 1\nb: 1\n"),
    ("a: [] # none\n", "append", ("a",), {"x": 1}, "a: # none\n  - x: 1\n"),
    ("a:\n- x\n# b\nb: 1\n", "append", ("a",), {"k": ["v"]}, "a:\n- x\n- k:\n  - v\n# b\nb: 1\n"),
    ("a:\n    b: 1\n    # on b\n", "set", ("c", "d"), "no", 'a:\n    b: 1\n    # on b\nc:\n    d: "no"\n'),
    ("a: 1\n\nb: 2\n", "set", ("c",), 3, "a: 1\n\nb: 2\n\nc: 3\n"),
    ("a: {b: 1} # c\n", "set", ("a", "d"), "x, y", 'a: {b: 1, d: "x, y"} # c\n'),
    ("a: [\n  x # c\n]\n", "append", ("a",), "z", "a: [\n  x, # c\n  z\n]\n"),
    ("a: [\n  x,\n]\n", "append", ("a",), "z", "a: [\n  x,\n  z,\n]\n"),
    ("a: |\n  text\n\n# end\n", "set", ("b",), "p\nq\n", "a: |\n  text\nb: |\n  p\n  q\n\n# end\n"),
    ("a: |\n  text", "set", ("b",), 1, "a: |\n  text\nb: 1"),
    ("a: &x {b: 1}\nc:\n  - *x\n", "append", ("c",), 2, "a: &x {b: 1}\nc:\n  - *x\n  - 2\n"),
    ("a:\n  b: 1 # keep\n  c: 2\n  d: 3\n", "set", ("a",), {"b": 5, "d": 3}, "a:\n  b: 5 # keep\n  d: 3\n"),
    ("a:\n  - b: 1\n    c: 2\n  - z\n", "set", ("a",), [{"c": 2}], "a:\n  - c: 2\n"),
    ("---\na: 1\n...\n", "set", ("b",), 2, "---\na: 1\nb: 2\n...\n"),
]


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(("before", "verb", "keys", "value", "after"), EDITS)
def test_an_edit_changes_nothing_else(tmp_path, mark, newline, before, verb, keys, value, after):
    newline = newline if "\n" in before else "\n"
    file = opened(tmp_path, mark + before.replace("\n", newline))
    getattr(file, verb)(keys, value)
    assert file.text == mark + after.replace("\n", newline)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a:\n  # c\n  b: 1\n  d: 2\n", "a:\n  # c\n- b: 1\n  d: 2\n- z\n"),
        ("a:\n    b: 1\n", "a:\n  - b: 1\n  - z\n"),
        ("a:\n b: 1\n", "a:\n-\n b: 1\n- z\n"),
        ("a: {b: 1}\n", "a: [{b: 1}, z]\n"),
    ],
)
def test_a_map_becomes_a_list_without_moving(tmp_path, before, after):
    file = opened(tmp_path, before)
    file.enlist(("a",))
    file.append(("a",), "z")
    assert file.text == after


def test_a_new_key_can_go_before_others(tmp_path):
    file = opened(tmp_path, "# top\nc: 1\n")
    file.set(("a",), [1], before=["b", "c"])
    file.set(("b",), 2, before=["c"])
    assert file.text == "# top\na:\n  - 1\nb: 2\nc: 1\n"


@pytest.mark.parametrize("keys", [("a", "b"), ("c", "b")])
def test_an_edit_that_an_alias_would_spread_is_refused(tmp_path, keys):
    file = opened(tmp_path, "a: &x\n  b: 1\nc: *x\n")
    with pytest.raises(CannotEdit, match="without changing something else"):
        file.set(keys, 2)
    assert not file.changed


def test_json_stays_json(tmp_path):
    file = opened(tmp_path, '{\n\t"a": [1],\n\t"b": "x"\n}\n', "file.json")
    file.set((), {"a": [1, {"k": "v"}], "b": "y", "c": None})
    assert file.text == '{\n\t"a": [1, {"k": "v"}],\n\t"b": "y",\n\t"c": null\n}\n'


TEXT = st.text("ab1. :#-'\"\n{},é\u2028\t$?", max_size=6) | st.sampled_from(["no", "1.10", "null", "2026-01-01"])
DATA = st.recursive(
    TEXT | st.booleans() | st.integers(0, 3) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "c d", "1"]), inner),
    max_leaves=6,
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(DATA, DATA, st.booleans())
def test_any_value_can_become_any_other(tmp_path_factory, first, second, flow):
    file = opened(tmp_path_factory.getbasetemp(), "# top\n" + (f"k: {json.dumps(first)}\n" if flow else ""))
    for keys, value in ((("k",), first), (("last",), 1), (("k",), second)):
        file.set(keys, value)
    assert YAML(typ="safe", pure=True).load(file.text) == {"k": second, "last": 1}
    assert file.text.startswith("# top\n")


def test_dialects_are_told_apart_and_free_maps_are_never_renamed():
    criterion = {"evaluator": "x", "initialization_parameters": {"max_turns": 1}}
    entry = {"name": "e", "evaluation_level": "turn", "evaluators": [criterion, criterion]}
    spelled = CURRENT.entry("evals", entry)
    assert list(spelled) == ["name", "evaluationLevel", "evaluators"]
    assert spelled["evaluators"][1] == {"evaluator": "x", "initializationParameters": {"max_turns": 1}}
    assert (dialect_of({"evals": [spelled]}), dialect_of({"evals": [entry]})) == (CURRENT, HOWTO)
    assert dialect_of({"datasets": [{"file": "x"}], "evals": [entry]}) == Dialect(False, "file")
    assert HOWTO.entry("datasets", {"name": "d", "file": "x"}) == {"name": "d", "source": "x"}
