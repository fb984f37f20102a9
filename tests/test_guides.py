"""The commands and settings that the manual shows are real, and its guides work when they are followed."""

import contextlib
import re
import shlex
import shutil
import subprocess

import click
import jsonschema
import openpyxl
import pytest
from ruamel.yaml import YAML

from azeval.reconciler.cli.main import cli
from azeval.reconciler.cli.session import CliSession
from tests.support.folder import EXAMPLE, REPOSITORY
from tests.support.laptop import ChatAgent
from tests.support.scripted import Raw, obliging

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
_BLOCK = re.compile(r"(?:in `([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
_COMMAND = re.compile(r"(?:^ *|&& |`)azeval ([^`\n]+)", re.MULTILINE)


def read(name, start="", end="\0"):
    text = (REPOSITORY / name).read_text(encoding="utf-8")
    return text[text.index(start) :].partition(end)[0]


def commands_in(text):
    """Each command line's arguments, and whether it is in a sentence, which may leave out what is required."""
    for found in _COMMAND.finditer(text):
        in_sentence = found[0].startswith("`")
        if in_sentence or found[0] in "".join(block for _, _, block in _BLOCK.findall(text)):
            line = re.split(r" (?:>|>>|&&|\|) ", found[1])[0]
            if "[OPTIONS]" not in line:
                yield shlex.split(line, comments=True), in_sentence


def parse(arguments):
    command, context = cli, None
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        context = click.Context(command, context)
        _, command, arguments = command.resolve_command(context, arguments)
    with contextlib.suppress(click.exceptions.Exit):  # --help
        command.make_context("azeval", ["1" if word == "N" else word for word in arguments], context)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses(page):
    for arguments, in_sentence in commands_in(page.read_text(encoding="utf-8")):
        try:
            parse(arguments)
        except click.UsageError as error:
            assert in_sentence and isinstance(error, click.MissingParameter), f"{arguments}: {error.format_message()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_of_a_file_fits_its_schema(page, folder):
    schemas = {"# evals/azeval.yaml": "settings", "# evals/azure.eval.yaml": "config"}
    for _, _, block in _BLOCK.findall(page.read_text(encoding="utf-8")):
        if schema := schemas.get(block.partition("\n")[0]):
            jsonschema.validate(YAML(typ="safe").load(block), folder.run("schema", schema).json)


@pytest.fixture
def follow(folder, monkeypatch):
    """Does what a page says, as a reader who answers yes, and returns what each azeval command printed.

    A block that follows "in `FILE`:" is written there. A `text` block must have been printed by the last command.
    """
    monkeypatch.setattr(CliSession, "confirm", lambda *_: True)

    def follow_page(text):
        printed = []
        for name, language, block in _BLOCK.findall(text):
            if name:
                folder.write(name, block)
            elif language == "text":
                assert block in printed[-1]
            for line in block.splitlines() if language == "sh" else ():
                match shlex.split(line, comments=True):
                    case ["azeval", *arguments]:
                        printed.append(run(arguments, code=2 if line.endswith("# exits 2") else 0))
                    case ["export", assignment]:
                        monkeypatch.setenv(*assignment.split("="))
                    case ["echo" | "sed" | "mv", *_]:
                        subprocess.run(line, shell=True, cwd=folder.path, check=True)
                    case ["pipx", "install", _]:
                        pass
                    case _:
                        pytest.fail(f"This test cannot run `{line}`.")
        return printed

    def run(arguments, code):
        if (folder.path / "shop.py").exists() and arguments[:2] == ["run", "start"]:  # an import lasts for a process
            with folder.spawn(*arguments) as process:
                out, err = process.communicate()
            assert process.returncode == code, out + err
            return out
        return folder.run(*arguments, code=code).out

    return follow_page


def test_the_first_screen_of_the_readme(folder, follow):
    def shop(request):
        if "message" not in request.body:
            return Raw(422)
        if "refund" in request.body["message"]:
            call = {"name": "refund", "arguments": {"order": "A4", "amount": amount}}
            return {"answer": "I refunded it.", "tool_calls": [call]}
        return {"answer": "Within 30 days.", "tool_calls": []}

    page, workbook, amount = read("README.md", end="To try it in a clone"), openpyxl.Workbook(), 20
    for row in re.findall(r"(?m)^\| (.*) \|$", page):
        workbook.active.append(row.split(" | "))
    workbook.save(folder.path / "cases.xlsx")
    folder.endpoint = None

    with ChatAgent(shop) as agent:
        printed = "".join(follow(page.replace("http://localhost:8000/chat", agent.url)))
        amount = 2000
        worse = folder.run("run", "start", code=2)

    assert printed.count("The gate passed.") == 2 and printed.count("it is now the baseline") == 1
    assert "refund.amount: expected 20, got 2000" in worse.out


@pytest.mark.skipif(not shutil.which("sed"), reason="needs a POSIX shell")
def test_a_first_evaluation(folder, follow):
    folder.endpoint = None
    printed = follow(read("docs/tutorial.md", end="## 5. Move to Foundry"))
    assert "Can I return boots?" in printed[-4] and "refund" in folder.read("report.html")
    assert re.search(r"2\.0 +matches .* 1 run: .*\n1\.0 .* runs: ", printed[-1])


def test_starting_from_an_azd_project(folder, follow, model, agent):
    model.script, folder.endpoint = obliging(lambda request: 5), None
    page = read("docs/init.md", end="## Deploy with the project")
    page = page.replace("http://localhost:11434/v1", model.url).replace("http://localhost:8088/responses", agent.url)

    printed = follow(page)

    next_steps = printed[0].partition("Next:\n")[2].split("\n  ")
    assert len(next_steps) == 4 and all(f"\n{step.strip()}\n" in page for step in next_steps)
    assert "Rows: 15 of 15 passed" in printed[-1] and len(agent.requests) == 15


def test_trying_the_evaluators_that_their_guide_shows(folder, follow, model, agent):
    model.script = obliging(lambda request: 5)
    page = read("docs/evaluators.md", end="## Checking a judge")
    blocks = {language: block for _, language, block in _BLOCK.findall(page)}
    folder.write("evals/azure.eval.yaml", blocks["yaml"] + "datasets: [{name: golden, file: golden.jsonl}]\n")
    folder.write("evals/golden.jsonl", [{"id": "refund-time", "query": "When?", "facts": ["5"], "must_contain": "5"}])
    folder.write("evals/evaluators/facts.py", blocks["python"])
    folder.write("evals/evaluators/tone.md", blocks["markdown"])
    folder.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}, "agent": agent.url}})

    _, facts, tone = follow(page)

    assert "refund-time" in facts and "Reply: No." in tone


def test_the_guides_to_plans_and_runs_on_the_example(folder, follow):
    shutil.copytree(EXAMPLE, folder.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".azeval"))

    printed = follow(read("docs/plan.md") + read("docs/runs.md"))

    assert "The gate passed." in "".join(printed)
    assert len(folder.read("rows.csv").splitlines()) > 10 and folder.pending() == {}
