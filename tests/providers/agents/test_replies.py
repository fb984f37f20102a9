import pytest

from azeval.providers.agents.replies import UnreadableReply, read_reply

CALL = {"type": "tool_call", "tool_call_id": "c1", "name": "find", "arguments": {"id": 7}}
MESSAGES = [
    {"role": "assistant", "content": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": [{"type": "tool_result", "tool_result": "sent"}]},
    {"role": "assistant", "content": [{"type": "text", "text": "It was sent."}]},
]
CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}


@pytest.mark.parametrize(
    "document",
    [
        MESSAGES,
        {"answer": "It was sent.", "tool_calls": [{"id": "c1", "name": "find", "args": {"id": 7}, "result": "sent"}]},
        {
            "status": "completed",
            "output": [
                {"type": "reasoning", "summary": []},
                {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "find", "arguments": '{"id": 7}'},
                {"type": "function_call_output", "call_id": "c1", "output": "sent"},
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It was sent."}]},
            ],
        },
        {
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "assistant", "content": "An earlier turn."},
                {"role": "user", "content": "Where is order 7?"},
                {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]},
                {"role": "tool", "tool_call_id": "c1", "content": "sent"},
                {"role": "assistant", "content": "It was sent."},
            ]
        },
        {
            "messages": [
                {"type": "human", "content": "Where is order 7?"},
                {"type": "ai", "content": "", "tool_calls": [{"name": "find", "args": {"id": 7}, "id": "c1"}]},
                {"type": "tool", "tool_call_id": "c1", "name": "find", "content": "sent"},
                {"type": "ai", "content": "It was sent.", "tool_calls": []},
            ]
        },
    ],
    ids=["foundry", "plain", "responses", "chat", "langchain"],
)
def test_every_format_gives_the_messages_that_evaluators_take(document):
    reply = read_reply(document)

    assert (reply.messages, reply.text, reply.tool_calls) == (MESSAGES, "It was sent.", [CALL])
    assert reply.reports_calls


def test_a_chat_completion_gives_its_calls_its_tokens_and_flat_definitions():
    tools = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
    choice = {"message": {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]}}

    reply = read_reply({"choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 4}, "tools": tools})

    assert (reply.text, reply.tool_calls, reply.tokens) == ("", [CALL], 7)
    assert reply.tool_definitions == [{"name": "find", "description": "", "parameters": {"type": "object"}}]


@pytest.mark.parametrize(
    "document", ["Hi", {"answer": "Hi"}, {"output": "Hi"}, {"choices": [{"message": {"content": "Hi"}}]}]
)
def test_a_reply_that_says_nothing_of_tools_does_not_count_as_calling_none(document):
    assert not read_reply(document).reports_calls


def test_arguments_that_are_not_json_stay_as_the_agent_wrote_them():
    reply = read_reply({"answer": "", "tool_calls": [{"name": "find", "arguments": "{id: 7"}]})

    assert reply.tool_calls[0]["arguments"] == "{id: 7"


@pytest.mark.parametrize("path", ["data.-1.text", "data[1].text", "$.data.1.text"])
def test_a_path_goes_through_lists(path):
    assert read_reply({"data": [{"text": "No"}, {"text": "Yes"}]}, path).text == "Yes"


@pytest.mark.parametrize(
    ("document", "path", "message"),
    [
        ({"id": "a-very-long-identifier", "reply": {"text": "Hi"}}, None, "Set `answer: reply.text`"),
        ({"reply": None}, "reply", "has no `reply`"),
        (None, None, "has no `answer`"),
        ({"status": "incomplete", "output": MESSAGES}, None, "unfinished"),
        ({"choices": [{"message": {"content": None}}]}, None, "neither text nor a tool call"),
        ({"answer": "Hi", "tool_calls": [{"arguments": {}}]}, None, "no `name`"),
        ({"role": "assistant", "content": "Hi", "tool_calls": 5}, None, "not a list"),
    ],
)
def test_no_answer_is_invented(document, path, message):
    with pytest.raises(UnreadableReply, match=message):
        read_reply(document, path)
