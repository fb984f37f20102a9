"""Commands for the user to type next."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_scope: list[str] = []  # not a context variable, which worker threads would not see


@contextmanager
def scoped(options: Mapping[str, str | None]) -> Iterator[None]:
    """While it lasts, commands end in these options, so that pasting one cannot reach another project."""
    _scope[:] = [word for flag, value in options.items() if value for word in (flag, value)]
    try:
        yield
    finally:
        _scope.clear()


def command(*words: str) -> str:
    """Safe to paste into a shell."""
    return shlex.join(("azeval", *words, *_scope))


def unscoped(suggested: str) -> str:
    """For a file that is read on another machine."""
    return suggested.removesuffix(shlex.join(_scope)).rstrip()
