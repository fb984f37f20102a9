"""Commands for the user to type next. They hold no -e or the like: `views.suggestions` adds those when it prints."""

import shlex


def command(*words: str) -> str:
    """Safe to paste into a shell."""
    return shlex.join(("azeval", *words))
