"""Datasets and evaluators: `list`, `show`, `create`, `update`, `download`, `delete` and `versions list`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from azeval.providers.foundry.versioned import VersionedClient
from azeval.reconciler.api.session import Session
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.downloads import RemoteVersion, owner_of, safe_file_name, stage_download
from azeval.reconciler.authoring.names import check_name
from azeval.reconciler.authoring.publishing import A, Published, evaluator_in, publish_definition, publish_rows, rows_in
from azeval.reconciler.core.files import FileSet
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import local_name, preview_name, split_owner
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import INLINE_RUN_DATASETS, trusted_fingerprint
from azeval.reconciler.kinds.evals.usage import read_usage
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.stored import holds
from azeval.reconciler.kinds.monitors.listing import refuse_if_monitored
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.reconciler.rows.reading import format_of
from azeval.schemas.authoring import DatasetDownload, DeletedVersion, DownloadResult, PublishResult, VersionItem
from azeval.schemas.config import BUILTIN_PREFIX, Version
from azeval.schemas.errors import AzevalError
from azeval.schemas.jobs import JobKind
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion, Run, age_order, newest
from azeval.schemas.rules import Rule
from azeval.schemas.settings import DatasetSettings

T = TypeVar("T")
Hidden = Literal["previews", "internal"]  # the flag that lists them


@dataclass(frozen=True)
class Visible(Generic[T]):
    items: list[T]
    hidden: dict[Hidden, int]


def visible(items: Iterable[T], hidden_as: Callable[[T], Hidden | None], **included: bool) -> Visible[T]:
    found = Visible[T]([], {})
    for item in items:
        if (reason := hidden_as(item)) and not included.get(reason):
            found.hidden[reason] = found.hidden.get(reason, 0) + 1
        else:
            found.items.append(item)
    return found


@dataclass(frozen=True)
class VersionInfo:
    kind: JobKind
    remote: RemoteVersion
    runs: Sequence[Run]  # those that pin it, newest first
    evals: Sequence[str] = ()  # the names of those that use it
    matches_local: bool | None = None  # None when there is no local file

    @property
    def document(self) -> VersionItem:
        runs = [run.id for run in self.runs]
        added = {"owner": owner_of(self.remote) or None, "matches_local": self.matches_local, "runs": runs}
        return VersionItem.model_validate(self.remote.as_json() | added)


def readable_config(session: Session) -> ConfigFile | None:
    """Looking around a project must work while the config is broken."""
    try:
        return ConfigFile(session.workspace)
    except AzevalError:
        return None


class VersionCatalog(ABC, Generic[A]):
    kind: ClassVar[JobKind]
    _suffix: ClassVar[str]

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    @abstractmethod
    def _client(self) -> VersionedClient[A]: ...

    @abstractmethod
    def _names(self) -> list[str]:
        """Those that a mistyped name could mean."""

    @abstractmethod
    def _with_usage(self, versions: Sequence[A], matches: Mapping[str, bool]) -> list[VersionInfo]: ...

    @abstractmethod
    def _local_matches(self, desired: Desired, name: str, versions: Sequence[A]) -> dict[str, bool]:
        """By version, whether it holds the local content. Empty when there is no local file."""

    @abstractmethod
    def _rules_needing(self, remote: RemoteVersion, rules: ProjectRules) -> Iterable[Rule]: ...

    def find(self, name: str, version: str | None) -> A:
        name = self._remote_name(name)
        if found := self._client.get(name, version or self._versions(name)[-1].version):
            return found
        fix = f"It has {listed(item.version for item in reversed(self._versions(name)))}."
        raise AzevalError(f"The {self.kind} `{name}` has no version `{version}`.", fix, code="not_found")

    def versions(self, name: str) -> tuple[list[VersionInfo], AzevalError | None]:
        """Newest first, and the error that kept them from being compared with the local file, if any."""
        versions, config = self._versions(self._remote_name(name))[::-1], readable_config(self._session)
        try:
            desired = self._session.desired if config and config.entry(f"{self.kind}s", name) else None
        except AzevalError as error:
            return self._with_usage(versions, {}), error
        return self._with_usage(versions, self._local_matches(desired, name, versions) if desired else {}), None

    def download(self, remote: A, output_file: Path | None, output_dir: Path | None, force: bool) -> DownloadResult:
        if output_file and output_dir:
            raise AzevalError("--output-file and --output-dir exclude each other.", "Keep one.", code="usage")
        path = output_file or (output_dir or Path()) / safe_file_name(f"{remote.name}-{remote.version}", self._suffix)
        if path.exists() and not force:
            raise AzevalError(f"{path} already exists.", "Pass --force to replace it.", code="file_exists")
        rows = self._session.remote_rows
        size = None
        if isinstance(remote, DatasetVersion):
            if format_of(path) not in ("jsonl", "json"):
                fix = f"Name the file {path.with_suffix('.jsonl').name}."
                raise AzevalError("Rows are saved as JSONL.", fix, code="usage")
            size = rows.scan(remote).summary.count
        with FileSet() as files:
            stage_download(files, rows, remote, path, with_catalog=True)
            files.commit()
        if size is None:
            return DownloadResult(name=remote.name, version=remote.version, path=str(path))
        return DatasetDownload(name=remote.name, dataset=remote.name, version=remote.version, path=str(path), rows=size)

    def plan_deletion(self, name: str, version: str) -> VersionInfo:
        remote = self.find(name, version)
        self.refuse_if_monitored(remote)
        return self._with_usage([remote], {})[0]

    def refuse_if_monitored(self, remote: RemoteVersion) -> None:
        what = f"version {remote.version} of the {self.kind} `{remote.name}`"
        refuse_if_monitored(self._session.project, what, lambda rules: self._rules_needing(remote, rules))

    def delete(self, info: VersionInfo) -> DeletedVersion:
        name, version = info.remote.name, info.remote.version
        self.refuse_if_monitored(info.remote)  # again, since the confirmation may have taken long
        self._client.delete(name, version)
        return DeletedVersion(name=name, version=version, runs_stranded=[run.id for run in info.runs])

    def _remote_name(self, name: str) -> str:
        """In a preview its own copy, unless it shares main's."""
        own = preview_name(name, self._session.owners.current) if self._session.preview else None
        return own if own and self._client.versions(own) else name

    def _hidden_as(self, remote: RemoteVersion) -> Hidden | None:
        if isinstance(remote, DatasetVersion) and remote.name.startswith(INLINE_RUN_DATASETS):
            return "internal"
        is_selected = self._session.preview and split_owner(owner_of(remote)).preview == self._session.preview
        return "previews" if local_name(remote.name) != remote.name and not is_selected else None

    def _versions(self, name: str) -> list[A]:
        """Oldest first, and never empty."""
        if found := self._client.versions(name):
            return found
        names = self._names()
        meant = BUILTIN_PREFIX + name if BUILTIN_PREFIX + name in names else name
        fix = did_you_mean(meant, names, f"`{command(self.kind, 'list')}` shows them.")
        raise AzevalError(f"The project has no {self.kind} `{name}`.", fix, code="not_found")

    def _before_publishing(self, name: str, *, is_new: bool) -> A | None:
        """The newest version. `create` needs there to be none, and `update` one."""
        latest = newest(self._client.versions(name))
        if is_new and latest:
            message = f"The {self.kind} `{name}` already exists."
            raise AzevalError(message, f"Use `azeval {self.kind} update`.", code="already_exists")
        if not is_new and not latest:
            fix = f"{did_you_mean(name, self._names(), '')} Use `azeval {self.kind} create`.".strip()
            raise AzevalError(f"The {self.kind} `{name}` does not exist.", fix, code="not_found")
        return latest

    def _publish_result(self, published: Published[A]) -> PublishResult:
        name, config = published.remote.name, readable_config(self._session)
        entry = config.entry(f"{self.kind}s", name) if config else None
        warnings = []
        if entry and entry.spelled("file", "source", "definition", "dimensions", "type"):
            warnings.append(
                f"The config declares `{name}`, so plan reports a conflict unless its file has this content. "
                f"Use `{command('apply')}` to publish that file, or `{command('pull', f'{self.kind}.{name}')}`."
            )
        elif entry and published.status != "unchanged":
            warnings.append(f"The config declares `{name}` by name, so its evals can take this version.")
        added = {"status": published.status, "warnings": warnings}
        return PublishResult.model_validate(published.remote.as_json() | added)


