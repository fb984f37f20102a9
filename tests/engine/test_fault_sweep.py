import random

import httpx
import pytest

from tests.engine.sweep import FAULTS, SCENARIOS, Wire, is_write, trial
from tests.support.unknowns import SWITCHES, stamps_missing_from_every_read


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_sample_of_the_sweep(tmp_path, scenario):
    requests, rng = trial(tmp_path, scenario, None, Wire()).requests, random.Random(scenario)
    writes = list(filter(is_write, requests))
    for fault in FAULTS:
        request = rng.choice(writes if fault in ("answer_lost", "killed") else requests)
        assert trial(tmp_path / fault, scenario, None, Wire(request, fault)).struck


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_unknown_gives_the_same_outcome(tmp_path, switch):
    rng = random.Random(switch)
    scenario = "adoption" if switch == "evaluator_metadata_merged" else "edits_and_pruning"
    route = rng.choice(["PATCH /api/projects/test/evaluators/tone/versions/1"] if scenario == "adoption" else WRITES)
    assert trial(tmp_path, scenario, switch, Wire((route, 1), rng.choice(["answer_lost", "killed"]))).struck


WRITES = [
    "PATCH /api/projects/test/datasets/golden/versions/2.0",
    "POST /api/projects/test/evaluators/tone/versions",
    "POST /api/projects/test/openai/v1/evals",
]


@pytest.mark.parametrize("loses_answers", [False, True])
def test_stamps_missing_from_every_read_are_a_clear_error_and_no_duplicate(shop, service, portal, loses_answers):
    def lose(request, forward):
        response = forward(request)
        if loses_answers and request.method == "POST" and request.url.path.endswith(("/evals", "/versions")):
            raise httpx.ReadTimeout("The answer was lost.")
        return response

    service.middleware += [lose, stamps_missing_from_every_read]
    shop.config["evals"].append({"name": "alone", "evaluators": shop.gate["evaluators"][1:]})
    for _ in range(2):
        outcomes = [change["outcome"] for change in shop.save().apply(code=1)["changes"]]
        assert {outcome["code"] for outcome in outcomes if outcome["status"] != "skipped"} == {"stamps_not_returned"}
    assert [len(portal.versions("dataset", "golden")), len(portal.versions("evaluator", "tone"))] == [1, 1]
    assert len(portal.evals()) == 1
