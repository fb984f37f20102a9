import pytest

from tests.review.support import GitHubFiles, Staged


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
