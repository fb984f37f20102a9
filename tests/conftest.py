import gc
import os
import shutil

import pytest

from tests.support.folder import EXAMPLE, Folder
from tests.support.scripted import ScriptedAgent, ScriptedModel
from tests.support.service import Service, serving
from tests.support.shop import Portal, Shop

_AMBIENT = ("AZURE_", "AZD_", "AZEVAL_", "FOUNDRY_", "GITHUB_", "TF_BUILD", "GITLAB_CI", "NO_COLOR", "JUDGE_")

gc.set_threshold(100_000)  # as the command does


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the developer's home folder, Azure settings or CI variables."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(_AMBIENT)]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))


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
