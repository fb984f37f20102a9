"""What `validate` says about `monitors`."""

import json

import jsonschema
import pytest

from azeval.schemas.export import json_schema
from tests.support.monitors import MONITORS, polite


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"eval": "stord", "every": "1h"}, "Did you mean `stored`?"),
        ({"eval": "stored"}, "must say when it runs"),
        ({"eval": "stored", "evry": "1h"}, "Did you mean `every`?"),
        ({"eval": "stored", "every": "1h", "cron": "0 2 * * *"}, "exclude each other"),
        ({"eval": "stored", "every": "30m"}, "whole hours"),
        ({"eval": "stored", "every": "0h"}, "whole hours"),
        ({"eval": "stored", "every": 1}, "whole hours"),
        ({"eval": "stored", "cron": "0 0 2 * * *"}, "five fields"),
        ({"eval": "stored", "cron": "0 25 * * *"}, "Bad hour"),
        ({"eval": "stored", "cron": "0 2 30 2 *"}, "`cron` is not valid"),
        ({"eval": "stored", "every": "1h", "time_zone": "UTC"}, "goes only with `cron`"),
        ({"eval": "stored", "sample_percent": 5}, "cannot use `sample_percent`"),
        ({"eval": "stored", "every": "1h", "id": "../evals"}, "is not a rule's id"),
        ({"eval": "stored", "every": "1h", "enabled": "${UNSET_SWITCH}"}, "`UNSET_SWITCH` is not set"),
        ({"eval": "stored", "every": "1h", "enabled": "maybe"}, "true or false"),
        ({"eval": "live", "cron": "0 * * * *"}, "Use `every: 1h`"),
        ({"eval": "replies", "every": "1h"}, "Use `sample_percent: 10`"),
        ({"eval": "replies", "sample_percent": 0}, "greater than 0"),
        ({"eval": "replies", "sample_percent": 101}, "less than or equal to 100"),
        ({"eval": "listed", "sample_percent": 5}, "replace `responseIds` with `agentName`"),
        ({"eval": "inline", "every": "1h"}, "Declare its file under `datasets`"),
        ("stored", "must be a map"),
    ],
)
def test_a_wrong_entry_gets_one_error_with_its_line(desk, entry, said):
    project = desk()
    project.evals["listed"] = {"source": {"type": "responses", "responseIds": ["resp_1"]}, "evaluators": [polite()]}
    project.evals["inline"] = {"source": {"type": "local", "file": "golden.jsonl"}, "evaluators": [polite()]}
    project.monitors["watch"] = entry
    text = project.save().run("validate", code=1).text
    assert said in text
    assert text.count("evals/azeval.yaml:") == 1, text


def test_two_monitors_cannot_share_a_rule(desk):
    project = desk("nightly", "traffic")
    for entry in project.monitors.values():
        entry["id"] = "one"
    assert "`nightly` has this id too" in project.save().run("validate", code=1).text


def test_a_cap_that_the_service_cannot_apply_is_a_warning(desk):
    project = desk("nightly")
    project.evals["stored"]["maxSamples"] = 1
    assert "ignores the `maxSamples`" in project.save().run("validate").text


def test_editors_know_the_section():
    validator = jsonschema.Draft202012Validator(json.loads(json_schema("settings")))
    assert validator.is_valid({"monitors": MONITORS | {"off": {"eval": "a", "enabled": "${ON:-false}"}}})
    assert not validator.is_valid({"monitors": {"a": {"eval": "a", "evry": "1h"}}})


def test_an_id_cannot_be_the_one_that_another_monitor_gets_by_default(desk):
    project = desk("nightly")
    project.monitors["old"] = project.monitors["nightly"] | {"id": "desk-nightly-d1a03b"}
    assert "`nightly` has this id too" in project.save().run("validate", code=1).text


def test_the_section_is_suggested_for_a_slip(desk):
    project = desk()
    project.write("evals/azeval.yaml", {"monitor": MONITORS})
    assert "Did you mean `monitors`?" in project.run("validate", code=1).text
