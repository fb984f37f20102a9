import pytest

from azeval.providers.local.options import Options
from azeval.schemas.local import LocalSettings
from tests.providers.local.api import Api, Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def open_project(folder, clock):
    def opened(local=None, **options):
        settings = LocalSettings(**local or {})
        return Api.embedded(folder, Options(clock=clock, settings=settings, settings_folder=folder.parent, **options))

    return opened


@pytest.fixture
def api(open_project):
    return open_project()


@pytest.fixture
def connected(open_project, model, agent):
    """A project with a model and an agent."""
    return open_project({"model": {"endpoint": model.url}, "agent": agent.url})
