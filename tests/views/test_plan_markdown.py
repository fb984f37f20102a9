"""Plans as a pull-request comment, and what GitHub Actions is told."""

from pathlib import Path

import pytest

from azeval.reconciler.views.blocks import Section, notes
from azeval.reconciler.views.markdown.page import LIMIT, page_text
from azeval.reconciler.views.markdown.plan import plan_page
from azeval.schemas.plan import Change, FieldChange, Plan
from tests.support.review import rendered

CONFIG = "evals/azure.eval.yaml"


def test_a_plan_leads_with_its_verdict_and_folds_the_differences(example):
    assert "Apply complete: 10 changes." in example.run("apply", "--auto-approve", "-o", "markdown").out.split("\n")[0]
    assert "No changes." in example.run("plan", "-o", "markdown").out.split("\n")[0]
    example.edit("evals/datasets/golden.jsonl", "30 days", "14 days")

    page = example.run("plan", "--out", "plan.json", "-o", "markdown").out
    before, folded = page.split("<details>")
    assert "1 new version" in page.split("\n")[0]
    assert "dataset.support-golden" in rendered(before).text and "14 days" not in before
    assert "14 days" in rendered(folded).text
    assert example.run("plan", "--show", "plan.json", "-o", "markdown").out == page
    assert "Drift: 1 finding." in example.run("drift", "-o", "markdown", code=2).out.split("\n")[0]


def test_a_huge_plan_fits_a_comment_and_keeps_its_deletions():
    diff = [FieldChange(path=f"field{n}", change="added", after="é##[" * 100) for n in range(20)]
    changes = [
        Change(
            address=f"eval.e{n}", kind="eval", name=f"e{n}", action="update", reason="x", diff=diff if n < 30 else []
        )
        for n in range(1500)
    ]
    changes.append(Change(address="dataset.last", kind="dataset", name="last", action="delete", reason="undeclared"))
    page = page_text(plan_page(Plan(project="local", owner="me", changes=changes)))
    assert LIMIT * 0.9 < len(page.encode()) <= LIMIT < 65_536
    assert "dataset.last" in page and page.count("more not shown") == 2
    assert rendered(page).tags.count("details") == page.count("</details>") == 1


def test_a_page_of_too_many_blocks_says_that_it_was_cut():
    page = page_text([Section("Details", [notes(["x" * 50] * 3)], is_folded=True)] * 5000)
    assert len(page.encode()) <= LIMIT and "Shortened to fit" in page


def test_outputs_and_the_step_summary(example, github):
    assert "Plan: 10 to create" in example.run("plan").out
    assert github.outputs == {"has-changes": "true", "has-conflicts": "false"}
    assert example.apply()["changes"]
    example.run("plan")
    example.run("drift")
    assert github.outputs == {"has-changes": "false", "has-conflicts": "false", "has-drift": "false"}
    headings = [line for line in github.summary.split("\n") if line.startswith("###")]
    assert [heading.split()[2] for heading in headings] == ["Plan:", "Apply", "No", "No"]


@pytest.mark.parametrize("command", ["validate", "plan"])
def test_a_fault_is_marked_on_its_line_in_the_repository(example, github, command):
    example.edit(CONFIG, "lookbackHours", "lookback%Hours")
    line = example.read(CONFIG).split("lookback%")[0].count("\n") + 1
    result = example.run("-C", "evals", command, "-o", "json", code=1)
    assert result.json["error"]["code"] == "invalid_config"
    assert [text for text in result.err.split("\n") if text.startswith("::")] == [
        f"::error title=azeval,file=work/{CONFIG},line={line}::"
        "`lookback%25Hours` is not a key here.%0ADid you mean `lookbackHours`?"
    ]
    assert "The eval files have 1 error" in github.summary


def test_a_fault_in_azure_yaml_is_marked_too(example, github):
    example.write("azure.yaml", "name: [")
    assert "::error title=azeval,file=work/azure.yaml" in example.run("-C", "evals", "plan", code=1).err


def test_an_error_is_a_page_too_and_github_hears_nothing_elsewhere(example):
    result = example.run("plan", "--target", "eval.nothing", "-o", "markdown", code=1)
    assert "could not finish" in result.out and "eval.nothing" in result.out
    assert "::" not in result.err


def test_a_summary_that_cannot_be_written_does_not_change_the_result(example, github, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path(example.path, "no", "such", "file")))
    assert "cannot write to GITHUB_STEP_SUMMARY" in example.run("plan").err
