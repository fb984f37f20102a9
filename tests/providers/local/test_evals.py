import pytest

from tests.providers.local.api import EVALS, F1, criterion, eval_body, refusal

JUDGE = {"deployment_name": "judge"}


def test_the_echo_differs_from_the_request(api):
    echo = api.get(api.new_eval(metadata={"k": "v"}))
    assert echo["data_source_config"]["item_schema"] == {}
    assert echo["data_source_config"]["schema"]["item"] == {"type": "object"}
    assert echo["testing_criteria"][0]["evaluator_version"] == ""
    assert echo["testing_criteria"][0]["id"]
    assert (echo["created_at"], echo["modified_at"]) == (1_790_000_000, 1_790_000_000)
    assert api.paged(EVALS) == [echo]


def test_an_update_merges_metadata_and_drops_criteria(api):
    path = api.new_eval(metadata={"a": "1", "b": "2"})
    criteria = api.get(path)["testing_criteria"]
    api.post(path, {"name": "new", "metadata": {"b": None, "c": "3"}, "testing_criteria": []})
    echo = api.get(path)
    assert (echo["name"], echo["metadata"], echo["testing_criteria"]) == ("new", {"a": "1", "c": "3"}, criteria)
    assert "too long" in refusal(api("POST", path, {"metadata": {"k": "v" * 513}}))


def test_same_named_evals_page_in_either_order_after_the_lag(open_project, clock):
    api = open_project(lag_ms=1000)
    ids = [api.new_eval().rpartition("/")[2] for _ in range(23)]
    assert api.paged(EVALS) == []
    clock.now += 1
    api.post(f"{EVALS}/{ids[0]}", {"name": "touched"})

    def listed(**query):
        return [each["id"] for each in api.paged(EVALS, **query)]

    assert len(api.get(EVALS)["data"]) == 20
    assert listed() == listed(order="desc")[::-1] == ids
    assert listed(order_by="updated_at", limit=5) == [*ids[1:], ids[0]]
    assert api("GET", EVALS, after="eval_gone").status_code == api("GET", EVALS, limit=101).status_code == 400


@pytest.mark.parametrize(
    ("criteria", "message"),
    [
        ([criterion("builtin.coherence", JUDGE, query="item.q")], "MissingRequiredDataMapping"),
        ([criterion("builtin.coherence", JUDGE, query="item.q", messages="item.m")], "together with"),
        ([criterion("builtin.fluency", JUDGE, response="item.the answer")], "not exactly one"),
        ([criterion("builtin.fluency", {}, response="item.r")], "deployment_name"),
        ([F1, F1], "name of its own"),
        ([], "The request field is required"),
    ],
)
def test_criteria_are_validated(api, criteria, message):
    assert message in refusal(api("POST", EVALS, eval_body(testing_criteria=criteria)))


@pytest.mark.parametrize("content", ["{", '{"name": NaN}', "[" * 100_000, b"\xff"], ids=["cut", "nan", "deep", "bytes"])
def test_a_body_that_is_not_json_is_a_400(api, content):
    headers = {"Authorization": "Bearer x", "Content-Type": "application/json"}
    assert api.http.post(api.endpoint + EVALS, content=content, headers=headers).status_code == 400


@pytest.mark.parametrize("unknown", [criterion("builtin.nope"), F1 | {"evaluator_version": "999"}])
def test_an_unknown_evaluator_is_a_404(api, unknown):
    assert api("POST", EVALS, eval_body(testing_criteria=[unknown])).status_code == 404


def test_any_agent_or_deployment_exists_unless_they_are_listed(open_project):
    anything = open_project({"model": {"endpoint": "http://localhost:1/v1", "name": "llama3.2"}})
    assert anything.get("/agents/bot")["versions"]["latest"]["version"] == "1"
    assert anything.get("/deployments/judge")["modelName"] == "llama3.2"
    assert anything.paged("/agents") == anything.linked("/deployments") == []
    listed = open_project(agents=("a", "b"), deployments=("c", "d"), page_size=1)
    assert [each["name"] for each in listed.paged("/agents") + listed.linked("/deployments")] == ["a", "b", "d", "c"]
    for path in ("/agents/bot", "/agents/a/versions/2", "/deployments/judge"):
        assert listed("GET", path).status_code == 404
