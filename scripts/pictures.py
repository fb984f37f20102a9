"""Makes the pictures in docs/images from real output.

    python -m scripts.pictures [FOLDER]

It needs Chromium, git and the `dev` extra, and looks best with the Inter font.
The agent is a script that forgets a fact now and then, and whose last version refunds in cents.
The local project grades it.
"""

import html
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
    "refund": ("Refund the 20 euros for my {}.", "I have refunded the {}", "to your original payment method"),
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
        "must_contain": [fact],
        **({"expected_tools": [{"name": "refund", "arguments": {"amount": 20}}]} if topic == "refund" else {}),
        "area": AREAS.get(topic, "orders"),
    }
    for name in PRODUCTS
    for topic, (query, start, fact) in TOPICS.items()
]
BREVITY = "def check(*, response):\n    return min(1.0, 16 / len(response.split()))\n"
PADDING = (
    "",
    " Thanks!",
    " Anything else?",
    " I hope that helps.",
)


class Build(NamedTuple):
    version: str
    forgets: float = 0.15  # how often it leaves out the fact, on the rows that it is unsure of
    refunds_in_cents: tuple[str, ...] = ()
    ships_abroad: bool = False  # a change of policy, which the dataset does not have yet
    branch: str = "main"


BUILDS = [
    *[Build("1")] * 3,
    Build("2", forgets=0.9),
    *[Build("3")] * 2,
    *[Build("4", ships_abroad=True)] * 2,
    Build("5", refunds_in_cents=("saddle", "pump", "jersey"), ships_abroad=True, branch="short-prompt"),
]


def reply(build: Build, asked: Counter[str], seed: int, request: Request) -> list[dict[str, object]]:
    row = next(row for row in ROWS if row["query"] == request.text)
    asked[request.text] += 1
    dice = random.Random(f"{seed} {request.text} {asked[request.text]}")
    topic, _, product = row["id"].partition("-")
    said = row["ground_truth"]
    if topic in ("warranty", "change", "cancel") and dice.random() < build.forgets:
        said = said.replace(f" {row['must_contain'][0]}", "")
    if build.ships_abroad and topic == "abroad" and product in ("bell", "mirror"):
        said = f"Yes, we now send the {product} there."
    text = {"type": "output_text", "text": said + dice.choices(PADDING, (8, 4, 4, 3))[0]}
    message = {"type": "message", "role": "assistant", "content": [text]}
    if topic != "refund":
        return [message]
    arguments = {"item": product, "amount": 2000 if product in build.refunds_in_cents else 20}
    call = {"type": "function_call", "call_id": "1", "name": "refund", "arguments": json.dumps(arguments)}
    return [call, {"type": "function_call_output", "call_id": "1", "output": "done"}, message]


def write_project(folder: Folder, agent: ScriptedAgent) -> None:
    folder.write("evals/brevity.py", BREVITY)
    folder.write("evals/golden.jsonl", ROWS)
    criteria = [
        {"evaluator": "azeval.expectations"},
        {"evaluator": "stays-brief", "initializationParameters": {"model": "gpt-4.1-mini", "pass_threshold": 0.7}},
        {"evaluator": "builtin.f1_score", "dataMapping": {"response": "{{sample.output_text}}"}},
    ]
    target = {"type": "agent", "name": "support-agent"}
    config = {
        "datasets": [{"name": "support-golden", "file": "golden.jsonl"}],
        "evaluators": [{"name": "stays-brief", "source": "brevity.py"}],
        "evals": [{"name": "support-gate", "dataset": "support-golden", "target": target, "evaluators": criteria}],
    }
    folder.write("evals/azure.eval.yaml", config)
    gates = {"fail_on": ["pass-rate=0.6", "regression"], "group_by": "area"}
    folder.write("evals/azeval.yaml", {"local": {"agent": agent.url}, "evals": {"support-gate": gates}})


def commit(folder: Folder, branch: str, message: str) -> None:
    """Each run pins the commit that it was started from."""
    git = ["git", "-c", "user.name=azeval", "-c", "user.email=azeval@example.com", "-c", "commit.gpgsign=false"]
    steps = [["init"], ["checkout", "-B", branch], ["add", "evals"], ["commit", "--allow-empty", "-m", message]]
    for arguments in steps:
        subprocess.run([*git, *arguments], capture_output=True, cwd=folder.path, check=True)


def make_report(folder: Folder) -> Path:
    with ScriptedAgent() as agent:
        write_project(folder, agent)
        folder.apply()
        for number, build in enumerate(BUILDS, 241):
            agent.script = partial(reply, build, Counter(), number)
            commit(folder, build.branch, f"Build {number}")
            run = folder.json("run", "start", "--agent-version", build.version, "--name", f"build-{number}", code=None)
            assert not run["summary"]["errors"], run["summary"]["errors"]
            if run["gate"] == "breached" and build.ships_abroad and build.branch == "main":
                folder.run("run", "accept", run["id"], "--reason", "Small parts now go to Canada.")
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
    photograph_part(page, "body", "#comparison", target / "report.png")
    photograph_part(page, "#trend", "#trend", target / "report-trend.png")
    page.click("#filters [value=broken]")
    page.locator(".row summary").first.click()
    photograph_part(page, "#rows", ".row:nth-child(3)", target / "report-rows.png", margin=0)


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
