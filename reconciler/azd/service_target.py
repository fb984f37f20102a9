"""Answers azd's requests about `azure.ai.eval` services.

azd starts this in every project, and waits for it. So the rest of azeval is imported only once there is work to do.
"""

import sys
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress

import grpc

from azeval.reconciler.azd.connection import Refused, Stream, open_channel, register
from azeval.reconciler.azd.protocol import Message, error_message

HOST = "azure.ai.eval"

# Evals have nothing to build or upload ahead of the deploy, and no address of their own.
_NOTHING_TO_DO: dict[str, Message] = {
    "initialize": {"initialized": {}},
    "package": {"packaged": {"result": {}}},
    "publish": {"published": {"result": {}}},
    "get_endpoints": {"endpoints": {}},
}


def listen(address: str, token: str) -> None:
    """Returns when azd has ended, and the writes that were under way have finished."""
    stop = threading.Event()
    # One service at a time: two that declare the same name must meet as a conflict, and not race.
    with open_channel(address) as channel, ThreadPoolExecutor(1) as worker:
        try:
            deploys, previews = register(channel, token, HOST)
        except (Refused, grpc.RpcError) as error:
            sys.exit(f"azd did not register `{HOST}`: {error}")
        if previews:
            threading.Thread(target=_serve, args=(previews, worker, stop), daemon=True).start()
        with suppress(KeyboardInterrupt):
            _serve(deploys, worker, stop)
        stop.set()
        worker.shutdown(cancel_futures=True)


def _serve(stream: Stream, worker: Executor, stop: threading.Event) -> None:
    for request in stream:
        if "deploy" in request or "preview" in request:
            worker.submit(_work, stream, request, stop)
        else:
            stream.send({"request_id": request.get("request_id"), **_quick_reply(request)})


def _quick_reply(request: Message) -> Message:
    if "get_target" in request:
        return {"target": {"result": request["get_target"]}}
    unknown = error_message("azeval does not know this request from azd.", "Upgrade azeval.")
    return next((reply for name, reply in _NOTHING_TO_DO.items() if name in request), unknown)


def _work(stream: Stream, request: Message, stop: threading.Event) -> None:
    request_id = request.get("request_id")

    def report_progress(text: str) -> None:
        stream.send({"request_id": request_id, "progress": {"request_id": request_id, "text": text}})

    try:
        from azeval.reconciler.azd.deployment import deploy, preview

        if "deploy" in request:
            reply = deploy(request["deploy"]["service"]["name"], report_progress, stop)
        else:
            reply = preview(request["preview"]["service"]["name"])
    except Exception as error:  # azd would wait twenty minutes for a reply
        reply = error_message(f"azeval could not start ({type(error).__name__}: {error}).", "Install azeval again.")
    stream.send({"request_id": request_id, **reply})
