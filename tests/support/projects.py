"""Files that these tests start from, and ways to read what became of them."""

from ruamel.yaml import YAML

CONFIG = "evals/azure.eval.yaml"
MANIFEST = """\
# The shop's agent.
name: shop   # not the folder's name

services:
    foundry:
        host: azure.ai.project
        deployments:
            - {name: chat, model: {name: gpt-4.1-mini}}
            - {name: search, model: {name: text-embedding-3-small}}
    front:
        # Answers at the counter.
        host: azure.ai.agent
        project: src/front
        name: clerk
        instructions: You answer questions about a shop.
"""
ROWS = [{"query": "When do you open?", "ground_truth": "At nine."}]


def parsed(folder, name=CONFIG):
    return YAML(typ="safe", pure=True).load(folder.read(name))


def only_gained_lines(before, after):
    remaining = iter(after.splitlines(keepends=True))
    return all(line in remaining for line in before.splitlines(keepends=True))


def snapshot(folder):
    files = (path for path in folder.path.rglob("*") if path.is_file() and ".azeval" not in path.parts)
    return {path: path.read_bytes() for path in files}
