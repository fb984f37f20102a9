"""The last stop of every exception: a message and an exit code, never a traceback unless asked for."""

import sys
import traceback
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import click
from click.exceptions import NoArgsIsHelpError

from azeval.reconciler.cli import github
from azeval.reconciler.cli.global_options import Options
from azeval.reconciler.cli.output import Output
from azeval.reconciler.cli.process import discard
from azeval.reconciler.config.azd import find_manifest
from azeval.reconciler.config.workspace import find_workspace
from azeval.reconciler.views.errors import for_users
from azeval.schemas.errors import AzevalError, ConfigError


def report_failure(error: BaseException, options: Options) -> int:
    try:
        sys.stdout.flush()
        return _report(error, options)
    except OSError as write_error:
        discard(sys.stdout)
        if isinstance(error, OSError) and error.errno == write_error.errno:
            error = AzevalError(f"Cannot write to standard output: {write_error.strerror}.", code="os")
        return _report(error, replace(options, output="text"))


def _report(error: BaseException, options: Options) -> int:
    output = Output(options)
    if isinstance(error, NoArgsIsHelpError) and not output.is_json:
        click.echo(error.format_message(), err=True)
        return 1
    if isinstance(error, KeyboardInterrupt | click.Abort):
        output.error(AzevalError("Interrupted.", code="interrupted"))
        return 130
    if options.debug and not isinstance(error, AzevalError | click.ClickException):
        traceback.print_exception(error)
    output.error(_for_users(error))
    if isinstance(error, ConfigError) and github.is_active():
        output.annotate(error.diagnostics, _project_root(options))
    return 1


def _project_root(options: Options) -> Path:
    """What a diagnostic's file is relative to. The session that knew has ended."""
    with chdir(options.cwd or "."):
        try:
            return find_workspace(options.path, options.environment).root
        except AzevalError:  # the error is in azure.yaml or the azd environment
            manifest = find_manifest(Path(options.path or ".").resolve())
            return manifest.parent if manifest else Path.cwd()


def _for_users(error: BaseException) -> AzevalError:
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        message = "A subcommand is needed." if isinstance(error, NoArgsIsHelpError) else error.format_message()
        hint = f"See `{context.command_path} --help`." if context else None
        return AzevalError(" ".join(message.split()), hint, code="usage")
    return for_users(error)
