"""The gRPC connection to azd. The extension is the client, yet on a stream it is azd that asks the questions."""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue

import grpc

from azeval.reconciler.azd.protocol import Message, decode, encode

_PACKAGE, _OLDER_PACKAGE = "azd.extensions.v1", "azdext"


class Refused(Exception):
    """azd would not register the host."""


class Stream:
    """Iterating gives azd's requests, until azd ends the stream in any way. Any thread may `send`."""

    def __init__(self, channel: grpc.Channel, package: str, metadata: tuple[tuple[str, str], ...]) -> None:
        self._outgoing: SimpleQueue[Message | None] = SimpleQueue()
        call = channel.stream_stream(f"/{package}.ServiceTargetService/Stream", encode, decode)
        self._incoming: Iterator[Message] = call(iter(self._outgoing.get, None), metadata=metadata)

    def register(self, registration: Message) -> None:
        """Raises `Refused`, or `grpc.RpcError`."""
        self.send({"request_id": str(uuid.uuid4()), "register": registration})
        reply = next(self._incoming, {})
        if "registered" not in reply:
            raise Refused(reply.get("error", {}).get("message") or "azd closed the stream.")

    def send(self, message: Message) -> None:
        self._outgoing.put(message)

    def close(self) -> None:
        self._outgoing.put(None)

    def __iter__(self) -> Iterator[Message]:
        with suppress(grpc.RpcError):
            yield from self._incoming


def open_channel(address: str) -> grpc.Channel:
    # Without the option, even a call to loopback goes to `https_proxy`.
    return grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])


def register(channel: grpc.Channel, token: str, host: str) -> tuple[Stream, Stream | None]:
    """Offers to deploy the services on `host`, and says that the extension is ready.

    Returns the stream for deploying, and the one for `azd deploy --preview` if this azd has that.
    """
    metadata = (("authorization", token),)

    def registered(package: str, *, for_preview: bool = False) -> Stream:
        stream = Stream(channel, package, metadata)
        try:
            stream.register({"host": host, "supports_preview": for_preview})
        except (Refused, grpc.RpcError):
            stream.close()
            raise
        return stream

    package, previews = _PACKAGE, None
    try:
        deploys = registered(package)
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.UNIMPLEMENTED:
            raise
        package = _OLDER_PACKAGE
        deploys = registered(package)
    else:
        with suppress(Refused, grpc.RpcError):
            previews = registered(package, for_preview=True)
    channel.unary_unary(f"/{package}.ExtensionService/Ready", encode, decode)({}, metadata=metadata)
    return deploys, previews
