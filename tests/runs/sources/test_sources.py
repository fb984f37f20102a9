"""What `run start` sends for each kind of source, and what it refuses to pay for."""

from datetime import UTC, datetime

import httpx
import pytest

from tests.support.shop import ROWS, judged

AGENT = {"type": "agent", "name": "clerk"}
INLINE = {"type": "file_content", "content": [{"item": row} for row in ROWS[:2]]}
TRACES = {"type": "traces", "agentName": "clerk", "agentVersion": "4", "maxTraces": 50, "lookbackHours": 2}
EVALS = {
    "agent": {"dataset": "golden", "target": AGENT},
    "model": {"dataset": "golden", "target": {"type": "model", "name": "mini"}},
    "stored": {"dataset": "chats", "evaluationLevel": "conversation"},
    "local": {"source": {"type": "local", "file": "golden.jsonl"}, "target": AGENT},
    "traces": {"source": TRACES | {"endTime": "2026-09-21T14:13:20Z"}},
    "responses": {"source": {"type": "responses", "responseIds": ["resp_1", "resp_2", "resp_3"], "maxTurns": 4}},
    "simulation": {
        "dataset": "seeds",
        "target": AGENT,
        "evaluationLevel": "conversation",
        "simulation": {"model": "link/user", "numConversations": 2, "maxTurns": 6},
    },
}


@pytest.fixture
def every(shop):
    shop.write("evals/chats.jsonl", [{"messages": [{"role": "user", "content": "Hi"}]}])
    shop.write("evals/seeds.jsonl", [{"test_case_description": f"Wants refund {n}."} for n in range(3)])
    shop.config["datasets"] += [{"name": name, "file": f"{name}.jsonl"} for name in ("chats", "seeds")]
    shop.config["evals"] = [{"name": name, "evaluators": [judged("tone")], **keys} for name, keys in EVALS.items()]
    shop.save().apply()
    return shop


def sent(stage):
    return {post["metadata"]["azd_eval"]: post for post in stage.posts[-len(EVALS) :]}


def test_each_request_matches_the_sdks_models(every, stage, portal):
    from azure.ai.projects.models import AzureAIResponsesEvalRunDataSource
    from azure.ai.projects.models import _models as sdk

    def file(name):
        return sdk.EvalJsonlFileIdSource(id=portal.versions("dataset", name)[0]["id"])

    def inline(rows):
        return sdk.EvalJsonlFileContentSource(content=[sdk.EvalJsonlFileContentSourceContent(item=row) for row in rows])

    def completions(source, target):
        question = sdk.EasyInputMessage(type="message", role="user", content=[])
        template = sdk.CreateEvalCompletionsRunDataSourceInputMessagesTemplate(template=[question])
        body = sdk.TargetCompletionEvalRunDataSource(source=source, target=target, input_messages=template).as_dict()
        # The SDK allows text here, but its constructors take it for a list of parts and garble it.
        body["input_messages"]["template"][0]["content"] = "{{item.query}}"
        return body

    agent = sdk.AzureAIAgentTarget(name="clerk", version="1")
    start, end = (datetime(2026, 9, 21, hour, 13, 20, tzinfo=UTC) for hour in (12, 14))
    expected = {
        "agent": completions(file("golden"), agent),
        "model": completions(file("golden"), sdk.AzureAIModelTarget(model="mini")),
        "stored": sdk.CreateEvalJsonlRunDataSource(source=file("chats")),
        "local": completions(inline(ROWS), agent),
        "traces": sdk.TraceSourceEvalRunDataSource(
            trace_source=sdk.AgentFilterTraceSource(
                agent_name="clerk", agent_version="4", start_time=start, end_time=end, max_traces=50
            )
        ),
        "responses": AzureAIResponsesEvalRunDataSource(  # the SDK has only a TypedDict for this one
            type="azure_ai_responses",
            item_generation_params=sdk.ResponseRetrievalItemGenerationParams(
                max_num_turns=4,
                data_mapping={"response_id": "{{item.response_id}}"},
                source=inline({"response_id": f"resp_{n}"} for n in (1, 2, 3)),
            ).as_dict(),
        ),
        "simulation": sdk.UserConversationSimulationEvalRunDataSource(
            source=file("seeds"),
            target=agent,
            model_configuration=sdk.EvaluationModelConfiguration(model="link/user"),
            default_simulation_configuration=sdk.UserConversationSimulationDefaultConfiguration(
                max_num_turns=6, conversation_repetitions=2
            ),
        ),
    }
    started = every.json("run", "start", "--all", "--no-wait")
    assert {name: post["data_source"] for name, post in sent(stage).items()} == {
        name: model if isinstance(model, dict) else model.as_dict() for name, model in expected.items()
    }
    for name, post in sent(stage).items():
        assert post.keys() == {"name", "data_source", "metadata", "evaluation_level"}
        assert post["evaluation_level"] == EVALS[name].get("evaluationLevel", "turn")
    assert [each["pins"]["rows"] for each in started["items"]] == [3, 3, 1, 3, None, 3, 6]


def test_max_samples_caps_every_source(every, stage):
    every.run("run", "start", "--all", "--no-wait", "--max-samples", 2)
    sources = {name: post["data_source"] for name, post in sent(stage).items()}
    assert sources["agent"]["source"] == sources["local"]["source"] == INLINE
    assert sources["stored"]["source"]["type"] == "file_id"  # it has only one row
    assert sources["traces"]["trace_source"]["max_traces"] == 2
    assert len(sources["responses"]["item_generation_params"]["source"]["content"]) == 2
    assert len(sources["simulation"]["source"]["content"]) == 2
    pins = every.json("run", "show", "--eval", "agent")["pins"]
    assert (pins["dataset"], pins["dataset_version"], pins["rows"], pins["sampled_from"]) == ("golden", "1.0", 2, 3)


