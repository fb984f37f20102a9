"""How long a large run takes to compare and report, and how quickly its page responds in Chromium.

python -m benchmarks.large_report [ROWS]
"""

import random
import sys
import tempfile
import time

from scripts.browser import chromium
from tests.support.folder import Folder

WORDS = [f"word{number}" for number in range(500)]
LOADED = "performance.getEntriesByType('navigation')[0].loadEventStart"
# To the frame after the one that shows the result.
TYPING = """async (text) => {
  const box = document.getElementById("search"), start = performance.now();
  box.value = text;
  box.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def run_once(folder: Folder, size: int, seed: int) -> None:
    """Three evaluators, on rows of about 900 characters."""
    questions, answers = random.Random(0), random.Random(seed)
    rows = []
    for number in range(size):
        truth = questions.choices(WORDS, k=45)
        slip = answers.choice((0.1,) * 9 + (0.7,))
        said = " ".join(answers.choice(WORDS) if answers.random() < slip else word for word in truth)
        query = " ".join(questions.choices(WORDS, k=20))
        rows.append({"id": f"row-{number}", "query": query, "ground_truth": " ".join(truth), "response": said})
    criteria = [
        {"evaluator": "builtin.f1_score", "name": f"f1-{mark}", "initializationParameters": {"threshold": mark / 10}}
        for mark in (3, 5, 7)
    ]
    evals = [{"name": "large", "dataset": "rows", "evaluators": criteria}]
    folder.write("evals/rows.jsonl", rows)
    folder.write("evals/azure.eval.yaml", {"datasets": [{"name": "rows", "file": "rows.jsonl"}], "evals": evals})
    folder.apply()
    folder.run("run", "start")


def measure(folder: Folder, *arguments: str) -> None:
    start = time.perf_counter()
    with folder.spawn(*arguments) as process:
        _, errors = process.communicate()
    assert process.returncode == 0, errors
    print(f"{' '.join(arguments)}: {time.perf_counter() - start:.1f} s")


def main(size: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(scratch)
        for seed in (1, 2):
            run_once(folder, size, seed)
        measure(folder, "run", "compare")
        measure(folder, "run", "report")
        report = folder.path / "report.html"
        with chromium() as browser:
            page = browser.new_page(offline=True)
            page.goto(report.as_uri())
            loaded = page.evaluate(LOADED)
            first, *later = (page.evaluate(TYPING, text) for text in ("w", "word1", "word12", "word12 word7", ""))
            linked = browser.new_page(offline=True)
            linked.goto(f"{report.as_uri()}#rows?row=row-{size - 1}")
            assert linked.locator(".row[open]").count() == 1
            linked_in = linked.evaluate(LOADED)
        print(f"page: {report.stat().st_size / 1e6:.1f} MB, opens in {loaded:.0f} ms ({linked_in:.0f} at its last row)")
        print(f"search: {first:.0f} ms at first, then at most {max(later):.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
