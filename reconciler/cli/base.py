"""The command classes: global options at any position, an example in every help page. Imports only click."""

import os
import re
from collections.abc import Sequence
from copy import copy
from typing import Any

import click

from azeval.reconciler.cli.global_options import Options, has_colour

__all__ = ["Command", "Group", "Options", "has_colour", "preview_option"]

_COMMAND_IN_HELP = re.compile(r"(?m)(^  |`|&& )azeval(?=\s)(?! azd )")  # `azeval azd install` cannot go through azd


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value is not None and value is not False:
        setattr(ctx.ensure_object(Options), str(param.name), value)


class _GlobalOption(click.Option):
    def __init__(self, *names: str, **attributes: Any) -> None:
        super().__init__(names, expose_value=False, callback=_remember, **attributes)


def _global_options() -> list[click.Parameter]:
    return [
        _GlobalOption("-o", "--output", metavar="FORMAT", help="text or json; some commands also have markdown."),
        _GlobalOption("--project-endpoint", metavar="URL", help="The Foundry project, `local` or `local:DIR`."),
        _GlobalOption("--path", metavar="PATH", help="The config file, or its folder."),
        _GlobalOption("-e", "--environment", metavar="NAME", help="The azd environment."),
        _GlobalOption("-C", "--cwd", metavar="DIR", help="Run as if started in this folder."),
        _GlobalOption("--no-prompt", is_flag=True, help="Never ask; fail where an answer is needed."),
        _GlobalOption("--debug", is_flag=True, help="Log requests, retries and changes to stderr."),
    ]


preview_option = click.option(
    "--preview",
    metavar="NAME",
    expose_value=False,
    callback=_remember,
    help="Work on this preview's own copies, such as pr-42. Default: AZEVAL_PREVIEW.",
)


class _Documented(click.Command):
    """`common` names the options that most people need. Help shows those first, and the rest under another heading."""

    def __init__(
        self, *args: Any, example: str | Sequence[str] = (), common: Sequence[str] = (), **attributes: Any
    ) -> None:
        super().__init__(*args, **attributes)
        self.common = common
        self.examples = [example] if isinstance(example, str) else list(example)
        self.params += _global_options()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            self._check_values(ctx, args)
        return super().parse_args(ctx, args)

    def _check_values(self, ctx: click.Context, args: list[str]) -> None:
        """Refuses an empty value, which is most often an unset variable, and a second value that would be dropped."""
        takes_value = [param for param in self.get_params(ctx) if not getattr(param, "is_flag", False)]
        parser = self.make_parser(ctx)
        for option in (copy(param) for param in takes_value if isinstance(param, click.Option)):
            option.multiple = True  # so that the parser keeps every value
            option.add_to_parser(parser, ctx)
        given = parser.parse_args(list(args))[0]
        for param in takes_value:
            found = given.get(str(param.name))
            if isinstance(found, str):
                found = [found]
            values = list(found) if isinstance(found, list | tuple) else []
            name = max(param.opts, key=len) if isinstance(param, click.Option) else param.human_readable_name
            if not all(str(value).strip() for value in values):
                raise click.UsageError(f"{name.strip('[].')} is empty. Is its variable unset?", ctx)
            if isinstance(param, _GlobalOption):  # it may also stand before the command's name
                values = ctx.meta[name] = [*ctx.meta.get(name, ()), *values]
            if isinstance(param, click.Option) and not param.multiple and len(set(values)) > 1:
                raise click.UsageError(f"{name} takes one value, and was given {len(values)}. Keep one.", ctx)

    def get_help(self, ctx: click.Context) -> str:
        program = ctx.find_root().info_name
        return _COMMAND_IN_HELP.sub(rf"\1{program}", super().get_help(ctx))

    def option_sections(self, ctx: click.Context) -> dict[str, list[click.Option]]:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        shared = [param for param in options if isinstance(param, _GlobalOption) or "--help" in param.opts]
        own = [param for param in options if param not in shared]
        by_flag = {flag: param for param in own for flag in param.opts}
        first = [by_flag[flag] for flag in self.common] or own
        rest = [param for param in own if param not in first]
        return {"Options": first, "More options": rest, "Global options": shared}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)
        for title, params in self.option_sections(ctx).items():
            if records := [record for param in params if (record := param.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples" if len(self.examples) > 1 else "Example"):
            for example in self.examples:
                formatter.write(f"  {example}\n")


class Command(_Documented):
    """Its function takes a `CliSession` first, and returns the exit code or None.

    While a preview is selected, only a command with `preview_option` can reach the project.
    """

    def __init__(self, *args: Any, formats: Sequence[str] = (), **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.formats = ("text", "json", *formats)

    def invoke(self, ctx: click.Context) -> Any:
        from azeval.reconciler.cli.session import CliSession

        options = ctx.ensure_object(Options)
        if options.output not in self.formats:
            raise click.UsageError(f"-o takes {' or '.join(self.formats)} here, not `{options.output}`.", ctx)
        _fill_from_azd_variables(options)
        if isinstance(root := ctx.find_root().command, click.Group):
            options.commands = root
        assert self.callback
        knows_previews = any(param.name == "preview" for param in self.params)
        with CliSession(options, main_only=None if knows_previews else ctx.command_path) as session:
            return self.callback(session, **ctx.params)


class Group(_Documented, click.Group):
    command_class = Command
    group_class = type

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and not args[0].startswith("-") and not ctx.resilient_parsing:
            from azeval.reconciler.core.wording import did_you_mean

            raise click.UsageError(f"There is no command `{args[0]}`. {did_you_mean(args[0], known, '')}".strip(), ctx)
        return super().resolve_command(ctx, args)


def _fill_from_azd_variables(options: Options) -> None:
    def is_set(*names: str) -> bool:
        return any(os.environ.get(name, "").lower() in ("1", "true") for name in names)

    options.debug = options.debug or is_set("AZD_DEBUG", "AZD_EXT_DEBUG")
    options.no_prompt = options.no_prompt or is_set("AZD_NO_PROMPT", "GITHUB_ACTIONS", "TF_BUILD", "GITLAB_CI")
    options.environment = options.environment or os.environ.get("AZD_ENVIRONMENT") or None
    options.cwd = options.cwd or os.environ.get("AZD_CWD") or None
