"""The local project and the client, each against responses in the shapes that were recorded from Foundry."""

import copy
import json
from operator import itemgetter
from pathlib import Path

import httpx
import pytest

from azeval.providers.connect import Wiring, connect
from azeval.providers.endpoint import parse_endpoint
from azeval.providers.local import catalog
from azeval.providers.local.options import Options
from azeval.reconciler.runs.results.classify import Classifier
from azeval.schemas.local import LocalSettings
from azeval.schemas.results import Pins
from tests.providers.local.api import EVALS, F1, Api, criterion, eval_body, ok
from tests.providers.local.shapes import CODE, PROMPT, SHAPES
from tests.providers.local.test_jobs import DATA, data_job
from tests.providers.local.test_rules import continuous
from tests.support.scripted import ScriptedAgent, ScriptedModel

# Keys that the recordings lack, and that Microsoft's SDK, its documentation or a later capture has.
DOCUMENTED = {
    "description",
    "tags",
    "supported_evaluation_levels",
    "modified_at",
    "created_at",
    "display_name",
    "evaluation_level",
    "properties",
    "duration",
    "latency",
    "name",
    "report_url",
    "per_testing_criteria_results",
}


def recorded(name):
    return copy.deepcopy(SHAPES[name])


def kind(value):
    return "number" if type(value) in (int, float) else type(value).__name__


def differences(real, local, path=""):
    """Where `local` lacks one of the recording's keys, or has another type. A null must be a null too."""
    if kind(real) != kind(local):
        return [f"{path} is {kind(local)}, and was recorded as {kind(real)}"]
    if isinstance(real, list):
        if real and not local:
            return [f"{path} is empty"]
        nearest = [min((differences(entry, own, f"{path}[]") for own in local), key=len) for entry in real]
        return [each for found in nearest for each in found]
    if not isinstance(real, dict):
        return []
    if path.endswith(".metrics"):
        return differences(list(real.values()), list(local.values()), path)
    absent = [f"{path}.{key} is absent" for key in real if key not in local]
    return absent + [
        each for key in real if key in local for each in differences(real[key], local[key], f"{path}.{key}")
    ]


@pytest.fixture(scope="module")
def responses(tmp_path_factory):
    """What the local project returns for requests like the recorded ones, by recording."""
    folder = tmp_path_factory.mktemp("recordings")
    (folder / "chats.jsonl").write_text('{"query": "Hi", "response": "Hello"}')
    with ScriptedModel() as model, ScriptedAgent(instructions="Be helpful.") as agent:
        settings = LocalSettings(model={"endpoint": model.url}, agent=agent.url, conversations="chats.jsonl")
        api = Api.embedded(
            folder / "project", Options(settings=settings, settings_folder=folder, deployments=("judge",))
        )
        found = {
            "agent_version": api.get("/agents/bot/versions/1"),
            "deployments_list": api.get("/deployments"),
            "dataset_pending_upload": api.post("/datasets/golden/versions/1.0/startPendingUpload", {}),
            "dataset_create": api.upload(),
            "dataset_credentials": api.post("/datasets/golden/versions/1.0/credentials"),
            "evaluators_list_builtin": api.get("/evaluators", type="builtin", limit=100),
            "data_generation_job_create": api.post(DATA, data_job(name="made", output_configuration={"name": "made"})),
            **_evaluator_responses(api),
            **_run_responses(api),
        }
        api.finished(f"{DATA}/{found['data_generation_job_create']['id']}")
        return found | {"datasets_list": api.get("/datasets")}


def _evaluator_responses(api):
    sent = {"definition": PROMPT, "display_name": "Mine", "categories": ["quality"]}
    api.publish("code", CODE, categories=["quality"])
    created = api.post("/evaluators/prompt/versions", sent)
    return {"evaluator_create_without_schemas": created, "evaluators_list_custom": api.get("/evaluators")}


