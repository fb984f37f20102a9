"""A stand-in for azd, on loopback. It writes messages by field number, and shares no code with the extension.

with Host(folder) as azd:
    reply = azd.ask(DEPLOY, "checks")
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

import grpc

from tests.support.folder import environment

CURRENT, OLDER = "azd.extensions.v1", "azdext"
INITIALIZE, TARGET, DEPLOY, PROGRESS, PACKAGE, PUBLISH, ENDPOINTS, PREVIEW, ERROR = 6, 10, 12, 14, 15, 17, 19, 21, 99
_TOKEN = "the-token"
_PATIENCE = 60


def encoded(fields):
    """Of a dict from field number to text, or to another such dict."""
    data = b""
    for number, value in fields.items():
        body = value.encode() if isinstance(value, str) else encoded(value)
        data += _varint(number << 3 | 2) + _varint(len(body)) + body
    return data


def values(data, *path):
    """Every value at a path of field numbers: a number, or bytes."""
    found, position = [], 0
    while position < len(data):
        tag, position = _read_varint(data, position)
        value, position = _read_varint(data, position)
        if tag & 7 == 2:
            value, position = data[position : position + value], position + value
        if tag >> 3 == path[0]:
            found += values(value, *path[1:]) if path[1:] else [value]
    return found


def text(data, *path):
    (value,) = values(data, *path)
    return value.decode()


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(data, position):
    if data[position] < 128:
        return data[position], position + 1
    rest, end = _read_varint(data, position + 1)
    return rest << 7 | data[position] & 127, end


class Host:
    """Starts the extension in `folder`, and waits until it is ready."""

    def __init__(self, folder, package=CURRENT, *, has_preview=True, variables=None, python_options=()):
        self.progress, self._streams, self._ready, self._has_preview = [], {}, Event(), has_preview
        self._server = grpc.server(ThreadPoolExecutor(8))
        services = {
            "ServiceTargetService": {"Stream": grpc.stream_stream_rpc_method_handler(self._stream)},
            "ExtensionService": {"Ready": grpc.unary_unary_rpc_method_handler(self._on_ready)},
        }
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(f"{package}.{name}", methods) for name, methods in services.items()]
        )
        address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        self.process = subprocess.Popen(
            [sys.executable, *python_options, "-m", "azeval.reconciler.azd", "listen"],
            cwd=folder,
            env=environment() | {"AZD_SERVER": address, "AZD_ACCESS_TOKEN": _TOKEN} | (variables or {}),
            stdin=subprocess.DEVNULL,
        )

    def __enter__(self):
        if not self._ready.wait(_PATIENCE):
            self.__exit__()
            raise TimeoutError("The extension did not say that it is ready.")
        return self

    def __exit__(self, *_):
        for outgoing, _incoming in self._streams.values():
            outgoing.put(None)
        self._server.stop(0)
        try:
            self.process.wait(_PATIENCE)
        finally:
            self.process.kill()

    @property
    def can_preview(self):
        return True in self._streams

    def ask(self, kind, service, body=None):
        self.send(kind, service, body)
        return self.reply(kind)[1]

    def send(self, kind, service, body=None):
        """The request's id is the service's name."""
        self._streams[kind == PREVIEW][0].put(encoded({1: service, kind: body or {1: {1: service}}}))

    def reply(self, kind):
        """The next reply, with its request's id."""
        while True:
            message = self._streams[kind == PREVIEW][1].get(timeout=_PATIENCE)
            if kind != DEPLOY or not values(message, PROGRESS):
                return text(message, 1), message
            assert text(message, PROGRESS, 1) == text(message, 1)
            self.progress.append(text(message, PROGRESS, 2))

    def _on_ready(self, request, context):
        _authorize(context)
        if False in self._streams:
            self._ready.set()
        return b""

    def _stream(self, requests, context):
        _authorize(context)
        first = next(requests)
        for_preview = self._has_preview and values(first, 2, 2) == [1]
        if text(first, 2, 1) != "azure.ai.eval" or for_preview in self._streams:
            yield encoded({1: text(first, 1), ERROR: {2: "already registered"}})
            return
        outgoing, incoming = self._streams[for_preview] = SimpleQueue(), SimpleQueue()
        reader = ThreadPoolExecutor(1)
        reader.submit(list, map(incoming.put, requests))
        reader.shutdown(wait=False)
        yield encoded({1: text(first, 1), 3: {}})
        yield from iter(outgoing.get, None)


def _authorize(context):
    if dict(context.invocation_metadata()).get("authorization") != _TOKEN:
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "invalid token")
