import pytest

from tests.runs.staged import Stage


@pytest.fixture
def stage(service):
    return Stage(service)
