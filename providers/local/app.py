"""The local project as a WSGI application."""

import re
import sqlite3
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Blueprint, Flask, Response, request
from werkzeug.exceptions import HTTPException

from azeval.providers.local import scheduler
from azeval.providers.local.errors import ApiError, invalid
from azeval.providers.local.options import Options
from azeval.providers.local.project import Project
from azeval.providers.local.routes import blobs, datasets, evals, evaluators, jobs, rules, runs, targets
from azeval.providers.local.routes.wire import PROJECT_KEY, json_response, project
from azeval.providers.local.store import Store

_PROJECT_PATH = re.compile(r"(/api/projects/[^/]+)(/.*)", re.DOTALL)
_API_VERSIONS = ("v1", "2025-11-15-preview")


def create_app(directory: Path, options: Options) -> WSGIApplication:
    """Opens the project in `directory`, creating it if need be. Raises `StoreError` if that cannot be done."""
    return app_for(Project(Store(directory), options))


def app_for(opened: Project) -> WSGIApplication:
    options, (api, storage) = opened.options, _routers()

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if options.latency_ms:
            time.sleep(options.latency_ms / 1000)
        path, environ = _wsgi_path(environ["PATH_INFO"]), environ | {PROJECT_KEY: opened}
        if match := _PROJECT_PATH.fullmatch(path):
            return api(environ | {"SCRIPT_NAME": match[1], "PATH_INFO": match[2]}, start_response)
        return storage(environ | {"PATH_INFO": path}, start_response)

    return application


def _wsgi_path(path: str) -> str:
    """WSGI passes a path's UTF-8 bytes as Latin-1, but httpx's in-process transport passes the text itself."""
    try:
        path.encode("latin-1").decode()
    except UnicodeError:
        return path.encode().decode("latin-1")
    return path


@cache
def _routers() -> tuple[Flask, Flask]:
    """Compiling routes is slow, so every project in a process shares them."""
    api = _flask(*(module.routes for module in (datasets, evaluators, evals, runs, jobs, rules, targets)))
    api.before_request(_check_request)
    api.before_request(lambda: scheduler.catch_up(project(), project().options.catch_up_seconds))
    return api, _flask(blobs.routes)


def _flask(*blueprints: Blueprint) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    for blueprint in blueprints:
        app.register_blueprint(blueprint)
    app.register_error_handler(ApiError, _error_response)
    app.register_error_handler(HTTPException, lambda error: Response(status=error.code))
    app.register_error_handler(
        UnicodeEncodeError, lambda _: _error_response(invalid("The request is not valid Unicode."))
    )
    for error_type in (OSError, sqlite3.DatabaseError):
        app.register_error_handler(error_type, _storage_failure)
    return app


def _error_response(error: ApiError) -> Response:
    return json_response(error.body, error.status)


def _storage_failure(error: Exception) -> Response:
    return _error_response(ApiError(500, "InternalServerError", f"The local project cannot use its folder: {error}"))


def _check_request() -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise ApiError(401, "Unauthorized", "The request needs a bearer token. The local project accepts any.")
    version = request.args.get("api-version")
    if request.path.startswith("/openai/v1/"):
        if version is not None:
            raise ApiError(400, "BadRequest", "The api-version parameter is not allowed under /openai/v1.")
    elif version not in _API_VERSIONS:
        raise ApiError(400, "BadRequest", f"The api-version parameter must be one of: {', '.join(_API_VERSIONS)}.")
