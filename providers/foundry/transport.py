"""Every request goes through here: who gets the token, what is retried, and what is logged."""

import json
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from socksio import SOCKSError

from azeval.providers.clock import Clock
from azeval.providers.endpoint import Endpoint
from azeval.providers.events import Field, log
from azeval.providers.foundry.errors import OutcomeUnknown, ServiceError, describe, evals_unavailable, response_error
from azeval.providers.foundry.network import connection_advice, is_untrusted_certificate
from azeval.providers.foundry.signin import SignIn
from azeval.providers.foundry.throttle import Throttle, retry_after
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Remote
from azeval.schemas.secrets import HIDDEN, Secret, hidden, replace_secrets

M = TypeVar("M", bound=BaseModel)
NewClient = Callable[[httpx.URL], httpx.Client]

EVALS_PATH = "/openai/v1/evals"
_SERVED_FOR_SECONDS = 30  # a search for a run meets many 404s, and one look at the list explains them all
_GONE_WITHIN_SECONDS = 30
_DEFAULT_LIMIT = 32
_ATTEMPTS = 4
_THROTTLED_ATTEMPTS = 8  # in a row, with no other request getting through
_LONGEST_WAIT_SECONDS = 300
_CONNECTION_ERRORS = (httpx.RequestError, SOCKSError)  # httpx passes on the error of a proxy that does not speak SOCKS
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, SOCKSError)
_FEATURES = {
    "evaluators": "Evaluations=V1Preview",
    "evaluator_generation_jobs": "Evaluations=V1Preview",
    "data_generation_jobs": "DataGenerationJobs=V1Preview",
    "evaluationrules": "Evaluations=V1Preview",
    "schedules": "Schedules=V1Preview",
}


def route(*segments: str) -> str:
    """A path in which each name is exactly one segment, whatever it holds."""
    return "".join("/" + (quote(part, safe="") if part.strip(".") else part.replace(".", "%2E")) for part in segments)


def parse(model: type[M], body: Any) -> M:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        message = f"The service sent a {model.__name__} that azeval cannot read ({where}: {first['msg']})."
        raise ServiceError(message, code="bad_response") from error


