"""For random runs, every command and format agrees, and no harm to the evidence turns a breach into a pass."""

import random
from xml.etree import ElementTree

import pytest

from tests.support.bench import Bench, gates

SIZE = 24
EXIT_CODES = {"passed": 0, "none": 0, "breached": 2, "unjudged": 1}
FIXED = [
    "any-failure[category=safety]",
    "pass-rate=0.8",
    "pass-rate[category=*]=0.7",
    "tone.mean=0.8",
    "tone.polite.mean=4.2",
]
AGAINST_BASELINE = ["regression", "tone.regression", "max-broke=3", "max-drop=0.1", "max-broke[category=*]=2"]


class Story:
    """A baseline, then candidates that each suffer more harm than the last."""

    def __init__(self, bench, seed):
        self.bench, self.shop, self.random = bench, bench.shop, random.Random(seed)
        self.baseline = bench.start(wrong=self.some(range(SIZE), 0, 2))["id"]
        self.compared = self.random.sample(AGAINST_BASELINE, self.random.randint(0, 2))
        self.gates = self.compared + self.random.sample(FIXED, self.random.randint(0 if self.compared else 1, 1))
        self.script = {"wrong": self.some(range(SIZE), 2, 14)}
        self.repeated = []

    def some(self, numbers, fewest, most):
        numbers = list(numbers)
        return self.random.sample(numbers, min(self.random.randint(fewest, most), len(numbers)))

    def lose(self):
        self.script["lost"] = self.some(self.script["wrong"], 1, SIZE)

    def crash(self):
        self.script[self.random.choice(["crash", "judge_crash"])] = self.some(self.script["wrong"], 1, SIZE)

    def repeat(self):
        self.lose()
        self.repeated = self.script["lost"]

    def worsen(self):
        self.script["wrong"] = sorted({*self.script["wrong"], *self.some(range(SIZE), 1, 8)})

    def relabel(self):
        self.shop.gate["evaluators"][0]["name"] = "manner"

    def edit(self):
        self.shop.rubric["dimensions"][0]["description"] += " Really."

    def new_ids(self):
        for number in self.some(self.script["wrong"], 1, SIZE):
            self.shop.rows[number]["id"] += "-new"

    def verdict(self):
        """Having checked that all commands give it."""
        shop, flags = self.shop, [*gates(*self.gates), "--baseline", self.baseline]
        self.bench.echoed = len(self.repeated)
        started = self.bench.start(*flags, "--junit", "out.xml", code=None, **self.script)
        run_id, verdict, code = started["id"], started["gate"], EXIT_CODES[started["gate"]]

        assert shop.json("run", "show", *flags, code=code)["gates"] == started["gates"]
        heading = shop.run("run", "show", run_id, *flags, "-o", "markdown", code=code).out.split("\n")[0]
        assert verdict == "none" or f"gate {verdict}" in heading
        assert shop.json("run", "report", run_id, "--history", 0, code=None)["gate"] == verdict
        assert verdict == "none" or f"Gate {verdict}" in shop.read("report.html")
        suite = ElementTree.parse(shop.path / "out.xml").find("testsuite[@name='gate.gates']")
        assert code == (1 if suite.get("errors") != "0" else 2 if suite.get("failures") != "0" else 0)

        if self.compared:
            wanted = [gate for gate in started["gates"] if gate["gate"] in ("complete", *self.compared)]
            shop.run("run", "output", "export", run_id, "--output-file", "run.json", code=None)
            for candidate in (run_id, "run.json"):
                compared = shop.json("run", "compare", self.baseline, candidate, *gates(*self.compared), code=None)
                held, expected = ({gate["gate"]: gate["held"] for gate in each} for each in (compared["gates"], wanted))
                for name in ("regression", "tone.regression") if candidate == "run.json" else ():
                    held.pop(name, None), expected.pop(name, None)  # a file has one run, and no further tries
                assert held == expected
        return verdict


HARMS = [Story.lose, Story.crash, Story.repeat, Story.worsen, Story.relabel, Story.edit, Story.new_ids]


@pytest.mark.parametrize("seed", range(7))
def test_no_harm_to_the_evidence_turns_a_breach_into_a_pass(tmp_path, service, seed):
    story = Story(Bench(tmp_path / "bench", service, SIZE), seed)
    while story.verdict() != "breached":
        story.worsen()
    for harm in (HARMS[seed % len(HARMS)], story.random.choice(HARMS)):
        harm(story)
        story.shop.save().apply()
        assert story.verdict() in ("breached", "unjudged"), harm.__name__