def test_zero_lifts_the_declared_cap(shop, stage):
    shop.gate["maxSamples"] = 2
    shop.save().apply()
    for flags in ([], ["--max-samples", 0]):
        shop.run("run", "start", "--eval", "gate", *flags)
    assert [post["data_source"]["source"]["type"] for post in stage.posts] == ["file_content", "file_id"]


def test_no_wait_prints_azds_handoff(applied, stage):
    started = applied.json("run", "start", "--eval", "gate", "--no-wait", "--name", "ci-41")
    assert started.keys() >= {"run_id", "eval_id", "eval_name", "dataset", "dataset_version", "status", "created_at"}
    assert (started["run_id"], started["status"], stage.posts[0]["name"]) == ("evalrun_1", "queued", "ci-41")


def test_the_agent_version_comes_from_the_flag_then_the_settings(applied, stage):
    applied.write("evals/azeval.yaml", "evals:\n  gate:\n    agent_version: 7\n")
    for flags in ([], ["--agent-version", 9], ["--agent-version", "latest"]):
        applied.run("run", "start", "--eval", "gate", *flags)
    assert [post["data_source"]["target"]["version"] for post in stage.posts] == ["7", "9", "1"]


@pytest.mark.parametrize(
    ("options", "flags", "said"),
    [
        ({"agents": ["other"]}, [], "no agent `clerk`"),
        ({"agents": ["clerk"]}, ["--agent-version", 9], "no version 9"),
        ({"deployments": ["other"]}, [], "no model deployment `judge`"),
        ({}, ["--dataset", "goldn"], "Did you mean `golden`?"),
        ({}, ["--label", "note=" + "x" * 600], "the service keeps 512"),
        ({}, ["--label", "main"], "not KEY=VALUE"),
        ({}, ["--timeout", "soon"], "not a time"),
    ],
)
def test_what_would_waste_a_run_is_refused(applied, service, stage, options, flags, said):
    service.configure(**options)
    assert said in applied.run("run", "start", "--eval", "gate", *flags, code=1).err
    assert not stage.posts


def test_one_refusal_stops_all_from_starting(applied, service, stage):
    applied.words["evaluators"][0]["name"] = "overlap"
    assert "never applied" in applied.save().run("run", "start", "--all", code=1).err
    assert not stage.posts


def test_a_check_that_is_forbidden_only_warns(applied, service, stage):
    service.middleware.append(
        lambda sent, forward: httpx.Response(403) if "/agents/" in sent.url.path else forward(sent)
    )
    assert "could not be checked" in applied.run("run", "start", "--eval", "gate").err


def test_another_dataset_must_have_the_columns(shop, stage, portal):
    portal.publish_rows("theirs", "1", [{"query": "Hi", "truth": "Hello"}])
    portal.publish_rows("good", "4", [{"query": "Hi", "ground_truth": "Hello"}])
    shop.config["datasets"] += [{"name": "theirs"}, {"name": "good"}]
    shop.save().apply()
    assert (
        "No row has a `ground_truth`" in shop.run("run", "start", "--eval", "words", "--dataset", "theirs", code=1).err
    )
    pins = shop.json("run", "start", "--eval", "words", "--dataset", "good", "--no-wait")["pins"]
    assert (pins["dataset"], pins["dataset_version"], pins["rows"], len(stage.posts)) == ("good", "4", 1, 1)
    assert "takes no dataset" in shop.run("run", "start", "--eval", "live", "--dataset", "good", code=1).err


def test_a_bare_id_repeats_the_last_data_source(applied, stage, portal):
    eval_id = portal.evals("gate")[0]["id"]
    assert "no earlier run" in applied.run("run", "start", "--eval", eval_id, code=1).err
    first = applied.json("run", "start", "--eval", "gate", "--label", "a=b")
    again = applied.json("run", "start", "--eval", eval_id)
    assert again["data_source"] == first["data_source"]
    assert again["pins"] == first["pins"] | {"labels": {}}
    applied.run("run", "start", "--eval", eval_id, "--max-samples", 2, "--agent-version", 5)
    assert (stage.posts[2]["data_source"]["source"], stage.posts[2]["data_source"]["target"]["version"]) == (
        INLINE,
        "5",
    )


def test_which_eval_must_be_clear(applied, stage):
    assert "`gate`, `live` or `words`" in applied.run("run", "start", code=1).err
    assert "Did you mean `gate`?" in applied.run("run", "start", "--eval", "gat", code=1).err
    del applied.config["evals"]
    assert "No eval is declared" in applied.save().run("run", "start", code=1).err


def test_all_shows_evals_side_by_side_and_gates_those_with_the_evaluator(applied, stage):
    shown = applied.run("run", "start", "--all", "--fail-on", "f1_score.pass-rate=0.5", code=2)
    overview = [line.split() for line in shown.out.splitlines()[-3:]]
    assert [(line[0], line[-1]) for line in overview] == [("gate", "-"), ("live", "-"), ("words", "BREACHED")]
    applied.run("run", "start", "--all", "--fail-on", "nobody.mean=1", code=1)
    assert sum(not post["name"].endswith("-retry") for post in stage.posts) == 3
