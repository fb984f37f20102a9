import os
import shlex
import sys
import time

import pytest

from azeval.schemas.local import LocalSettings
from tests.support.folder import REPOSITORY
from tests.workflow.projects import MANIFEST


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
