"""The small project that the probe applies."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from azeval.reconciler.config.workspace import CONFIG_NAME, SETTINGS_NAME, Workspace

# The edit changes the dataset and each evaluator. Then disabled monitors are added, and then one's time changes.
Stage = Literal["first", "edited", "monitored", "rescheduled"]

ROWS = [
    {"id": "right", "query": "Is it open?", "response": "yes", "ground_truth": "yes"},
    {"id": "wrong", "query": "Is it free?", "response": "yes", "ground_truth": "no"},
]
CRITERIA = ("exact", "f1")  # neither uses a model; each passes the first row and fails the second
EVALUATOR_TYPES = ("rubric", "prompt", "code")


@dataclass(frozen=True)
class Scratch:
    folder: Path
    name: str  # the owner, the dataset and the eval; every other name starts with it

    def evaluator(self, evaluator_type: str) -> str:
        return f"{self.name}-{evaluator_type}"

    def write(self, deployment: str | None, stage: Stage) -> Workspace:
        for name, content in self.files(deployment, stage):
            (self.folder / name).write_text(content, encoding="utf-8")
        return Workspace(
            root=self.folder,
            manifest=None,
            environment_name=None,
            environment={},
            variables={},
            config_path=self.folder / CONFIG_NAME,
            service=None,
        )

    def files(self, deployment: str | None, stage: Stage) -> Iterator[tuple[str, str]]:
        note = "first" if stage == "first" else "edited"
        yield f"rows-{note}.jsonl", "".join(json.dumps(row | {"note": note}) + "\n" for row in ROWS)
        config = self._config(deployment, note)
        monitors: dict[str, dict[str, Any]] = {}
        if stage in ("monitored", "rescheduled"):
            monitors["dataset"] = {"eval": self.name, "cron": "0 3 1 1 *" if stage == "monitored" else "0 4 1 1 *"}
        if monitors and deployment:  # these evals must name a judge, though they never run
            judged = {"evaluator": "builtin.coherence", "initializationParameters": {"model": deployment}}
            for source, trigger in (("traces", {"every": "1h"}), ("responses", {"sample_percent": 1})):
                name, rows = f"{self.name}-{source}", {"type": source, "agentName": self.name}
                config["evals"].append({"name": name, "source": rows, "evaluators": [judged]})
                monitors[source] = {"eval": name, **trigger}
        disabled = {name: monitor | {"enabled": False} for name, monitor in monitors.items()}
        yield CONFIG_NAME, json.dumps(config)
        yield SETTINGS_NAME, json.dumps({"owner": self.name, "monitors": disabled})

    def _config(self, deployment: str | None, note: str) -> dict[str, Any]:
        # Microsoft's docs require a deployment for a code evaluator, which never calls it.
        parameters = {"pass_threshold": 0.5} | ({"deployment_name": deployment} if deployment else {})
        criteria = [
            {"evaluator": self.evaluator("code"), "name": "exact", "initializationParameters": parameters},
            {"evaluator": "builtin.f1_score", "name": "f1"},
        ]
        return {
            "datasets": [{"name": self.name, "file": f"./rows-{note}.jsonl", "tags": {"purpose": "probe"}}],
            "evaluators": [
                {"name": self.evaluator(definition["type"]), "definition": definition}
                for definition in _definitions(note)
            ],
            "evals": [{"name": self.name, "dataset": self.name, "evaluators": criteria}],
        }


def _definitions(note: str) -> list[dict[str, Any]]:
    """The prompt declares no schemas, and the code declares all of them, since the service fills in what is missing."""
    text = {"type": "string"}
    return [
        {"type": "rubric", "dimensions": [{"id": "probe", "description": f"A scratch object of azeval ({note})."}]},
        {"type": "prompt", "prompt_text": f"Score this from 1 to 5 ({note}):\n{{{{response}}}}\n"},
        {
            "type": "code",
            "code_text": f"def grade(sample, item):  # {note}\n"
            "    return float(item['response'] == item['ground_truth'])\n",
            "data_schema": {
                "type": "object",
                "required": ["response", "ground_truth"],
                "properties": {"response": text, "ground_truth": text},
            },
            "init_parameters": {
                "type": "object",
                "properties": {"deployment_name": text, "pass_threshold": {"type": "number"}},
            },
            "metrics": {
                "result": {"type": "continuous", "desirable_direction": "increase", "min_value": 0, "max_value": 1}
            },
        },
    ]
