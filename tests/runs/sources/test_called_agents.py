"""Agents of azeval.yaml, through the real command and the local project's real grading."""

import json
import os
import sys
import time
from pathlib import Path

import httpx
import pytest

from azeval.schemas.local import LocalSettings
from tests.support.foundry import as_foundry
from tests.support.laptop import ROWS, SETTINGS, Laptop, shop_agent
from tests.support.scripted import Raw

F1 = [{"evaluator": "builtin.f1_score"}]
QUESTIONS = [{"id": str(number), "query": f"Question {number}", "ground_truth": "Yes"} for number in range(6)]


@pytest.fixture
def laptop(tmp_path, service, chat, monkeypatch):
    def unhurried(request, forward):  # the clock never waits, so polls are slowed for the worker's sake
        if request.method == "GET" and "/runs/" in request.url.path:
            time.sleep(0.02)
        return forward(request)

    service.middleware.append(unhurried)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield Laptop(tmp_path / "laptop").on(service).declare().agents(laptop=chat.settings)
    sys.modules.pop("shop_agent", None)


def configure(service, **local):
    service.configure(settings=LocalSettings(**local))


def posted(service, ending):
    return [json.loads(each.content) for each in service.writes if each.url.path.endswith(ending)]


def test_a_called_agent_is_graded_gated_and_listed_under_its_eval(laptop, chat, service, monkeypatch):
    url = chat.url + "?code=${CHAT_CODE}"
    laptop.agents(laptop=chat.settings | {"url": url, "headers": {"Authorization": "Bearer ${CHAT_TOKEN}"}})
    laptop.apply()
    refused = laptop.run("run", "start", "--agent", "laptop", code=1).text
    assert "azeval.yaml:" in refused and "`CHAT_TOKEN` is not set" in refused
    monkeypatch.setenv("CHAT_TOKEN", "token-123456")
    monkeypatch.setenv("CHAT_CODE", "code-654321")
    chat.base += "?code=code-654321"

    good = laptop.start("--agent", "laptop", "--fail-on", "any-failure", "--fail-on", "latency-p95=60s")
    chat.script = shop_agent(amount=2000)
    bad = laptop.run("run", "start", "--agent", "laptop", "--fail-on", "max-broke=0", "--baseline", good["id"], code=2)

    assert "refund.amount: expected 20, got 2000" in bad.text
    assert (good["pins"]["eval"], good["pins"]["agent"], good["pins"]["dataset"]) == ("gate", "laptop", "rows")
    assert good["pins"]["agent_address"] == chat.url
    assert good["summary"]["target_tokens"] == 21
    assert {request.headers["authorization"] for request in chat.requests} == {"Bearer token-123456"}
    assert {request.body["message"] for request in chat.requests} == {row["query"] for row in ROWS}
    assert not any(b"123456" in request.content or b"654321" in request.content for request in service.requests)
    assert laptop.rows(good["id"])["refund"]["input"] == ROWS[1]
    assert laptop.json("run", "list")["items"][-1]["id"] == good["id"]
    assert laptop.json("run", "show", good["id"], "--eval", good["eval_id"])["pins"] == good["pins"]
    assert [item["name"] for item in laptop.json("list")["items"]] == ["gate"]
    assert laptop.pending() == {}


def test_its_runs_are_deleted_only_when_that_is_asked_for(laptop, chat, service):
    laptop.agents({"agent": "laptop"}, laptop=chat.settings).apply()
    assert laptop.json("drift")["drift"] == []
    run = laptop.start("--no-wait")

    assert "1 earlier run stays" in laptop.declare(QUESTIONS, F1).run("plan").text
    laptop.declare(ROWS[:2]).apply("--prune")
    laptop.run("destroy", "--auto-approve")
    assert "1 run" in laptop.run("delete", "gate", code=1).text

    assert laptop.json("run", "show", run["id"], "--wait")["summary"]["counts"]["passed"] == 3
    assert [each["version"] for each in service.call("GET", "/datasets/rows/versions")["value"]] == ["1.0"]
    assert "its 1 run" in laptop.run("destroy", "--auto-approve", "--delete-runs").text
    assert service.call("GET", "/openai/v1/evals")["data"] == []


