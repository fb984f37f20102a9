"""Writes docs/commands.md from the commands' own help: python scripts/commands_doc.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from azeval.reconciler.cli.main import COMMANDS, cli

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"

INTRODUCTION = """\
# Commands

`python scripts/commands_doc.py` writes this page from the commands' own help.

## Global options

These work before or after any subcommand. With `-o json`, stdout is exactly one JSON document, errors too, and
nothing is asked. Progress and logs go to stderr.
"""


def walk(command: click.Command, parent: click.Context | None = None, name: str = "azeval") -> Iterator[click.Context]:
    """The command and all that are under it."""
    context = click.Context(command, parent, name)
    yield context
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from walk(command.get_command(context, inner), context, inner)


def page() -> str:
    root, *contexts = walk(cli)
    shared = [param for param in cli.params if param.name != "version"]
    lines = [INTRODUCTION, *_options(shared, root), "## Overview", "", "| Command | What it does |", "|---|---|"]
    for section in COMMANDS.values():
        lines += [f"| [`{name}`](#azeval-{name}) | {summary} |" for name, (_, summary) in section.items()]
    lines.append("")
    for context in contexts:
        lines += _section(context)
    return "\n".join(lines)


def _section(context: click.Context) -> Iterator[str]:
    command = context.command
    path = " ".join(each.info_name for each in reversed(list(_ancestry(context))))
    yield from (f"{'##' if path.count(' ') == 1 else '###'} {path}", "")
    yield from (_prose(inspect.cleandoc(command.help or "")), "")
    if isinstance(command, click.Group):
        return
    yield from ("```text", " ".join([path, *command.collect_usage_pieces(context)]), "```", "")
    sections = command.option_sections(context)
    yield from _options(sections["Options"], context)
    yield from _options(sections["More options"], context, "More options")
    yield from ("```sh", *command.examples, "```", "")


def _ancestry(context: click.Context | None) -> Iterator[click.Context]:
    while context:
        yield context
        context = context.parent


def _prose(text: str) -> str:
    """click marks with `\\b` a paragraph that must keep its layout."""
    return re.sub(r"\x08\n(.*?)(?=\n\n|\Z)", r"```text\n\1\n```", text, flags=re.DOTALL)


def _options(params: list[click.Parameter], context: click.Context, title: str = "Option") -> Iterator[str]:
    records = [
        record for param in params if isinstance(param, click.Option) and (record := param.get_help_record(context))
    ]
    if records:
        yield from (f"| {title} | Meaning |", "|---|---|")
        for flags, meaning in records:
            cells = (f"`{flags}`", " ".join(meaning.replace("<", "&lt;").split()))
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield ""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
