"""The session without the command line, the preview option, and the limit on requests in flight."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import click
import pytest

from azeval.reconciler.api.session import Session
from azeval.reconciler.cli.base import Command, Options, preview_option
from azeval.reconciler.core.scope import Scope


@pytest.fixture
def session(shop, service):
    with Session(Scope(path=str(shop.path), project_endpoint=shop.endpoint), service.wiring) as opened:
        yield opened


def test_a_session_prints_nothing(session, capsys):
    assert session.project.evals.all() == []
    assert session.desired.owner in session.owners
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


def test_only_a_command_with_the_option_reads_the_preview_variable(monkeypatch):
    def preview_of(*arguments, decorate=preview_option):
        command = click.command(cls=Command)(decorate(lambda session: session.preview))
        return command.main(arguments, "test", standalone_mode=False, obj=Options())

    monkeypatch.setenv("AZEVAL_PREVIEW", "pr-1")
    assert (preview_of(), preview_of("--preview", "pr-2")) == ("pr-1", "pr-2")
    assert preview_of(decorate=lambda function: function) is None
    with pytest.raises(click.UsageError, match="--preview is empty"):
        preview_of("--preview", "")
