"""The scores themselves."""

import json
import random
import textwrap

import pytest

from azeval.providers.local import catalog
from azeval.providers.local.background import WorkerConfig
from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading.cases import Case, Criterion
from azeval.providers.local.grading.library import CLASSES, library_grader
from azeval.providers.local.inference import Inference
from tests.providers.local.api import F1, RUBRIC, criterion, fix
from tests.support.scripted import Raw, ScriptedAgent, cut_off, message, obliging, tool_call

AGENT = {"type": "azure_ai_agent", "name": "bot", "version": "3"}
JUDGE = {"model": "judge", "deployment_name": "judge"}
TOOL = {"type": "function", "name": "hours", "description": "Opening hours.", "parameters": {"type": "object"}}
CONVERSATION = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": "Thanks"},
    {"role": "assistant", "content": "Bye!"},
]


def column(items, field, index=0):
    return [item["results"][index][field] for item in items]


def error_of(item, index=0):
    result = item["results"][index]
    status = "error" if result["sample"]["error"]["code"] == "ProviderGradingError" else "errored"
    assert (result["status"], result["score"], result["passed"]) == (status, None, None)
    return result["sample"]["error"]["message"]


def test_f1_equals_that_of_azure_ai_evaluation(api):
    from azure.ai.evaluation import F1ScoreEvaluator

    words = [
        "The",
        "a",
        "an",
        "cat",
        "Cat,",
        "sat",
        "it's",
        "its",
        "the-end",
        "İ",
        "é",
        "日本。",
        "“the”",
        "3.5",
        "\n",
        ".",
    ]
    chance = random.Random(1)
    rows = [
        {key: " ".join(chance.choices(words, k=chance.randrange(9))) for key in ("response", "truth")}
        for _ in range(150)
    ]
    theirs = F1ScoreEvaluator()
    expected = [theirs(response=row["response"], ground_truth=row["truth"]) for row in rows]
    _, items = api.run([F1], rows)
    assert column(items, "score") == [each["f1_score"] for each in expected]
    assert column(items, "label") == [each["f1_score_result"] for each in expected]
    assert len(set(column(items, "score"))) > 10


def test_regular_expressions_and_string_checks(open_project):
    check = {"input": "{{item.response}}", "reference": "{{ item.truth }}"}
    criteria = [
        criterion(
            "builtin.regex_match",
            {"patterns": ["^(x+)+$", "is {{ground_truth}}"]},
            response="item.response",
            ground_truth="item.truth",
        ),
        criterion("builtin.string_check", check | {"operation": "ilike", "name": "n", "type": "string_check"}),
        *(
            {"type": "string_check", "name": operation, "operation": operation} | check
            for operation in ("like", "eq", "ne")
        ),
    ]
    responses = ["x" * 60 + "!", "It is C++", "c++", "C++"]
    _, items = open_project({"code_timeout_seconds": 0.5}).run(
        criteria, [{"response": each, "truth": "C++"} for each in responses]
    )
    assert "more than 0.5 s" in error_of(items[0])
    assert [[result["passed"] for result in item["results"]] for item in items[1:]] == [
        [True, True, True, False, True],
        [False, True, False, False, True],
        [False, True, True, True, False],
    ]


