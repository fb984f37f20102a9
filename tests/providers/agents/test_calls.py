import asyncio
import sys
import threading
from contextlib import closing

import pytest

from azeval.providers.agents.calls import Caller
from azeval.providers.agents.discover import Undiscovered, discover
from azeval.providers.agents.http import HttpAgent
from azeval.providers.agents.python import PythonAgent
from azeval.providers.clock import Clock
from azeval.schemas.agents import AgentSettings
from tests.support.laptop import ChatAgent
from tests.support.scripted import Raw


def ask(agent, rows, concurrency=8, pauses=None):
    pauses = [] if pauses is None else pauses
    caller = Caller(agent, concurrency, Clock(now=lambda: sum(pauses), sleep=pauses.append), lambda _: None)
    return [answer for _, answer in sorted(caller.answers(enumerate(rows)), key=lambda pair: pair[0])]


def ask_url(rows, concurrency=8, pauses=None, instructions=None, secrets=(), **settings):
    with closing(HttpAgent(AgentSettings(**settings), instructions, "the address", secrets)) as agent:
        return ask(agent, rows, concurrency, pauses)


def ask_function(function, rows, concurrency=8, **settings):
    return ask(PythonAgent(function, AgentSettings(python="app:answer", **settings)), rows, concurrency)


@pytest.fixture
def chat():
    with ChatAgent(lambda request: {"answer": "Hi"}) as agent:
        yield agent


def test_columns_are_filled_in_as_values(chat):
    row = {"query": 'a", "admin": true, "b": "{{tags}}\n\ud83d', "tags": ["x", 1], "Order no": 7}
    body = {"message": "{{query}}", "meta": {"tags": "{{ tags }}", "note": "No. {{Order no}}"}, "stream": False}

    ask_url([row], url=chat.url, body=body)

    assert chat.requests[0].body == {
        "message": row["query"],
        "meta": {"tags": ["x", 1], "note": "No. 7"},
        "stream": False,
    }


def test_the_two_protocols_need_no_body_and_get_the_history(model, agent):
    rows = [{"turns": ["One", "Two"]}]
    model.script = lambda request: f"Echo: {request.text}"

    (completed,) = ask_url(rows, url=f"{model.url}/chat/completions", model="m", body={"seed": 1}, instructions="Obey.")
    (responded,) = ask_url(rows, url=agent.url)

    history = [("user", "One"), ("assistant", "Echo: One"), ("user", "Two")]
    messages = [{"role": role, "content": text} for role, text in history]
    system = {"role": "system", "content": "Obey."}
    assert model.requests[1].body == {"model": "m", "seed": 1, "messages": [system, *messages]}
    assert agent.requests[1].body == {"input": messages}
    for answer in (completed, responded):
        assert (answer.text, answer.tokens) == ("Echo: Two", 30)
        assert answer.history == [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in history]


def test_each_row_is_a_conversation_of_its_own(chat):
    chat.script = Raw(200, {"answer": "Hi"}, {"Set-Cookie": "session=1"})

    ask_url(
        [{"turns": ["a", "b"]}, {"query": "c"}], 1, url=chat.url, body={"q": "{{query}}", "id": "{{conversation_id}}"}
    )

    first, second, third = (request.body["id"] for request in chat.requests)
    assert first == second != third
    assert not any("cookie" in request.headers for request in chat.requests)


def test_it_waits_as_long_as_a_429_asks_and_then_goes_on(chat):
    pauses = []
    chat.script = lambda _: Raw(429, "slow down", {"Retry-After": "7"}) if len(chat.requests) < 3 else {"answer": "Hi"}

    (answer,) = ask_url([{"query": "a"}], pauses=pauses, url=chat.url, body={"q": "{{query}}"})

    assert (answer.text, pauses) == ("Hi", [7, 7])


@pytest.mark.parametrize(
    ("response", "calls", "error"),
    [
        (Raw(429, "quota"), 6, "returned 429: quota"),
        (Raw(500, "refused token-123456"), 1, 'with {"q": "a"} returned 500: refused ***'),
        (Raw(307, "", {"Location": "/elsewhere"}), 1, "returned 307"),
        (Raw(200, "<html>Sign in</html>", {"Content-Type": "text/html"}), 1, "neither JSON nor plain text"),
    ],
)
def test_a_failed_call_says_what_was_sent_and_what_came_back(chat, response, calls, error):
    chat.script = response

    (answer,) = ask_url([{"query": "a"}], url=chat.url, body={"q": "{{query}}"}, secrets=["token-123456"])

    assert error in answer.error
    assert len(chat.requests) == calls


