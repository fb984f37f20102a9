"""Traces and stored responses, read from the file of conversations."""

import json

import pytest

from azeval.providers.local import conversations
from tests.providers.local.api import EVALS, criterion, eval_body, fix, ok, refusal
from tests.support.folder import Folder

NOW = 1_790_000_000
CALL = {"type": "tool_call", "tool_call_id": "c", "name": "orders", "arguments": {}}
LONG = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": [{"type": "input_text", "text": "My order?"}]},
    {"role": "assistant", "content": [CALL]},
    {"role": "assistant", "content": "Sent."},
]
CHATS = [
    {"id": "old", "query": "A", "response": "a", "time": "2026-09-01T00:00:00Z"},
    {"id": "other", "query": "B", "response": "b", "agent_name": "other"},
    {
        "id": "second",
        "query": "C",
        "response": "c",
        "agent_name": "bot",
        "agent_version": 2,
        "time": "2026-09-21T14:13",
    },
    {"id": "long", "messages": LONG, "response_id": "resp_long", "agent_version": "1"},
]
LINE = '{"query": "Où?", "response": "Là\u2028."}'
ANY_TEXT = {"type": "string_check", "name": "any", "input": "a", "reference": "a", "operation": "eq"}
JUDGE = {"model": "judge"}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "chats.jsonl"
    path.write_text("".join(json.dumps(chat) + "\n" for chat in CHATS))
    return path


@pytest.fixture
def api(open_project, file, model):
    return open_project({"conversations": file.name, "model": {"endpoint": model.url}})


def request(api, source, *criteria, **fields):
    scenario = "responses" if source["type"] == "azure_ai_responses" else "traces"
    config = {"type": "azure_ai_source", "scenario": scenario}
    created = api.post(EVALS, eval_body(*criteria or [ANY_TEXT], data_source_config=config))
    return api("POST", f"{EVALS}/{created['id']}/runs", {"data_source": source} | fields)


def graded(api, *arguments, **fields):
    run = ok(request(api, *arguments, **fields))
    path = f"{EVALS}/{run['eval_id']}/runs/{run['id']}"
    return api.finished(path), api.paged(f"{path}/output_items")


def traces(**selection):
    return {
        "type": "azure_ai_trace_data_source",
        "trace_source": {"type": "agent_filter", "agent_name": "bot"} | selection,
    }


def responses(*ids, **parameters):
    source = {"type": "file_content", "content": [{"item": {"response_id": each}} for each in ids]}
    return {
        "type": "azure_ai_responses",
        "item_generation_params": {"type": "response_retrieval", "source": source} | parameters,
    }


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (traces(), "old second long long"),
        (traces(start_time=NOW - 3600, end_time=NOW, agent_version="2"), "second"),
        (traces(max_traces=1), "long"),
        (traces(type="conversation_id_source", conversation_ids=["other"]), "other"),
        (traces(agent_name="other") | {"max_traces": 1}, "old other long long"),  # It counts only in trace_source.
        ({"type": "azure_ai_traces_preview", "agent_name": "bot", "agent_version": "2"}, "long long"),
        ({"type": "azure_ai_traces", "agent_id": "bot:2", "ingestion_delay_seconds": 0}, "second"),
    ],
)
def test_traces_are_selected_by_agent_and_time(api, source, expected):
    assert [item["datasource_item"]["conversation_id"] for item in graded(api, source)[1]] == expected.split()


def test_a_trace_is_a_turn_and_a_conversation_is_whole(api, model):
    api.publish(supported_evaluation_levels=["turn", "conversation"])
    _, items = graded(api, traces(), criterion("tone", JUDGE, query="item.query", response="item.response"))
    first, *_, last = (item["datasource_item"] for item in items)
    assert (first["query"], first["response"]) == ("A", "a")
    assert (last["query"], last["response"], last["tool_calls"]) == (LONG[:4], LONG[4:], [CALL])
    whole = criterion("tone", JUDGE, messages="item.messages")
    run, (item,) = graded(api, traces(max_traces=1), whole, evaluation_level="conversation")
    assert (item["datasource_item"]["messages"], len(item["datasource_item"]["span_ids"])) == (LONG, 2)
    assert run["result_counts"]["passed"] == 1


