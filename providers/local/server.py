"""Serving the local project on loopback."""

import hmac
import logging
import re
import signal
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import create_server

from azeval.providers.local import scheduler
from azeval.providers.local.app import app_for
from azeval.providers.local.errors import ApiError, NotAvailableLocally
from azeval.providers.local.options import Options
from azeval.providers.local.project import Project
from azeval.providers.local.routes.wire import json_response
from azeval.providers.local.store import Store

THREADS = 64
_TICK_SECONDS = 1
_CONNECTIONS = 400
_SMALL_RESPONSE_BYTES = 18_000
_MAX_BODY_BYTES = 5000 << 20  # Blob Storage's limit for one request.
_PROJECTS = "/api/projects/"
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", re.IGNORECASE)


def serve(directory: Path, port: int, options: Options, announce: Callable[[str], None]) -> None:
    """Serves until Ctrl-C or SIGTERM. Raises `StoreError` for an unusable folder, `OSError` for an unusable port."""
    project = Project(Store(directory), replace(options, catch_up_seconds=0))
    name = f"local-{project.store.endpoint_secret()}"
    application = _owner_only(app_for(project), name)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with socket.create_server(("127.0.0.1", port)) as listener, suppress(KeyboardInterrupt):
        server = create_server(
            application,
            sockets=[listener],
            threads=THREADS,
            connection_limit=_CONNECTIONS,
            max_request_body_size=_MAX_BODY_BYTES,
            asyncore_use_poll=True,
            ident="azeval",
        )
        # Sending a small response in one piece from the main loop takes a third less CPU than from each thread.
        server.adj.send_bytes = _SMALL_RESPONSE_BYTES
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}{_PROJECTS}{name}")
        threading.Thread(target=_fire_rules, args=(project,), daemon=True).start()
        server.run()


def _fire_rules(project: Project) -> None:
    while True:
        with suppress(OSError, sqlite3.Error):  # The next request reports a folder that cannot be used.
            scheduler.catch_up(project)
        time.sleep(_TICK_SECONDS)


def _owner_only(application: WSGIApplication, name: str) -> WSGIApplication:
    """The project runs code evaluators, so neither a web page nor another account on the machine may reach it."""

    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if error := _refusal(environ, name):
            return json_response(error.body, 403)(environ, start_response)
        return application(environ, start_response)

    return guarded


def _refusal(environ: WSGIEnvironment, name: str) -> ApiError | None:
    from_page = "HTTP_ORIGIN" in environ or environ.get("HTTP_SEC_FETCH_SITE", "none") != "none"
    if from_page or not _LOOPBACK_HOST.fullmatch(environ.get("HTTP_HOST", "")):
        message = "The local project responds only at 127.0.0.1 or localhost, and never to a web page."
        return ApiError(403, "Forbidden", message)
    path: str = environ["PATH_INFO"]
    asked = path.removeprefix(_PROJECTS).partition("/")[0]
    # Any other path is a blob's, and needs a SAS.
    if path.startswith(_PROJECTS) and not hmac.compare_digest(asked.encode(), name.encode()):
        fix = "Use the whole endpoint that `azeval local serve` printed, with the secret at its end."
        return NotAvailableLocally("The local project is not served at this endpoint.", fix)
    return None
