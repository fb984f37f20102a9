import json
import subprocess
import sys

import httpx

from azeval.providers.events import log


def events(text, name):
    return [each for each in map(json.loads, text.splitlines()) if each["event"] == name]


def test_a_scheduled_job_gets_only_json_lines(shop, service, monkeypatch):
    monkeypatch.setenv("AZEVAL_LOG", "json")
    busy = [httpx.Response(503, headers={"Retry-After": "2"})]
    service.middleware.append(lambda request, forward: busy.pop() if busy else forward(request))
    applied = shop.run("apply", "--auto-approve").err
    assert len(events(applied, "request")) == len(service.requests)
    assert [(each["status"], each["wait_seconds"]) for each in events(applied, "retry")] == [(503, 2)]
    changes = {each["address"]: (each["action"], each["status"]) for each in events(applied, "change")}
    assert (len(changes), set(changes.values())) == (5, {("create", "applied")})

    started = shop.run("run", "start", "--eval", "words", "--fail-on", "pass-rate=1", code=2).err
    assert [each["state"] for each in events(started, "run_state")] == ["in_progress", "completed"]
    assert [(each["eval"], each["gate"]) for each in events(started, "verdict")] == [("words", "breached")]
    assert "`nothing`" in events(shop.run("show", "nothing", code=1).err, "message")[-2]["text"]


def test_another_format_is_refused(folder, monkeypatch):
    monkeypatch.setenv("AZEVAL_LOG", "yaml")
    assert "Set it to `json`" in folder.run("list", code=1).err


def test_nothing_is_logged_once_the_command_has_ended(folder, capsys):
    assert "event='request'" in folder.run("list", "--debug").err
    log("request")
    assert capsys.readouterr() == ("", "")


def test_structlog_is_not_loaded_unless_asked_for(shop):
    script = (
        "import sys; from azeval.reconciler.cli.main import execute;"
        "sys.exit(execute(['plan', '--project-endpoint', 'local']) or 'structlog' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=shop.path, check=True, capture_output=True)