def _run_responses(api):
    sent = recorded("eval_create")
    config = sent["data_source_config"]
    criteria = [{key: value for key, value in each.items() if key != "id"} for each in sent["testing_criteria"]]
    config = {"type": "custom", "item_schema": config["schema"]["item"], "include_sample_schema": True}
    found = {"eval_create": api.post(EVALS, eval_body(*criteria, data_source_config=config))}

    source = recorded("run_create_inline")["data_source"]
    del source["target"]["tool_descriptions"]
    said = criterion("builtin.regex_match", {"patterns": ["never"]}, response="sample.output_text")
    runs = f"{api.new_eval(said)}/runs"
    found["run_create_inline"] = api.post(runs, {"name": "run", "data_source": source})
    run = f"{runs}/{found['run_create_inline']['id']}"
    found |= {"run_get_inline": api.finished(run), "output_item_agent": api.get(f"{run}/output_items/1")}

    code = criterion("code", {"deployment_name": "judge", "pass_threshold": 0.5})
    found["output_item_code_evaluator"] = api.run([code], [{"response": "Yes."}])[1][0]
    overlap = criterion("builtin.f1_score", name="overlap", response="item.response", ground_truth="item.ground_truth")
    found["output_item_rouge_and_error"] = api.run([F1, overlap], [{"response": "Yes.", "ground_truth": "No."}])[1][0]

    config = {"type": "azure_ai_source", "scenario": "responses"}
    watched = api.post(EVALS, eval_body(said | {"data_mapping": {}}, data_source_config=config))["id"]
    ok(api("PUT", "/evaluationrules/each", continuous(watched)))
    api.finished(f"{EVALS}/{watched}/runs/{api.paged(f'{EVALS}/{watched}/runs')[0]['id']}")
    return found | {"runs_list": api.get(f"{EVALS}/{watched}/runs")}


def _expected(name):
    body = recorded(name)
    if name == "data_generation_job_create":  # Recorded before the request moved out of `inputs`.
        body |= body.pop("inputs")
        body["generation_configuration"] = body.pop("options")
    return body


@pytest.mark.parametrize("name", SHAPES)
def test_the_local_project_has_each_recorded_key_and_type(responses, name):
    real, local = _expected(name), responses[name]
    assert differences(real, local) == []
    for page in ("value", "data"):
        if page in real:
            real, local = real[page][0], local[page][0]
    assert local.keys() - real.keys() <= DOCUMENTED


def test_what_the_service_fills_in_is_what_was_recorded(responses):
    real = recorded("evaluator_create_without_schemas")
    assert responses["evaluator_create_without_schemas"]["definition"] == real["definition"]
    assert responses["run_get_inline"]["metadata"] == recorded("run_get_inline")["metadata"]
    inline = responses["run_get_inline"]["data_source"]["source"]["id"]
    assert "/data/eval-data-" in inline
    assert inline in [each["id"] for each in responses["datasets_list"]["value"]]
    assert "sr=c" in responses["dataset_credentials"]["blobReference"]["credential"]["sasUri"]


@pytest.mark.parametrize(
    ("name", "subtype", "settings", "inputs", "metric"),
    [
        ("coherence", "code", ["deployment_name"], [], ("ordinal", 1, 5, "increase")),
        ("f1_score", "code", [], ["ground_truth", "response"], ("continuous", 0, 1, "increase")),
        ("violence", "service", [], ["query", "response"], ("ordinal", 0, 7, "decrease")),
    ],
)
def test_each_sort_of_built_in_has_its_published_contract(name, subtype, settings, inputs, metric):
    """As in Azure/azureml-assets, in July 2026."""
    definition = catalog.find(f"builtin.{name}")["definition"]
    required = [sorted(definition[key]["required"]) for key in ("init_parameters", "data_schema")]
    assert (definition["type"], required) == (subtype, [settings, inputs])
    assert itemgetter("type", "min_value", "max_value", "desirable_direction")(definition["metrics"][name]) == metric


