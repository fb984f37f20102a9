"""Rows are written back in the file's own form, and text that need not change stays as it is."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from azeval.reconciler.rows.json_files import as_line
from azeval.reconciler.rows.summary import scan_rows
from azeval.reconciler.rows.writing import append_rows, replace_rows
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import DatasetSettings

RENAMED = DatasetSettings(columns={"query": "Q"})
WRAPPED = DatasetSettings(columns={"query": "Q"}, unwrap=True)


def saved(folder, name, text, options=RENAMED):
    (folder / name).write_bytes(text.encode())
    return scan_rows(folder / name, settings=options)


def remote(folder, rows):
    return saved(folder, "remote.jsonl", "\n".join(map(as_line, rows)), None)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.jsonl", '{"Q":"a"}\r\n\r\n{ "Q": "b" }', '{"Q":"a"}\r\n\r\n{ "Q": "b" }\r\n{"Q": "é;x", "n": 1}\r\n'),
        ("a.csv", '\ufeffsep=;\r\nQ\r\n"a\nb"\r\n;\r\n', '\ufeffsep=;\r\nQ;n\r\n"a\nb";\r\n"é;x";1\r\n;\r\n'),
        ("a.csv", "N, Q\n2, a", "N, Q\n2, a\n1, é;x\n"),
        ("a.tsv", "Q\t\t\na\n", "Q\t\t\tn\na\t\t\t\né;x\t\t\t1\n"),
        ("a.json", '[\n  {"Q":"a"}\n]\n', '[\n  {"Q":"a"},\n  {"Q": "é;x", "n": 1}\n]\n'),
        (
            "a.json",
            '{"data": [\n\t{\n\t\t"Q": "a"\n\t}\n], "v": 1}',
            '{"data": [\n\t{\n\t\t"Q": "a"\n\t},\n\t{\n\t\t"Q": "é;x",\n\t\t"n": 1\n\t}\n], "v": 1}',
        ),
        (
            "a.yaml",
            "cases:\n  - Q: |  # long\n      - a\n\n# The end\nv: 1\n",
            'cases:\n  - Q: |  # long\n      - a\n  - Q: é;x\n    "n": 1\n\n# The end\nv: 1\n',
        ),
    ],
)
def test_appending_keeps_the_text(tmp_path, name, before, after):
    assert append_rows(saved(tmp_path, name, before), [{"query": "é;x", "n": 1}]) == after
    assert (tmp_path / name).read_bytes() == before.encode()
    assert append_rows(saved(tmp_path, name, before), []).rstrip() == before.rstrip()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.csv", '\ufeffsep=;\r\nQ;id\r\n"a";"1"\r\nb;2\r\n', '\ufeffsep=;\r\nQ;id\r\nc;3\r\n"a";"1"\r\n'),
        ("a.csv", "Q,old\na,x\n", "Q,id\nc,3\na,1\n"),
        ("a.jsonl", '{"Q":"a","id":"1"}\n{"Q":"b"}\n', '{"id": "3", "Q": "c"}\n{"Q":"a","id":"1"}\n'),
        (
            "a.yaml",
            "# Cases\n- Q: 'b #1'\n# Keep\n- {Q: a, id: '1'}\n",
            "# Cases\n- id: \"3\"\n  Q: c\n# Keep\n- {Q: a, id: '1'}\n",
        ),
    ],
)
def test_replacing_keeps_the_rows_that_stay(tmp_path, name, before, after):
    rows = remote(tmp_path, [{"id": "3", "query": "c"}, {"id": "1", "query": "a"}])
    assert replace_rows(saved(tmp_path, name, before), rows) == after


def test_wrapped_rows_are_wrapped_again(tmp_path):
    file = saved(tmp_path, "a.jsonl", '{"item": {"Q": "a"}, "id": 1}\n', WRAPPED)
    assert append_rows(file, [{"id": 2, "query": "b"}]).endswith('\n{"item": {"Q": "b"}, "id": 2}\n')


def test_a_sheet_of_scenarios_keeps_its_turns(tmp_path):
    text = "test_case_description,desired_num_turns\nAsk,3\nComplain,\n"
    file = saved(tmp_path, "a.csv", text, None)
    assert replace_rows(file, remote(tmp_path, file.rows())) == text


@pytest.mark.parametrize(
    ("name", "before", "row", "reason"),
    [
        ("a.csv", "Q\na\n", {"query": 1}, "holds only text"),
        ("a.csv", "Q\na\n", {"query": "a", "Q": "b"}, "would have one header"),
        ("a.csv", "Q\na\n", {"query": "=1+1"}, "would run the cell"),
        ("a.csv", "Q\na\n", {"query": "-2+cmd|'/c calc'!A0"}, "would run the cell"),
        ("a.csv", "Q,,\na,,ask Sales\n", {"query": "b"}, "the note in column C of line 2"),
        ("a.csv", "Q,A,N\na,x,1\nTotal,,1\n", {"query": "b", "A": "x", "N": "2"}, "the totals on line 3"),
        ("a.csv", "Q\na\n", {"other": "a"}, "has no column `Q`"),
        ("a.yaml", "- Q: a  # agreed with legal\n", {"query": "b"}, "line 1 would be replaced, and its comment lost"),
        ("a.yaml", "[{Q: a}]\n", {"query": "b"}, "do not each start a line"),
        ("a.yaml", "- Q: &a x\n- Q: *a\n  b: c\n", {"query": "x", "b": "c"}, "undefined alias"),
    ],
)
def test_what_cannot_be_written_safely_is_refused(tmp_path, name, before, row, reason):
    with pytest.raises(AzevalError, match=reason) as refusal:
        replace_rows(saved(tmp_path, name, before), remote(tmp_path, [row]))
    assert (refusal.value.code, bool(refusal.value.suggestion)) == ("cannot_pull", True)


def test_workbooks_and_nested_cells_are_not_written(tmp_path):
    book = Workbook()
    book.active["A1"], book.active["A2"] = "Q", "a"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(AzevalError, match="never writes a workbook"):
        append_rows(scan_rows(tmp_path / "a.xlsx"), [{"Q": "b"}])
    with pytest.raises(AzevalError, match="an object"):
        append_rows(saved(tmp_path, "a.csv", "Q\na\n"), [{"query": {"b": 1}}])


TEXT = st.text("a1 ,;\t\n\"'#:-?{\\\x85\u2028\xa0é😀", max_size=5) | st.sampled_from(
    ["no", "null", "1.10", "~", "${A}"]
)
FILES = {"a.csv": "Q, b\nx, y\n", "a.tsv": "Q\r\nx\r\n", "a.yaml": "- Q: x\n", "a.json": '[{"Q": "x"}]'}


@settings(derandomize=True, database=None, max_examples=120, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(sorted(FILES)), st.lists(st.fixed_dictionaries({"query": TEXT, "b": TEXT}), min_size=1, max_size=3)
)
def test_any_text_can_be_written_and_read_back(tmp_path, name, rows):
    rows = [{**row, "c;d": "kept"} for row in rows]
    file = saved(tmp_path, name, FILES[name])
    replaced, appended = replace_rows(file, remote(tmp_path, rows)), append_rows(file, rows)
    assert list(saved(tmp_path, name, replaced).rows()) == rows
    assert list(saved(tmp_path, name, appended).rows())[1:] == rows
