"""Asks an agent each row, and saves the answers as they arrive."""

import gc
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from azeval.providers.agents.calls import (
    DEFAULT_CONCURRENCY,
    GIVEN_INPUTS,
    HISTORY_INPUTS,
    Agent,
    Answer,
    Caller,
    conversation_of,
)
from azeval.providers.agents.http import HttpAgent
from azeval.providers.agents.python import PythonAgent, import_function
from azeval.providers.clock import Clock
from azeval.reconciler.config.agents import ChosenAgent, choose_agent
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.sources.agents.code_changes import changed_after
from azeval.reconciler.runs.sources.agents.saved_answers import SavedAnswers
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import Settings

_FAILURES_BEFORE_GIVING_UP = 10  # of the kind that every row would meet, and with no answer so far
_LOG_EVERY_SECONDS = 30
_FREE_MEMORY_EVERY = 200
_LONGEST_ANSWER = 300_000  # characters of JSON. A row holds it up to four times, and the service takes 2 MB.


@dataclass
class AnswerCollector:
    chosen: ChosenAgent
    root: Path
    concurrency: int
    clock: Clock
    reporter: Reporter
    sees_tool_calls: bool = False  # whether any answer so far has shown that the agent reports them

    def check(self, rows: Iterable[Json]) -> None:
        """Refuses rows that the agent could not be asked properly, before any is paid for."""
        name = self.chosen.name
        with ExitStack() as cleanup:
            inputs = self._open(cleanup).inputs
        if not inputs:
            is_function = self.chosen.settings.python
            fix = "Give the function a parameter `query`." if is_function else "Use {{query}} in `body`."
            raise AzevalError(f"`{name}` is sent nothing of a row.", fix, code="agent_failed")
        needed = [column for column, required in inputs.items() if required and column not in GIVEN_INPUTS]
        for number, row in enumerate(rows, 1):
            if missing := [column for column in needed if column not in row]:
                known = sorted({*GIVEN_INPUTS, *row})
                fix = did_you_mean(missing[0], known, f"It can read {listed(known, 'or', 12)}.")
                raise AzevalError(f"`{name}` reads `{missing[0]}`, which row {number} lacks.", fix, code="agent_failed")
            given, turns = conversation_of(row)
            if not all(turn.strip() for turn in turns):
                message = f"Row {number} has a blank question, or a turn that is not text."
                fix = "Fill in its `query`, or write its `turns` as a list of texts."
                raise AzevalError(message, fix, code="no_rows")
            given = [each for each in given if each.get("role") != "system"]  # an agent may have its own prompt
            follows = "messages" in inputs or ("conversation_id" in inputs and not given)
            if (given or len(turns) > 1) and not follows:
                message = f"Row {number} is a conversation, and `{name}` would see only its last turn."
                fix = f"Have it read {listed(HISTORY_INPUTS[: 1 if given else 2], 'or')}, as it reads a column."
                raise AzevalError(message, fix, code="agent_failed")

    def collect(self, rows: Callable[[], Iterable[Json]], saved: SavedAnswers, *, needs_an_answer: bool) -> None:
        """Adds to `saved` those that it lacks. With `needs_an_answer`, it raises if no row gets one."""
        name, done, hopeless = self.chosen.name, 0, 0
        first_error, logged_at, total = None, self.clock.now(), sum(1 for _ in rows())
        if needs_an_answer:
            asking = f"{count(total - saved.answered, 'row')}, {self.concurrency} at a time"
            self.reporter.say(f"Asking {name} ({self.chosen.address}): {asking}.")

        def unanswered() -> Iterator[tuple[str, Json]]:
            nonlocal done
            for key, row in keyed(rows()):
                if key in saved:
                    done += 1
                    self.sees_tool_calls |= saved[key].reports_calls
                else:
                    yield key, row

        with ExitStack() as cleanup, self.reporter.progress(f"Asking {name}") as update:
            caller = Caller(self._open(cleanup), self.concurrency, self.clock, self.reporter.say)
            for key, answer in cleanup.enter_context(closing(caller.answers(unanswered()))):
                saved[key] = answer = _within_limit(answer)
                done, hopeless = done + 1, hopeless + answer.fails_every_row
                self.sees_tool_calls |= answer.reports_calls
                first_error = first_error or answer.error
                if done % _FREE_MEMORY_EVERY == 0:
                    gc.collect(1)  # each HTTP response is a cycle, and a command seldom collects by itself
                if for_log := self.clock.now() - logged_at >= _LOG_EVERY_SECONDS:
                    logged_at = self.clock.now()
                failed = f", {done - saved.answered:,} failed" if done > saved.answered else ""
                update(f"Asked {name} {done:,} of {count(total, 'row')}{failed}", for_log)
                if needs_an_answer and not saved.answered and hopeless >= _FAILURES_BEFORE_GIVING_UP:
                    break
        if needs_an_answer and not saved.answered:
            message = f"`{name}` answered none of the {count(done, 'row')} that it was asked. {first_error}"
            fix = "Check that the agent runs, and its entry under `agents` in azeval.yaml. No run was started."
            raise AzevalError(message, fix, code="agent_failed")

    def _open(self, cleanup: ExitStack) -> Agent:
        chosen = self.chosen
        if chosen.settings.url:
            agent = HttpAgent(chosen.settings, chosen.instructions, chosen.address.split()[0], chosen.secrets)
            return cleanup.enter_context(closing(agent))
        if chosen.function:
            return PythonAgent(chosen.function, chosen.settings, chosen.secrets)
        cleanup.enter_context(redirect_stdout(sys.stderr))  # what the agent prints is no part of a command's result
        return PythonAgent(import_function(chosen.settings.python or "", self.root), chosen.settings, chosen.secrets)


@dataclass(frozen=True)
class Agents:
    """The agents that a command can call."""

    workspace: Workspace
    settings: Settings
    clock: Clock
    reporter: Reporter

    def choose(self, wanted: str | Callable[..., Any]) -> ChosenAgent:
        return choose_agent(self.workspace, self.settings, wanted)

    def as_pinned(self, found: Found) -> ChosenAgent:
        """The agent of an earlier run, or an error if it is no longer the same."""
        pins = found.pins
        agent = self.choose(pins.agent) if pins.agent in self.settings.agents else None
        if agent is None or (agent.address, agent.version) != (pins.agent_address, pins.agent_version):
            message = f"The run called `{pins.agent}` ({pins.agent_address}), which has changed or is not declared."
            raise AzevalError(message, "Start a new run.", code="pins_changed")
        if changed := changed_after(found, self.workspace.root):
            message = f"`{pins.agent}` may no longer be the agent that the run called, since {changed} has changed."
            raise AzevalError(message, "Start a new run.", code="pins_changed")
        return agent

    def collector(self, agent: ChosenAgent, eval_name: str) -> AnswerCollector:
        concurrency = self.settings.of_eval(eval_name).concurrency or DEFAULT_CONCURRENCY
        return AnswerCollector(agent, self.workspace.root, concurrency, self.clock, self.reporter)


def keyed(rows: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """A saved answer belongs to a row only while its place and its content are the same."""
    return ((f"{place}-{digest(row)}", row) for place, row in enumerate(rows))


def _within_limit(answer: Answer) -> Answer:
    if (size := len(json.dumps([answer.messages, answer.history, answer.tool_definitions]))) <= _LONGEST_ANSWER:
        return answer
    return Answer(error=f"The answer takes {size:,} characters, and at most {_LONGEST_ANSWER:,} can be graded.")
