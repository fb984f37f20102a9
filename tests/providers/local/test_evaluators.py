import pytest

from tests.providers.local.api import EVALS, RUBRIC, criterion, eval_body, ok, refusal

VERSIONS = "/evaluators/tone/versions"


def rubric(*weights, **fields):
    dimensions = [{"id": f"d{n}", "description": "Good.", "weight": weight} for n, weight in enumerate(weights)]
    return {"type": "rubric", "dimensions": dimensions} | fields


def test_built_ins_are_listed_only_on_request_and_carry_their_contract(api):
    api.publish()
    assert [each["name"] for each in api.linked("/evaluators")] == ["tone"]
    builtins = {each["name"]: each for each in api.linked("/evaluators", type="Builtin")}
    assert len(api.linked("/evaluators", type="all")) == len(builtins) + 1 > 40
    coherence = builtins["builtin.coherence"]
    assert coherence["definition"]["data_schema"]["anyOf"] == [
        {"required": ["query", "response"]},
        {"required": ["messages"]},
    ]
    assert coherence["definition"]["init_parameters"]["required"] == ["deployment_name"]
    assert coherence == api.get(f"/evaluators/builtin.coherence/versions/{coherence['version']}")
    assert builtins["builtin.violence"]["definition"]["metrics"]["violence"]["desirable_direction"] == "decrease"
    assert "reserved" in refusal(api("POST", "/evaluators/builtin.mine/versions", {"definition": RUBRIC}))


def test_an_unknown_name_lists_as_empty_and_an_unknown_route_has_no_body(api):
    assert api.get(VERSIONS) == {"value": [], "nextLink": ""}
    api.publish()
    response = api("GET", "/evaluators/tone")
    assert (response.status_code, response.content) == (404, b"")
    assert api("DELETE", f"{VERSIONS}/nonsense").status_code == 204


def test_a_quick_second_publish_replaces_the_first(open_project, clock):
    api = open_project(lag_ms=1000)
    assert api.publish(description="first")["version"] == api.publish(description="second")["version"] == "1"
    assert api.get(f"{VERSIONS}/1")["description"] == "second"
    assert api.linked(VERSIONS) == []
    uses_it = eval_body(criterion("tone", {"model": "judge"}, version="1"))
    assert api("POST", EVALS, uses_it).status_code == 404
    clock.now += 1
    assert api("POST", EVALS, uses_it).status_code == 201
    assert api.publish(description="second")["version"] == "2"


def test_ten_outranks_nine_and_a_deleted_number_returns(api):
    for _ in range(10):
        api.publish()
    assert api.linked("/evaluators")[0]["version"] == "10"
    assert [each["version"] for each in api.linked(VERSIONS, limit=3)] == ["10", *"987654321"]
    assert len(api.get("/evaluators/builtin.coherence/versions", limit=100)["value"]) == 10
    api("DELETE", f"{VERSIONS}/10")
    assert api.publish()["version"] == "10"


def test_a_rubric_is_enriched_and_a_new_version_inherits_nothing(api):
    api.publish(display_name="Tone", metadata={"k": "v"}, supported_evaluation_levels=["conversation"])
    second = api.publish()
    assert (second["display_name"], second["metadata"], second["supported_evaluation_levels"]) == (None, {}, ["turn"])
    definition = second["definition"]
    assert (definition["pass_threshold"], definition["prompt_text"]) == (0.5, "")
    assert definition["dimensions"][0]["always_applicable"] is False
    assert definition["init_parameters"]["required"] == ["model"]
    assert definition["metrics"]["tone"]["threshold"] is None


def test_patch_replaces_the_fields_that_it_sends(api):
    api.publish(display_name="Tone", metadata={"a": "1"})
    patched = ok(api("PATCH", f"{VERSIONS}/1", {"metadata": {"b": "2"}, "definition": rubric(3)}))
    assert (patched["display_name"], patched["metadata"]) == ("Tone", {"b": "2"})
    assert api.get(f"{VERSIONS}/1")["definition"]["dimensions"][0]["weight"] == 3
    assert api("PATCH", f"{VERSIONS}/1", {"supported_evaluation_levels": []}).status_code == 400


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"definition": {"dimensions": []}}, "The request field is required"),
        ({"definition": RUBRIC, "categories": ["fun"]}, "The request field is required"),
        ([], "The request field is required"),
        ({"definition": rubric(0.4)}, "integer from 1 to 10"),
        ({"definition": rubric(2, None)}, "every dimension or to none"),
        ({"definition": rubric(2, scoring={"mode": "boolean"})}, "no weights"),
        ({"definition": {"type": "code", "code_text": "x"}, "supported_evaluation_levels": ["conversation"]}, "turn"),
    ],
)
def test_bad_definitions_are_refused(api, body, message):
    assert message in refusal(api("POST", VERSIONS, body))