def test_code_runs_in_one_process_without_the_key_and_its_failures_are_errors(open_project, monkeypatch):
    scored = ["calls", "calls", "int('JUDGE_KEY' in os.environ)"]
    failures = {
        "1 / 0": "ZeroDivisionError: division by zero (line 3)",
        "'1'": "must return a number, not str",
        "True": "must return a number, not bool",
        "float('nan')": "not a score",
        "os._exit(3)": "status 3",
        "time.sleep(60)": "more than 0.5 s",
    }
    source = f"""
        import os, time
        RESULTS = {{{", ".join(f"{each!r}: lambda: {each}" for each in (*scored, *failures))}}}
        calls = 0
        def grade(sample, item):
            global calls
            calls += 1
            print("noise")
            return RESULTS[item["run"]]()
    """
    monkeypatch.setenv("JUDGE_KEY", "secret")
    api = open_project(
        {"code_timeout_seconds": 0.5, "model": {"endpoint": "http://localhost:1", "api_key_env": "JUDGE_KEY"}}
    )
    metrics = {"cost": {"desirable_direction": "decrease"}}
    api.publish("mine", {"type": "code", "code_text": textwrap.dedent(source), "metrics": metrics})
    mine = criterion("mine", {"pass_threshold": 1})
    _, items = api.run([mine], [{"run": each} for each in (*scored, *failures, "calls")])
    graded = [*items[:3], items[-1]]
    assert (column(graded, "score"), column(graded, "passed")) == ([1, 2, 0, 1], [True, False, True, True])
    assert items[0]["results"][0]["metric"] == "mine"
    for item, expected in zip(items[3:-1], failures.values(), strict=True):
        assert expected in error_of(item)


def test_a_rubric_is_a_weighted_mean_of_the_dimensions_that_apply(connected, model):
    def marks(**scores):
        return {
            "dimensions": [
                {"id": key, "score": score, "applicable": score is not None, "reason": "Why."}
                for key, score in scores.items()
            ]
        }

    replies = [
        marks(a=5, b=2),
        f"```json\n{json.dumps(marks(a=None, b='4'))}\n```",
        marks(a=None, b=None),
        marks(a=5),
        marks(a=5, b=9),
        "Looks fine to me.",
    ]
    model.script = lambda request: replies[json.loads(request.text)["inputs"]["response"]]
    dimensions = [{"id": "a", "description": "A.", "weight": 3}, {"id": "b", "description": "B.", "weight": 1}]
    connected.publish(definition={"type": "rubric", "dimensions": dimensions, "pass_threshold": 0.8})
    run, items = connected.run([criterion("tone", JUDGE, response="item.n")], [{"n": n} for n in range(len(replies))])
    assert column(items[:3], "score") == [13 / 16, 0.75, None]
    assert column(items[:3], "label") == ["pass", "fail", "not_applicable"]
    detail = items[0]["results"][0]["properties"]["dimension_scores"]
    assert detail[1] == {"id": "b", "score": 2, "applicable": True, "weight": 1, "reason": "Why."}
    for item, expected in zip(items[3:], ["left out", "outside", "JSON object"], strict=True):
        assert expected in error_of(item)
    assert run["result_counts"] == {"total": 6, "passed": 1, "failed": 1, "errored": 3, "skipped": 1}
    assert run["per_model_usage"][0]["total_tokens"] == 6 * 15


def test_prompt_evaluators_and_boolean_rubrics(connected, model):
    model.script = obliging(lambda request: 2 if "rude" in request.text else 4)
    prompt = {"type": "prompt", "prompt_text": "Rate: {{response}}"}
    connected.publish("scale", prompt | {"metrics": {"m": {"type": "ordinal", "min_value": 1, "max_value": 5}}})
    connected.publish("flag", prompt | {"metrics": {"m": {"type": "boolean", "desirable_direction": "decrease"}}})
    connected.publish("checklist", RUBRIC | {"scoring": {"mode": "boolean"}})
    criteria = [criterion(name, JUDGE, response="item.r") for name in ("scale", "flag", "checklist")]
    _, items = connected.run(criteria, [{"r": "kind {{item.r}}"}, {"r": "rude"}])
    assert [[(result["score"], result["passed"]) for result in item["results"]] for item in items] == [
        [(4, True), (1, False), (1, True)],
        [(2, False), (0, True), (0, False)],
    ]
    assert "Rate: kind {{item.r}}" in [request.text for request in model.requests]


