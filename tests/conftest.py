import gc
import os
import shlex
import shutil
import sys
import time
from datetime import UTC, datetime

import pytest

from azeval.schemas.local import LocalSettings
from tests.support.bench import Bench
from tests.support.folder import EXAMPLE, REPOSITORY, Folder
from tests.support.laptop import ChatAgent
from tests.support.monitors import Desk
from tests.support.projects import MANIFEST
from tests.support.review import GitHubFiles, Staged
from tests.support.scripted import ScriptedAgent, ScriptedModel
from tests.support.service import Service, serving
from tests.support.shop import Portal, Shop
from tests.support.staged import Stage

_AMBIENT = ("AZURE_", "AZD_", "AZEVAL_", "FOUNDRY_", "GITHUB_", "TF_BUILD", "GITLAB_CI", "NO_COLOR", "JUDGE_")

gc.set_threshold(100_000)  # as the command does


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch, request):
    """No test sees the developer's home folder, azd, Azure settings or CI variables."""
    if "finds_azd" not in request.fixturenames:
        monkeypatch.setattr("azeval.reconciler.config.azd.find_program", lambda: None)
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(_AMBIENT)]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))


@pytest.fixture
def finds_azd():
    """Lets azeval start the `azd` on the PATH. The real one needs `offline_variables`, or it would use the network."""


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path / "service")


@pytest.fixture
def folder(tmp_path):
    """An empty folder whose commands go to its embedded project."""
    return Folder(tmp_path / "work")


@pytest.fixture
def example(folder):
    """The same, holding a copy of examples/support-agent."""
    shutil.copytree(EXAMPLE, folder.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".azeval"))
    return folder


@pytest.fixture
def served(tmp_path):
    """The endpoint of a real `azeval local serve` process."""
    with serving(tmp_path / "served") as endpoint:
        yield endpoint


@pytest.fixture
def shop(tmp_path, service):
    """The files of a small project, whose commands go to `service`."""
    return Shop(tmp_path / "shop").on(service)


@pytest.fixture
def applied(shop):
    shop.apply()
    return shop


@pytest.fixture
def portal(service):
    return Portal(service)


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def agent():
    with ScriptedAgent() as scripted:
        yield scripted


@pytest.fixture
def chat():
    with ChatAgent() as agent:
        yield agent


@pytest.fixture
def desk(tmp_path, service):
    """Makes a project with the named monitors. The clock starts at noon."""
    service.time = datetime(2027, 3, 1, 12, tzinfo=UTC).timestamp()
    return lambda *names, **options: Desk(tmp_path / "desk", service, *names, **options)


@pytest.fixture
def github(tmp_path, monkeypatch):
    """Commands run as in a step of a workflow whose repository is `tmp_path`."""
    files = GitHubFiles(tmp_path)
    for name, value in files.variables.items():
        monkeypatch.setenv(name, value)
    return files


@pytest.fixture
def staged(tmp_path, service):
    return Staged(tmp_path / "shop", service)


@pytest.fixture
def stage(service):
    return Stage(service)


@pytest.fixture
def bench(tmp_path, service):
    return Bench(tmp_path / "bench", service)


@pytest.fixture
def project(folder):
    """An azd project with one agent and one model, and no evals yet."""
    folder.write("azure.yaml", MANIFEST)
    return folder


@pytest.fixture
def generating(project, service, model):
    """The same, on a `service` that generates. Its clock never waits, so polls are slowed for the worker's sake."""

    def unhurried(request, forward):
        if request.method == "GET" and "_generation_jobs/" in request.url.path:
            time.sleep(0.03)
        return forward(request)

    service.configure(settings=LocalSettings(model={"endpoint": model.url}))
    service.middleware.append(unhurried)
    return project.on(service)


@pytest.fixture
def shell_environment(tmp_path):
    """Variables for a POSIX shell in which `azeval` is this checkout's."""
    if os.name == "nt":
        pytest.skip("needs a POSIX shell")
    script = tmp_path / "bin" / "azeval"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m azeval "$@"\n')
    script.chmod(0o755)
    return {**os.environ, "PATH": f"{script.parent}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(REPOSITORY)}
