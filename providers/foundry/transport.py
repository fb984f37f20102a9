"""Every request goes through here: who gets the token, what is retried, and what is logged."""

import json
import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from providers.clock import Clock
from providers.endpoint import Endpoint
from providers.foundry.errors import OutcomeUnknown, ServiceError, describe, refusal
from providers.foundry.signin import SignIn
from providers.foundry.throttle import Throttle, retry_after

M = TypeVar("M", bound=BaseModel)
RequestLog = Callable[..., Any]

_DEFAULT_LIMIT = 32
_ATTEMPTS = 4
_THROTTLED_ATTEMPTS = 8  # in a row, with no other request getting through
_LONGEST_WAIT_SECONDS = 300
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_FEATURES = {
    "evaluators": "Evaluations=V1Preview",
    "evaluator_generation_jobs": "Evaluations=V1Preview",
    "data_generation_jobs": "DataGenerationJobs=V1Preview",
}


def route(*segments: str) -> str:
    """A path in which each name is exactly one segment, whatever it holds."""
    return "".join("/" + (quote(part, safe="") if part.strip(".") else part.replace(".", "%2E")) for part in segments)


def parse(model: type[M], body: Any) -> M:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the body"
        message = f"The service sent a {model.__name__} that azeval cannot read ({where}: {fault['msg']})."
        raise ServiceError(message, code="bad_response") from error


class Transport:
    def __init__(
        self,
        endpoint: Endpoint,
        new_client: Callable[[], httpx.Client],
        sign_in: SignIn | None,
        clock: Clock,
        log: RequestLog | None = None,
    ) -> None:
        self.endpoint = endpoint
        self.clock = clock
        self.sign_in = sign_in
        self._base = httpx.URL(endpoint.url)
        self._new_client = new_client
        self._log = log
        self._throttle = Throttle(clock)
        # A client per request in flight: one shared pool rescans every connection under a lock, for every request.
        self._idle: list[httpx.Client] = []
        self._lock = threading.Lock()
        self.limit(_DEFAULT_LIMIT)

    def limit(self, requests: int) -> None:
        """The most requests in flight, to the project and its storage together, however many threads send them."""
        self._slots = threading.Semaphore(requests)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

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
        """The JSON answer of a project route. A POST is resent after a fault only if it is `repeatable`."""
        url = self.url(path) if isinstance(path, str) else path
        if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
            message = f"The service sent a link to another origin ({url.host}); azeval did not follow it."
            raise ServiceError(message, code="bad_response", status=400)
        resource = url.path.removeprefix(self._base.path).strip("/").partition("/")[0]
        feature = {"Foundry-Features": _FEATURES[resource]} if resource in _FEATURES else {}
        repeatable = method != "POST" if repeatable is None else repeatable
        content = None if body is None else json.dumps(body).encode()
        content_type = {} if body is None else {"Content-Type": "application/json"}
        headers = {**feature, **content_type, **(headers or {})}
        response = self._send(method, url, headers, repeatable=repeatable, content=content)
        try:
            return response.json() if response.content else None
        except ValueError as error:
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

    def delete(self, path: str) -> None:
        try:
            self.call("DELETE", path)
        except ServiceError as error:
            if error.status != 404:
                raise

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

    def _send(
        self, method: str, url: httpx.URL, headers: dict[str, str], *, repeatable: bool, blob: bool = False, **body: Any
    ) -> httpx.Response:
        faults = throttled = 0
        renewed, answered = False, self._throttle.answered
        while True:
            self._throttle.wait()
            token = self.sign_in.token() if self.sign_in and not blob else "local"
            authorization = {} if blob else {"Authorization": f"Bearer {token}"}
            asked = None
            try:
                with self._slots:
                    response = self._exchange(method, url, {**headers, **authorization}, **body)
            except httpx.RequestError as cause:
                message = f"{method} {url.path} got no answer from {url.host}: {str(cause) or type(cause).__name__}"
                error = ServiceError(message, "Check the endpoint and the network.", code="unreachable")
                may_have_happened = not isinstance(cause, _NEVER_SENT)
            else:
                if response.is_success:
                    self._throttle.answered += 1
                    return response
                error, may_have_happened = refusal(response, blob=blob), True
                asked = retry_after(response.headers, self.clock.now())

            if error.status == 401 and self.sign_in and not blob and not renewed:
                self.sign_in.discard(token)
                renewed = True
            elif error.status == 429:
                throttled = throttled + 1 if answered == self._throttle.answered else 1
                answered = self._throttle.answered
                if throttled >= _THROTTLED_ATTEMPTS or (asked or 0) > _LONGEST_WAIT_SECONDS:
                    raise error
                self._throttle.pause(_backoff(throttled) if asked is None else asked)
            elif not error.transient:
                raise error
            elif may_have_happened and not repeatable:
                raise OutcomeUnknown(error.message, error.suggestion, code=error.code, status=error.status)
            elif (faults := faults + 1) >= _ATTEMPTS or (asked or 0) > _LONGEST_WAIT_SECONDS:
                raise error
            else:
                self.clock.sleep(_backoff(faults) if asked is None else asked)

    def _exchange(
        self, method: str, url: httpx.URL, headers: dict[str, str], sink: IO[bytes] | None = None, **body: Any
    ) -> httpx.Response:
        with self._lock:
            client = self._idle.pop() if self._idle else self._new_client()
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
                self._idle.append(client)
            if self._log:  # never the query or the headers: they hold the SAS and the token
                elapsed = round((time.perf_counter() - started) * 1000)
                self._log("request", method=method, host=url.host, path=url.path, status=status, ms=elapsed)


def _backoff(attempt: int) -> float:
    return min(0.25 * 2.0**attempt, 15) * random.uniform(0.5, 1)
