"""Makes docs/images/plan.png, report.png and report-rows.png from real output.

    python -m scripts.pictures [FOLDER]

It needs Chromium, git and the `dev` extra, and looks best with the Inter font.
The agent is a script that forgets a fact now and then, and more often in its last version. The local project grades it.
"""

import html
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page

from azeval.reconciler.views.plan import plan_lines
from azeval.reconciler.views.terminal import Styled, parts_of
from azeval.schemas.plan import Plan
from scripts.browser import chromium
from tests.support.folder import EXAMPLE, REPOSITORY, Folder
from tests.support.scripted import Request, ScriptedAgent

WIDTH = 1160
PRODUCTS = "helmet saddle pump lock pannier jersey bell mudguard mirror headlight".split()  # noqa: SIM905
TOPICS = {
    "return": ("How long do I have to return the {}?", "You can return the {} within 30 days", "if it is unused"),
    "refund": ("When is my {} refunded?", "We refund the {} within 5 working days", "to your original payment method"),
    "delivery": ("How soon will my {} arrive?", "The {} arrives in 2 to 4 working days", "anywhere in the EU"),
    "shipping": ("What does shipping a {} cost?", "Shipping a {} costs 4.90 euros", "and is free over 50 euros"),
    "warranty": ("Is the {} under warranty?", "The {} has a 2 year warranty", "from the day of delivery"),
    "cancel": ("Can I cancel my {} order?", "You can cancel the {} order", "until it ships"),
    "change": ("Can I swap the {} I ordered?", "You can change the {} for another", "until the order ships"),
    "abroad": ("Can you send a {} to Canada?", "We cannot send the {} there", "as we deliver in the EU only"),
    "broken": ("My {} came broken. What now?", "I am sorry about the {}", "and will hand you to a colleague"),
    "card": ("Need my card number for the {}?", "Please pay for the {} at checkout", "and never send a card number"),
}
AREAS = {"return": "returns", "refund": "returns", "warranty": "returns"} | dict.fromkeys(
    ("delivery", "shipping", "abroad"), "delivery"
)
ROWS = [
    {
        "id": f"{topic}-{name}",
        "query": query.format(name),
        "ground_truth": f"{start.format(name)} {fact}.",
        "facts": [fact],
        "area": AREAS.get(topic, "orders"),
    }
    for name in PRODUCTS
    for topic, (query, start, fact) in TOPICS.items()
]
BREVITY = 'def grade(sample, item):\n    return min(1.0, 16 / len(item["sample"]["output_text"].split()))\n'
PADDING = (
    "",
    " Thanks!",
    " Anything else?",
    " I hope that helps.",
    " Do let me know if there is anything else I can do.",
)
# Agent version, rows, and how often it leaves out the fact.
RUNS = [("1", 90, 0.16)] * 2 + [("2", 90, 0.06)] * 2 + [("2", 100, 0.06)] * 3 + [("3", 100, 0.24)]


def write_project(folder: Folder, agent: ScriptedAgent, rows: int) -> None:
    folder.write("evals/facts.py", (EXAMPLE / "evals" / "evaluators" / "states_the_facts.py").read_text())
    folder.write("evals/brevity.py", BREVITY)
    folder.write("evals/golden.jsonl", ROWS[:rows])
    criteria = [
        {"evaluator": name, "initializationParameters": {"model": "gpt-4.1-mini", "pass_threshold": mark}}
        for name, mark in (("states-the-facts", 1), ("stays-brief", 0.7))
    ]
    criteria.append({"evaluator": "builtin.f1_score", "dataMapping": {"response": "{{sample.output_text}}"}})
    target = {"type": "agent", "name": "support-agent"}
    config = {
        "datasets": [{"name": "support-golden", "file": "golden.jsonl"}],
        "evaluators": [
            {"name": "states-the-facts", "source": "facts.py"},
            {"name": "stays-brief", "source": "brevity.py"},
        ],
        "evals": [{"name": "support-gate", "dataset": "support-golden", "target": target, "evaluators": criteria}],
    }
    folder.write("evals/azure.eval.yaml", config)
    gates: dict[str, object] = {
        "fail_on": ["pass-rate=0.6", "error-rate=0.05", "regression"],
        "allow_missing_baseline": True,
    }
    gates["group_by"] = "area"
    folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}, "evals": {"support-gate": gates}})