def test_a_stored_response_is_graded_with_or_without_a_mapping(api, model):
    api.publish()
    criteria = (
        criterion("tone", JUDGE, name="mapped", query="item.query", response="sample.output_text"),
        criterion("tone", JUDGE),
        criterion("builtin.regex_match", {"patterns": [r"^Sent\.$"]}),
        criterion("builtin.f1_score"),
    )
    _, (item,) = graded(api, responses("resp_long", max_num_turns=1), *criteria)
    row = item["datasource_item"]
    assert (row["last_query_text"], row["query_history_list"]) == ("My order?", [LONG[0], LONG[3]])
    assert not any(key == "query" or key.startswith("sample.") for key in row)
    assert [result["passed"] for result in item["results"]] == [True, True, True, None]
    mapped, unmapped = (json.loads(each.text)["inputs"] for each in model.requests)
    assert (mapped, unmapped["response"]) == ({"query": "My order?", "response": "Sent."}, LONG[4:])


def test_nothing_to_grade_fails_the_run(api):
    assert "No trace data found" in graded(api, traces(agent_version="3", start_time=NOW))[0]["error"]["message"]
    assert "'resp_x' was not found" in graded(api, responses("resp_long", "resp_x"))[0]["error"]["message"]
    by_file = responses(source={"type": "file_id", "id": "x"})
    assert request(api, by_file).status_code == 400


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_the_same(api, file, encoding):
    file.write_bytes(f"{LINE}\r\n\r\n{LINE}".encode(encoding))
    rows = [item["datasource_item"] for item in graded(api, traces())[1]]
    assert [(row["query"], row["response"]) for row in rows] == [("Où?", "Là\u2028.")] * 2
    assert rows[0]["trace_id"] != rows[1]["trace_id"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a JSON object"),
        pytest.param("[" * 100_000, "recursion", id="deep"),
        ('{"query": "Hi"}', "both `query` and `response`"),
        ('{"question": "Hi", "response": "x"}', "question: Extra inputs"),
        ('{"messages": [{"role": "user", "content": "Hi"}]}', "no user message with an answer"),
        ('{"messages": [{"role": "bot", "content": "Hi"}]}', "messages.0.role"),
        ('{"query": "Hi", "response": "x", "time": "yesterday"}', "`time` is not a time"),
        ('{"query": "Other", "response": "x", "id": 1}', "same `id`"),
        ('{"query": "Où", "response": "x"}', "not UTF-8"),
    ],
)
def test_a_bad_line_is_named_with_a_fix(api, file, content, message):
    file.write_bytes(f'{{"query": "Hi", "response": "x", "id": 1}}\n{content}\n'.encode("latin-1"))
    response = request(api, traces())
    assert refusal(response).startswith("chats.jsonl:2: ")
    assert message in refusal(response)
    assert fix(response)


def test_a_file_that_is_unnamed_absent_or_too_large_is_refused(api, open_project, file):
    assert "local: {conversations:" in fix(request(open_project(), traces()))
    with file.open("wb") as opened:
        opened.truncate(conversations.MAX_BYTES + 1)
    assert "larger than 20 MB" in refusal(request(api, traces()))
    file.unlink()
    assert "No such file" in refusal(request(api, responses("resp_long")))


def test_run_start_grades_traces_and_responses_from_beside_the_settings(folder_with_chats):
    for name, counts in {"traffic": (1, 1), "replies": (0, 1)}.items():
        summary = folder_with_chats.json("run", "start", "--eval", name)["summary"]
        assert (summary["counts"]["passed"], summary["counts"]["failed"]) == counts


@pytest.fixture
def folder_with_chats(tmp_path):
    polite = [{"evaluator": "builtin.regex_match", "initializationParameters": {"patterns": ["please"]}}]
    evals = [
        {"name": "traffic", "source": {"type": "traces", "agentName": "bot", "lookbackHours": 1}, "evaluators": polite},
        {"name": "replies", "source": {"type": "responses", "responseIds": ["resp_1"]}, "evaluators": polite},
    ]
    work = Folder(tmp_path / "work")
    work.write("azure.yaml", "name: shop\n")
    work.write("evals/azure.eval.yaml", {"evals": evals})
    work.write("evals/azeval.yaml", {"local": {"conversations": "chats.jsonl"}})
    work.write(
        "evals/chats.jsonl",
        [{"query": "A", "response": "please"}, {"query": "B", "response": "No", "response_id": "resp_1"}],
    )
    work.apply()
    return work
