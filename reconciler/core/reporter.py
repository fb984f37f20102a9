"""How a workflow tells its caller what is happening, without knowing about a terminal."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext


class Reporter:
    """Hears what happens on the way to a result. This one is silent, and has nobody to ask."""

    def say(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def progress(self, title: str) -> AbstractContextManager[Callable[[str, bool], None]]:
        """Yields a function that takes a status, and whether it is worth a line in a log."""
        return nullcontext(lambda text, for_log: None)

    def choose(self, question: str, choices: Sequence[str]) -> str | None:
        return None