class DatasetCatalog(VersionCatalog[DatasetVersion]):
    kind = "dataset"
    _suffix = ".jsonl"

    @property
    def _client(self) -> VersionedClient[DatasetVersion]:
        return self._session.project.datasets

    def latest(self, tags: set[tuple[str, str]], *, previews: bool, internal: bool) -> Visible[DatasetVersion]:
        found = [item for item in self._session.project.datasets.latest() if tags <= item.tags.items()]
        return visible(sorted(found, key=lambda item: item.name), self._hidden_as, previews=previews, internal=internal)

    def publish(self, name: str, path: Path, version: str | None, *, is_new: bool) -> PublishResult:
        try:
            TypeAdapter(Version | None).validate_python(version)
        except ValidationError as error:
            message = "--version takes up to 50 letters, digits, `.`, `_` and `-`, starting with a letter or digit."
            raise AzevalError(message, code="usage") from error
        session, rows = self._session, rows_in(path, check_name(name, "dataset"), self._settings_for(name, path))
        if rows.summary.left_out:
            session.reporter.warn(" ".join(rows.summary.left_out_warning))
        latest = self._before_publishing(name, is_new=is_new)
        return self._publish_result(publish_rows(session.project, session.remote_rows, name, rows, version, latest))

    def _settings_for(self, name: str, path: Path) -> DatasetSettings | None:
        """A dataset's settings describe its declared file, and no other."""
        config = readable_config(self._session)
        entry = config.entry("datasets", name) if config else None
        declared = config.file_of(entry) if config and entry else None
        if declared not in (None, path.resolve()):
            return None
        return config.dataset_settings(name) if config else self._session.settings.datasets.get(name)

    def _names(self) -> list[str]:
        return [item.name for item in self._session.project.datasets.latest()]

    def _rules_needing(self, remote: RemoteVersion, rules: ProjectRules) -> Iterable[Rule]:
        return rules.naming_dataset(remote.name, remote.version)

    def _with_usage(self, versions: Sequence[DatasetVersion], matches: Mapping[str, bool]) -> list[VersionInfo]:
        usage = read_usage(self._session.project, self._session.project.evals.all())
        found = []
        for item in versions:
            runs = sorted(usage.runs_on_dataset(item.name, item.version), key=age_order, reverse=True)
            found.append(VersionInfo(self.kind, item, runs, matches_local=matches.get(item.version)))
        return found

    def _local_matches(self, desired: Desired, name: str, versions: Sequence[DatasetVersion]) -> dict[str, bool]:
        local, rows = desired.of(DesiredDataset)[name].fingerprint, self._session.remote_rows
        by_version = {item.version: item for item in versions}
        return gather(lambda key: trusted_fingerprint(rows, by_version[key]) == local, by_version) if local else {}