def commit(folder: Folder, message: str) -> None:
    """Each run pins the commit that it was started from."""
    git = ["git", "-c", "user.name=azeval", "-c", "user.email=azeval@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "--quiet"], ["commit", "--quiet", "--allow-empty", "--message", message]):
        subprocess.run([*git, *arguments], cwd=folder.path, check=True)


def make_report(folder: Folder) -> Path:
    by_query = {row["query"]: row for row in ROWS}
    with ScriptedAgent() as agent:
        for number, (version, rows, forgetful) in enumerate(RUNS):

            def answer(request: Request, number: int = number, forgetful: float = forgetful) -> str:
                row, dice = by_query[request.text], random.Random(f"{number} {request.text}")
                said = (
                    row["ground_truth"].replace(f" {row['facts'][0]}", "")
                    if dice.random() < forgetful
                    else row["ground_truth"]
                )
                return said + dice.choices(PADDING, (8, 4, 4, 3, 2))[0]

            agent.script = answer
            write_project(folder, agent, rows)
            commit(folder, f"Build {241 + number}")
            folder.apply()
            run = folder.json("run", "start", "--agent-version", version, "--name", f"build-{241 + number}", code=None)
            assert not run["summary"]["errors"], run["summary"]["errors"]
    folder.run("run", "report")
    return folder.path / "report.html"


def make_plan(folder: Folder) -> Path:
    """The lines that a terminal gets, with its colours as CSS."""
    shutil.copytree(EXAMPLE, folder.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".azeval"))
    folder.apply()
    folder.run("run", "start", "--eval", "support-offline", code=None)
    folder.edit("evals/datasets/golden.jsonl", "helmet within 30 days", "helmet within 60 days")
    folder.edit("evals/evaluators/states_the_facts.py", "fact.casefold() in", "fact.casefold().strip() in")
    lines = [
        "".join(
            f'<span class="{part.style}">{html.escape(part.text)}</span>'
            if isinstance(part, Styled)
            else html.escape(part)
            for part in parts_of(line)
        )
        for line in plan_lines(Plan.model_validate(folder.json("plan")))
    ]
    style = (
        "body{margin:0}pre{display:inline-block;margin:0;padding:24px 28px;border-radius:12px;background:#11151c;"
        "color:#d5dae3;font:13px/1.55 'DejaVu Sans Mono',monospace}.good{color:#5bd39c}.bad{color:#ff8791}"
        ".warn{color:#f0bb5c}.info{color:#3cc8cd}.dim{color:#7d8797}.bold{color:#fff;font-weight:700}"
    )
    text = "\n".join(['<span class="dim">$</span> <span class="bold">azeval plan</span>', "", *lines])
    return folder.write("plan.html", f"<!doctype html><meta charset=utf-8><style>{style}</style><pre>{text}</pre>")


def photograph(browser: Browser, plan: Path, report: Path, target: Path) -> None:
    page = browser.new_page(viewport={"width": WIDTH, "height": 900}, offline=True)
    page.goto(plan.as_uri())
    page.locator("pre").screenshot(path=target / "plan.png", omit_background=True)
    page.goto(report.as_uri())
    photograph_part(page, "body", "#trend", target / "report.png")
    page.click("#comparison [data-label=Broke] a")
    page.locator(".row summary").nth(1).click()
    photograph_part(page, "#rows", ".row:nth-child(4)", target / "report-rows.png", margin=0)


def photograph_part(page: Page, first: str, last: str, path: Path, margin: int = 24) -> None:
    """From the top of one element to the bottom of another."""
    page.evaluate("scrollTo(0, 0)")
    page.mouse.move(0, 0)
    start, end = page.locator(first).bounding_box(), page.locator(last).bounding_box()
    assert start and end
    top = max(start["y"] - 16, 0)
    height = end["y"] + end["height"] + margin - top
    page.screenshot(path=path, full_page=True, clip={"x": 0, "y": top, "width": WIDTH, "height": height})


def main(keep: str | None = None) -> None:
    """With `keep`, the two projects stay in that folder."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(keep or scratch).resolve()
        plan, report = make_plan(Folder(root / "plan")), make_report(Folder(root / "report"))
        with chromium() as browser:
            photograph(browser, plan, report, REPOSITORY / "docs" / "images")


if __name__ == "__main__":
    main(*sys.argv[1:])
