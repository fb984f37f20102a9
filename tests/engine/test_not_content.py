"""Saving the same content another way publishes nothing."""

import json
import re

import pytest

from tests.support.folder import change_at
from tests.support.shop import CONFIG


def resaved(change):
    def save(folder):
        for path in [path for path in folder.path.rglob("*") if path.suffix in (".yaml", ".json", ".jsonl")]:
            path.write_bytes(change(path.read_bytes(), path.suffix))

    return save


def reordered(content, suffix):
    def dump(text):
        return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs))), separators=",:")

    if suffix == ".jsonl":
        return "\n\n".join(map(dump, content.splitlines())).encode()
    return dump(content).encode() if suffix == ".json" else content + b"# A comment.\n"


def other_dialect(folder):
    text = re.sub(r"\b(\w+?)([A-Z])(\w+):", lambda key: f"{key[1]}_{key[2].lower()}{key[3]}:", folder.read(CONFIG))
    assert "initialization_parameters" in text
    folder.write(CONFIG, text.replace("file: ", "source: ").replace("model: ", "deployment_name: "))


def defaults_spelled_out(folder):
    folder.edit("evals/evaluators/support-quality.json", '"weight": 8', '"weight": 8.0, "always_applicable": false')
    folder.edit("evals/datasets/golden.jsonl", "How long", "\\u0048ow long")
    folder.edit(CONFIG, "    dataset: support-golden\n", "    dataset: support-golden\n    evaluationLevel: turn\n")


WAYS = {
    "crlf": resaved(lambda content, _: content.replace(b"\n", b"\r\n")),
    "bom": resaved(lambda content, _: b"\xef\xbb\xbf" + content),
    "reordered": resaved(reordered),
    "dialect": other_dialect,
    "defaults": defaults_spelled_out,
    "quoted": lambda folder: folder.edit(CONFIG, "threshold: 0.4", 'threshold: "0.40"'),
}


@pytest.mark.parametrize("way", WAYS)
def test_no_change_is_planned(example, way):
    example.apply()
    WAYS[way](example)
    assert example.pending() == {}


def test_fingerprints_are_pinned(shop):
    """A different value here would republish every object of every user."""
    plan = shop.json("plan")
    assert [change_at(plan, address)["after"]["fingerprint"] for address in PINNED] == list(PINNED.values())


PINNED = {
    "dataset.golden": "v1:f0df300012967281d8133b79c349e10bd13213d5bbbcea3a6182b78c77dd08d9",
    "evaluator.tone": "v1:af9181e0a9b0f163a3025123b3009b5916b7c1e226e494997f9d37493d942b17",
    "eval.gate": "v1:03a2c43a09c1efd745ae85cbf573f831b63f802299881a754b8584d443fc44eb",
    "eval.live": "v1:4d420d352a3885e72b320e1ff3ea678a54ed88be6192b19633eebbfc0e8a7335",
    "eval.words": "v1:86ff98670b0509358e0f3f6fdc8cf9eeb1d06b0281f007fceb281f94079dba28",
}
