"""The command in a process whose surroundings are hostile: the user's own packages, and streams that do not work."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.folder import REPOSITORY

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a POSIX shell and /dev/full")


def shell(folder, line, search_path=str(REPOSITORY)):
    azeval = shlex.join([sys.executable, "-P", "-m", "azeval", "--project-endpoint", "local"])
    variables = os.environ | {"PYTHONPATH": search_path}
    return subprocess.run(
        f"{azeval} {line}", shell=True, cwd=folder.path, env=variables, capture_output=True, text=True
    )


def test_the_users_own_packages_do_not_hide_ours(example):
    for name in ("schemas", "providers", "reconciler"):
        example.write(f"{name}/__init__.py", "")
    example.apply()
    done = shell(example, "run start --eval support-offline", os.pathsep.join([".", str(REPOSITORY)]))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("line", ["validate", "validate -o json", "--help", "schema"])
def test_a_full_stdout_is_an_error_with_a_message(example, line):
    done = shell(example, f"{line} > /dev/full")
    assert (done.returncode, done.stderr.count("\n"), "No space left on device" in done.stderr) == (1, 1, True)


@pytest.mark.parametrize("redirection", [">&- <&-", "2>&-", "2> /dev/full"])
def test_an_apply_finishes_without_its_streams(example, redirection):
    done = shell(example, f"apply --auto-approve {redirection}")
    assert (done.returncode, "Traceback" in done.stderr, example.pending()) == (0, False, {})


def test_a_reader_that_has_gone_causes_no_traceback(example):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with example.spawn("validate", stdout=write_end) as process:
        os.close(write_end)
        assert (process.stderr.read(), process.wait()) == ("", 1)
