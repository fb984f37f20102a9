"""Results go to stdout, and everything else to stderr. With `-o json`, stdout is exactly one document."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel

from azeval.providers.events import for_stderr
from azeval.reconciler.cli import github
from azeval.reconciler.cli.global_options import Options, has_colour
from azeval.reconciler.cli.process import discard
from azeval.reconciler.cli.suggestions import repeated_options, with_commands_completed
from azeval.reconciler.core.suggestions import Invocation
from azeval.reconciler.views.blocks import Block, terminal_lines
from azeval.reconciler.views.errors import error_json, error_lines, page_with_error
from azeval.reconciler.views.markdown.page import page_text
from azeval.reconciler.views.terminal import Line, Styled, advice, json_data, json_text, render
from azeval.schemas.errors import AzevalError, ConfigError, Diagnostic


class Output:
    def __init__(self, options: Options) -> None:
        self.format = options.output
        self.is_json = options.output == "json"
        self._invocation = Invocation(options.program, partial(repeated_options, options))
        self._print_above_status: Callable[[str], None] | None = None

    def result(
        self,
        document: Any,
        lines: Iterable[Block],
        error: AzevalError | None = None,
        *,
        page: Iterable[Block] = (),
        outputs: Mapping[str, str | bool] | None = None,
    ) -> None:
        """The command's one result. With `error`, the command got this far and then failed.

        `document` is JSON data or a pydantic model, which is dumped by alias.
        `page` is for `-o markdown` and GitHub's step summary, and `outputs` for the workflow's later steps.
        """
        if self.format == "markdown" or github.is_active():
            self._publish(page_with_error(list(page), error), outputs or {})
        if self.is_json:
            document = json_data(document) if isinstance(document, BaseModel) else document
            if error and isinstance(document, Mapping):
                document = {**document, **error_json(error)}
            click.echo(json_text(with_commands_completed(document, self._invocation)))
        else:
            self.show(lines)
        if error:
            self.say(*error_lines(error))
            if not isinstance(error, ConfigError):
                self.annotate([Diagnostic("error", error.message, error.suggestion)])

    def _publish(self, blocks: list[Block], outputs: Mapping[str, str | bool]) -> None:
        markdown = page_text(blocks, invocation=self._invocation) if blocks else ""
        if self.format == "markdown":
            # UTF-8 even where Windows would write a redirected stream in its code page.
            click.echo(markdown.encode() if hasattr(sys.stdout, "buffer") else markdown, nl=False)
        if github.is_active():
            github.set_outputs(outputs)
            if markdown:
                github.add_summary(markdown)

    def annotate(self, diagnostics: Iterable[Diagnostic], root: Path | None = None) -> None:
        """Under GitHub Actions, marks the lines of files that are relative to `root`."""
        if github.is_active():
            complete = self._invocation.complete_sentence
            github.annotate([replace(item, fix=item.fix and complete(item.fix)) for item in diagnostics], root)

    def error(self, error: AzevalError) -> None:
        self.result({}, (), error)

    def show(self, blocks: Iterable[Block]) -> None:
        """Part of the text result. Other formats leave it out."""
        if self.format == "text":
            colour = has_colour()
            text = "".join(self._render(line, colour) + "\n" for line in terminal_lines(blocks))
            click.echo(text, nl=False, color=colour)

    def say(self, *lines: Line) -> None:
        """Progress and remarks."""
        colour = has_colour(stderr=True)
        for line in lines:
            if self._print_above_status:
                self._print_above_status(self._render(line, colour))
            else:
                try:
                    click.echo(for_stderr(self._render(line, colour)), err=True, color=colour)
                except OSError:  # a lost remark must not stop an apply halfway
                    discard(sys.stderr)

    def warn(self, text: str) -> None:
        self.say([Styled("Warning: ", "warn"), advice(text)])

    def _render(self, line: Line, colour: bool) -> str:
        return render(line, colour=colour, invocation=self._invocation)

    @contextmanager
    def status(self, text: str) -> Iterator[Callable[[str], None]]:
        """A spinner with a line of text that the yielded function replaces. It shows only on a terminal."""
        if not sys.stderr.isatty():
            yield lambda _: None
            return
        from rich.console import Console
        from rich.text import Text

        console = Console(stderr=True)
        with console.status(Text(render(text))) as spinner:
            self._print_above_status = lambda line: console.print(Text.from_ansi(line), soft_wrap=True)
            try:
                yield lambda new_text: spinner.update(Text(render(new_text)))
            finally:
                self._print_above_status = None
