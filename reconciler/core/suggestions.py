"""Commands for the user to type next.

A suggestion says only what to do. The program's name and options such as -e are added when it is printed, so a saved
plan holds nothing of the machine that made it.
"""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

PROGRAM = "azeval"
EXTENSION_PROGRAM = "azd ai eval"


class Command(str):
    """A command line that is safe to paste into a shell. In a sentence, it goes in backticks, or last after a colon."""

    @property
    def arguments(self) -> str:
        return self.removeprefix(f"{PROGRAM} ")


def command(*words: str) -> Command:
    return Command(shlex.join((PROGRAM, *words)))


@dataclass(frozen=True)
class Invocation:
    """How azeval was started. A suggestion repeats that, so that pasting it cannot reach another project."""

    program: str = PROGRAM
    options_for: Callable[[Sequence[str]], Mapping[str, str]] = lambda _words: {}

    def complete(self, suggested: Command) -> str:
        """An option that the command already has keeps its value."""
        words = suggested.arguments.split()
        if words[:1] == ["azd"]:  # it installs or repairs the extension, so it cannot go through that
            return suggested
        missing = [(flag, value) for flag, value in self.options_for(words).items() if flag not in words]
        return " ".join([self.program, suggested.arguments, *map(shlex.join, missing)])

    def complete_sentence(self, sentence: str) -> str:
        text, last = split_last_command(sentence)
        pieces = text.split("`")
        pieces[1::2] = [self.complete(Command(code)) if is_command(code) else code for code in pieces[1::2]]
        return "`".join(pieces) + (self.complete(last) if last else "")


def is_command(code: str) -> bool:
    return code.startswith(f"{PROGRAM} ")


def split_last_command(sentence: str) -> tuple[str, Command | None]:
    """For "To wait for it: azeval run show ID", which has no full stop so that the command can be copied."""
    text, found, arguments = sentence.rpartition(f": {PROGRAM} ")
    if not found or arguments.endswith((".", ")")) or "`" in arguments:
        return sentence, None
    return f"{text}: ", Command(f"{PROGRAM} {arguments}")
