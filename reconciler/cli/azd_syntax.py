"""Rewrites what azd accepts on a command line, such as `--wait=false`, into what click reads."""

from collections.abc import Iterator, Sequence

import click

_TRUE, _FALSE = ("true", "t", "1"), ("false", "f", "0")
_TEXT_FORMATS = ("default", "table")


def in_click_syntax(arguments: Sequence[str], root: click.Command) -> list[str]:
    """Whatever it does not recognise is left for click to accept or refuse."""
    command, remaining = root, iter(arguments)
    words: list[str] = []
    asks_for_help = False
    for word in remaining:
        if word == "--":
            words += [word, *remaining]
        elif word.startswith("-"):
            words += _option_words(command, word, remaining)
        elif isinstance(command, click.Group) and word == "help":
            asks_for_help = True
        else:
            words.append(word)
            if isinstance(command, click.Group):
                command = command.get_command(click.Context(command), word) or command
    return [*words, "--help"] if asks_for_help else words


def _option_words(command: click.Command, word: str, remaining: Iterator[str]) -> list[str]:
    """It takes the option's value from `remaining`, unless the value is part of `word`."""
    options = {name: param for param in command.params for name in (*param.opts, *param.secondary_opts)}
    if word.startswith("--") or word[2:3] in ("", "="):
        name, has_value, value = word.partition("=")
    else:  # -ojson
        name, has_value, value = word[:2], "=", word[2:]
    if not isinstance(option := options.get(name), click.Option):
        return [word]
    if not option.is_flag:
        given = value if has_value else next(remaining, None)
        return [name] if given is None else [name, _value(option, given)]
    if value.lower() in _TRUE:
        return [name]
    if value.lower() in _FALSE:
        return ["--no-wait"] if name == "--wait" and "--no-wait" in options else []
    return [word]


def _value(option: click.Option, given: str) -> str:
    if option.name == "output":
        return "text" if given.lower() in _TEXT_FORMATS else given.lower()
    if isinstance(option.type, click.Choice) and given.lower() in option.type.choices:
        return given.lower()
    return given
