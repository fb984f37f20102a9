"""Moving from azd or the portal: adopting what is there, and importing it."""

import pytest

from tests.support.folder import Folder, change_at
from tests.support.shop import CONFIG, ROWS, RUBRIC, with_runs

MAPPING = {
    "query": "{{item.query}}",
    "response": "{{sample.output_items}}",
    "tool_definitions": "{{item.tool_definitions}}",
}
TONE = {
    "name": "tone",
    "evaluator_name": "tone",
    "initialization_parameters": {"model": "judge"},
    "data_mapping": MAPPING,
}
COHERENCE = TONE | {
    "name": "coherence",
    "evaluator_name": "builtin.coherence",
    "initialization_parameters": {"deployment_name": "judge", "evaluation_level": "turn"},
}


@pytest.fixture
def used(service, portal):
    """A project that azd filled, twice over. Returns the id of the `gate` that has the runs."""
    for version in ("1.0", "2.0"):
        dataset = portal.publish_rows("golden", version, ROWS)
    portal.publish_rows("eval-data-2026-03-01", "1", ROWS)
    portal.publish_evaluator("tone", RUBRIC)
    metadata = {"azd_eval": "gate", "azd_agent": "clerk", "azd_description": "Costs ${PRICE}."}
    _, with_history, _ = (portal.azd_eval("gate", TONE, COHERENCE, metadata=metadata)["id"] for _ in range(3))
    source = {"source": {"type": "file_id", "id": dataset["id"]}, "target": {"type": "azure_ai_agent", "name": "clerk"}}
    with_runs(service, {with_history: [{"id": "run", "created_at": 1, "data_source": source}]})
    return with_history


@pytest.fixture
def empty(tmp_path, service):
    return Folder(tmp_path / "empty").on(service)


def publishes(service):
    return [item for item in service.writes if item.url.path.endswith(("/versions", "/evals", "startPendingUpload"))]


def test_azds_objects_are_adopted_with_their_runs(shop, service, portal, used):
    shop.config["evals"] = [shop.gate]
    assert shop.save().pending() == dict.fromkeys(["dataset.golden", "evaluator.tone", "eval.gate"], "adopt")
    assert change_at(shop.apply(), "eval.gate")["after"]["id"] == used
    assert (publishes(service), shop.findings("--deep"), shop.notices("drift")) == (
        [],
        [],
        [("eval.gate", "duplicate")],
    )

    shop.rubric["pass_threshold"] = 0.9
    assert change_at(shop.save().apply(), "eval.gate")["pinned_runs"] == 1
    shop.rubric["pass_threshold"] = 0.7
    assert (
        change_at(shop.save().apply("--prune"), "eval.gate")["action"] == "new_version"
    )  # it floats, so is not reused
    assert len(portal.evals("gate")) == 5


def test_an_eval_whose_fields_differ_is_not_adopted(shop, used):
    shop.gate["evaluators"][1]["initializationParameters"]["threshold"] = 4
    gate = change_at(shop.save().json("plan"), "eval.gate")
    assert (gate["action"], "criteria differ" in gate["notes"][0]) == ("create", True)


def test_import_then_plan_publishes_nothing(empty, service, used):
    empty.run("import")
    assert service.writes == []
    assert sorted(path.name for path in empty.path.rglob("*.*")) == ["azure.eval.yaml", "golden.jsonl", "tone.json"]
    assert empty.pending() == dict.fromkeys(["dataset.golden", "evaluator.tone", "eval.gate"], "adopt")
    gate = change_at(empty.apply(), "eval.gate")
    assert (gate["after"]["id"], publishes(service), empty.pending()) == (used, [], {})
    for words in ("dataset: golden", "name: clerk", "$${PRICE}", "initializationParameters"):
        assert words in empty.read(CONFIG)
    assert "Nothing to import" in empty.run("import").out


def test_named_parts_extend_a_config_and_overwrite_nothing(empty, portal, used):
    portal.publish_rows("other", "1", ROWS)
    empty.write(CONFIG, "# Ours.\ndatasets:\n  - name: other\n    file: ./mine.jsonl\n")
    empty.write("evals/mine.jsonl", ROWS)
    assert "Did you mean `gate`?" in empty.run("import", "gatee", code=1).err
    empty.write("evals/evaluators/tone.json", "Work in progress")
    assert empty.json("import", "gate", code=1)["error"]["code"] == "file_exists"
    assert [item["address"] for item in empty.json("import", "gate", "--force")["imported"]] == [
        "dataset.golden",
        "evaluator.tone",
        "eval.gate",
    ]
    assert empty.read(CONFIG).startswith("# Ours.\ndatasets:\n  - name: other\n")
    assert "initializationParameters" in empty.read(CONFIG)
    assert set(empty.pending().values()) == {"adopt"}


@pytest.mark.parametrize(("owner", "status"), [("shop", "imported"), ("someone-else", "named")])
def test_importing_what_azeval_applied(applied, empty, owner, status):
    empty.write("azure.yaml", f"name: {owner}\n")
    imported = empty.json("import", "--dialect", "current")["imported"]
    assert [item["status"] for item in imported] == ["imported"] * 2 + [status] * 3
    assert empty.pending() == {}


def test_what_no_entry_can_describe_is_read_only(empty, portal):
    portal.publish_rows("notes", "1", b"Not rows at all")
    portal.publish_evaluator("a.b", RUBRIC)
    grader = {"type": "string_check", "name": "same", "input": "{{item.a}}", "reference": "b", "operation": "eq"}
    portal.azd_eval("../../no: name", grader)
    imported = {item["address"]: item["status"] for item in empty.json("import")["imported"]}
    assert imported == {"dataset.notes": "named", "evaluator.a.b": "skipped", "eval.../../no: name": "named"}
    assert empty.pending() == {}
