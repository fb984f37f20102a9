"""An agent behind a URL. Its client is its own, so it is sent the headers in its settings and never an Azure token."""

import json
import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote

import httpx
from socksio import SOCKSError

from azeval.providers.agents.calls import Busy, CallFailed, excerpt
from azeval.providers.agents.replies import Json, Reply, UnreadableReply, flat_definitions, read_reply
from azeval.providers.foundry.network import client_for
from azeval.providers.foundry.throttle import retry_after
from azeval.schemas.agents import PLACEHOLDER, AgentSettings, conversation_key, placeholders

_BUSY = (429, 503)
_WRONG_FOR_EVERY_ROW = (401, 403, 404, 405)
_LARGEST_RESPONSE = 16 << 20


class HttpAgent:
    """`settings` have their variables filled in. Errors call it `address`, and mask the `secrets`."""

    def __init__(
        self, settings: AgentSettings, instructions: str | None, address: str, secrets: Collection[str] = ()
    ) -> None:
        self._settings, self._url, self._address = settings, settings.url or "", address
        self._secrets = [form for each in secrets for form in (each, json.dumps(each)[1:-1], quote(each, safe=""))]
        self._system = [{"role": "system", "content": instructions}] if instructions else []
        self._body: Json = ({"model": settings.model} if settings.model else {}) | (settings.body or {})
        if (key := conversation_key(self._url)) and not settings.asks_in_body:
            self._body[key] = "{{messages}}"
        self.inputs = dict.fromkeys(placeholders([self._url, self._body, settings.headers]), True)
        self._client = client_for(httpx.URL(PLACEHOLDER.sub("", self._url)))

    def close(self) -> None:
        self._client.close()

    def ask(self, values: Mapping[str, Any]) -> Reply:
        document, exchange = self.post(values)
        try:
            reply = read_reply(document, self._settings.answer, self._settings.tool_calls)
        except UnreadableReply as error:
            raise CallFailed(f"{error} {exchange}", every_row=True) from None
        if offered := flat_definitions(self._body.get("tools")):
            reply.reports_calls, reply.tool_definitions = True, reply.tool_definitions or offered
        return reply

    def post(self, values: Mapping[str, Any]) -> tuple[Any, str]:
        """The response's JSON or text, and a sentence on what was sent and what came back."""
        values = {**values, "messages": [*self._system, *values["messages"]]}
        body = json.dumps(_filled(self._body, values), ensure_ascii=False)
        sent = f"POST {self._address} with {excerpt(body, self._secrets)}"
        try:
            response, text = self._send(values, body.encode(errors="backslashreplace"))
        except httpx.TimeoutException:
            message = f"No response within {self._settings.timeout_seconds:g} s (`timeout_seconds`) to {sent}"
            raise CallFailed(message, every_row=True) from None
        except (httpx.LocalProtocolError, httpx.InvalidURL, UnicodeEncodeError):  # their text would show the header
            raise CallFailed(f"The URL or a header has a character that HTTP cannot carry: {sent}") from None
        except (httpx.HTTPError, SOCKSError) as error:
            reason = excerpt(str(error), self._secrets) or type(error).__name__
            hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)  # this row may have crashed it
            raise CallFailed(f"No response ({reason}) to {sent}", every_row=not hung_up) from None
        status = response.status_code
        exchange = f"{sent} returned {status}: {excerpt(text, self._secrets) or 'nothing'}"
        if status in _BUSY:
            raise Busy(exchange, retry_after(response.headers, time.time()))
        if not response.is_success:
            raise CallFailed(exchange, every_row=status in _WRONG_FOR_EVERY_ROW or response.is_redirect)
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            document = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            if kind != "text/plain":  # a sign-in page or a stream of events is no answer
                raise CallFailed(f"The response is neither JSON nor plain text. {exchange}", every_row=True) from None
            document = text
        is_prose = kind == "text/plain" and not isinstance(document, dict)
        return text if is_prose else document, exchange

    def _send(self, values: Mapping[str, Any], body: bytes) -> tuple[httpx.Response, str]:
        seconds = self._settings.timeout_seconds
        deadline = time.monotonic() + seconds
        headers = httpx.Headers({"Content-Type": "application/json", "Accept": "application/json, text/plain"})
        headers.update({name: _as_text(value, values).strip() for name, value in self._settings.headers.items()})
        url = _as_text(self._url, values, lambda text: quote(text, safe=""))
        # A request that the client did not build carries none of its cookies, so no row sees another's session.
        request = httpx.Request(
            "POST", url, headers=headers, content=body, extensions={"timeout": httpx.Timeout(seconds).as_dict()}
        )
        response, content = self._client.send(request, stream=True), bytearray()
        try:
            for piece in response.iter_bytes():
                content += piece
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("The response trickles.")
                if len(content) > _LARGEST_RESPONSE:
                    raise CallFailed(f"The response of {self._address} is larger than {_LARGEST_RESPONSE >> 20} MiB.")
        finally:
            response.close()
        return response, content.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """A placeholder that stands alone keeps the type of its value."""
    if isinstance(template, dict):
        return {key: _filled(inner, values) for key, inner in template.items()}
    if isinstance(template, list):
        return [_filled(inner, values) for inner in template]
    if not isinstance(template, str):
        return template
    whole = PLACEHOLDER.fullmatch(template)
    return values[whole[1]] if whole else _as_text(template, values)


def _as_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    def text(match: re.Match[str]) -> str:
        value = values[match[1]]
        return escape(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    return PLACEHOLDER.sub(text, template)
