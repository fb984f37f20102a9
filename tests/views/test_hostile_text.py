"""Rows and names that hold markup, log commands, escapes or formulas stay text in every output."""

import csv
import io
import re
from xml.etree import ElementTree

from tests.support.review import HOSTILE, HOSTILE_NAME, Page, rendered, write_hostile_project

MARKDOWN_TAGS = {*"h3 h4 p ul li em strong code pre br details summary table thead tbody tr th td".split()}  # noqa: SIM905
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]")


def check_log(text):
    assert not CONTROLS.search(text.replace("\r\n", "\n")), text
    assert "##[" not in text and "##vso[" not in text, text
    commands = [line for line in text.split("\n") if line.lstrip().startswith("::")]
    assert all(re.match(r"::(error|warning) title=azeval(,file=[\w/.]+,line=\d+)?::", line) for line in commands), text


def check_markdown(text):
    check_log(text)
    page = rendered(text)
    assert set(page.tags) <= MARKDOWN_TAGS, text
    assert not re.search(r"@team|#1|x\.invalid", page.prose), text
    assert page.tags.count("h3") == text.count("### &#") and page.tags.count("details") == text.count("\n</details>")


def test_every_output(folder, github):
    def everywhere(*arguments, code=0):
        for output in ("text", "json", "markdown"):
            result = folder.run(*arguments, "-o", output, code=code)
            check_log(result.text)
        check_markdown(result.out)
        return rendered(result.out).text

    write_hostile_project(folder, "right " * 50)
    assert "<img src=x onerror=window.pwned=1>|`[/red] @team" in everywhere("plan")
    everywhere("apply", "--auto-approve")
    check_log(folder.run("run", "start", "--name", HOSTILE_NAME, "--label", f"a={HOSTILE[2]}").text)
    write_hostile_project(folder, "wrong")
    everywhere("plan")
    everywhere("drift", code=2)
    folder.apply()
    gates = ("--fail-on", "regression", "--fail-on", f"{HOSTILE_NAME}.pass-rate=1")
    check_log(folder.run("run", "start", "--repeat", "2", *gates, "--junit", "out.xml", code=2).text)
    everywhere("run", "show", *gates, code=2)
    shown = everywhere("run", "compare")
    assert HOSTILE[0] in shown and HOSTILE[3] in shown
    assert {row["row"] for row in folder.json("run", "compare")["flipped"]} == set(HOSTILE)
    assert "[red]rich[/red]" in folder.run("run", "compare").out
    for arguments in (["list"], ["output", "list"], ["output", "show", "3"]):
        check_log(folder.run("run", *arguments).text)

    check_log(folder.read("out.xml"))
    assert HOSTILE[0] in {case.get("name") for case in ElementTree.parse(folder.path / "out.xml").iter("testcase")}

    folder.run("run", "output", "export", "--per", "row", "--output-file", "rows.csv")
    cells = [cell for row in csv.reader(io.StringIO(folder.read("rows.csv"), newline="")) for cell in row]
    assert f"'{HOSTILE[5]}" in cells and not any(cell.startswith(("=", "+", "@")) for cell in cells)

    folder.run("run", "report", *gates)
    page = Page(folder.read("report.html"))
    assert page.tags.count("script") == 2 and "img" not in page.tags and not CONTROLS.search(page.text)

    folder.write("evals/azure.eval.yaml", {"evals": [dict.fromkeys(HOSTILE, 1)]})
    everywhere("plan", code=1)
    everywhere("plan", "--show", HOSTILE[2], code=1)
    check_markdown(github.summary)
    assert set(github.outputs) == {
        "has-changes",
        "has-conflicts",
        "has-drift",
        "run-id",
        "run-ids",
        "gate",
        "comparison",
    }