def test_a_model_target_gets_the_key_which_is_never_stored(open_project, model, monkeypatch, folder):
    monkeypatch.setenv("JUDGE_KEY", "sk-very-secret")
    busy = [Raw(429, headers={"Retry-After": "0"})]
    model.script = lambda request: (
        Raw(401, "Bad key sk-very-secret") if request.text == "bad" else (busy or ["yes"]).pop()
    )
    api = open_project({"model": {"endpoint": model.url, "name": "llama3.2", "api_key_env": "JUDGE_KEY"}})
    graded = criterion("builtin.f1_score", response="sample.output_text", ground_truth="item.truth")
    target = {"type": "azure_ai_model", "model": "chat", "sampling_params": {"top_p": 0.5}}
    _, (good, bad) = api.run([graded], [{"query": "Hi", "truth": "yes"}, {"query": "bad", "truth": "yes"}], target)
    assert (good["datasource_item"]["sample.output_text"], good["results"][0]["score"]) == ("yes", 1)
    assert (
        error_of(bad)
        == bad["sample"]["error"]["message"]
        == f"The model at {model.url}/chat/completions returned 401: Bad key ***"
    )
    sent = model.requests[0]
    assert (sent.body["model"], sent.body["top_p"], sent.headers["authorization"]) == (
        "llama3.2",
        0.5,
        "Bearer sk-very-secret",
    )
    assert not any(b"sk-very-secret" in file.read_bytes() for file in folder.glob("project.db*"))


def test_an_agent_that_is_down_gives_a_completed_run_with_every_row_errored(connected, agent):
    agent.close()
    run, items = connected.run([F1], [{"query": "Hi", "response": "yes", "truth": "yes"}], AGENT)
    assert run["result_counts"]["errored"] == 1
    assert "Is it running?" in error_of(items[0])


def test_every_judged_built_in_grades_an_agents_answer(connected, model, agent):
    agent.tools = [TOOL]
    agent.script = lambda request: [
        *tool_call("hours", {"day": "Sunday"}, f"9 to 5. {request.text}"),
        message(f"Open. {request.text}"),
    ]
    judge = obliging(4)
    model.script = lambda request: (
        {"reason": "Unsure."} if "mumble" in request.instructions + request.text else judge(request)
    )
    sources = {
        "query": "item.query",
        "context": "item.query",
        "ground_truth": "item.query",
        "tool_calls": "sample.tool_calls",
        "tool_definitions": "sample.tool_definitions",
    }
    criteria = []
    for name in CLASSES:
        inputs = connected.get(f"/evaluators/{name}/versions/1")["definition"]["data_schema"]["properties"]
        mapping = {field: source for field, source in sources.items() if field in inputs}
        if "response" in inputs:
            mapping["response"] = "sample.output_items" if "anyOf" in inputs["response"] else "sample.output_text"
        criteria.append(criterion(name, JUDGE, **mapping))
    run, (item, unsure) = connected.run(criteria, [{"query": "Open Sunday?"}, {"query": "mumble"}], AGENT)
    verdicts = {
        result["name"]: result.get("sample", {}).get("error") or (result["score"], result["passed"])
        for result in item["results"]
    }
    yes_or_no = ("task_", "tool_call_success", "tool_input", "tool_output", "tool_selection")
    assert verdicts == {name: (1 if name.startswith(yes_or_no) else 4, True) for name in verdicts}
    for result in unsure["results"]:
        assert (result["status"], result["sample"]["usage"]["total_tokens"]) == ("errored", 15)
        assert result["sample"]["error"]["message"] == "The judge gave no usable score: null"
    assert item["datasource_item"]["agent_version"] == "3"
    assert item["datasource_item"]["sample.tool_calls"][0]["arguments"] == {"day": "Sunday"}
    assert any("[TOOL_CALL] hours" in request.text for request in model.requests)
    assert any("Open. Open Sunday?" in request.text and "[TOOL_CALL]" in request.text for request in model.requests)
    assert "judge" in [usage["model_name"] for usage in run["per_model_usage"]]


def test_conversations_are_judged_and_turn_only_evaluators_are_skipped(connected):
    connected.publish(supported_evaluation_levels=["conversation"])
    criteria = [criterion("tone", JUDGE, messages="item.messages"), F1]
    run, (item,) = connected.run(criteria, [{"messages": CONVERSATION}], evaluation_level="conversation")
    assert [(result["score"], result["label"]) for result in item["results"]] == [(1, "pass"), (None, "not_applicable")]
    assert run["result_counts"]["passed"] == 1


