"""The local project behind a wire that a test can watch and break, on a clock that never waits."""

import contextlib
import subprocess
import threading
import time

import httpx

from azeval.providers.clock import Clock
from azeval.providers.connect import Wiring
from azeval.providers.local.app import create_app
from azeval.providers.local.options import Options
from tests.support.folder import AZEVAL, environment


class Service(httpx.BaseTransport):
    """`folder.on(service)` sends commands here.

    Each entry of `middleware` is `function(request, forward) -> response`; the first is outermost.
    """

    endpoint = "http://127.0.0.1:9/api/projects/test"

    def __init__(self, directory, **options):
        self.time = time.time()
        self.requests = []
        self.middleware = []
        self._lock = threading.Lock()
        self._directory = directory
        self.configure(**options)
        self.wiring = Wiring(clock=Clock(now=lambda: self.time, sleep=self.advance), transport=self)

    def configure(self, **options):
        """Restarts the project with other `azeval.providers.local.options.Options`."""
        self.app = httpx.WSGITransport(create_app(self._directory, Options(clock=lambda: self.time, **options)))

    def advance(self, seconds):
        with self._lock:
            self.time += seconds

    def handle_request(self, request):
        request.read()
        self.requests.append(request)

        def through(index, request):
            if index < len(self.middleware):
                return self.middleware[index](request, lambda request: through(index + 1, request))
            response = self.app.handle_request(request)
            return httpx.Response(response.status_code, headers=response.headers, content=response.read())

        return through(0, request)

    def call(self, method, path, body=None, **params):
        """Raw HTTP as someone else would send it, past the middleware and unrecorded."""
        headers = {"Authorization": "Bearer x", "Foundry-Features": "Evaluations=V1Preview"}
        params |= {} if path.startswith("/openai") else {"api-version": "v1"}
        with httpx.Client(transport=self.app) as client:
            response = client.request(method, self.endpoint + path, json=body, params=params, headers=headers)
        assert response.is_success, response.text
        return response.json() if response.content else None

    @property
    def writes(self):
        reads = ("GET", "HEAD")
        return [
            item for item in self.requests if item.method not in reads and not item.url.path.endswith("/credentials")
        ]


@contextlib.contextmanager
def serving(directory, *flags):
    command = [*AZEVAL, "local", "serve", "--dir", str(directory), "--port", "0", *map(str, flags)]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=environment()
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