def test_a_failed_call_is_an_errored_row_that_a_retry_asks_again(laptop, chat):
    laptop.declare([*ROWS, {"id": "rude", "query": "Be rude", "must_not_contain": ["idiot"]}]).apply()
    chat.script = lambda request: Raw(500) if "rude" in request.body["message"] else shop_agent()(request)

    run = laptop.start("--agent", "laptop")

    row = laptop.rows(run["id"])["rude"]
    assert (row["outcome"], run["summary"]["counts"]["passed"], run["summary"]["discrepancies"]) == ("errored", 3, [])
    assert "returned 500: scripted failure" in row["error"]

    laptop.agents(laptop=chat.settings | {"body": {"message": "Kindly: {{query}}"}})
    assert laptop.json("run", "retry", run["id"], code=1)["error"]["code"] == "pins_changed"

    laptop.agents(laptop=chat.settings)
    chat.script, chat.requests = shop_agent(), []
    assert laptop.json("run", "retry", run["id"])["summary"]["counts"]["passed"] == 4
    assert [request.body["message"] for request in chat.requests] == ["Be rude"]


def test_an_agent_that_answers_no_row_starts_no_run(laptop, chat, service):
    laptop.declare([{"query": f"Q{number}", "must_contain": "a"} for number in range(200)]).apply()
    chat.script = {"output": {"text": "Hello"}}

    error = laptop.start("--agent", "laptop", code=1)["error"]["message"]

    assert "Set `answer: output.text`" in error and '{"message": "Q' in error and '{"text": "Hello"}' in error
    assert len(chat.requests) < 20
    assert posted(service, "/runs") == []


def test_tool_calls_that_are_not_reported_never_pass(laptop, chat):
    laptop.agents(laptop=chat.settings | {"tool_calls": "mistyped"}).apply()

    rows = laptop.rows(laptop.start("--agent", "laptop")["id"])

    assert [rows[key]["outcome"] for key in ("where", "refund", "hello")] == ["errored", "errored", "passed"]
    assert "does not say which it made" in rows["where"]["error"]