def test_a_built_in_judges_a_quality_at_every_turn_and_a_task_at_the_end(model):
    # In this process, since importing azure-ai-evaluation in another worker would take seconds.
    model.script = obliging(lambda request: 2 if "Bye!" in request.text else 5)
    inference = Inference(WorkerConfig("", "runs", "", 0, 1, None, model.url))

    def score(name, level):
        judged = Criterion(name, "azure_ai_evaluator", name, "library", catalog.find(name)["definition"], JUDGE, {})
        return library_grader(judged, inference, level)(Case({}, {}, {"messages": CONVERSATION})).score

    assert score("builtin.coherence", "conversation") == 3.5
    assert score("builtin.coherence", "turn") == 2
    assert score("builtin.task_completion", "conversation") == 0


def test_a_built_in_says_in_words_that_its_judge_gave_no_json(model):
    model.script = "Looks fine to me."
    inference, name = Inference(WorkerConfig("", "runs", "", 0, 1, None, model.url)), "builtin.fluency"
    judged = Criterion(name, "azure_ai_evaluator", name, "library", catalog.find(name)["definition"], JUDGE, {})
    with pytest.raises(WorkError, match=r"^The model's output is not a JSON object: Looks fine to me\.$"):
        library_grader(judged, inference, "turn")(Case({}, {}, {"response": "Hello"}))
    assert inference.usage()[0]["total_tokens"] == 15


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({}, {"max_tokens": 4096, "temperature": 0}),
        ({"name": "gpt-5-mini"}, {"max_completion_tokens": 32_768}),
        ({"max_tokens": 50, "response_format": "json_object"}, {"max_tokens": 50, "temperature": 0}),
    ],
)
def test_a_judge_gets_a_schema_and_a_limit_and_a_cut_output_is_called_cut(open_project, model, settings, sent):
    model.script = cut_off('{"dimensions": {"polite": {"reason": "It is, it is, it is')
    api = open_project({"model": {"endpoint": model.url} | settings})
    api.publish()
    _, (item,) = api.run([criterion("tone", JUDGE, response="item.r")], [{"r": "Hello"}])
    assert f"cut off at {max(sent.values()):,} tokens (local.model.max_tokens" in error_of(item)
    body = model.requests[0].body
    assert {key: body[key] for key in body.keys() - {"model", "messages", "response_format"}} == sent
    if "response_format" in settings:
        assert body["response_format"] == {"type": "json_object"}
    else:
        dimensions = body["response_format"]["json_schema"]["schema"]["properties"]["dimensions"]
        assert dimensions["properties"]["polite"]["properties"]["score"]["enum"] == [1, 2, 3, 4, 5]


def publish_code(api, name, result, head=""):
    envelope = {"type": "object", "required": ["item"], "properties": {"item": {"type": "object"}}}
    source = f"{head}\ndef grade(sample, item): return {result}"
    api.publish(name, {"type": "code", "code_text": source, "data_schema": envelope})


@pytest.mark.parametrize(
    ("place", "holds"),
    [
        ("item", "(sample, [*item], item['sample']['output_text']) == ({}, ['query', 'sample'], 'Echo: Hi')"),
        ("flat", "(sample, 'sample' in item, item['sample.output_text']) == ({}, False, 'Echo: Hi')"),
        ("argument", "([*item], sample['output_text']) == (['query'], 'Echo: Hi')"),
    ],
)
def test_code_gets_the_answer_in_one_of_three_places_and_a_column_as_mapped(open_project, agent, place, holds):
    api = open_project({"agent": agent.url}, answer_for_code=place)
    publish_code(api, "placed", f"int({holds})")
    publish_code(api, "mapped", "len(item['asked'])")
    _, (item,) = api.run([criterion("placed"), criterion("mapped", asked="item.query")], [{"query": "Hi"}], AGENT)
    assert [result["score"] for result in item["results"]] == [1, 2]


