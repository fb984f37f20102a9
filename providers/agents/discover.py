"""Finds out how to talk to an agent at a URL, by greeting it."""

from contextlib import closing
from typing import Any

from azeval.providers.agents.calls import CallFailed
from azeval.providers.agents.http import HttpAgent
from azeval.providers.agents.replies import Json, UnreadableReply, likely_answer_path, paths_in, read_reply
from azeval.schemas.agents import AgentSettings

USUAL_BODY = {"message": "{{query}}"}

_GREETING = {"query": "Hello", "messages": [{"role": "user", "content": "Hello"}], "conversation_id": "azeval-init"}
_QUESTION_KEYS = ("message", "query", "question", "input", "prompt", "text", "user_input", "content")
_CALLS_KEYS = ("tool_calls", "toolcalls", "calls", "tools", "tools_used", "tools_called", "actions")


class Undiscovered(Exception):
    """Says why the agent's settings have to be written by hand."""


def discover(url: str) -> Json:
    """The `body`, and the `answer` and `tool_calls` where they are needed."""
    bodies: list[Json] = [{key: "{{query}}"} for key in _QUESTION_KEYS]
    bodies.append({"messages": "{{messages}}"})
    # An agent that takes any body would seem to take the first, and then be graded on questions that it never read.
    unasked = _post(url, {})
    if unasked is not None and _text(_post(url, {})) != _text(unasked):
        raise Undiscovered("It responds even to an empty request, so the key that it reads cannot be told.")
    for body in bodies:
        if (document := _post(url, body)) is not None and _text(document) != _text(unasked):
            return {"body": body, **_paths(document)}
    raise Undiscovered("It took a question under none of the usual keys.")


def _post(url: str, body: Json) -> Any:
    """None if the agent refuses this body."""
    with closing(HttpAgent(AgentSettings(url=url, body=body), None, url.partition("?")[0])) as agent:
        try:
            return agent.post(_GREETING)[0]
        except CallFailed as failure:
            if failure.every_row:
                raise Undiscovered(str(failure)) from None
    return None


def _text(document: Any) -> Any:
    """The answer alone, without the ids and times that differ between two responses."""
    return dict(paths_in(document)).get(likely_answer_path(document) or "", document)


def _paths(document: Any) -> Json:
    found: dict[str, str | None] = {}
    try:
        read_reply(document)
    except UnreadableReply:
        found["answer"] = likely_answer_path(document)
    lists = [path for path, value in paths_in(document) if isinstance(value, list)]
    calls = next((path for key in _CALLS_KEYS for path in lists if path.rpartition(".")[2].lower() == key), None)
    if calls and calls != "tool_calls" and (found or "answer" in document):
        found["tool_calls"] = calls
    return {key: path for key, path in found.items() if path}
