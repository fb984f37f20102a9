import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from azeval.schemas.export import MODELS
from tests.support.folder import EXAMPLE, REPOSITORY


def exported(name):
    return json.loads((REPOSITORY / "schemas" / f"{name}.schema.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_the_exported_copies_are_current(folder, name):
    assert folder.run("schema", name).json == exported(name), f"Run: azeval schema {name} > schemas/{name}.schema.json"


@pytest.mark.parametrize(
    ("name", "path"),
    [("config", "azure.eval.yaml"), ("settings", "azeval.yaml"), ("rubric", "evaluators/support-quality.json")],
)
def test_editors_accept_the_example(name, path):
    jsonschema.validate(YAML(typ="safe").load(EXAMPLE / "evals" / path), exported(name))


def test_editors_accept_either_spelling_and_catch_a_slip():
    validator = jsonschema.Draft202012Validator(exported("config"))
    assert validator.is_valid({"evals": [{"name": "a", "max_samples": "${CAP}"}, {"$ref": "b.yaml", "maxSamples": 3}]})
    assert not validator.is_valid({"evals": [{"name": "a", "maxSampls": 3}]})
