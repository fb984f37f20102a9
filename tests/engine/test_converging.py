"""Apply converges on whatever the service stores, and still finds what somebody edits."""

import copy
import random

import pytest

from tests.engine.sweep import kill_after
from tests.support.folder import change_at
from tests.support.habits import adding_keys, rewriting_values
from tests.support.shop import ROWS, judged

CODE = {
    "type": "code",
    "code_text": "def grade(sample, item):\n    return 1.0\n",
    "data_schema": {"required": ["query", "id"], "properties": {"query": {"description": "The  question. "}, "id": {}}},
    "init_parameters": {"properties": {"pass_threshold": {"type": "number"}}},
    "metrics": {"result": {"type": "continuous", "min_value": 0, "max_value": 1}},
}
PROMPT = {"type": "prompt", "prompt_text": " Is  {{query}} polite?\n"}
SAMPLE = {"type": "string"}


@pytest.fixture
def varied(shop):
    """Every type of evaluator, with text that a service might tidy."""
    shop.code = copy.deepcopy(CODE)
    shop.config["evaluators"] += [{"name": "code", "definition": shop.code}, {"name": "ask", "definition": PROMPT}]
    shop.words["evaluators"] += [judged("code"), judged("ask")]
    shop.rubric["dimensions"][0]["description"] += " "
    shop.evaluator |= {"displayName": "The  tone", "categories": ["quality", "agents"]}
    shop.gate["description"] = "Before  a merge. "
    shop.gate["evaluators"][1]["initializationParameters"]["threshold"] = 4
    return shop.save()


def totals(portal):
    versions = [len(portal.versions(kind, name)) for kind in ("dataset", "evaluator") for name in portal.names(kind)]
    return versions, len(portal.evals())


def overwrite(name, edit):
    def in_place(portal):
        edit(definition := portal.versions("evaluator", name)[-1]["definition"])
        portal.call("PATCH", f"/evaluators/{name}/versions/1", {"definition": definition})
        return f"evaluator.{name}"

    def as_a_new_version(portal):
        edit((stored := portal.versions("evaluator", name)[-1])["definition"])
        portal.publish_evaluator(name, stored["definition"], metadata=stored["metadata"])
        return f"evaluator.{name}"

    return [in_place, as_a_new_version]


def retag(portal):
    dataset = portal.versions("dataset", "golden")[0]
    portal.call("PUT", "/datasets/golden/versions/1.0", dataset | {"tags": dataset["tags"] | {"team": "back"}})
    return "dataset.golden"


def republish_rows(portal):
    portal.publish_rows("golden", "2.0", [*ROWS, ROWS[0]])
    return "dataset.golden"


def rename_evaluator(portal):
    portal.call("PATCH", "/evaluators/tone/versions/1", {"display_name": "Other"})
    return "evaluator.tone"


def rename_eval(portal):
    portal.call("POST", f"/openai/v1/evals/{portal.evals('gate')[0]['id']}", {"name": "other"})
    return "eval.gate"


PORTAL_EDITS = [
    *overwrite("tone", lambda rubric: rubric.update(pass_threshold=0.1)),
    *overwrite("tone", lambda rubric: rubric["dimensions"].append({"id": "new", "description": "New.", "weight": 1})),
    *overwrite("tone", lambda rubric: rubric["dimensions"][1].update(always_applicable=True)),
    *overwrite("code", lambda code: code["metrics"]["result"].update(threshold=0.9)),
    *overwrite("code", lambda code: code["data_schema"]["properties"].update(context=SAMPLE)),
    *overwrite("code", lambda code: code.update(image_tag="2026")),
    *overwrite("ask", lambda prompt: prompt.update(data_schema={"properties": {"query": SAMPLE}})),
    *overwrite("ask", lambda prompt: prompt.update(prompt_text="Is {{query}} rude?")),
    retag,
    republish_rows,
    rename_evaluator,
    rename_eval,
]


@pytest.mark.parametrize("seed", range(len(PORTAL_EDITS)))
def test_one_apply_converges_and_an_edit_is_still_found(varied, service, portal, seed):
    rng = random.Random(seed)
    rewrites = rng.random() < 0.5
    service.middleware.append(adding_keys(seed, differently_each_time=rng.random() < 0.5))
    service.middleware += [rewriting_values] if rewrites else []

    warned = {change["address"] for change in varied.apply()["changes"] if change["outcome"]["warning"]}
    assert warned == (
        {"dataset.golden", "evaluator.tone", "evaluator.code", "evaluator.ask", "eval.gate"} if rewrites else set()
    )
    service.advance(3600)
    assert (varied.pending(), varied.pending("--upgrade"), varied.findings("--deep")) == ({}, {}, [])
    assert "Warning: " not in varied.run("apply", "--auto-approve").text
    assert totals(portal) == ([1, 1, 1, 1], 3)

    address = PORTAL_EDITS[seed](portal)
    assert address in {found for found, _ in varied.findings()}
    plan = varied.json("plan", code=None)
    assert change_at(plan, address)["reason"] in ("conflict", "metadata_changed")


