"""A project whose runs answer and grade whatever rows they are sent, by rules that a test sets."""

import json

from tests.support.shop import Shop
from tests.support.staged import Stage, crashed, item, result

SETTINGS = "evals/azeval.yaml"
GOOD, BAD = "Yes.", "No."
CRASH, JUDGE_CRASH, LOST = "the agent crashes", "the judge crashes", "the service loses the row"


class Bench:
    """The shop's `gate`. Every fourth row is of the category `safety`. The first evaluator passes `GOOD` answers."""

    def __init__(self, path, service, size=24):
        self.shop, self.stage, self.service = Shop(path).on(service), Stage(service), service
        self.shop.rows = [
            {"id": f"row-{n}", "query": f"Question {n}", "category": "billing" if n % 4 else "safety"}
            for n in range(size)
        ]
        self.shop.config["evals"] = [self.shop.gate]
        self.shop.save().apply()
        self.scripts = []  # for the next runs: what happens to a row, by its number. The last one stays.
        self.sample = {}  # added to each answer's `sample`
        self.stage.obeys_order = True
        self.echoed = 0  # how many passing items the service sends again, under new ids
        self.agent_calls = 0
        service.middleware.insert(0, self._grade)

    def start(self, *flags, code=0, wrong=(), then=(), **others):
        """`then` are the scripts of any runs after the first."""
        first = dict.fromkeys(wrong, BAD)
        for name, what in {"crash": CRASH, "judge_crash": JUDGE_CRASH, "lost": LOST}.items():
            first |= dict.fromkeys(others.get(name, ()), what)
        self.scripts = [first, *then]
        return self.shop.json("run", "start", *flags, code=code)

    def settings(self, **section):
        self.shop.write(SETTINGS, {"evals": {self.shop.gate["name"]: section}})

    def edit_evaluator(self):
        self.shop.rubric["dimensions"][0]["description"] += " Really."
        self.shop.save().apply()

    def regrades(self):
        return [post for post in self.stage.posts if post["name"].startswith("regrade-")]

    def _grade(self, request, forward):
        if request.method == "POST" and request.url.path.endswith("/runs"):
            self.service.advance(60)
            source = json.loads(request.content)["data_source"]
            rows = [entry["item"] for entry in source["source"].get("content", ())] or self.shop.rows
            remote = self.service.call("GET", "/openai/v1/evals/" + request.url.path.split("/")[-2])
            labels = [criterion["name"] for criterion in remote["testing_criteria"]]
            if "target" in source:
                script = self.scripts.pop(0) if len(self.scripts) > 1 else self.scripts[0]
                answers = [script.get(int(row["query"].split()[-1]), GOOD) for row in rows]
                self.agent_calls += len(rows)
            else:
                answers = [row["sample"]["output_text"] for row in rows]
            self.stage.items = [
                self._item(row, answer, labels) | {"datasource_item_id": index}
                for index, (row, answer) in enumerate(zip(rows, answers, strict=True))
                if answer != LOST
            ]
            if "target" in source:
                passing = [
                    each for each in self.stage.items if each["datasource_item"].get("sample.output_text") == GOOD
                ]
                self.stage.items += passing[: self.echoed]
        return forward(request)

    def _item(self, row, answer, labels):
        if answer == CRASH:
            return item(row=row, error="The agent returned 500.", answer=None)
        passed = answer != BAD
        dimensions = [{"id": "polite", "score": 5 if passed else 1}, {"id": "brief", "score": 4}]
        results = [
            result(label, True, 5)
            if label == "coherence"
            else crashed(label)
            if answer == JUDGE_CRASH
            else result(label, passed, float(passed), properties={"dimension_scores": dimensions})
            for label in labels
        ]
        made = item(*results, row=row, answer=answer)
        return made | {"sample": made["sample"] | self.sample}


def gates(*texts):
    return [word for text in texts for word in ("--fail-on", text)]
