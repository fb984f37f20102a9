"""A project that other teams have filled: azeval's requests follow its own objects."""

from collections import Counter

import pytest

from tests.support.shop import CONFIG, ROWS, RUBRIC, judged

OTHERS = 220


@pytest.fixture
def crowded(applied, service, portal):
    criterion = {"name": "f1", "evaluator_name": "builtin.f1_score"}
    mapping = {"data_mapping": {"response": "{{item.a}}", "ground_truth": "{{item.b}}"}}
    for number in range(OTHERS):
        for prefix in "az":  # ours are in the middle, in whichever order the service lists them
            portal.call(
                "PUT",
                f"/datasets/{prefix}{number}/versions/3.0",
                {"type": "uri_file", "dataUri": "https://s.invalid/c/f"},
            )
        portal.publish_evaluator(f"z{number}", RUBRIC)
    for number in range(20):
        portal.azd_eval(f"theirs-{number}", criterion | mapping)
    service.requests.clear()
    return applied


def paths(service):
    found = [request.url.path.removeprefix("/api/projects/test") for request in service.requests]
    service.requests.clear()
    return found


def test_only_drift_and_prune_walk_the_lists_and_nothing_reads_other_teams_objects(crowded, service, portal):
    assert crowded.notices("plan") == [("dataset.*", "not_searched"), ("evaluator.*", "not_searched")]
    short_walk = paths(service).count("/datasets")
    assert crowded.pending() == crowded.pending("--target", "eval.gate") == {}
    portal.publish_rows("golden", "5.0", ROWS[:1])
    portal.call("DELETE", "/datasets/golden/versions/1.0")
    assert crowded.json("plan", code=1)["error"]["code"] == "conflict"
    crowded.apply("--overwrite-drift")

    crowded.config = {"datasets": [crowded.dataset], "evals": [crowded.words]}
    assert ("evaluator.tone", "undeclared") in crowded.save().notices("drift")
    paths(service)
    assert set(crowded.pending("--prune")) == {"eval.gate", "eval.live", "evaluator.tone"}
    asked = paths(service)
    assert asked.count("/datasets") > 2 * short_walk
    assert asked.count("/openai/v1/evals") == 1
    assert len([path for path in asked if path not in ("/datasets", "/evaluators")]) < 12


def test_a_run_starts_in_as_few_requests_however_small_the_pages(crowded, service, stage):
    service.configure(page_size=2)
    crowded.run("run", "start", "--eval", "gate")
    assert len([path for path in paths(service) if path != "/openai/v1/evals"]) <= 25


def test_reading_ahead_for_a_large_config_changes_no_answer_and_repeats_no_list(applied, service):
    paths(service)
    applied.run("plan")
    small = Counter(paths(service))
    applied.write(CONFIG, "# padding\n" * 2000 + applied.read(CONFIG))
    applied.run("plan", "--detailed-exitcode")
    assert Counter(paths(service)) - small == {"/agents": 1, "/deployments": 1}
    applied.endpoint = None
    applied.edit(CONFIG, '"golden.jsonl"', '"gone.jsonl"')
    assert applied.json("plan", code=1)["error"]["code"] == "invalid_config"


@pytest.mark.parametrize("has_dataset", [True, False])
def test_a_prune_reads_no_bare_evaluator_once_the_lists_are_known_to_carry_stamps(shop, service, portal, has_dataset):
    live = shop.live | {"evaluators": [judged("builtin.coherence")]}
    shop.config = {"datasets": [shop.dataset] if has_dataset else [], "evals": [live]}
    shop.save().apply()
    for number in range(60):
        portal.publish_evaluator(f"portal-{number}", RUBRIC)
    paths(service)
    assert shop.pending("--prune") == {}
    assert [path for path in paths(service) if "portal-" in path] == []


def test_deepdiff_is_imported_only_to_explain_a_change(example, monkeypatch):
    def imports_it():
        return "deepdiff" in example.spawn("plan").communicate()[1]

    example.apply()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    assert not imports_it()
    example.edit("evals/evaluators/support-quality.json", '"description": "', '"description": "Edited. ')
    assert imports_it()