def test_an_unknown_key_is_an_edit_only_on_a_version_that_was_modified(varied, service, portal):
    varied.apply()
    service.advance(3600)
    overwrite("code", lambda code: code.update(temperature=2))[0](portal)
    found = next(item for item in varied.json("drift", code=2)["drift"] if item["address"] == "evaluator.code")
    assert (found["finding"], [item["path"] for item in found["diff"]]) == ("content_changed", ["temperature"])


def test_keys_that_the_service_starts_to_add_later_are_no_drift(varied, service):
    varied.apply()
    service.advance(3600)
    service.middleware.append(adding_keys(1, differently_each_time=False))
    assert (varied.pending(), varied.findings()) == ({}, [])


@pytest.mark.parametrize(
    ("drop", "path"),
    [
        (lambda code: code.pop("metrics"), "metrics"),
        (lambda code: code["metrics"]["result"].pop("max_value"), "metrics.result.max_value"),
        (lambda code: code["data_schema"]["properties"]["query"].clear(), "data_schema.properties.query.description"),
    ],
)
def test_a_key_that_the_files_drop_is_a_new_version(varied, service, drop, path):
    service.middleware.append(adding_keys(2, differently_each_time=False))
    varied.apply()
    drop(varied.code)
    change = change_at(varied.save().apply(), "evaluator.code")
    assert change["action"] == "new_version"
    assert path in [item["path"] for item in change["diff"]]
    assert varied.pending() == {}


def test_an_apply_killed_before_it_reads_its_write_back_is_finished_by_the_next(varied, service, portal):
    service.middleware.append(rewriting_values)
    kill_after(varied, service, "POST", "/evaluators/ask/", "apply", "--auto-approve")
    assert "another value for `prompt_text`" in varied.run("apply", "--auto-approve").out
    assert (varied.pending(), totals(portal)) == ({}, ([1, 1, 1, 1], 3))


def test_an_evaluator_published_without_schemas_gets_its_inputs_and_its_judge(shop, portal):
    empty = {"type": "object", "properties": {}, "required": []}
    portal.publish_evaluator("ask", PROMPT | {"data_schema": empty, "init_parameters": empty})
    shop.config["evaluators"].append({"name": "ask"})
    shop.words["evaluators"] = [judged("ask"), shop.words["evaluators"][0] | judged("builtin.f1_score")]
    change = change_at(shop.save().json("plan"), "eval.words")
    assert change["criteria"][0]["mapping"] == {"query": "{{item.query}}"}
    assert change["criteria"][0]["parameters"] == {"deployment_name": "judge"}
    assert "`f1_score` takes no judge, so `judge` is not sent." in change["notes"]


def warnings_for(shop, definition, **parameters):
    shop.config["evaluators"].append({"name": "own", "definition": definition})
    shop.gate["evaluators"] = [{"evaluator": "own", "initializationParameters": parameters}]
    return " ".join(item["message"] for item in shop.save().json("plan")["warnings"])


def test_code_in_the_shape_of_microsofts_samples_plans_without_a_warning(shop):
    row = {"type": "object", "properties": {"query": SAMPLE}}
    definition = CODE | {
        "data_schema": {"type": "object", "required": ["item"], "properties": {"item": row}},
        "init_parameters": {"required": ["pass_threshold"], "properties": {"pass_threshold": SAMPLE}},
    }
    assert warnings_for(shop, definition, deployment_name="judge", pass_threshold=0.5) == ""
    criterion = change_at(shop.apply(), "eval.gate")["criteria"][0]
    assert (criterion["mapping"], criterion["parameters"]) == ({}, {"deployment_name": "judge", "pass_threshold": 0.5})


def test_code_that_may_work_only_locally_draws_warnings(shop):
    code = "def grade(sample, item):\n    return len(item['response'])\n"
    found = warnings_for(
        shop, {"type": "code", "code_text": code, "metrics": {"n": {"desirable_direction": "decrease"}}}
    )
    for expected in ("require `pass_threshold`", "reads `response`", "A lower score of own is better"):
        assert expected in found


def test_a_mapping_that_azd_needs_draws_no_warning(shop):
    shop.gate["evaluators"] = [judged("builtin.task_adherence", dataMapping={"tool_calls": "{{sample.tool_calls}}"})]
    assert shop.save().json("plan")["warnings"] == []


def test_an_eval_whose_name_the_service_tidies_converges(shop, service, portal):
    shop.gate["name"] = "my  gate"
    service.middleware.append(rewriting_values)
    assert "`name`" in change_at(shop.save().apply(), "eval.my  gate")["outcome"]["warning"]
    assert (shop.pending(), len(portal.evals())) == ({}, 3)
