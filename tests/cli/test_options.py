"""What holds for every option of every command, including those that are added later."""

import click
import pytest

from tests.support.commands import every_command


def options_with_values():
    for words, command in every_command():
        for param in command.params:
            if isinstance(param, click.Option) and not param.is_flag:
                yield words, param


def test_an_empty_value_is_an_error_for_every_option(shop, service):
    tried = set()
    for words, option in options_with_values():
        flag = max(option.opts, key=len)
        assert f"{flag} is empty" in shop.run(*words, flag, "", code=1).err, words
        tried.add(flag)
    assert {"--path", "--cwd", "--environment", "--preview", "--target", "--owner"} <= tried
    assert service.requests == []


def test_no_option_drops_a_repeated_value(shop, service):
    for words, option in options_with_values():
        if not option.multiple:
            flag = max(option.opts, key=len)
            assert f"{flag} takes one value" in shop.run(*words, flag, "1", f"{flag}=2", code=1).err, words
    assert service.requests == []


@pytest.mark.parametrize("line", [("create", ""), ("pull", " "), ("delete", ""), ("plan", "--path=")])
def test_a_blank_argument_is_an_error_too(shop, line):
    assert "is empty. Is its variable unset?" in shop.run(*line, code=1).err


def test_a_global_option_counts_wherever_it_stands(shop):
    assert "--path takes one value" in shop.run("--path", "a", "dataset", "list", "--path", "b", code=1).err
    shop.run("--path", "evals", "validate", "--path", "evals")