def test_a_conversation_is_played_to_a_function_and_judged_with_its_history(laptop, service, model):
    laptop.write(
        "shop_agent.py",
        "async def answer(query, messages):\n"
        "    print('thinking')\n"
        "    call = {'name': query.split()[0].lower(), 'arguments': '{\"n\": %d}' % len(messages), 'result': 'ok'}\n"
        "    return {'answer': f'{len(messages)} so far', 'tool_calls': [call]}\n",
    )
    rows = [
        {"id": "talk", "turns": ["Find A4", "Refund it"], "expected_tools": ["find", "refund"], "must_contain": "3"},
        {"id": "once", "query": "Find B7", "expected_tools": ["find"]},
    ]
    judged = {"evaluator": "builtin.task_adherence", "initializationParameters": {"model": "judge"}}
    laptop.declare(rows, [{"evaluator": "azeval.expectations"}, judged]).agents(code={"python": "shop_agent:answer"})
    configure(service, model={"endpoint": model.url})
    laptop.apply()

    run_id = laptop.start("--agent", "code", "--no-wait")["id"]

    criterion = posted(service, "/evals")[-1]["testing_criteria"][1]
    talk, once = (entry["item"] for entry in posted(service, "/runs")[-1]["data_source"]["source"]["content"])
    read = {name: talk[template[7:-2]] for name, template in criterion["data_mapping"].items()}
    call_id = read["response"][1]["tool_call_id"]
    assert call_id != read["query"][2]["tool_call_id"]
    call = {"type": "tool_call", "tool_call_id": call_id, "name": "refund", "arguments": {"n": 3}}
    assert [message["role"] for message in read["query"]] == ["user", "assistant", "tool", "assistant", "user"]
    assert read["response"] == [
        {"role": "assistant", "content": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": [{"type": "tool_result", "tool_result": "ok"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "3 so far"}]},
    ]
    assert once[criterion["data_mapping"]["query"][7:-2]] == "Find B7"
    assert laptop.json("run", "show", run_id, "--wait")["summary"]["counts"]["passed"] == 2


@pytest.mark.parametrize(
    ("rows", "agent", "message"),
    [
        ([{"turns": ["a", "b"]}], {"body": {"message": "{{query}}"}}, "would see only its last turn"),
        ([{"query": "a"}], {"body": {"message": "{{querry}}"}}, "Did you mean `query`?"),
        ([{"query": "a"}], {"body": {"message": "query"}}, "is sent nothing of a row"),
        ([{"query": ["a", "b"]}], {}, "put the list under `turns`"),
        ([{"query": "a"}], {"python": "a:b"}, "An agent with `url` takes no `python`"),
        ([{"query": "a"}], {"url": "localhost:8000/chat"}, "not an HTTP address"),
        ([{"query": "a"}], {"body": None}, "needs a `body`"),
        ([{"query": "a"}], {"instructions": "rows.jsonl"}, "`body` sends none"),
    ],
)
def test_what_could_not_be_asked_properly_is_refused_before_any_call(laptop, chat, rows, agent, message):
    laptop.declare([row | {"must_contain": "a"} for row in rows]).agents(laptop=chat.settings | agent)

    applied = laptop.run("apply", "--auto-approve", code=None)
    refused = applied if applied.code else laptop.run("run", "start", "--agent", "laptop", code=1)

    assert message in refused.text
    assert chat.requests == []


def test_turns_are_refused_for_a_target_that_foundry_calls(laptop, agent, service):
    configure(service, agent=agent.url)
    laptop.declare([{"turns": ["a", "b"], "must_contain": "a"}]).apply()

    assert "has `turns`" in laptop.start(code=1)["error"]["message"]


def test_an_eval_of_stored_answers_takes_no_agent(laptop):
    laptop.declare([{"query": "a", "response": "a", "must_contain": "a"}])
    config = json.loads(laptop.read("evals/azure.eval.yaml"))
    del config["evals"][0]["target"]
    laptop.write("evals/azure.eval.yaml", config)
    laptop.apply()

    assert "no evaluator would read" in laptop.start("--agent", "laptop", code=1)["error"]["message"]


def refuse(request, forward):
    is_a_start = request.method == "POST" and request.url.path.endswith("/runs")
    return httpx.Response(403, json={"error": {"message": "No."}}) if is_a_start else forward(request)


def saved_files():
    return list(Path(os.environ["XDG_CACHE_HOME"]).glob("azeval/answers/*"))


def test_answers_survive_a_failed_upload_and_are_used_only_on_request(laptop, chat, service):
    laptop.declare(QUESTIONS, F1).apply()

    service.middleware.insert(0, refuse)
    assert "Saved 6 answers of laptop" in laptop.run("run", "start", "--agent", "laptop", code=1).text
    laptop.run("run", "start", "--agent", "laptop", code=1)
    assert len(chat.requests) == 12

    service.middleware.remove(refuse)
    laptop.start("--agent", "laptop", "--resume", "--repeat", "2", "--no-wait")

    assert len(chat.requests) == 18, "the second repeat is asked anew"
    assert len(posted(service, "/runs")[-2]["data_source"]["source"]["content"]) == 6
    assert saved_files() == []


def test_a_retry_keeps_its_answers_too_and_no_error_shows_a_key_from_the_url(laptop, chat, service):
    laptop.declare(QUESTIONS, F1).agents(laptop=chat.settings | {"url": f"{chat.url}?key=key-123456"}).apply()
    chat.base += "?key=key-123456"
    chat.script = lambda request: Raw(500, "key-123456") if "5" in request.body["message"] else shop_agent()(request)
    run = laptop.start("--agent", "laptop")
    assert "returned 500: ***" in laptop.rows(run["id"])["5"]["error"]

    chat.script, chat.requests = shop_agent(), []
    service.middleware.insert(0, refuse)
    assert "Saved 1 answer of laptop" in laptop.run("run", "retry", run["id"], code=1).text
    service.middleware.remove(refuse)

    assert laptop.json("run", "retry", run["id"])["summary"]["counts"]["errored"] == 0
    assert (len(chat.requests), saved_files()) == (1, [])


def test_turns_in_some_rows_do_not_stand_for_the_question_of_the_others(laptop):
    laptop.declare(
        [{"Question": "Open?", "turns": "", "must_contain": "a"}, {"Question": "", "turns": ["A4?", "Undo"]}]
    )
    assert "columns: {query: Question}" in laptop.run("plan", code=1).text


def test_a_cell_that_lists_several_questions_is_refused(laptop):
    laptop.write("evals/rows.csv", 'query,must_contain\n"[""Where?"", ""Refund it""]",A4\n')
    config = laptop.read("evals/azure.eval.yaml")
    laptop.write("evals/azure.eval.yaml", config.replace("rows.jsonl", "rows.csv"))
    assert "put the list under `turns`" in laptop.run("plan", code=1).text


@pytest.mark.skipif(os.name == "nt", reason="sends itself SIGINT")
def test_answers_survive_ctrl_c_but_not_a_change_of_code(laptop):
    laptop.write(
        "shop_agent.py",
        "import os, signal, threading\n"
        "asked = []\n"
        "def answer(query):\n"
        "    asked.append(query)\n"
        "    if len(asked) == 4:\n"
        "        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)\n"
        "        threading.Event().wait(5)\n"
        "    return 'Yes'\n",
    )
    laptop.declare(QUESTIONS, F1).agents({"agent": "code", "concurrency": 1}, code={"python": "shop_agent:answer"})
    laptop.apply()

    assert "Saved 3 answers of code" in laptop.run("run", "start", code=130).text
    (saved,) = saved_files()
    content = saved.read_bytes()
    laptop.start("--resume", "--no-wait")
    assert sys.modules["shop_agent"].asked[4:] == ["Question 3", "Question 4", "Question 5"]

    saved.write_bytes(content)
    laptop.write("app/tools.py", "LIMIT = 2000")
    assert "app/tools.py has changed" in laptop.start("--resume", code=1)["error"]["message"]


def test_agents_side_by_side(laptop, chat, service, model):
    configure(service, model={"endpoint": model.url})
    model.script = lambda request: "Yes" if request.instructions == "Agree." else "No"
    laptop.write("evals/agree.md", "Agree.\n")
    laptop.write("shop_agent.py", "def answer(id):\n    return 'No' if id == '2' else 'Yes'\n")
    agents = {"short": {"model": "small", "instructions": "agree.md"}, "code": {"python": "shop_agent:answer"}}
    laptop.declare(QUESTIONS, F1).agents({"concurrency": 2}, laptop=chat.settings, **agents).apply()
    flags = ["--agent", "short", "--agent", "code", "--agent", "laptop"]
    chat.script = Raw(404)

    document = laptop.start(*flags, code=1)
    page = laptop.run(
        "run", "start", *flags[:4], "--fail-on", "any-failure", "--junit", "j.xml", "-o", "markdown", code=2
    ).out

    short, code, down = document["items"]
    assert (document["count"], short["agent"], code["agent"], down["status"]) == (3, "short", "code", "not_started")
    assert (short["summary"]["pass_rate"], short["against_first"], short["pins"]["model"]) == (1, None, "small")
    assert [row["row"] for row in code["against_first"]["flipped"]] == ["2"]
    assert short["data_source"]["item_generation_params"]["max_concurrency"] == 2
    assert "| Rows passed | 100.0% (6 of 6) | 83.3% (5 of 6) |" in page
    assert "| Tokens per row | 15 | not reported |" in page
    assert "1 row on which they differ" in page
    assert all(f'name="gate.{name}.gates"' in laptop.read("j.xml") for name in ("short", "code"))


def test_two_versions_of_the_target_both_run(laptop, service, agent):
    configure(service, agents={"support:1": agent.url, "support:2": agent.url})
    laptop.declare(QUESTIONS[:1], F1).apply()

    document = laptop.start("--agent-version", "2", "--agent-version", "1")

    assert [item["agent"] for item in document["items"]] == ["support:2", "support:1"]
    assert (
        "given twice" in laptop.start("--agent-version", "2", "--agent-version", "latest", code=1)["error"]["message"]
    )


def test_a_model_is_graded_on_its_text_where_the_eval_reads_an_agents_messages(laptop, service, model):
    configure(service, model={"endpoint": model.url})
    judged = {"evaluator": "builtin.task_adherence", "initializationParameters": {"model": "judge"}}
    laptop.declare(QUESTIONS[:1], [judged]).agents(short={"model": "small"}).apply()

    laptop.start("--agent", "short", "--no-wait")

    own, companion = (body["testing_criteria"][0]["data_mapping"] for body in posted(service, "/evals"))
    assert own["response"] == "{{sample.output_items}}"
    assert companion == {"query": "{{item.query}}", "response": "{{sample.output_text}}"}


def test_a_branchs_called_agent_is_gated_against_the_deployed_agent_of_main(laptop, chat, service, agent):
    configure(service, agent=agent.url)
    agent.script = "Yes"
    laptop.declare(QUESTIONS, F1).apply()
    main = laptop.start("--label", "branch=main", "--fail-on", "any-failure")
    laptop.apply("--preview", "pr-1")
    chat.script = {"reply": {"text": "No"}}

    flags = ["--preview", "pr-1", "--agent", "laptop", "--fail-on", "regression", "--baseline", "branch=main"]
    comparison = laptop.start(*flags, code=2)["comparison"]

    assert (comparison["baseline"]["run_ids"], comparison["broke"]) == ([main["id"]], 6)
    laptop.run("destroy", "--preview", "pr-1", "--auto-approve")
    assert [each["name"] for each in service.call("GET", "/openai/v1/evals")["data"]] == ["gate"]


def test_from_a_spreadsheet_to_a_gated_result(tmp_path, service, chat):
    folder = Laptop(tmp_path / "new").on(service)
    folder.write("cases.csv", "Question,Expected tools,Must contain\nRefund A4,refund(amount=20),A4\nHello,,Hello\n")
    chat.script = lambda request: shop_agent(2000)(request) if "message" in request.body else Raw(422)

    folder.run("init", "--target", chat.url, "--dataset", "cases.csv")
    folder.apply()
    result = folder.run("run", "start", code=2)

    assert "any-failure" in result.text and "refund.amount: expected 20, got 2000" in result.text
    assert folder.json("init", "--target", chat.url, "--dataset", "cases.csv")["status"] == "unchanged"


@pytest.mark.parametrize("target", ["app.agent:answer", "app/agent.py:answer"])
def test_init_takes_a_function_and_asks_for_no_judge_that_is_never_used(folder, target):
    folder.write("cases.jsonl", QUESTIONS)

    result = folder.json("init", "--target", target, "--dataset", "cases.jsonl")
    deployed = folder.json("init", "--target", "bot", "--dataset", "cases.jsonl", "--evaluator", "builtin.f1_score")

    assert (result["eval"], result["evaluators"], result["diagnostics"]) == ("agent-eval", ["builtin.f1_score"], [])
    assert "python: app.agent:answer" in folder.read(SETTINGS)
    assert (deployed.get("judge_model"), deployed["diagnostics"]) == (None, [])


def test_answers_past_the_size_of_a_request_keep_their_pins_and_can_be_retried(laptop, chat):
    laptop.declare([{"id": f"r{number}", "query": f"Q{number}", "must_contain": "Yes"} for number in range(12)]).apply()
    answer = {"reply": {"text": "Yes " * 30_000}, "calls": []}
    chat.script = lambda request: Raw(500) if request.body["message"] == "Q11" else answer

    run = laptop.start("--agent", "laptop")
    chat.script = answer

    assert (run["data_source"]["source"]["type"], run["pins"]["dataset"]) == ("file_id", "rows")
    assert laptop.json("run", "retry", run["id"])["summary"]["counts"]["passed"] == 12


def test_a_called_agents_answers_are_regraded_without_calling_it(laptop, chat):
    laptop.declare([row | {"ground_truth": "Done"} for row in ROWS], F1).apply()
    run_id = laptop.start("--agent", "laptop")["id"]
    laptop.declare([row | {"ground_truth": "Done"} for row in ROWS]).apply()

    (regrade,) = laptop.json("run", "regrade", run_id)["items"]

    assert (regrade["after"]["counts"]["passed"], len(chat.requests)) == (3, 3)
    assert [item["id"] for item in laptop.json("run", "list")["items"]] == [run_id]


def test_odd_text_is_graded_and_a_key_in_an_exception_is_not_stored(laptop, service, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "sk-123456789")
    laptop.write(
        "shop_agent.py",
        "import os\n"
        "def answer(id):\n"
        "    if id == '0':\n"
        "        raise PermissionError(f'Bad key {os.environ[\"MODEL_API_KEY\"]}')\n"
        "    return {'answer': 'Yes \\ud83d\\x00', 'tool_calls': [{'name': 'a', 'arguments': {'n': float('nan')}}]}\n",
    )
    laptop.declare(QUESTIONS[:2], F1).agents(code={"python": "shop_agent:answer"}).apply()

    rows = laptop.rows(laptop.start("--agent", "code")["id"])

    assert "PermissionError: Bad key *** (shop_agent.py, line 4)" in rows["0"]["error"]
    assert rows["1"]["outcome"] == "passed"
    assert not any(b"123456789" in request.content for request in service.requests)


def test_the_azure_token_never_reaches_the_agent(laptop, chat, service):
    as_foundry(laptop, service)
    laptop.apply()

    laptop.start("--agent", "laptop", "--no-wait")

    assert any("authorization" in request.headers for request in service.requests)
    assert [request.headers.get("authorization") for request in chat.requests] == [None] * 3