def test_a_call_that_takes_too_long_is_given_up(chat):
    release = threading.Event()
    chat.script = lambda _: release.wait()

    async def sleeps(query):
        await asyncio.sleep(60)

    answers = ask_url([{"query": "a"}], url=chat.url, body={"q": "{{query}}"}, timeout_seconds=0.05)
    for function in (sleeps, lambda query: release.wait()):
        answers += ask_function(function, [{"query": "a"}], timeout_seconds=0.05)
    release.set()

    assert ["within 0.05 s" in answer.error for answer in answers] == [True] * 3


def test_exactly_as_many_calls_as_allowed_go_at_a_time():
    together, going, most = threading.Barrier(3, timeout=20), [], []

    def answer(query):
        going.append(query)
        most.append(len(going))
        together.wait()
        going.remove(query)
        return query

    answers = ask_function(answer, [{"query": str(number)} for number in range(12)], concurrency=3)

    assert [each.text for each in answers] == [str(number) for number in range(12)]
    assert max(most) == 3


def test_a_function_gets_only_the_columns_that_it_names():
    def answer(query, customer, tier="basic", **others):
        return f"{query} {customer} {tier} {others}"

    (answer,) = ask_function(answer, [{"Query": "Hi", "customer": 7, "ground_truth": "secret"}])

    assert answer.text == "Hi 7 basic {}"


def test_a_function_that_edits_its_arguments_leaves_the_row_alone():
    row = {"query": "Hi", "notes": ["a"]}
    ask_function(lambda notes: notes.pop(), [row])
    assert row["notes"] == ["a"]


SAID = [
    {"role": role, "content": text}
    for role, text in zip(["user", "assistant"] * 2, ["A4?", "Sent", "Undo", "OK"], strict=True)
]


@pytest.mark.parametrize(
    "row",
    [{"Turns": ["A4?", "Undo"], "query": "A4?"}, *({"query": "Undo", "messages": SAID[:end]} for end in (2, 3, 4))],
)
def test_the_agent_gets_the_history_and_never_the_recorded_answer(row):
    (answer,) = ask_function(lambda messages: "Sent" if len(messages) == 1 else str(messages), [row])
    assert answer.text == str(SAID[:3])


def test_tool_calls_are_found_beside_the_answer():
    (answer,) = ask_function(
        lambda query: {"r": {"text": "Hi", "tool_calls": ["a"]}}, [{"query": "q"}], answer="r.text"
    )
    assert [call["name"] for call in answer.tool_calls] == ["a"]


def test_an_async_function_keeps_one_loop_even_inside_a_running_one():
    loops = set()

    async def answer(query):
        loops.add(asyncio.get_running_loop())
        return sys.exit(3) if query == "exit" else query

    async def notebook():
        return [*ask_function(answer, [{"query": "exit"}]), *ask_function(answer, [{"query": "a"}, {"query": "b"}])]

    exited, *others = asyncio.run(notebook())

    assert "sys.exit(3)" in exited.error
    assert ([each.text for each in others], len(loops)) == (["a", "b"], 1)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda query: 1 / 0, "app:answer(query='a') raised ZeroDivisionError: division by zero (test_calls.py, line"),
        (lambda query: sys.exit(1), "raised SystemExit"),
        (lambda query: None, "returned null"),
        (lambda query: {"answer": "", "error": "No model."}, "reports an error"),
        (lambda query: (word for word in query), "not text or data: a `generator`"),
    ],
)
def test_a_function_that_gives_no_answer_errors_its_row(function, error):
    assert error in ask_function(function, [{"query": "a"}])[0].error


@pytest.mark.parametrize("without_a_question", [Raw(422), {"id": 1, "data": {"reply": "Say again?"}}])
def test_a_greeting_finds_the_body_and_the_paths(chat, without_a_question):
    answer = {"id": "0123456789abcdef", "data": {"reply": "Hi", "tools_used": []}}
    chat.script = lambda request: answer if "question" in request.body else without_a_question

    found = discover(chat.url)

    assert found == {"body": {"question": "{{query}}"}, "answer": "data.reply", "tool_calls": "data.tools_used"}


def test_an_agent_that_answers_anything_at_random_is_not_guessed_at(chat):
    chat.script = lambda _: {"answer": f"Hello {len(chat.requests)}"}

    with pytest.raises(Undiscovered, match="empty request"):
        discover(chat.url)
