"""Teams' files are read as they are: the table is found, values mean what was typed, and nothing goes unsaid."""

import csv
import io

import pytest

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.rows.summary import scan_rows
from azeval.reconciler.rows.writing import append_rows, replace_rows
from azeval.schemas.settings import DatasetSettings
from tests.rows.test_row_writing import remote, saved
from tests.rows.test_rows import declare, paste_the_setting
from tests.rows.test_workbooks import workbook
from tests.support.shop import CONFIG

ROWS = [{"query": "Open?", "ground_truth": "Yes", "n": "2"}, {"query": "Pots?", "ground_truth": "No", "n": "3"}]
TABLE = "query,ground_truth,n\nOpen?,Yes,2\nPots?,No,3\n"
F1 = [{"name": "words", "dataset": "rows", "evaluators": [{"evaluator": "builtin.f1_score"}]}]


@pytest.fixture(params=["csv", "xlsx"])
def read(request, tmp_path):
    """Reads CSV text as it is, and as the same cells in a workbook."""

    def scan(text, **columns):
        path = tmp_path / f"rows.{request.param}"
        if request.param == "csv":
            path.write_text(text, encoding="utf-8")
        else:
            workbook([[cell or None for cell in row] for row in csv.reader(io.StringIO(text))]).save(path)
        return scan_rows(path, settings=DatasetSettings(columns=columns))

    return scan


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        (f"Shop questions,,\n,,\n{TABLE}", "the title on line 1"),
        (f"Shop; January, draft\nOwner:,Sales\n\n{TABLE}", "the title on lines 1 and 2"),
        (f"Case,Answers,\n{TABLE}", "the title on line 1"),
        ("query,Answers,\n,ground_truth,n\nOpen?,Yes,2\nPots?,No,3\n", "the title on line 1"),
        (",query,ground_truth,n\n0,Open?,Yes,2\n7,Pots?,No,3\n", "the row numbers in column A"),
        ("query,ground_truth,n,,\nOpen?,Yes,2,,ask\n,,,,Sales\nPots?,No,3,,\n", "the notes in "),
        (f"{TABLE}Total,,5\n", "the totals on line 4"),
        (f"{TABLE},,5\n", "the totals on line 4"),
        (f"{TABLE}Total rows,,2\nPass rate,,1/2\n", "the totals on lines 4 and 5"),
        (f"{TABLE}Total: 2 cases,,\n", "the totals on line 4"),
        (f"{TABLE}Total,,5\nChecked in May,,\n", "the note in "),
        (TABLE.replace("Pots", "Hours total,,2\nPots") + "\nAverage:,,2.5\n", "the totals on lines 3 and 6"),
    ],
)
def test_what_stands_around_the_table_is_left_out_and_named(read, text, left_out):
    file = read(text, **({"n": "n"} if ",ground_truth,n\n" in text else {}))
    assert list(file.rows()) == ROWS
    assert file.summary.left_out[0].startswith(left_out)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Title,\nquery,notes\na,\nb,\n", [{"query": "a", "notes": ""}, {"query": "b", "notes": ""}]),
        ("Titel,\n,\nFrage,Notiz\na,\n", [{"Frage": "a", "Notiz": ""}]),
        ("Frage,Art\nWie?,question\n", [{"Frage": "Wie?", "Art": "question"}]),
        ("text,act,guess\nHow?,question,answer\n", [{"text": "How?", "act": "question", "guess": "answer"}]),
        ("query,label\nquestion,answer\n", [{"query": "question", "label": "answer"}]),
        ("query,ground_truth\nShop,ACME\nTotal,12.50\n", [{"query": "Total", "ground_truth": "12.50"}]),
        ("id,query,n\n1,Open?,2\n,,3\n", [{"id": "", "query": "", "n": "3"}]),
        (f"{TABLE}Seeds?,,\n", [{"query": "Seeds?", "ground_truth": "", "n": ""}]),
        ("response,ground_truth\n1.10,[1.10]\n", [{"response": "1.10", "ground_truth": "1.10"}]),
        ("query,ground_truth\nOpen?,Yes\nTotal,\n", [{"query": "Total", "ground_truth": ""}]),
    ],
)
def test_data_is_never_taken_for_a_header_or_a_total(read, text, rows):
    assert list(read(text).rows())[-len(rows) :] == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",query\nhours,Open?\n", "Column A has no name"),
        ("query,,ground_truth\nOpen?,At nine,Yes\nPots?,Gate,No\n", "Column B has no name"),
        ("Frage,,Antwort\nOpen?,At nine,Yes\nPots?,Gate,No\n", "Column B has no name"),
        ("query,\nOpen?,Yes\nPots?,No\n", "Column B has no name"),
        ("query,ground_truth\nNet,10\nTax,2\nTotal,12\n", "a row to grade, or the total"),
        (f"{TABLE},,\nChecked in May,,\n", "a row to grade, or a note"),
        ("query,contexts\na,['x']\nb,['y']\nc,z\n", "`contexts` holds lists, but this cell is not one"),
        ("query,ground_truth\na,\"['x', 'y']\"\n", "one answer or a choice of answers"),
        ('turns\n"[Hi, Refund it]"\n', "`turns` is not a list that can be read"),
    ],
)
def test_two_plausible_readings_are_refused(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text)


