"""Scripted stand-ins for a model and an agent, on loopback.

    with ScriptedModel() as model, ScriptedAgent(lambda request: f"You said {request.text}") as agent:
        settings = {"local": {"model": {"endpoint": model.url}, "agent": agent.url}}
        ...
        assert len(agent.requests) == 3

A script is a function from a `Request` to a reply, or just the reply. Assign to `.script` to change it.

| Reply | `ScriptedModel` | `ScriptedAgent` |
|---|---|---|
| text | the message | the message |
| dict | the message, as JSON | |
| list | | the Responses output items |
| `Raw(status, body)` | that HTTP response | that HTTP response |

The model's default script, `obliging()`, gives whatever the local project asks for: top marks as a judge, rows or a
rubric for a generation job, and an echo as a target. `obliging(2)` judges 2 out of 5, and
`obliging(lambda request: 1 if "rude" in request.text else 5)` judges by row. A script may block, to hold a run open.
Statuses 429 and 503 are retried, so use `Raw(400)` for a quick error.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict
    """With names in lower case."""

    @property
    def text(self):
        """The last message."""
        sent = self.body.get("messages") or self.body["input"]
        return sent if isinstance(sent, str) else sent[-1]["content"]

    @property
    def instructions(self):
        """The system message, if there is one."""
        return "".join(each["content"] for each in self.body.get("messages", ()) if each["role"] == "system")


@dataclass(frozen=True)
class Raw:
    status: int
    body: object = "scripted failure"
    headers: dict = field(default_factory=dict)


def obliging(score=5):
    """A model's script. `score` is 1 to 5, or a function from the request to that; 3 and up is a yes."""

    def script(request):
        mark, asked = score(request) if callable(score) else score, request.instructions
        if asked.startswith("You grade an AI assistant against a rubric"):
            mark = int(mark >= 3) if "1 if it is met" in asked else mark
            ids = [dimension["id"] for dimension in json.loads(request.text)["dimensions"]]
            return {"dimensions": {each: {"applicable": True, "score": mark, "reason": "Scripted."} for each in ids}}
        if asked.startswith("You are an evaluator. Follow"):
            return {"result": mark >= 3 if "true or false" in asked else mark, "reason": "Scripted."}
        if asked.startswith("You write test cases"):
            return _rows(json.loads(request.text))
        if asked.startswith("You write a rubric"):
            weights = {"accuracy": 8, "clarity": 4}
            return {
                "dimensions": [{"id": key, "description": f"Has {key}.", "weight": weights[key]} for key in weights]
            }
        if asked and "score" in asked + request.text:  # One of azure-ai-evaluation's prompts.
            return {"score": int(mark >= 3) if _is_yes_or_no(request) else mark, "reason": "Scripted."}
        return f"Echo: {request.text}"

    return script


def _is_yes_or_no(request):
    schema = request.body["response_format"]["json_schema"]["schema"]
    return schema["properties"]["score"]["anyOf"][0]["enum"] == [0, 1]


def _rows(question):
    first = int(question["avoid"][-1].split()[-1]) + 1 if question["avoid"] else 1
    return {
        "rows": [
            {"query": f"Question {n}", "ground_truth": f"Answer {n}", "test_case_description": f"Scenario {n}"}
            for n in range(first, first + question["count"])
        ]
    }


class _Scripted:
    """Listens from construction until `close()` or the end of a `with` block."""

    base = route = ""

    def __init__(self, script):
        self.script = script
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.scripted = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.base}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path, request):
        if path != self.base + self.route:
            return Raw(404, f"no route {path}")
        self.requests.append(request)
        reply = self.script(request) if callable(self.script) else self.script
        return reply if isinstance(reply, Raw) else Raw(200, self.wrap(request, reply))


class ScriptedModel(_Scripted):
    """OpenAI-compatible chat completions. `url` is for `local.model.endpoint`. Each call reports 10 + 5 tokens."""

    base, route = "/v1", "/chat/completions"

    def __init__(self, script=None):
        super().__init__(obliging() if script is None else script)

    def wrap(self, request, reply):
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
        return {
            "id": f"chatcmpl-{len(self.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": request.body["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }


class ScriptedAgent(_Scripted):
    """The Responses protocol. `url` is for `local.agent`. It echoes by default, and reports `tools` as its own."""

    base = "/responses"

    def __init__(self, script=lambda request: f"Echo: {request.text}", tools=(), instructions=None):
        self.tools, self.instructions = list(tools), instructions
        super().__init__(script)

    def wrap(self, request, reply):
        return {
            "id": f"resp_{len(self.requests)}",
            "object": "response",
            "status": "completed",
            "output": [message(reply)] if isinstance(reply, str) else reply,
            "tools": self.tools,
            "instructions": self.instructions,
            "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
        }


def cut_off(text):
    """A model's reply that reached its token limit."""
    choice = {"finish_reason": "length", "message": {"role": "assistant", "content": text}}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}})


def message(text):
    """An agent's output item."""
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def tool_call(name, arguments, output):
    """An agent's output items for one call and its result."""
    return [
        {"type": "function_call", "call_id": f"call_{name}", "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": f"call_{name}", "output": output},
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.scripted.respond(self.path, Request(body, headers))
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        with suppress(ConnectionError):  # A cancelled run hangs up.
            self.send_response(response.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **response.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
