"""What the `dataset` and `evaluator` commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import click

from providers.foundry.versioned import Versioned
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.downloads import safe_file_name
from reconciler.authoring.generation import stamp_of
from reconciler.authoring.publishing import Published
from reconciler.cli.catalog_options import Listed, confirm_deletion, show_page
from reconciler.cli.session import Session
from reconciler.core.suggestions import command
from reconciler.core.wording import did_you_mean, listed
from reconciler.engine.desired import Desired
from reconciler.views.catalog import runs_text
from reconciler.views.terminal import Line, Styled
from schemas.config import BUILTIN_PREFIX
from schemas.errors import AzevalError
from schemas.jobs import JobKind
from schemas.remote import DatasetVersion, EvaluatorVersion, Run, age_order, newest

A = TypeVar("A", DatasetVersion, EvaluatorVersion)
F = TypeVar("F", bound=Callable[..., Any])

version_option = click.option("--version", metavar="VERSION", help="Default: the highest.")
tag_option = click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="Only with this tag. Repeatable.")
_PUBLISHED = {
    "published": "Published version {version} of `{name}`.",
    "updated": "Version {version} of `{name}` already has this content; its catalog fields were updated.",
    "unchanged": "Version {version} of `{name}` already has this content, so nothing was published.",
}


def download_options(function: F) -> F:
    file, folder = click.Path(path_type=Path, dir_okay=False), click.Path(path_type=Path, file_okay=False)
    function = click.option("--force", is_flag=True, help="Replace an existing file.")(function)
    function = click.option("--output-dir", type=folder, help="Default: the current folder.")(function)
    return click.option("--output-file", type=file, help="Default: NAME-VERSION, with its extension.")(function)


def read_tags(tags: Sequence[str]) -> set[tuple[str, str]]:
    if malformed := [tag for tag in tags if "=" not in tag[1:]]:
        raise click.UsageError(f"--tag takes KEY=VALUE, not `{malformed[0]}`.")
    return {(key, value) for key, _, value in (tag.partition("=") for tag in tags)}


def config_if_readable(session: Session) -> ConfigFile | None:
    """Looking around a project must work while the config is broken."""
    try:
        return ConfigFile(session.workspace)
    except AzevalError:
        return None


def owner_of(remote: DatasetVersion | EvaluatorVersion) -> str:
    return stamp.owner if (stamp := stamp_of(remote)) else ""


def download_path(
    remote: DatasetVersion | EvaluatorVersion,
    suffix: str,
    output_file: Path | None,
    output_dir: Path | None,
    force: bool,
) -> Path:
    if output_file and output_dir:
        raise click.UsageError("--output-file and --output-dir exclude each other.")
    path = output_file or (output_dir or Path()) / safe_file_name(f"{remote.name}-{remote.version}", suffix)
    if path.exists() and not force:
        raise AzevalError(f"{path} already exists.", "Pass --force to replace it.", code="file_exists")
    return path


class Assets(Generic[A]):
    """One kind of versioned object. `names` lists those that a mistyped name could mean."""

    def __init__(self, session: Session, kind: JobKind, client: Versioned[A], names: Callable[[], list[str]]) -> None:
        self._session = session
        self._kind = kind
        self._client: Versioned[A] = client
        self._names = names

    def versions(self, name: str) -> list[A]:
        """Oldest first, and never empty."""
        if found := self._client.versions(name):
            return found
        names = self._names()
        meant = BUILTIN_PREFIX + name if BUILTIN_PREFIX + name in names else name
        fix = did_you_mean(meant, names, f"`{command(self._kind, 'list')}` shows them.")
        raise AzevalError(f"The project has no {self._kind} `{name}`.", fix, code="not_found")

    def find(self, name: str, version: str | None) -> A:
        if version == "":
            raise click.UsageError("--version is empty. Is its variable unset?")
        if found := self._client.get(name, version or self.versions(name)[-1].version):
            return found
        fix = f"It has {listed(item.version for item in reversed(self.versions(name)))}."
        raise AzevalError(f"The {self._kind} `{name}` has no version `{version}`.", fix, code="not_found")

    def before_publishing(self, name: str, *, is_new: bool) -> A | None:
        """The newest version. `create` needs there to be none, and `update` one."""
        after = newest(self._client.versions(name))
        if is_new == (after is not None):
            message = f"The {self._kind} `{name}` {'already exists' if is_new else 'does not exist'}."
            hint = "" if is_new else did_you_mean(name, self._names(), "")
            fix = f"{hint} Use `azeval {self._kind} {'update' if is_new else 'create'}`.".strip()
            raise AzevalError(message, fix, code="already_exists" if is_new else "not_found")
        return after

    def report_published(self, published: Published[A]) -> None:
        remote, config = published.remote, config_if_readable(self._session)
        entry = config.entry(f"{self._kind}s", remote.name) if config else None
        warnings = []
        if entry and entry.spelled("file", "source", "definition", "dimensions", "type"):
            warnings.append(
                f"The config declares `{remote.name}`, so plan reports a conflict unless its file has this content. "
                f"Use `{command('apply')}` to publish that file, or `{command('pull', f'{self._kind}.{remote.name}')}`."
            )
        elif entry and published.status != "unchanged":
            warnings.append(f"The config declares `{remote.name}` by name, so its evals can take this version.")
        for warning in warnings:
            self._session.output.warn(warning)
        text = _PUBLISHED[published.status].format(version=remote.version, name=remote.name)
        self._session.output.result(remote.as_json() | {"status": published.status, "warnings": warnings}, [text])

    def desired(self, name: str) -> Desired | None:
        """None unless the config declares the name and can be read."""
        config = config_if_readable(self._session)
        try:
            return self._session.desired if config and config.entry(f"{self._kind}s", name) else None
        except AzevalError as error:
            self._session.output.say(f"The local file was not compared, because of this fault: {error.message}")
            return None

    def show_versions(
        self, versions: Sequence[A], matches: dict[str, bool] | None, runs_on: Callable[[str], list[Run]], **paging: Any
    ) -> None:
        """`matches` tells by version whether it holds the local content; None when there is no local file."""
        entries = []
        for item in reversed(versions):
            runs, local = sorted(runs_on(item.version), key=age_order)[::-1], matches and matches[item.version]
            ours = {"owner": owner_of(item) or None, "matches_local": local, "runs": [run.id for run in runs]}
            cells = [item.version, Styled("matches", "good") if local else "", owner_of(item), runs_text(runs)]
            entries.append(Listed(item.version, item.as_json() | ours, cells))
        show_page(self._session, ["VERSION", "LOCAL FILE", "OWNER", "PINNED BY"], entries, "No more.", **paging)
        if matches is not None and not any(matches.values()):
            self._session.output.show(
                ["", f"No version matches the local file; `{command('plan')}` shows the difference."]
            )

    def delete(self, remote: A, runs: Sequence[Run], others: Sequence[Line], force: bool) -> None:
        what = f"version {remote.version} of the {self._kind} `{remote.name}`"
        stranded = f"Deleting {what} strands {runs_text(sorted(runs, key=age_order)[::-1])}"
        consequences = [stranded if runs else f"No run pins {what}.", *others]
        consequences += [f"It belongs to `{owner_of(remote)}`."] if owner_of(remote) else []
        confirm_deletion(self._session, consequences, f"Delete {what}?", force)
        self._client.delete(remote.name, remote.version)
        document = {"name": remote.name, "version": remote.version, "status": "deleted"}
        self._session.output.result(document | {"runs_stranded": [run.id for run in runs]}, [f"Deleted {what}."])
