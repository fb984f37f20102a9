"""A workbook's rows are the text that its cells show, or an error that names the cell."""

import io
import re
import zipfile
from datetime import date, datetime, time

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from azeval.reconciler.core import limits
from azeval.reconciler.rows.number_formats import BUILT_IN, shown
from tests.support.shop import CONFIG

SHEET = "xl/worksheets/sheet1.xml"
TABLE = [["topic", "query"], ["hours", "Open?"], ["cars", "Parking?"]]
ROWS = [{"topic": "hours", "query": "Open?"}, {"topic": "cars", "query": "Parking?"}]


def workbook(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, edits=None):
    """`edits` maps a part to a pattern and its replacement, for what openpyxl cannot write."""
    plain, edited = io.BytesIO(), io.BytesIO()
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(edited, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            text = source.read(name).decode()
            if name in (edits or {}):
                text, found = re.subn(*edits[name], text)
                assert found
            target.writestr(name, text)
    return edited.getvalue()


def declare(shop, content):
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.xlsx"}]})
    shop.write("evals/rows.xlsx", content)


@pytest.fixture
def published(shop, portal):
    def rows_of(content):
        declare(shop, content)
        shop.apply()
        return portal.rows("rows", portal.versions("dataset", "rows")[-1]["version"])

    return rows_of


def error(shop, content):
    declare(shop, content)
    return shop.run("validate", code=1).err


@pytest.mark.parametrize(
    ("number", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345, "General", "123456789012345"),
        (-1200, "General", "-1200"),
        (7, "000", "007"),
        (2.675, "0.00", "2.68"),
        (-0.004, "0.00", "0.00"),
        (0.125, "0.0%", "12.5%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-1234.5, BUILT_IN[44], "$(1,234.50)"),
        (0, BUILT_IN[44], "$-"),
        (-5, "[$£-809]0.00;[Red]\\-[$£-809]0.00", "-£5.00"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (99999, "0.00E+00", "1.00E+05"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (45322, BUILT_IN[14], "2024-01-31"),
        (45322, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2024-01-31"),
        (45322, "[$-409]ddd d mmmm yy;@", "Wed 31 January 24"),
        (45322.5625, "dd/mm/yyyy h:mm AM/PM", "31/01/2024 1:30 PM"),
        (1.5, "[h]:mm:ss", "36:00:00"),
        (61.25 / 86400, "mm:ss.00", "01:01.25"),
    ],
)
def test_numbers_are_shown_in_their_format(number, code, text):
    assert shown(number, code, WINDOWS_EPOCH) == text


@pytest.mark.parametrize("code", ["# ?/?", "[>5]0;0.0", "[$-407]d. mmmm", "[$-411]ggge", "[DBNum1]0", "##0.0E+0"])
def test_a_format_that_is_not_understood_is_not_guessed(shop, code):
    book = workbook([["query"], [45322.5]])
    book.active["A2"].number_format = code
    assert f"rows.xlsx:2: error: A2 has a number that azeval cannot show in the format `{code}`" in error(
        shop, saved(book)
    )


@pytest.mark.parametrize(
    ("number", "code"),
    [
        (0.5, "yyyy-mm-dd hh:mm"),
        (60, "d mmm"),
        (7, "dddd"),
        (-1, "[<=99]0;(0)"),
        (1.5, "[$-407]#,##0.00"),
        (1, "General%"),
        (45322, "\\Q0 yyyy"),
        (0.5, "[ss].00"),
        (45322.5, "ss:mm"),
    ],
)
def test_a_value_that_spreadsheets_show_differently_is_refused(number, code):
    with pytest.raises(ValueError):
        shown(number, code, WINDOWS_EPOCH)


def test_a_sheet_of_notes_is_left_out_and_named(shop, published):
    book = workbook(TABLE)
    book.create_sheet("Read me", 0).append(["Ask Sales before you edit this.", "#N/A"])
    assert published(saved(book)) == ROWS
    assert "Left out as not part of the table: the sheet `Read me`." in shop.run("plan").text


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_every_kind_of_cell_is_text(published, epoch):
    cells = ["007", 42, True, date(2024, 1, 31), datetime(2024, 1, 31, 9, 5), time(9, 30), None, "a_x000D_\nb"]
    book = workbook([list("abcdefgh"), cells])
    book.epoch = epoch
    texts = ["007", "42", "TRUE", "2024-01-31", "2024-01-31 9:05:00", "9:30:00", "", "a\nb"]
    assert published(saved(book)) == [dict(zip("abcdefgh", texts, strict=True))]


def test_a_formula_gives_its_last_value_or_an_error(shop, published):
    book = workbook([["query", "total"], ["Sum?", "=1+2"]])
    assert "B2 has a formula that was never calculated" in error(shop, saved(book))

    def with_value(value):
        return saved(book, {SHEET: (r"<v ?/>|<v></v>", f"<v>{value}</v>")})

    assert "never calculated" in error(shop, with_value(0))  # the placeholder of programs that cannot calculate
    assert published(with_value(3)) == [{"query": "Sum?", "total": "3"}]
    assert "B2 shows the error #N/A" in error(shop, saved(workbook([["query", "total"], ["Sum?", "#N/A"]])))


def test_a_title_blank_rows_and_hidden_rows_change_nothing(published):
    book = workbook([["Golden set"], ["January"], [], *([None, *row] for row in TABLE), [" "]])
    book.active.merge_cells("A1:C1")
    book.active.row_dimensions[5].hidden = True
    book.active["XFD90000"].number_format = "0.00"
    assert published(saved(book)) == ROWS


def test_a_cell_merged_down_belongs_to_each_row(published):
    book = workbook(TABLE)
    book.active.merge_cells("A2:A3")
    assert [row["topic"] for row in published(saved(book))] == ["hours", "hours"]


@pytest.mark.parametrize("cells", ["A2:B2", "A1:A2", "A2:XFD1048576"])
def test_other_merged_cells_are_ambiguous(shop, cells):
    merge = f'</sheetData><mergeCells><mergeCell ref="{cells}"/></mergeCells>'
    assert f"merged cells {cells}" in error(shop, saved(workbook(TABLE), {SHEET: ("</sheetData>", merge)}))


def test_several_sheets_need_a_choice(shop, published):
    book = workbook(TABLE)
    book.create_sheet("Empty")
    book.create_sheet("Old cases").append(["query"])
    book["Old cases"].append(["Closed?"])
    book["Old cases"].sheet_state = "hidden"
    assert published(saved(book)) == ROWS
    book["Old cases"].sheet_state = "visible"
    assert "datasets: {rows: {sheet: Sheet}}" in error(shop, saved(book))
    shop.write("evals/azeval.yaml", "datasets:\n  rows:\n    sheet: Old case\n")
    assert re.search(r"azeval.yaml:3: .*\n.*Did you mean `Old cases`", error(shop, saved(book)))
    shop.edit("evals/azeval.yaml", "case", "cases")
    assert published(saved(book)) == [{"query": "Closed?"}]


def test_the_plan_shows_the_changed_cell(shop, published):
    published(saved(workbook([["id", "query"], [1, "Open at nine?"]])))
    declare(shop, saved(workbook([["id", "query"], [1, "Open at ten?"]])))
    assert re.search(r"(?s)1 changed.*Open at nine\?.*Open at ten\?", shop.run("plan").out)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("</sheetData>", " " * (2 * limits.MIB) + "</sheetData>"), "more than 100 times its size"),
        (("<worksheet", '<!DOCTYPE a [<!ENTITY b "c">]><worksheet'), "cannot be read as an .xlsx"),
        (("</sheetData>", ""), "cannot be read as an .xlsx"),
        (('r="B3"', 'r="C3"'), "Column C has no name on line 1, but line 3 fills it"),
    ],
    ids=["zip-bomb", "entity", "cut", "unnamed"],
)
def test_bad_workbooks_are_refused(shop, edit, message):
    assert message in error(shop, saved(workbook(TABLE), {SHEET: edit}))


def test_a_broken_link_between_parts_is_refused(shop):
    edits = {"xl/_rels/workbook.xml.rels": ('Target="[^"]*"', 'Target=""'), "xl/workbook.xml": ('Id="1"', 'Id="x"')}
    for part, edit in edits.items():
        assert "cannot be read as an .xlsx" in error(shop, saved(workbook(TABLE), {part: edit}))


def test_size_limits(shop, monkeypatch):
    assert "cannot be read as an .xlsx" in error(shop, b"query\nOpen?\n")
    monkeypatch.setattr(limits, "WORKBOOK_CELLS", 3)
    assert "more than 3 cells" in error(shop, saved(workbook(TABLE)))
    monkeypatch.setattr(limits, "WHOLE_FILE_BYTES", 1000)
    assert "unpacks to more than" in error(shop, saved(workbook(TABLE)))