class EvaluatorCatalog(VersionCatalog[EvaluatorVersion]):
    kind = "evaluator"
    _suffix = ".json"

    @property
    def _client(self) -> VersionedClient[EvaluatorVersion]:
        return self._session.project.evaluators

    def latest(self, tags: set[tuple[str, str]], *, previews: bool, builtin: bool) -> Visible[EvaluatorVersion]:
        found = [
            item
            for item in self._session.project.evaluators.latest("builtin" if builtin else "custom")
            if all(pair in {**item.metadata, **(item.as_json().get("tags") or {})}.items() for pair in tags)
        ]
        return visible(sorted(found, key=lambda item: item.name), self._hidden_as, previews=previews)

    def publish(self, name: str, path: Path, *, is_new: bool) -> PublishResult:
        declared = evaluator_in(path, check_name(_custom(name), "evaluator"))
        self._before_publishing(name, is_new=is_new)
        return self._publish_result(publish_definition(self._session.project, declared))

    def plan_deletion(self, name: str, version: str) -> VersionInfo:
        return super().plan_deletion(_custom(name), version)

    def _names(self) -> list[str]:
        client = self._session.project.evaluators
        return [item.name for item in client.latest() + client.latest("builtin")]

    def _rules_needing(self, remote: RemoteVersion, rules: ProjectRules) -> Iterable[Rule]:
        """Through their evals. A criterion that is not pinned uses the newest version."""
        is_newest = self._versions(remote.name)[-1].version == remote.version
        pins = (remote.version, None) if is_newest else (remote.version,)
        eval_ids = filter(None, (rule.eval_id for rule in rules.by_id.values()))
        for eval_id, found in gather(self._session.project.evals.get, eval_ids).items():
            if found and any(use.evaluator_name == remote.name and use.pin in pins for use in found.testing_criteria):
                yield from rules.naming_eval(eval_id)

    def _with_usage(self, versions: Sequence[EvaluatorVersion], matches: Mapping[str, bool]) -> list[VersionInfo]:
        project, name = self._session.project, versions[0].name
        users = [item for item in project.evals.all() if name in (use.evaluator_name for use in item.testing_criteria)]
        usage, found = read_usage(project, users), []
        for item in versions:
            evals = usage.evals_on_evaluator(name, item.version)
            runs = sorted((run for user in evals for run in usage.runs[user.id]), key=age_order, reverse=True)
            names = list(dict.fromkeys(user.name for user in evals))
            found.append(VersionInfo(self.kind, item, runs, names, matches.get(item.version)))
        return found

    def _local_matches(self, desired: Desired, name: str, versions: Sequence[EvaluatorVersion]) -> dict[str, bool]:
        local = desired.of(DesiredEvaluator)[name]
        return {item.version: holds(item, local) for item in versions} if local.definition else {}


def _custom(name: str) -> str:
    if name.startswith(BUILTIN_PREFIX):
        raise AzevalError(f"Names that start with `{BUILTIN_PREFIX}` are Microsoft's, and read-only.", code="usage")
    return name
