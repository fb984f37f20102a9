from datetime import UTC, datetime

import pytest

from tests.monitors.support import Desk


@pytest.fixture
def desk(tmp_path, service):
    """Makes a project with the named monitors. The clock starts at noon."""
    service.time = datetime(2027, 3, 1, 12, tzinfo=UTC).timestamp()
    return lambda *names, **options: Desk(tmp_path / "desk", service, *names, **options)
