"""Prompts, on a real terminal."""

import shlex
import shutil
import subprocess
import time
import uuid

import pytest

from tests.support.projects import MANIFEST, ROWS, parsed


class Terminal:
    """One command in a tmux server of its own."""

    def __init__(self, folder, environment, *arguments):
        self._tmux = ["tmux", "-L", f"azeval-{uuid.uuid4().hex[:8]}", "-f", "/dev/null"]
        line = shlex.join(["azeval", "--project-endpoint", "local", *arguments]) + '; echo "exit $?"; read _'
        start = ["new-session", "-d", "-x", "160", "-y", "60", "-c", str(folder.path), "sh", "-c", line]
        subprocess.run([*self._tmux, *start], env=environment, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run([*self._tmux, "kill-server"], check=True)

    def wait_for(self, text):
        for _ in range(600):
            screen = subprocess.check_output([*self._tmux, "capture-pane", "-p"], text=True)
            if text in screen:
                return screen
            assert "\nexit " not in screen, screen
            time.sleep(0.1)
        pytest.fail(f"{text!r} never appeared:\n{screen}")

    def answer(self, question, text):
        self.wait_for(question)
        subprocess.run([*self._tmux, "send-keys", text, "Enter"], check=True)


needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


@needs_tmux
def test_init_asks_for_what_is_open(project, shell_environment):
    manifest = MANIFEST.replace("text-embedding-3-small", "gpt-5") + "    back:\n        host: azure.ai.agent\n"
    project.write("azure.yaml", manifest)
    project.write("rows.jsonl", ROWS)
    with Terminal(project, shell_environment, "init") as terminal:
        terminal.answer("Which agent?", "2")
        terminal.answer("What should be graded?", "")
        terminal.answer("File of rows", "rows.jsonl")
        terminal.answer("Evaluators", "builtin.fluency, builtin.coherence")
        terminal.answer("Which judge model?", "2")
        terminal.wait_for("exit 0")
    (entry,) = parsed(project)["evals"]
    assert (entry["name"], entry["dataset"], len(entry["evaluators"])) == ("back-eval", "rows", 2)
    assert entry["evaluators"][1] == {
        "evaluator": "builtin.coherence",
        "initializationParameters": {"model": "search"},
    }


@needs_tmux
def test_a_delete_that_is_declined_deletes_nothing(folder, shell_environment):
    folder.write("rows.jsonl", ROWS)
    folder.run("dataset", "create", "rows", "--from-file", "rows.jsonl")
    with Terminal(folder, shell_environment, "dataset", "delete", "rows", "--version", "1.0") as terminal:
        terminal.answer("[y/N]", "")
        assert "Nothing was deleted." in terminal.wait_for("exit 1")
    assert folder.json("dataset", "list")["count"] == 1


def test_nothing_waits_on_a_pipe_that_stays_open(project):
    project.write("azure.yaml", MANIFEST + "    back:\n        host: azure.ai.agent\n")
    with project.spawn("init", stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 1
        assert "Pass --target" in process.stderr.read()
