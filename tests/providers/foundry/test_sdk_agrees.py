"""Microsoft's SDK reads back what azeval applied, and sends the same bodies for the same operations."""

import json
import re

import httpx
import pytest

from azeval.providers.connect import Wiring
from tests.support.shop import ROWS, RUBRIC, Shop

pytestmark = pytest.mark.filterwarnings("ignore:The Evals API is deprecated")


class Recording(httpx.HTTPTransport):
    def __init__(self):
        super().__init__()
        self.sent = {}

    def handle_request(self, request):
        self.note(request.method, str(request.url), request.headers, request.read())
        return super().handle_request(request)

    def note(self, method, url, headers, body):
        if method in ("POST", "PATCH") and body:
            self.sent[method, re.sub(".*/api/projects/[^/]*", "", url)] = headers["Content-Type"], json.loads(body)


@pytest.fixture
def sdk(served):
    from azure.ai.projects import AIProjectClient
    from azure.core.pipeline.policies import HeadersPolicy

    def record(sending):
        request = sending.http_request
        recording.note(request.method, request.url, request.headers, request.body)

    recording, policy = Recording(), HeadersPolicy({"Authorization": "Bearer x"})
    with AIProjectClient(served, Placeholder(), authentication_policy=policy, raw_request_hook=record) as client:
        client.sent = recording.sent
        yield client


class Placeholder:
    def get_token(self, *scopes, **options):
        from azure.core.credentials import AccessToken

        return AccessToken("placeholder", 2**33)


def test_it_reads_back_our_objects_and_its_own_are_drift(sdk, served, tmp_path):
    from azure.storage.blob import BlobClient

    shop = Shop(tmp_path / "shop")
    shop.endpoint = served
    shop.apply()
    assert sdk.datasets.get("golden", "1.0").tags["team"] == "front"
    sas = sdk.datasets.get_credentials("golden", "1.0").blob_reference.credential.sas_uri.partition("?")[2]
    address = f"{sdk.datasets.get('golden', '1.0').data_uri}?{sas}"
    assert list(map(json.loads, BlobClient.from_blob_url(address).download_blob().readall().splitlines())) == ROWS
    tone = sdk.evaluators.get_version("tone", "1")
    assert (tone.display_name, tone.definition.pass_threshold, tone.definition.dimensions[1].weight) == ("Tone", 0.7, 3)
    evals = {item.name: item for item in sdk.get_openai_client().evals.list()}
    assert [item.evaluator_version for item in evals["gate"].testing_criteria] == ["1", "30"]

    sdk.datasets.upload_file(name="golden", version="2.0", file_path=str(shop.write("other.jsonl", ROWS[:1])))
    sdk.evaluators.create_version("tone", {"definition": RUBRIC | {"pass_threshold": 0.1}, "categories": ["quality"]})
    sdk.get_openai_client().evals.delete(evals["words"].id)
    assert shop.findings() == [
        ("dataset.golden", "foreign_version"),
        ("eval.words", "missing"),
        ("evaluator.tone", "foreign_version"),
    ]


def test_our_bodies_are_the_sdks(sdk, served, tmp_path):
    from azure.ai.projects import models
    from openai.types.eval_create_params import DataSourceConfigCustom

    shop, ours = Shop(tmp_path / "shop"), Recording()
    shop.endpoint, shop.wiring, shop.config["evals"] = served, Wiring(transport=ours), [shop.gate]
    shop.save().apply()
    dataset, tone = sdk.datasets.get("golden", "1.0"), sdk.evaluators.get_version("tone", "1")

    sdk.datasets.delete("golden", "1.0")
    sdk.datasets.pending_upload("golden", "1.0", models.PendingUploadRequest(pending_upload_type="BlobReference"))
    sdk.datasets.create_or_update(
        "golden", "1.0", models.FileDatasetVersion(data_uri=dataset.data_uri, tags=dataset.tags)
    )
    dimensions = [models.Dimension(**dimension) for dimension in RUBRIC["dimensions"]]
    definition = models.RubricBasedEvaluatorDefinition(dimensions=dimensions, pass_threshold=0.7)
    version = models.EvaluatorVersion(
        evaluator_type="custom",
        categories=["quality"],
        display_name="Tone",
        metadata=ours.sent["POST", "/evaluators/tone/versions?api-version=v1"][1]["metadata"],
        definition=definition,
    )
    sdk.evaluators.create_version("tone", version)
    sdk.evaluators.update_version("tone", "1", models.EvaluatorVersion(metadata=tone.metadata))

    _, body = ours.sent.pop(("POST", "/openai/v1/evals"))
    assert ours.sent == sdk.sent

    assert body.keys() == {"name", "metadata", "data_source_config", "testing_criteria"}
    assert body["data_source_config"].keys() == DataSourceConfigCustom.__annotations__.keys()
    for criterion in body["testing_criteria"]:
        assert criterion.keys() == models.TestingCriterionAzureAIEvaluator.__annotations__.keys()
    assert json.loads(sdk.get_openai_client().evals.with_raw_response.create(**body).http_request.content) == body