def test_merged_bands_are_skipped_whatever_the_headers(tmp_path):
    book = workbook([["Nr", "Fall", None], [None, "Frage", "Antwort"], [1, "Wann?", "Neun"]])
    book.active.merge_cells("A1:A2")
    book.active.merge_cells("B1:C1")
    book.save(tmp_path / "a.xlsx")
    assert list(scan_rows(tmp_path / "a.xlsx").rows()) == [{"Nr": "1", "Frage": "Wann?", "Antwort": "Neun"}]


def test_the_separator_is_the_headers_and_not_the_titles(tmp_path):
    assert list(saved(tmp_path, "a.csv", "Shop, 2024\n" + TABLE.replace(",", ";"), None).rows()) == ROWS


def test_the_plan_says_once_what_was_left_out(shop):
    declare(shop, "rows.csv", f"Shop\n{TABLE}Total,,5\n")
    warning = "rows.csv: warning: Left out as not part of the table: the title on line 1; the totals on line 5."
    assert shop.run("plan").text.count(warning) == 1
    assert "the totals on line 5" in shop.run("dataset", "create", "other", "--from-file", "evals/rows.csv").err


def test_a_name_finds_the_one_header_that_looks_like_it(read):
    text = "Bot answer,Expected\xa0Answer,A,a\n1,2,3,4\n"
    rows = read(text, response="Bot Answer", ground_truth="Expected Answer", x="a").rows()
    assert list(rows) == [{"response": "1", "ground_truth": "2", "A": "3", "x": "4"}]
    with pytest.raises(FileError, match="`the a` could be `The A` or `THE A`"):
        read("The A,THE A\n1,2\n", x="the a")


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("contexts", ["['a', \"it's\"]", "[]", ""], [["a", "it's"], [], ""]),
        ("contexts", ["['a' 'b'\n 'c']", "[1.  2.5 nan]"], [["a", "b", "c"], [1, 2.5, None]]),
        ("calls", ["[{'a': array(['x', 'y'], dtype=object), 'b': True}]"], [[{"a": ["x", "y"], "b": True}]]),
        ("messages", ['[{"role": "user", "content": null}]'], [[{"role": "user", "content": None}]]),
        ("ground_truth", ["['At nine']", "['Aisle\\n4']", "Typed"], ["At nine", "Aisle\n4", "Typed"]),
        (
            "turns",
            ["Where?\nRefund it", '["Hi"]', "Hi", "[urgent] Hi"],
            [["Where?", "Refund it"], ["Hi"], "Hi", "[urgent] Hi"],
        ),
        ("must_contain", ["['a' 'b']", "[12.50]", "a, b"], [["a", "b"], "[12.50]", "a, b"]),
        ("notes", ["['a']", "plain", "text"], None),
        ("source", ["[2024-01-31]", "[10 - 20]", "[a]", "[1,000]", "[1] [2]"], None),
        ("ground_truth", ['["an", "answer"]', "[1, 2]"], None),
        ("response", ["['a', 'b']"], None),
    ],
)
def test_a_column_of_lists_is_lists(read, column, cells, values):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["id", "Header"], *enumerate(cells, 1)])
    assert [row[column] for row in read(text.getvalue(), **{column: "Header"}).rows()] == (values or cells)


def test_yaml_numbers_that_would_lose_a_digit_stay_text(tmp_path):
    text = "- {a: 12.50, b: [1.10, +44], c: {d: 1e3}, e: 3, f: 0.5, g: 0.00001, h: {arguments: {amount: 12.50}}}"
    (row,) = saved(tmp_path, "a.yaml", text, None).rows()
    assert list(row.values()) == ["12.50", ["1.10", "+44"], {"d": "1e3"}, 3, 0.5, 1e-5, {"arguments": {"amount": 12.5}}]


NESTED = '{"inputs": {"question": "Open?", "lang": "en"}, "outputs": {"answer": "Yes"}, "a.b": 1, "a": {"b": 2}}\n'
DOTTED = DatasetSettings(columns={"query": "inputs.question", "response": "outputs.answer", "x": "a.b"})