@pytest.mark.parametrize(
    ("head", "result", "error"),
    [
        ("import re", "1 if item else re.compile('a')", "invalid_grader"),
        ("from sys import argv", "1", "invalid_grader"),
        ("# exec('import sys')", "1 / 0", "All examples failed"),
        ("", "True", "All examples failed"),
    ],
)
def test_code_that_is_refused_or_never_scores_fails_the_whole_run(api, head, result, error):
    publish_code(api, "mine", result, head)
    path = api.start([F1, criterion("mine")], [{"response": "a", "truth": "a"}] * 2)
    run = api.finished(path)
    assert (run["status"], run["result_counts"]["total"], api.paged(f"{path}/output_items")) == ("failed", 0, [])
    assert run["error"]["message"].startswith(error)


def test_code_cannot_map_one_name_from_two_columns(api):
    publish_code(api, "mine", "1")
    criteria = [criterion("mine", part=f"item.{name}") | {"name": name} for name in ("a", "b")]
    source = {"type": "file_content", "content": [{"item": {"a": 1, "b": 2}}]}
    refused = api("POST", api.new_eval(*criteria) + "/runs", {"data_source": {"type": "jsonl", "source": source}})
    assert (refused.status_code, "maps 'part' from {{item.b}}" in refused.text) == (400, True)


def test_passed_can_be_made_to_ignore_the_direction(open_project):
    api = open_project(passed_ignores_direction=True)
    metrics = {"risk": {"desirable_direction": "decrease"}}
    api.publish("risk", {"type": "code", "code_text": "def grade(sample, item): return 0.9", "metrics": metrics})
    assert column(api.run([criterion("risk")], [{}])[1], "passed") == [True]


@pytest.mark.parametrize("kind", ["prompt", "hosted"])
def test_tokens_are_listed_by_model_and_by_role_and_the_target_is_timed(open_project, model, agent, kind):
    agent.script = [*tool_call("hours", {"day": "Sunday"}, "9 to 5."), message("Open.")]
    api = open_project({"model": {"endpoint": model.url}, "agent": agent.url, "agent_kinds": {"bot": kind}})
    api.publish()
    run, items = api.run([criterion("tone", JUDGE, response="sample.output_text")], [{"query": "Hi"}] * 2, AGENT)
    names = ["judge", "azure_ai_evaluation", *(["bot", "azure_ai_agent_target"] if kind == "prompt" else [])]
    assert {each["model_name"]: each["total_tokens"] for each in run["per_model_usage"]} == dict.fromkeys(names, 30)
    fast, slow = sorted(item["sample"]["latency_ms"] for item in items)
    assert run["latency"] == {"target": {"p50_ms": fast, "p95_ms": slow, "sample_count": 2}}
    usage, arguments = items[0]["sample"]["usage"], items[0]["datasource_item"]["sample.tool_calls"][0]["arguments"]
    if kind == "hosted":
        assert (usage, arguments) == (None, '{"day": "Sunday"}')
    else:
        assert (usage["total_tokens"], arguments) == (15, {"day": "Sunday"})


def test_each_version_of_an_agent_can_have_its_own_address(open_project, agent):
    def answer(api, version):
        row = api.run([F1], [{"query": "Hi"}], AGENT | {"version": version})[1][0]["datasource_item"]
        return row["agent_version"], row["sample.output_text"]

    with ScriptedAgent("New.") as newer:
        api = open_project({"agents": {"bot": agent.url, "bot:10": newer.url, "bot:9": agent.url}})
        assert [answer(api, each) for each in (None, "10", "2")] == [("10", "New."), ("10", "New."), ("2", "Echo: Hi")]
    assert api.get("/agents/bot")["versions"]["latest"]["version"] == "10"
    assert [each["version"] for each in api.paged("/agents/bot/versions", limit=2)] == ["1", "9", "10"]
    only_one = open_project({"agents": {"bot:2": agent.url}})
    assert '"bot:3"' in fix(only_one.request_run([F1], [{"query": "Hi"}], AGENT))
