import pytest

from tests.runs.bench import Bench
from tests.runs.staged import Stage


@pytest.fixture
def stage(service):
    return Stage(service)


@pytest.fixture
def bench(tmp_path, service):
    return Bench(tmp_path / "bench", service)
