"""Times how long azd waits for the extension: from starting its process to its `Ready` call."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc

from benchmarks.processes import Measured

_REGISTERED = b"\x1a\x00"  # field 3, empty


def time_until_ready(package: str) -> Measured:
    """Against a host that speaks only this version of the protocol."""
    ready = Event()

    def stream(requests: Iterator[bytes], _context: grpc.ServicerContext) -> Iterator[bytes]:
        for _ in requests:
            yield _REGISTERED

    def on_ready(_request: bytes, _context: grpc.ServicerContext) -> bytes:
        ready.set()
        return b""

    services = {
        "ServiceTargetService": {"Stream": grpc.stream_stream_rpc_method_handler(stream)},
        "ExtensionService": {"Ready": grpc.unary_unary_rpc_method_handler(on_ready)},
    }
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(f"{package}.{name}", methods) for name, methods in services.items()]
    )
    variables = {**os.environ, "AZD_SERVER": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"}
    server.start()
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-P", "-m", "azeval.reconciler.azd", "listen"], env=variables)
    is_ready = ready.wait(15)
    seconds = time.perf_counter() - started
    process.terminate()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    server.stop(0)
    if not is_ready:
        sys.exit("The extension was not ready within 15 s.")
    return Measured(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