class Transport:
    def __init__(
        self,
        endpoint: Endpoint,
        new_client: NewClient,
        sign_in: SignIn | None,
        clock: Clock,
        notify: Callable[[str], None],
    ) -> None:
        self.endpoint = endpoint
        self.clock = clock
        self.sign_in = sign_in
        self.notify = notify
        self._base = httpx.URL(endpoint.url)
        self._new_client = new_client
        self._watcher: Callable[[httpx.Response], None] | None = None
        self._evals_listed_at = float("-inf")
        self._throttle = Throttle(clock, notify)
        # A client per request in flight: one shared pool rescans every connection under a lock, for every request.
        self._idle: dict[str, list[httpx.Client]] = defaultdict(list)  # by host
        self._lock = threading.Lock()
        self.limit(_DEFAULT_LIMIT)

    def limit(self, requests: int) -> None:
        """The most requests in flight, to the project and its storage together, however many threads send them."""
        self._slots = threading.Semaphore(requests)

    @contextmanager
    def watched(self, watcher: Callable[[httpx.Response], None]) -> Iterator[None]:
        """While it lasts, `watcher` is shown every response."""
        self._watcher = watcher
        try:
            yield
        finally:
            self._watcher = None

    def close(self) -> None:
        with self._lock:
            for clients in self._idle.values():
                while clients:
                    clients.pop().close()

    def url(self, path: str, params: Mapping[str, str | int] | None = None) -> httpx.URL:
        version = {} if path.startswith("/openai/") else {"api-version": "v1"}
        return httpx.URL(self.endpoint.url + path, params={**version, **(params or {})})

    def call(
        self,
        method: str,
        path: str | httpx.URL,
        body: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
        repeatable: bool | None = None,
    ) -> Any:
        """The JSON response of a project route. A POST is resent after an error only if it is `repeatable`."""
        url = self.url(path) if isinstance(path, str) else path
        if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
            message = f"The service sent a link to another origin ({url.host}); azeval did not follow it."
            raise ServiceError(message, code="bad_response", status=400)
        resource = url.path.removeprefix(self._base.path).strip("/").partition("/")[0]
        feature = {"Foundry-Features": _FEATURES[resource]} if resource in _FEATURES else {}
        repeatable = method != "POST" if repeatable is None else repeatable
        content = None if body is None else _encoded(body)
        content_type = {} if body is None else {"Content-Type": "application/json"}
        headers = {**feature, **content_type, **(headers or {})}
        try:
            response = self._send(method, url, headers, repeatable=repeatable, content=content)
        except ServiceError as error:
            raise self._explained(error, method, url) from error.__cause__
        try:
            return response.json() if response.content else None
        except (ValueError, RecursionError) as error:
            failure = ServiceError if repeatable else OutcomeUnknown
            message = f"{describe(response.request)} did not answer with JSON."
            raise failure(message, "Check the endpoint and any proxy.", code="bad_response") from error

    def find(self, model: type[M], path: str) -> M | None:
        """None only on a 404: no other failure is ever taken for absence."""
        try:
            return parse(model, self.call("GET", path))
        except ServiceError as error:
            if error.status == 404:
                return None
            raise

    def delete(self, path: str) -> bool:
        """False if the response says `deleted: false`."""
        try:
            response = self.call("DELETE", path)
        except ServiceError as error:
            if error.status != 404:
                raise
            return True
        return not (isinstance(response, dict) and response.get("deleted") is False)

    def delete_and_check(self, path: str, is_listed: Callable[[], bool]) -> None:
        """For evals and runs. Foundry has said `deleted: false` of some that it deleted, so only a read can tell."""
        if self.delete(path):
            return
        for _ in self.clock.polls(_GONE_WITHIN_SECONDS):
            if self.find(Remote, path) is None or not is_listed():  # a deleted run can stay readable for minutes
                return
        message = f"The service accepted the delete of {path.rpartition('/')[2]}, but still has it."
        raise ServiceError(message, "Run the command again in a minute.", code="service")

    def blob(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
        *,
        content: bytes | None = None,
        sink: IO[bytes] | None = None,
    ) -> httpx.Response:
        """A request to storage, which is authorised by the SAS in `url` and never sees the token."""
        if self.endpoint.kind == "foundry" and url.scheme != "https":
            raise ServiceError("The service named a storage address without https.", code="storage", status=400)
        return self._send(method, url, dict(headers or {}), repeatable=True, blob=True, content=content, sink=sink)

    def _explained(self, error: ServiceError, method: str, url: httpx.URL) -> ServiceError:
        """A 404 under the evals routes can mean one missing object, a wrong project, or that the routes are gone."""
        path = url.path.removeprefix(self._base.path)
        if error.status not in (404, 410) or not path.startswith(EVALS_PATH):
            return error
        was_just_served = self.clock.now() - self._evals_listed_at < _SERVED_FOR_SECONDS
        if (method, path) != ("GET", EVALS_PATH) and (was_just_served or self._is_served(EVALS_PATH, {"limit": 1})):
            return error if error.status == 404 else evals_unavailable(error)
        if error.status == 410 or self._is_served("/datasets"):
            return evals_unavailable(error)
        fix = "Check the account and the project in the endpoint."
        return ServiceError(f"There is no project at this endpoint. {error.message}", fix, code="not_found", status=410)

    def _is_served(self, path: str, params: Mapping[str, int] | None = None) -> bool:
        try:
            self._send("GET", self.url(path, params), {}, repeatable=True)
        except ServiceError as error:
            if error.transient:
                raise
            return error.status not in (404, 410)
        return True

    def _send(
        self, method: str, url: httpx.URL, headers: dict[str, str], *, repeatable: bool, blob: bool = False, **body: Any
    ) -> httpx.Response:
        sign_in = None if blob else self.sign_in
        failures = throttled = 0
        renewed, successes = False, self._throttle.successes
        while True:
            self._throttle.wait()
            token = sign_in.token() if sign_in else "local"
            authorization = {} if blob else {"Authorization": f"Bearer {token}"}
            wait = None
            try:
                with self._slots:
                    response = self._exchange(method, url, {**headers, **authorization}, **body)
            except _CONNECTION_ERRORS as cause:
                error, may_have_happened = self._unreachable(method, url, cause), not isinstance(cause, _NEVER_SENT)
                if is_untrusted_certificate(cause):
                    raise error from cause
            else:
                if self._watcher:
                    self._watcher(response)
                if response.is_success:
                    self._throttle.successes += 1
                    if url.path.endswith(EVALS_PATH):
                        self._evals_listed_at = self.clock.now()
                    if sign_in:
                        sign_in.accepted = True
                    return response
                error, may_have_happened = response_error(response, blob=blob), True
                wait = retry_after(response.headers, self.clock.now())

            if sign_in and error.code == "not_signed_in":
                if not renewed:
                    sign_in.discard(token)
                elif not sign_in.try_another(token, error.message):
                    raise error
                renewed, wait = True, 0
            elif not error.transient:
                raise error
            elif error.status != 429 and may_have_happened and not repeatable:
                raise OutcomeUnknown(error.message, error.suggestion, code=error.code, status=error.status)
            elif wait is not None and wait > _LONGEST_WAIT_SECONDS:
                error.suggestion = f"The service asks for a wait of {wait:,.0f} s. Try again after that."
                raise error
            elif error.status == 429:
                throttled = throttled + 1 if successes == self._throttle.successes else 1
                successes = self._throttle.successes
                if throttled >= _THROTTLED_ATTEMPTS:
                    raise error
                wait = _backoff(throttled) if wait is None else wait
                self._throttle.pause(wait)
            else:
                failures += 1
                if failures >= _ATTEMPTS:
                    raise error
                wait = _backoff(failures) if wait is None else wait
                self._throttle.announce(wait, error.status)
                self.clock.sleep(wait)
            self._log("retry", method, url, status=error.status, code=error.code, wait_seconds=round(wait, 2))

    def _unreachable(self, method: str, url: httpx.URL, cause: Exception) -> ServiceError:
        message = f"{method} {url.path} got no response from {url.host}: {str(cause) or type(cause).__name__}"
        if self.endpoint.kind == "foundry":
            return ServiceError(message, connection_advice(url, cause), code="unreachable")
        return ServiceError(message, "Check that `azeval local serve` is running at this address.", code="unreachable")

    def _exchange(
        self, method: str, url: httpx.URL, headers: dict[str, str], sink: IO[bytes] | None = None, **body: Any
    ) -> httpx.Response:
        with self._lock:
            idle = self._idle[url.host]
            client = idle.pop() if idle else self._new_client(url)
        started, status = time.perf_counter(), None
        try:
            with client.stream(method, url, headers=headers, **body) as response:
                status = response.status_code
                if sink is not None and response.is_success:
                    sink.seek(0)
                    sink.truncate()
                    sink.writelines(response.iter_bytes())
                else:
                    response.read()
            # A response and its stream refer to each other, which would keep every page until a full collection.
            response.stream = httpx.ByteStream(b"")
            return response
        finally:
            with self._lock:
                idle.append(client)
            self._log("request", method, url, status=status, ms=round((time.perf_counter() - started) * 1000))

    def _log(self, event: str, method: str, url: httpx.URL, **fields: Field) -> None:
        """Leaves out the query, which can hold a SAS, and the project's path, which can hold its secret."""
        log(event, method=method, host=url.host, path=url.path.removeprefix(self._base.path), **fields)


def _encoded(body: Any) -> bytes:
    """Compact JSON, with the real value of each secret that was read from the service."""

    def real_value(secret: Secret) -> Any:
        if HIDDEN in str(secret.value):  # copied from azeval's output, and it would replace the real one
            message = f"`{secret.keys[-1]}` holds `{HIDDEN}`, which azeval writes in place of a secret."
            raise AzevalError(message, "Put the real value in its place.", code="hidden_secret")
        return secret.value

    return json.dumps(replace_secrets(hidden(body), real_value), separators=(",", ":")).encode()


def _backoff(attempt: int) -> float:
    return min(0.25 * 2.0**attempt, 15) * random.uniform(0.5, 1)
