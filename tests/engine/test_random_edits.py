"""Over random configs and edits: after an apply the plan is empty, and versions appear only where content changed."""

import copy
import json
import random

import pytest

from tests.support.shop import CONFIG, RUBRIC, judged

BUILTINS = ["builtin.coherence", "builtin.fluency", "builtin.relevance"]


class Model:
    """A config as plain data, with its own idea of what content is."""

    def __init__(self, rng):
        self.rng, self.names = rng, (f"n{number}" for number in range(1000))
        self.datasets, self.rubrics, self.evals = {}, {}, {}
        for edit in (self.add_dataset, self.add_rubric, self.add_eval):
            for _ in range(rng.randint(1, 2)):
                edit()

    def any(self, catalog):
        return catalog[self.rng.choice(sorted(catalog))]

    def row(self):
        return {"query": self.rng.choice(["Hi?", "Größe?", "延滞?"]), "response": str(self.rng.randint(0, 2))}

    def add_dataset(self):
        self.datasets[next(self.names)] = {"rows": [self.row()], "tags": {}}

    def add_rubric(self):
        self.rubrics[next(self.names)] = {"definition": copy.deepcopy(RUBRIC), "displayName": "First"}

    def add_eval(self):
        name, used = next(self.names), self.rng.sample(BUILTINS + sorted(self.rubrics), self.rng.randint(1, 3))
        self.evals[name] = {"name": name, "dataset": min(self.datasets), "evaluators": list(map(judged, used))}

    def edit_row(self):
        self.any(self.datasets)["rows"][-1] = self.row()

    def add_row(self):
        self.any(self.datasets)["rows"].insert(0, self.row())

    def edit_tags(self):
        self.any(self.datasets)["tags"] = dict.fromkeys(self.rng.sample("abc", self.rng.randint(0, 2)), "x")

    def edit_weight(self):
        self.any(self.rubrics)["definition"]["dimensions"][0]["weight"] = self.rng.choice([5, 6])

    def edit_display_name(self):
        self.any(self.rubrics)["displayName"] = self.rng.choice(["First", "Second"])

    def edit_judge(self):
        self.any(self.evals)["evaluators"][0]["initializationParameters"] = {"model": self.rng.choice(["judge", "j2"])}

    def edit_target(self):
        self.any(self.evals)["target"] = self.rng.choice([None, {"name": "a"}, {"name": "b"}])

    def edit_dataset_in_use(self):
        self.any(self.evals)["dataset"] = self.rng.choice(sorted(self.datasets))

    def edit_description(self):
        self.any(self.evals)["description"] = self.rng.choice([None, "One.", "Two."])

    def edit(self):
        getattr(self, self.rng.choice([name for name in dir(self) if name.startswith(("add_", "edit_"))]))()

    def content(self):
        def criterion(item):
            return item, self.rubrics.get(item["evaluator"], {}).get("definition")

        found = {("dataset", name): item["rows"] for name, item in self.datasets.items()}
        found |= {("evaluator", name): item["definition"] for name, item in self.rubrics.items()}
        for name, item in self.evals.items():
            found["eval", name] = [bool(item.get("target")), *map(criterion, item["evaluators"])]
        return {key: json.dumps(value) for key, value in found.items()}

    def save(self, folder):
        ending, escaped = self.rng.choice(["\n", "\r\n", "\n\n"]), self.rng.random() < 0.5
        for name, item in self.datasets.items():
            lines = [json.dumps(row, ensure_ascii=escaped) for row in item["rows"]]
            folder.write(f"evals/{name}.jsonl", ending.join(lines))
        datasets = [
            {"name": name, "file": f"{name}.jsonl", "tags": item["tags"]} for name, item in self.datasets.items()
        ]
        rubrics = [{"name": name, **item} for name, item in self.rubrics.items()]
        folder.write(CONFIG, {"datasets": datasets, "evaluators": rubrics, "evals": list(self.evals.values())})


@pytest.mark.parametrize("seed", range(6))
def test_versions_follow_content(shop, service, portal, seed):
    service.configure(lag_ms=1500 * (seed % 2))
    model, history = Model(random.Random(seed)), {}
    for _ in range(6):
        model.save(shop)
        shop.apply()
        assert shop.pending() == {}
        for key, content in model.content().items():
            if history.setdefault(key, [content])[-1] != content:
                history[key].append(content)
        for (kind, name), contents in history.items():
            if kind == "eval":  # going back to earlier content reuses that eval
                assert len(portal.evals(name)) == len(set(contents)), name
            else:
                assert len(portal.versions(kind, name)) == len(contents), name
        for _ in range(3):
            model.edit()
    assert shop.findings("--deep") == []