def test_dotted_names_reach_inside_a_row(tmp_path):
    expected = {"query": "Open?", "response": "Yes", "x": 1, "inputs": {"lang": "en"}, "a": {"b": 2}}
    assert list(saved(tmp_path, "a.jsonl", NESTED, DOTTED).rows()) == [expected]


def graded_by(shop, row, criterion):
    declare(shop, "rows.jsonl", [row])
    evals = [F1[0] | {"evaluators": [criterion]}]
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.jsonl"}], "evals": evals})


def test_the_error_gives_the_dotted_names(shop, portal):
    row = {"inputs": {"question": "Open?"}, "outputs": {"answer": "No", "expected": "Yes"}}
    mapping = {name: f"{{{{item.{name}}}}}" for name in ("response", "ground_truth")}
    graded_by(shop, row, F1[0]["evaluators"][0] | {"dataMapping": mapping})
    paste_the_setting(shop)
    shop.apply()
    assert {"response": "No", "ground_truth": "Yes"}.items() <= portal.rows("rows", "1.0")[0].items()


@pytest.mark.parametrize("mapping", [{}, {"messages": "{{item.conversation.messages}}"}])
def test_a_conversation_is_unwrapped_unless_the_eval_reads_it_as_it_is(shop, portal, mapping):
    conversation = {"messages": [{"role": "user", "content": "Hi"}]}
    judge = {"evaluator": "builtin.coherence", "initializationParameters": {"model": "judge"}, "dataMapping": mapping}
    graded_by(shop, {"conversation": conversation}, judge)
    shop.apply()
    assert portal.rows("rows", "1.0") == [{"conversation": conversation} if mapping else conversation]


def test_slices_take_dotted_names_and_any_letter_case(shop):
    rows = [{"response": "x", "ground_truth": truth, "about": {"topic": truth}, "KIND": truth} for truth in "xy"]
    declare(shop, "rows.jsonl", rows)
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.jsonl"}], "evals": F1})
    shop.apply()
    shop.run("run", "start", "--fail-on", "pass-rate[about.topic=x]=1", "--fail-on", "any-failure[kind=x]")
    shop.run("run", "start", "--fail-on", "any-failure", "--where", "about.topic=y", code=2)


@pytest.mark.parametrize("column", ["response", "ground_truth"])
def test_a_column_that_is_blank_throughout_is_named(shop, column):
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.jsonl"}], "evals": F1})
    shop.write("evals/rows.jsonl", [{"response": "a", "ground_truth": "a", column: ""}] * 2)
    assert f"`{column}` is blank in every row, and builtin.f1_score needs it" in shop.run("plan", code=1).text


@pytest.mark.parametrize(
    ("name", "before", "settings", "row", "after"),
    [
        (
            "a.csv",
            "Shop\n,query,ground_truth,n\n4,a,b,1\n,Total,,1\n",
            None,
            {"query": "c", "ground_truth": "d", "n": ""},
            "Shop\n,query,ground_truth,n\n4,a,b,1\n5,c,d,\n,Total,,1\n",
        ),
        (
            "a.csv",
            "Truth,contexts\n['a'],['b' 'c']\n",
            DatasetSettings(columns={"ground_truth": "truth"}),
            {"ground_truth": "d", "contexts": ["e"]},
            "Truth,contexts\n['a'],['b' 'c']\n['d'],\"[\"\"e\"\"]\"\n",
        ),
        ("a.yaml", "- price: 12.50\n", None, {"price": "1.10"}, '- price: 12.50\n- price: "1.10"\n'),
        (
            "a.jsonl",
            NESTED,
            DOTTED,
            {"query": "b", "inputs": {"lang": "de"}},
            NESTED + '{"inputs": {"question": "b", "lang": "de"}}\n',
        ),
        (
            "a.jsonl",
            '{"conversation": {"messages": [1]}}\n',
            DatasetSettings(columns={"messages": "conversation"}),
            {"messages": [2]},
            '{"conversation": {"messages": [1]}}\n{"conversation": {"messages": [2]}}\n',
        ),
    ],
)
def test_such_files_are_written_back_in_their_own_form(tmp_path, name, before, settings, row, after):
    file = saved(tmp_path, name, before, settings)
    assert append_rows(file, [row]) == after
    assert replace_rows(file, remote(tmp_path, [*file.rows(), row])) == after


def test_a_second_table_under_the_first_is_not_read_as_its_rows(read):
    with pytest.raises(FileError, match="header of a second table"):
        read(f"{TABLE},,\nQuestion,Expected answer,Category\nRakes?,Yes,tools\n")
    assert read(f"{TABLE}Question,Answer,4\n").summary.count == 3
