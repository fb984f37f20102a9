"""`local serve`."""

from pathlib import Path

import click

from azeval.providers.local.options import Options
from azeval.providers.local.server import serve as serve_forever
from azeval.providers.local.store import StoreError
from azeval.reconciler.cli.base import Group
from azeval.reconciler.cli.session import CliSession
from azeval.schemas.errors import AzevalError


@click.group(cls=Group, example="azeval local serve --port 8765")
def local() -> None:
    """The local project: a stand-in for Foundry that needs no Azure."""


@local.command(
    common=["--dir", "--port"],
    example=["azeval local serve --port 8765", "azeval local serve --dir /tmp/project --port 0 --lag-ms 1500"],
)
@click.option("--dir", "directory", type=click.Path(path_type=Path), help="Where it is stored. Default: .azeval/local.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option("--latency-ms", type=click.IntRange(0), default=0, help="Delay every request.")
@click.option("--lag-ms", type=click.IntRange(0), default=0, help="How long lists trail a write, as Foundry's do.")
@click.option("--page-size", type=click.IntRange(1), default=100, show_default=True, help="The largest page of a list.")
@click.option("--agent", "agents", multiple=True, metavar="NAME", help="Know only these agents. Repeatable.")
@click.option(
    "--deployment", "deployments", multiple=True, metavar="NAME", help="Know only these deployments. Repeatable."
)
def serve(
    session: CliSession,
    directory: Path | None,
    port: int,
    latency_ms: int,
    lag_ms: int,
    page_size: int,
    agents: tuple[str, ...],
    deployments: tuple[str, ...],
) -> None:
    """Serve the local project on 127.0.0.1, until interrupted.

    The first line printed is its endpoint, for FOUNDRY_PROJECT_ENDPOINT or the official SDK. It ends in a
    secret, which keeps out other accounts on the machine.
    """
    options = Options(
        latency_ms=latency_ms,
        lag_ms=lag_ms,
        provisioning_ms=lag_ms,
        page_size=page_size,
        agents=agents or None,
        deployments=deployments or None,
        settings=session.settings.local,
        settings_folder=session.workspace.settings_path.parent,
    )

    def announce(endpoint: str) -> None:
        session.output.result({"endpoint": endpoint}, [endpoint])

    try:
        serve_forever((directory or session.workspace.root / ".azeval" / "local").resolve(), port, options, announce)
    except StoreError as error:
        raise AzevalError(str(error), code="local_project") from error
    except OSError as error:
        message = f"Cannot listen on port {port}: {error.strerror}."
        raise AzevalError(message, "Choose another with --port; 0 picks a free one.", code="local_project") from error
