"""The Python API, as docs/python.md describes it."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

import azeval
from tests.support.folder import environment
from tests.support.laptop import Laptop


def answer(query, amount=20):
    calls = [{"name": "refund", "arguments": {"amount": amount}}] if query.startswith("Refund") else []
    return {"answer": f"Done: {query}", "tool_calls": calls}


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    folder = Laptop(tmp_path / "shop").declare().agents()
    monkeypatch.chdir(folder.path / "evals")
    return folder


def test_plan_apply_drift_and_run_print_nothing_and_stay_where_they_are(laptop, capfd, monkeypatch, tmp_path):
    project = azeval.Project(endpoint="local")
    monkeypatch.chdir(tmp_path)

    plan = project.plan()
    assert plan.has_changes and project.drift().has_drift and "eval.gate" in str(plan)
    assert [change.address for change in project.apply().changes] == [change.address for change in plan.changes]
    assert not project.plan().has_changes and not project.drift().findings

    result = project.run("gate", agent=answer, fail_on=["any-failure"])

    result.assert_passed()
    assert result.passed and {row.key: row.outcome for row in result.rows}["refund"] == "passed"
    assert capfd.readouterr() == ("", "") and Path.cwd() == tmp_path
    assert laptop.json("run", "show")["pins"]["agent_address"].endswith("test_project:answer")


@pytest.mark.parametrize(("gates", "verdict"), [(["any-failure"], "gate not met"), ([], "not every row passed")])
def test_a_failure_has_the_verdict_and_the_worst_rows_even_in_a_running_loop(laptop, gates, verdict):
    async def generous(query):
        await asyncio.sleep(0)
        return answer(query, 2000)

    async def notebook_cell():
        project = azeval.Project(endpoint="local")
        project.apply()
        return project.run(agent=generous, fail_on=gates)

    result = asyncio.run(notebook_cell())

    with pytest.raises(AssertionError, match=rf"(?s){verdict}.*refund.amount: expected 20, got 2000"):
        result.assert_passed()
    assert not result.passed


def test_what_would_exit_1_raises_with_its_fix(laptop):
    with pytest.raises(azeval.AzevalError) as unapplied:
        azeval.Project(endpoint="local").run(agent=answer)
    with pytest.raises(azeval.AzevalError) as nowhere:
        azeval.Project().plan()
    with pytest.raises(azeval.AzevalError, match="`preview` is empty"):
        azeval.Project(preview="")

    assert "azeval apply" in unapplied.value.__notes__[0]
    assert nowhere.value.code == "no_endpoint"


def test_it_works_on_the_preview_that_the_commands_would(laptop, monkeypatch):
    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    azeval.Project(endpoint="local").apply()
    monkeypatch.delenv("AZEVAL_PREVIEW")

    assert not azeval.Project(endpoint="local", preview="pr-1").plan().has_changes
    assert laptop.pending()["eval.gate"] == "create"


def test_importing_the_package_loads_nothing_else():
    code = "import sys, azeval; print([name for name in sys.modules if name.startswith(('azeval.', 'pydantic'))])"

    assert subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True).strip() == "[]"
