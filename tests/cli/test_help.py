import shlex
import shutil
import subprocess

import click
import pytest

from azeval import __version__
from azeval.reconciler.cli.main import cli
from scripts import commands_doc


def test_the_command_reference_is_up_to_date():
    assert commands_doc.PAGE.read_text(encoding="utf-8") == commands_doc.page(), "run python scripts/commands_doc.py"


def test_every_commands_help_has_an_example_whose_options_exist(folder):
    for context in commands_doc.walk(cli):
        command, words = context.command, []
        while context.parent:
            context, words = context.parent, [context.info_name, *words]
        path, shown = " ".join(["azeval", *words]), folder.run(*words, "--help").out
        own = [example[example.index(path) :] for example in command.examples if path in example]
        assert own and command.help, path
        assert all(example in shown for example in command.examples), path
        flags = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
        for example in [] if isinstance(command, click.Group) else own:
            used = shlex.split(example.partition("&&")[0].partition("|")[0], comments=True)
            assert {word.partition("=")[0] for word in used if word.startswith("--")} <= flags, example


def test_help_shows_a_few_options_first_and_loses_none(folder):
    for context in commands_doc.walk(cli):
        sections = context.command.option_sections(context)
        options = [param for param in context.command.get_params(context) if isinstance(param, click.Option)]
        assert len(sections["Options"]) <= 6, context.info_name
        assert sorted(param.opts for shown in sections.values() for param in shown) == sorted(o.opts for o in options)

    first, _, rest = folder.run("run", "start", "--help").out.partition("More options:")
    assert "--fail-on GATE" in first and "--repeat" not in first and "--repeat N" in rest


def test_version_and_mistyped_commands(folder):
    assert folder.run("--version").out == f"azeval {__version__}\n"
    assert "Did you mean `generate`?" in folder.run("genrate", code=1).err
    assert "Did you mean `versions`?" in folder.run("dataset", "version", "list", "x", code=1).err
    assert "--judge-model" in folder.run("init", "--judge-modle", "x", code=1).err


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_the_names_in_the_config(project, shell_environment):
    project.run("init", "--dataset", "clerk-dataset")
    script = project.run("completion", "bash").out
    press_tab = 'COMP_WORDS=(azeval dataset show cl); COMP_CWORD=3; _azeval_completion azeval; echo "${COMPREPLY[@]}"'
    done = subprocess.run(
        ["bash", "-c", f"{script}\n{press_tab}"],
        cwd=project.path,
        env=shell_environment,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "clerk-dataset\n", done.stderr
