"""An agent that is a Python function, sync or async. It gets the columns that its parameters name."""

import asyncio
import copy
import dataclasses
import importlib
import inspect
import json
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import CancelledError, Future, wait
from functools import cache, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from azeval.providers.agents.calls import Busy, CallFailed, excerpt, in_background
from azeval.providers.agents.replies import Reply, UnreadableReply, read_reply
from azeval.schemas.agents import AgentSettings
from azeval.schemas.errors import AzevalError

_HERE = Path(__file__).parent
_LOOP_LOCK = threading.Lock()


def import_function(reference: str, root: Path) -> Callable[..., Any]:
    """`MODULE:FUNCTION`. `root` stays on the path, since the function may import more when it is called."""
    module_name, _, name = reference.partition(":")
    package = module_name.partition(".")[0]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    ours, loaded = PathFinder.find_spec(package, [str(root)]), getattr(sys.modules.get(package), "__file__", None)
    if ours and ours.origin and loaded and not Path(loaded).samefile(ours.origin):
        message = f"`{reference}` cannot be imported, since another module called `{package}` already is: {loaded}."
        raise AzevalError(message, "Rename yours.", code="agent_failed")
    try:
        function = reduce(getattr, name.split("."), importlib.import_module(module_name))
    except (Exception, SystemExit) as error:
        fix = f"Modules are found from {root}."
        if isinstance(error, ModuleNotFoundError) and not f"{module_name}.".startswith(f"{error.name}."):
            fix = f"azeval runs in {sys.prefix}. Install it where the agent's packages are, or call the agent by `url`."
        raise AzevalError(f"`{reference}` cannot be imported: {_described(error)}", fix, code="agent_failed") from error
    if not callable(function):
        raise AzevalError(f"`{reference}` is not a function.", "Write MODULE:FUNCTION.", code="agent_failed")
    return function


class PythonAgent:
    def __init__(self, function: Callable[..., Any], settings: AgentSettings, secrets: Collection[str] = ()) -> None:
        self._function, self._settings, self._name, self._secrets = function, settings, settings.python, secrets
        parameters = inspect.signature(function).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self.inputs = {each.name: each.default is each.empty for each in named}

    def ask(self, values: Mapping[str, Any]) -> Reply:
        arguments = {name: copy.deepcopy(values[name]) for name in self.inputs if name in values}  # it may edit them
        called = f"{self._name}({excerpt(', '.join(f'{name}={value!r}' for name, value in arguments.items()))})"
        deadline = time.monotonic() + self._settings.timeout_seconds
        returned = self._result(in_background(lambda: self._function(**arguments)), deadline, called)
        if inspect.isawaitable(returned):
            returned = self._result(asyncio.run_coroutine_threadsafe(_awaited(returned), _loop()), deadline, called)
        try:
            text = json.dumps(returned, default=_as_data, ensure_ascii=False)
        except Exception as error:
            raise CallFailed(f"{called} returned what is not text or data: {excerpt(str(error))}") from None
        try:
            return read_reply(json.loads(text, parse_constant=str), self._settings.answer, self._settings.tool_calls)
        except UnreadableReply as error:
            raise CallFailed(f"{error} {called} returned {excerpt(text, self._secrets)}", every_row=True) from None

    def _result(self, call: Future[Any], deadline: float, called: str) -> Any:
        """A coroutine that runs out of time is cancelled. A thread cannot be, and is left to finish unheard."""
        if not wait([call], max(deadline - time.monotonic(), 0)).done and not call.cancelled():
            call.cancel()
            message = f"No answer within {self._settings.timeout_seconds:g} s (`timeout_seconds`) from {called}"
            raise CallFailed(message, every_row=True)
        error = CancelledError() if call.cancelled() else call.exception()
        if error is None:
            return call.result()
        failure = Busy if getattr(error, "status_code", None) == 429 else CallFailed
        raise failure(f"{called} raised {_described(error, self._secrets)}")


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except SystemExit as error:  # it would stop the loop that every other call needs
        raise RuntimeError(f"The function called sys.exit({error.code}).") from error


def _loop() -> asyncio.AbstractEventLoop:
    with _LOOP_LOCK:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, since async clients stay bound to their first. The caller's own may be running."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _as_data(value: Any) -> Any:
    """The objects of SDKs and frameworks, and values such as dates in a tool's result."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if " at 0x" in str(value):  # an address in memory would be graded as the answer
        raise TypeError(f"a `{type(value).__name__}`.")
    return str(value)


def _described(error: BaseException, secrets: Collection[str] = ()) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if "importlib" not in each.filename and Path(each.filename).parent != _HERE]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {excerpt(str(error), secrets)}{where}"
