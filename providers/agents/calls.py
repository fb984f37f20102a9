"""Plays rows to an agent: turn by turn, several rows at a time, and backing off together when it is busy."""

import json
import random
import threading
import time
import uuid
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from azeval.providers.agents.replies import Json, Reply, text_message, text_of
from azeval.providers.clock import Clock
from azeval.providers.foundry.throttle import Throttle
from azeval.schemas.agents import column_of, turns_of

K = TypeVar("K")
V = TypeVar("V")

DEFAULT_CONCURRENCY = 8
HISTORY_INPUTS = ("messages", "conversation_id")  # an agent needs one of them to follow a conversation
GIVEN_INPUTS = ("query", *HISTORY_INPUTS)  # every row has these, whatever its columns

_BUSY_ATTEMPTS = 6  # in a row, while no other call gets through
_LONGEST_PAUSE_SECONDS = 60
_EXCERPT_LENGTH = 200


class CallFailed(Exception):
    """`every_row` is for what is probably wrong with the agent or its settings, and not with this row."""

    def __init__(self, message: str, *, every_row: bool = False) -> None:
        super().__init__(message)
        self.every_row = every_row


class Busy(CallFailed):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message, every_row=True)
        self.retry_after = retry_after


class Agent(Protocol):
    @property
    def inputs(self) -> Mapping[str, bool]:
        """The columns that it reads, and whether every row must have each."""

    def ask(self, values: Mapping[str, Any]) -> Reply:
        """Raises `CallFailed`. It is called from several threads."""


@dataclass
class Answer:
    """What an agent made of one row."""

    text: str = ""
    messages: list[Json] = field(default_factory=list)  # of the last turn
    history: list[Json] = field(default_factory=list)  # all that came before them
    tool_calls: list[Json] = field(default_factory=list)  # of every turn
    reports_calls: bool = False
    tool_definitions: list[Json] = field(default_factory=list)
    latency_ms: float | None = None  # of the slowest turn
    tokens: int | None = None
    error: str | None = None
    fails_every_row: bool = False


def conversation_of(row: Json) -> tuple[list[Json], list[str]]:
    """The messages that a row gives, and the user's turns that are to be played. One that is not text is blank."""
    asked = turns_of(row) or column_of(row, "query")
    if not isinstance(asked, list):
        question = json.dumps(asked, ensure_ascii=False) if isinstance(asked, dict) else text_of(asked)
        return _before(question, column_of(row, "messages")), [question]
    if _is_messages(asked):
        return asked[:-1], [text_of(asked[-1].get("content")) if asked[-1].get("role") == "user" else ""]
    return [], ["" if isinstance(turn, dict | list) else text_of(turn) for turn in asked or [""]]


def _before(question: str, messages: Any) -> list[Json]:
    """A row's `messages` may lead up to its question, or go on to hold it and an earlier answer."""
    if not _is_messages(messages):
        return []
    asked = [index for index, each in enumerate(messages) if each.get("role") == "user"]
    last = text_of(messages[asked[-1]].get("content")) if asked else ""
    if asked and (asked[-1] == len(messages) - 1 or last.split() == question.split()):
        return list(messages[: asked[-1]])
    return list(messages)


def _is_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


class Caller:
    def __init__(self, agent: Agent, concurrency: int, clock: Clock, notify: Callable[[str], None]) -> None:
        self._agent, self._concurrency = agent, concurrency
        self._throttle = Throttle(clock, notify)
        self._stopped = threading.Event()

    def answers(self, rows: Iterable[tuple[K, Json]]) -> Generator[tuple[K, Answer], None, None]:
        """In the order in which they arrive. A row is read only when there is room to ask it."""
        arrived: SimpleQueue[tuple[K, Future[Answer]]] = SimpleQueue()
        waiting, going = iter(rows), 0

        def start(key: K, row: Json) -> None:
            in_background(lambda: self._play(row)).add_done_callback(lambda done: arrived.put((key, done)))

        try:
            while True:
                for key, row in islice(waiting, self._concurrency - going):
                    start(key, row)
                    going += 1
                if not going:
                    return
                try:
                    key, done = arrived.get(timeout=1)  # on Windows, Ctrl-C cannot end a wait that has no limit
                except Empty:
                    continue
                going -= 1
                yield key, done.result()
        finally:
            self._stopped.set()

    def _play(self, row: Json) -> Answer:
        given, turns = conversation_of(row)
        answer = Answer(history=list(given))
        said = [{"role": each.get("role"), "content": text_of(each.get("content"))} for each in given]
        said = [each for each in said if each["content"] and each["role"] != "tool"]
        values = {"conversation_id": str(uuid.uuid4()), **row}
        tokens = []
        for number, turn in enumerate(turns, 1):
            said.append({"role": "user", "content": turn})
            answer.history += [*answer.messages, text_message("user", turn)]
            try:
                reply, seconds = self._ask(values | {"query": turn, "messages": [dict(each) for each in said]})
            except CallFailed as failure:
                error = f"Turn {number}: {failure}" if len(turns) > 1 else str(failure)
                return Answer(error=error, fails_every_row=failure.every_row)
            said.append({"role": "assistant", "content": reply.text})
            tokens.append(reply.tokens or 0)
            answer.text, answer.messages = reply.text, reply.messages
            answer.tool_calls += reply.tool_calls
            answer.reports_calls |= reply.reports_calls
            answer.tool_definitions = reply.tool_definitions or answer.tool_definitions
            answer.latency_ms = max(answer.latency_ms or 0.01, round(seconds * 1000, 2))
        answer.tokens = sum(tokens) if all(tokens) else None
        return answer

    def _ask(self, values: Mapping[str, Any]) -> tuple[Reply, float]:
        """The reply, and the seconds that the call which gave it took."""
        throttle, refusals, successes = self._throttle, 0, self._throttle.successes
        while True:
            throttle.wait()
            if self._stopped.is_set():
                raise CallFailed("The run was stopped.")
            started = time.perf_counter()
            try:
                reply = self._agent.ask(values)
            except Busy as busy:
                refusals = refusals + 1 if throttle.successes == successes else 1
                successes = throttle.successes
                if refusals == _BUSY_ATTEMPTS:
                    raise
                pause = 2 ** (refusals - 1) * random.uniform(1, 1.25) if busy.retry_after is None else busy.retry_after
                throttle.pause(min(pause, _LONGEST_PAUSE_SECONDS))
            else:
                throttle.successes += 1
                return reply, time.perf_counter() - started


def in_background(work: Callable[[], V]) -> Future[V]:
    """On a daemon thread, so that a call which never returns cannot keep the process alive."""
    result: Future[V] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def excerpt(text: str, secrets: Collection[str] = ()) -> str:
    """The start of `text` on one line. Servers quote the key that they refuse, so secrets are masked first."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    line = " ".join(text[: _EXCERPT_LENGTH * 10].split())
    return line if len(line) <= _EXCERPT_LENGTH else f"{line[:_EXCERPT_LENGTH]}..."
