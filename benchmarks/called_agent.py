"""How quickly an agent's answers are collected, and in how much memory.

python -m benchmarks.called_agent
"""

import json
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from azeval.providers.agents.calls import DEFAULT_CONCURRENCY
from benchmarks.processes import AZEVAL, Measured, measure, served
from tests.support.folder import Folder

RESPONSE = json.dumps({"answer": "word " * 400}).encode()


class Agent(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.seconds, self.first_asked, self.last_answered = seconds, 0.0, 0.0


class Handler(BaseHTTPRequestHandler):
    server: Agent
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.server.first_asked = self.server.first_asked or time.perf_counter()
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(self.server.seconds)
        self.send_response(200)
        self.send_header("Content-Length", str(len(RESPONSE)))
        self.end_headers()
        self.wfile.write(RESPONSE)
        self.server.last_answered = time.perf_counter()

    def log_message(self, *_: object) -> None:
        pass


def collect(rows: int, seconds: float) -> tuple[float, Measured]:
    """The time from the first call to the last answer, and the whole of `run start --no-wait`."""
    with Agent(seconds) as agent, served(latency_ms=0) as endpoint, tempfile.TemporaryDirectory() as path:
        threading.Thread(target=agent.serve_forever, daemon=True).start()
        folder = Folder(path, endpoint)
        questions = [{"id": number, "query": f"Question {number}", "ground_truth": "word"} for number in range(rows)]
        folder.write("rows.jsonl", questions)
        url = f"http://127.0.0.1:{agent.server_port}/v1/chat/completions"
        folder.run("init", "--target", url, "--dataset", "rows.jsonl")
        folder.apply()
        command = measure(AZEVAL, "-C", path, "--project-endpoint", endpoint, "run", "start", "--no-wait", "-o", "json")
        folder.run("run", "cancel", json.loads(command.out)["id"], code=None)
        agent.shutdown()
        return agent.last_answered - agent.first_asked, command


def main() -> None:
    seconds, command = collect(1000, 0.2)
    ideal = 1000 * 0.2 / DEFAULT_CONCURRENCY
    print(f"1,000 rows at 200 ms: collected in {seconds:.1f} s, {seconds / ideal:.2f} times the ideal {ideal:.0f} s")
    print(f"  the whole command: {command.seconds:.1f} s, {command.megabytes:.0f} MB")
    seconds, command = collect(10_000, 0)
    print(f"10,000 rows at 0 ms: collected in {seconds:.1f} s")
    print(f"  the whole command: {command.seconds:.1f} s, {command.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
