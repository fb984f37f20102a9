"""What the probe sent and what came back, in words that are safe to publish.

Nothing is searched for secrets. A value is shown only if it is made of words that azeval itself wrote, and the text of
an error response is never shown.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import httpx

from azeval.providers.foundry.errors import error_codes
from azeval.providers.foundry.project import Project
from azeval.schemas.doctor import Difference
from azeval.schemas.errors import AzevalError

_SERVICE_WORDS = """
    array auto azure ai boolean builtin completed continuous conversation custom decrease eval evaluator false file
    increase integer item jsonl latest likert number object ordinal quality run sample string true turn uri v1
    openai evals runs output items datasets evaluators versions credentials startpendingupload deployments agents
    evaluationrules schedules succeeded creating updating failed utc cron recurrence hourly timertrigger
"""
_WORD = re.compile(r"[^\W_]+")
_FIELD_NAME = re.compile(r"[A-Za-z_$][A-Za-z_]{0,40}\d?")  # so no address, GUID or host
_OBJECTS = {"datasets": "dataset", "evaluators": "evaluator", "evals": "eval", "runs": "run", "evaluationrules": "rule"}
_ABSENT: Any = object()


class NotHeld(AzevalError):
    """An assumption failed. The message is the probe's own, and safe to publish."""


@dataclass
class Written:
    label: str
    sent: dict[str, Any]


class Traffic:
    """`record` watches the transport."""

    def __init__(self, project: Project, own_texts: Iterable[str]) -> None:
        self.written: dict[str, Written] = {}  # by the path that reads it back
        self.failed: list[httpx.Response] = []
        self._project = project
        self._base = httpx.URL(project.endpoint.url)
        self._words = {word.lower() for text in (_SERVICE_WORDS, *own_texts) for word in _WORD.findall(text)}
        names = (self._base.host.partition(".")[0], self._base.path.rpartition("/")[2])
        self._private_names = [name.lower() for name in names if name.lower() not in self._words]

    def record(self, response: httpx.Response) -> None:
        request = response.request
        if not response.is_success:
            self.failed.append(response)
        elif (path := self._path(request)) and request.method in ("POST", "PUT", "PATCH") and request.content:
            self._record_write(path, json.loads(request.content), response)

    def last_failure(self) -> str:
        """Such as "POST /evaluators/ID/versions answered 403 (Forbidden)". A read of a missing object is no failure."""
        failed = [item for item in self.failed if (item.request.method, item.status_code) != ("GET", 404)]
        if not failed:
            return ""
        response = failed[-1]
        path = self._path(response.request)
        route = "/".join(part if self._is_ours(part) else "ID" for part in path.split("/")) if path else "to storage"
        codes = ", ".join(code for code in error_codes(response) if self._is_field_name(code))
        return f"{response.request.method} {route} answered {response.status_code}" + (f" ({codes})" if codes else "")

    def differences(self, path: str) -> Iterator[Difference]:
        """Reads the object back."""
        written = self.written[path]
        for field, sent, received in _differences(written.sent, self._project.transport.call("GET", path), ()):
            shown = ".".join(str(key) if isinstance(key, int) or self._is_field_name(key) else "KEY" for key in field)
            yield Difference(object=written.label, path=shown, sent=self._shown(sent), received=self._shown(received))

    def _record_write(self, path: str, sent: dict[str, Any], response: httpx.Response) -> None:
        if path in self.written:  # an update
            self.written[path].sent |= sent
            return
        if path.endswith("/startPendingUpload"):
            return
        if response.request.method == "POST":
            try:
                path += f"/{response.json()['version' if path.endswith('/versions') else 'id']}"
            except (ValueError, KeyError, TypeError):  # the client reports that it cannot read the response
                return
        kind = next((_OBJECTS[part] for part in reversed(path.split("/")) if part in _OBJECTS), "object")
        variety = (sent.get("definition") or sent.get("action") or {}).get("type")
        label = f"{variety} {kind}" if variety else kind
        self.written[path] = Written(label, sent)

    def _path(self, request: httpx.Request) -> str | None:
        """None for storage."""
        url = request.url
        is_project = url.netloc == self._base.netloc and url.path.startswith(self._base.path)
        return url.path.removeprefix(self._base.path) if is_project else None

    def _shown(self, value: Any) -> str | None:
        if value is _ABSENT:
            return None
        if isinstance(value, str):
            return json.dumps(value[:80]) if self._is_ours(value) else "a string"
        if isinstance(value, dict | list) and value:
            return "an object" if isinstance(value, dict) else f"a list of {len(value)}"
        if isinstance(value, int | float) and not abs(value) < 1000:
            return "a number"
        return json.dumps(value)

    def _is_ours(self, text: str) -> bool:
        words = _WORD.findall(text.lower())
        small_numbers = [word for word in words if word not in self._words]
        return len(small_numbers) <= 2 and all(word.isdecimal() and len(word) <= 2 for word in small_numbers)

    def _is_field_name(self, key: str) -> bool:
        if any(name in key.lower() for name in self._private_names):
            return False
        return self._is_ours(key) or bool(_FIELD_NAME.fullmatch(key))


def _differences(sent: Any, received: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    if isinstance(sent, dict) and isinstance(received, dict):
        for key in {**sent, **received}:
            yield from _differences(sent.get(key, _ABSENT), received.get(key, _ABSENT), (*path, key))
    elif isinstance(sent, list) and isinstance(received, list) and len(sent) == len(received):
        for index, pair in enumerate(zip(sent, received, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif sent is _ABSENT and isinstance(received, dict) and received and path[:1] == ("definition",):
        yield from _differences({}, received, path)  # what is filled in here decides whether a plan is empty
    elif type(sent) is not type(received) or sent != received:
        yield path, sent, received
