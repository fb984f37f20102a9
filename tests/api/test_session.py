"""The session without the command line, the preview option, and the limit on requests in flight."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from azeval.reconciler.api.session import Session
from azeval.reconciler.core.scope import Scope
from azeval.schemas.errors import AzevalError


@pytest.fixture
def session(shop, service):
    with Session(Scope(path=str(shop.path), project_endpoint=shop.endpoint), service.wiring) as opened:
        yield opened


def test_a_session_prints_nothing(session, capsys):
    assert session.project.evals.all() == []
    assert session.desired.owners == session.owners
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("limit", [1, 3])
def test_threads_share_one_limit_on_requests(session, service, limit):
    in_flight, counts = set(), []

    def count(request, forward):
        in_flight.add(threading.get_ident())
        time.sleep(0.01)
        counts.append(len(in_flight))
        in_flight.remove(threading.get_ident())
        return forward(request)

    service.middleware.append(count)
    session.project.transport.limit(limit)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(session.project.agent, map(str, range(16))))
    assert (len(counts), max(counts) <= limit) == (16, True)


def test_a_session_resolves_its_own_scope_from_any_folder(shop, monkeypatch):
    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    assert Session(Scope(folder=shop.path / "evals")).owners.current == "shop@preview:pr-1"
    assert Session(Scope(folder=shop.path, preview="pr-2")).preview == "pr-2"
    with pytest.raises(AzevalError, match="`path` is empty"):
        Session(Scope(path=""))