def client_given(respond):
    """The client, with every request going to `respond`."""
    wiring = Wiring(transport=httpx.MockTransport(respond))
    return connect(
        parse_endpoint("http://127.0.0.1:9/api/projects/test", "a test", Path()), {}, LocalSettings(), wiring
    )


READS = {
    "agent_version": (lambda project: project.agent("baker").latest_version, "1"),
    "deployments_list": (lambda project: [each.model_name for each in project.deployments()], ["gpt-4.1"]),
    "dataset_create": (lambda project: project.datasets.get("golden", "1.0").version, "1.0"),
    "datasets_list": (lambda project: project.datasets.latest()[0].type, "uri_folder"),
    "evaluator_create_without_schemas": (lambda project: project.evaluators.get("a", "12").created_at.year, 2026),
    "evaluators_list_builtin": (
        lambda project: [each.version for each in project.evaluators.latest("builtin")],
        ["4", "2"],
    ),
    "evaluators_list_custom": (lambda project: [each.version for each in project.evaluators.latest()], ["12", "3"]),
    "eval_create": (lambda project: [each.pin for each in project.evals.get("e").testing_criteria], [None] * 2),
    "run_create_inline": (lambda project: project.runs.get("e", "r").finished, False),
    "run_get_inline": (lambda project: project.runs.get("e", "r").result_counts["passed"], 1),
    "runs_list": (lambda project: [run.metadata["trigger_type"] for run in project.runs.of("e")], ["continuous"]),
    "data_generation_job_create": (lambda project: project.jobs.get("dataset", "j").name, "bread-questions"),
}


@pytest.mark.parametrize("name", READS)
def test_the_client_reads_the_recording(name):
    body = recorded(name)
    body = {"name": "baker", "versions": {"latest": body}} if name == "agent_version" else body
    read, expected = READS[name]
    assert read(client_given(lambda _: httpx.Response(200, json=body))) == expected


def test_the_client_finds_the_blob_behind_the_recorded_signatures(tmp_path):
    sent = []

    def respond(request):
        if request.url.host != "127.0.0.1":
            sent.append((request.method, request.url.path, request.url.params["sp"]))
            return httpx.Response(
                201 if request.method == "PUT" else 200,
                content=b"",
                headers={"ETag": "1", "x-ms-blob-type": "BlockBlob"},
            )
        routes = {
            "startPendingUpload": "dataset_pending_upload",
            "credentials": "dataset_credentials",
            "1.0": "dataset_create",
        }
        name = routes.get(request.url.path.rpartition("/")[2])
        text = json.dumps(SHAPES.get(name)).replace("https://ovens.blob.core.windows.net", "http://localhost")
        return httpx.Response(200 if name else 404, text=text)

    datasets = client_given(respond).datasets
    assert datasets.upload("golden", "2.0", "rows.jsonl", [b"{}\n"]) == "http://localhost/tray/rows.jsonl"
    datasets.blob_headers(datasets.get("golden", "1.0"))
    assert sent == [("PUT", "/tray/rows.jsonl", "rcwl"), ("HEAD", "/tray/rows.jsonl", "rl")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("output_item_agent", {"harm": ("passed", 0), "clear": ("passed", 5)}),
        ("output_item_code_evaluator", {"prices": ("failed", 0.25)}),
        ("output_item_rouge_and_error", {"alike": ("errored", None), "overlap": ("failed", 0.3)}),
    ],
)
def test_the_client_gives_each_recorded_result_its_verdict(name, expected):
    project = client_given(lambda _: httpx.Response(200, json=recorded(name)))
    row = Classifier(Pins(eval="e", eval_id="e", level="turn", source="dataset")).row(project.runs.item("e", "r", "1"))
    assert {label: (each.outcome, each.score) for label, each in row.verdicts.items()} == expected
