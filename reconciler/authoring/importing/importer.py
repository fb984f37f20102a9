"""`import`: writes files for what a project holds, such that the next plan publishes nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from azeval.providers.foundry.project import Project
from azeval.reconciler.authoring.config_file import ConfigFile, escaped
from azeval.reconciler.authoring.downloads import file_holds, safe_file_name, stage_download
from azeval.reconciler.authoring.importing.evals import Entry, FoundEval, candidate_entries, find_evals
from azeval.reconciler.authoring.importing.evaluator_files import evaluator_files
from azeval.reconciler.authoring.importing.monitors import FoundMonitor, find_monitors
from azeval.reconciler.authoring.importing.variables import SecretVariables
from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.documents import located
from azeval.reconciler.core.files import FileSet
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import local_name
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine.decisions import Decision
from azeval.reconciler.engine.kind import Depth
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.datasets.config import DesiredDataset, read_dataset
from azeval.reconciler.kinds.datasets.stamp import INLINE_RUN_DATASETS
from azeval.reconciler.kinds.evals.config import read_eval
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evaluators.cleaning import clean_definition
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator, read_evaluator
from azeval.reconciler.kinds.monitors.config import DesiredMonitor, read_monitors
from azeval.reconciler.kinds.monitors.content import content_of
from azeval.reconciler.kinds.monitors.listing import read_rules
from azeval.reconciler.kinds.registry import declare
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.authoring import Imported
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion
from azeval.schemas.secrets import revealed, secrets_in
from azeval.schemas.settings import Settings


class Importer:
    def __init__(self, project: Project, rows: RemoteRows, config: ConfigFile, settings: Settings) -> None:
        self._project, self._rows, self._config = project, rows, config
        self._datasets: dict[str, DesiredDataset] = {}
        self._evaluators: dict[str, DesiredEvaluator] = {}
        self._evals: dict[str, DesiredEval] = {}
        workspace = config.workspace
        self._desired = declare(workspace, settings, ())
        self._files: dict[Path, DatasetVersion | str] = {}  # the rows to download, or the text

    def run(self, names: Sequence[str], *, force: bool) -> list[Imported]:
        """`names` are addresses or bare names. A monitor brings its eval, and an eval its dataset and evaluators."""
        datasets = sorted(item.name for item in self._project.datasets.latest())
        evaluators = sorted(item.name for item in self._project.evaluators.latest())
        rules = read_rules(self._project)
        evals = find_evals(self._project, self._desired.owners, {name.removeprefix("eval.") for name in names}, rules)
        monitors = {item.name: item for item in find_monitors(rules, evals, self._monitor_ids(), self._desired)}
        chosen = _chosen(names, {"dataset": datasets, "evaluator": evaluators, "eval": evals, "monitor": monitors})
        if not names:
            chosen -= {f"dataset.{name}" for name in datasets if name.startswith(INLINE_RUN_DATASETS)}
            chosen = {address for address in chosen if local_name(address) == address}  # not a preview's
        watching = [item for name, item in monitors.items() if f"monitor.{name}" in chosen]
        chosen |= {f"eval.{item.entry['eval']}" for item in watching if item.entry}
        found = [item for name, item in evals.items() if f"eval.{name}" in chosen]
        for item in found:
            chosen |= {f"dataset.{name}" for name in item.datasets if not name.startswith(INLINE_RUN_DATASETS)}
            chosen |= {f"evaluator.{name}" for name in item.evaluators}

        newest_datasets = gather(self._newest_dataset, [name for name in datasets if f"dataset.{name}" in chosen])
        newest_evaluators = gather(
            self._newest_evaluator, [name for name in evaluators if f"evaluator.{name}" in chosen]
        )
        results = [self._add_dataset(*read) for read in newest_datasets.values()]
        results += map(self._add_evaluator, newest_evaluators.values())
        results += self._add_evals(found, {name: remote.version for name, remote in newest_evaluators.items()})
        results += self._add_monitors(watching)
        if rules.error and not names:
            note = rules.error.message
            results.append(Imported(address="monitor.*", status="skipped", notes=[note]))
        self._save(force)
        return results

    def _newest_dataset(self, name: str) -> tuple[DatasetVersion, AzevalError | None]:
        listed_version = self._project.datasets.versions(name)[-1]
        remote = self._project.datasets.get(name, listed_version.version) or listed_version
        try:
            self._rows.scan(remote)
        except AzevalError as error:
            return remote, error
        return remote, None

    def _newest_evaluator(self, name: str) -> EvaluatorVersion:
        listed_version = self._project.evaluators.versions(name)[-1]
        return self._project.evaluators.get(name, listed_version.version) or listed_version

    def _add_dataset(self, remote: DatasetVersion, unreadable: AzevalError | None) -> Imported:
        result = Imported(address=f"dataset.{remote.name}", status="imported", source=remote.version)
        declared, problem = self._checked(read_dataset, {"name": remote.name})
        if declared is None:
            return _noted(result, "skipped", problem)
        self._datasets[remote.name] = replace(declared, rows=None if unreadable else self._rows.scan(remote))
        if unreadable:
            return self._add("datasets", {"name": remote.name}, _noted(result, "named", str(unreadable)))
        # Tags that nobody declared stay other people's, which apply leaves alone.
        tags = {key: remote.tags[key] for key in Stamp.read(remote.tags).declared_keys if key in remote.tags}
        path = self._path("datasets", remote.name, ".jsonl")
        entry = {"name": remote.name, "file": path} | ({"tags": tags} if tags else {})
        return self._add("datasets", entry, result, {path: remote})

    def _add_evaluator(self, remote: EvaluatorVersion) -> Imported:
        result = Imported(address=f"evaluator.{remote.name}", status="imported", source=remote.version)
        declared, problem = self._checked(read_evaluator, {"name": remote.name}, definition=clean_definition(remote))
        if secrets := secrets_in(clean_definition(remote)):  # variables do not expand in a definition
            declared, problem = None, f"Its definition holds a secret (`{secrets[0].keys[-1]}`), so it gets no file."
        if declared:
            self._evaluators[remote.name] = declared
            files = evaluator_files(remote, self._path("evaluators", remote.name, ".json"))
            return self._add("evaluators", {"name": remote.name, "source": next(iter(files))}, result, files)
        if (named := self._checked(read_evaluator, {"name": remote.name})[0]) is None:
            return _noted(result, "skipped", problem)
        self._evaluators[remote.name] = named
        return self._add("evaluators", {"name": remote.name}, _noted(result, "named", problem))

    def _add_evals(self, evals: Sequence[FoundEval], newest: Mapping[str, str]) -> Iterator[Imported]:
        """An eval that a plan would not keep as it is gets bound by its id."""
        drafts = {found.name: self._draft(found, newest) for found in evals}
        decisions = self._plan([draft[1] for draft in drafts.values() if draft[1]])
        kept = {item.change.after.id for item in decisions if item.change.after and item.change.kind == "eval"}
        for found in evals:
            entry, _, problem = drafts[found.name]
            result = Imported(address=f"eval.{found.name}", status="imported", source=found.remote.id)
            if found.remote.id not in kept:
                if not (owner := found.stamp.owner) or self._desired.owners.owns(found.stamp):
                    why = f"{problem or 'No entry matches it exactly.'} Without `id`, apply would make a new eval."
                else:
                    why = f"It belongs to `{owner}`. If that is you, set it as `owner` in azeval.yaml, and remove `id`."
                result = _noted(result, "named", why)
                entry = self._bound(found, entry)
            if not entry.keys() & {"dataset", "source"}:
                result.notes.append("Nothing says which rows it grades. Add `dataset` or `source` before you run it.")
            if declared := self._checked_eval(entry)[0]:
                self._evals[found.name] = declared
            yield self._add("evals", entry, result)

    def _monitor_ids(self) -> dict[str, str | None]:
        written = self._config.files[self._config.workspace.settings_path].get(("monitors",))
        entries = written.items() if isinstance(written, dict) else ()
        return {name: self._config.text(entry.get("id")) for name, entry in entries if isinstance(entry, dict)}

    def _add_monitors(self, monitors: Sequence[FoundMonitor]) -> Iterator[Imported]:
        """Writing a rule can start a billed run, so one that the next apply would write gets a note."""
        drafts = {found.name: self._draft_monitor(found) for found in monitors if found.entry}
        declared = [monitor for monitor, _ in drafts.values() if monitor]
        decisions = self._plan([*self._evals.values(), *declared]) if declared else []
        changes = {decision.change.address: decision.change for decision in decisions}
        for found in monitors:
            result = Imported(address=f"monitor.{found.name}", status="imported", source=found.rule.id)
            monitor, problem = drafts.get(found.name, (None, found.problem))
            if found.is_declared:
                yield Imported(address=result.address, status="already_declared")
            elif monitor is None:
                yield _noted(result, "skipped", problem)
            elif (change := changes[result.address]).reason in ("conflict", "other_owner"):
                fix = "Set that `owner` in azeval.yaml, or `previous_owners` to take it over, and import again."
                yield _noted(result, "skipped", f"Its rule has another owner. {fix}")
            else:
                self._config.set_setting(("monitors", found.name), found.entry)
                result.file = self._config.workspace.shown(self._config.workspace.settings_path)
                if monitor.agent_version and monitor.watches == "dataset":
                    self._pin_agent(monitor, result)
                if change.action != "none":
                    fields = f" with another {listed(item.path for item in change.diff)}" if change.diff else ""
                    result.notes.append(f"The next apply writes its rule{fields}, which can start a billed run.")
                yield result

    def _draft_monitor(self, found: FoundMonitor) -> tuple[DesiredMonitor | None, str]:
        def read(data: Map, reading: ReadContext) -> DesiredMonitor | None:
            return read_monitors(data, self._evals, reading)[found.name]

        monitor, problem = self._checked(read, {"monitors": {found.name: found.entry}})
        if monitor and monitor.watches == "dataset":
            monitor = replace(monitor, agent_version=content_of(found.rule).agent_version)
        return monitor, problem

    def _pin_agent(self, monitor: DesiredMonitor, result: Imported) -> None:
        """Keeps the version that its rule pins. Only an eval can pin one, and that pins its other runs too."""
        name, version = monitor.eval.name, monitor.agent_version
        if name in self._config.names("evals"):
            result.notes.append(f"Its rule pins version {version} of the agent. To keep that, set `agent_version`.")
        else:
            self._config.set_setting(("evals", name, "agent_version"), version)
            result.notes.append(f"Its rule pins version {version} of the agent, so every run of `{name}` now does.")

    def _plan(self, objects: Sequence[DesiredEval | DesiredMonitor]) -> list[Decision]:
        everything = [*self._datasets.values(), *self._evaluators.values(), *objects]
        desired = declare(self._desired.workspace, self._desired.settings, everything)
        return list(Planner(self._project, self._rows, desired).decisions((), Depth()))

    def _draft(self, found: FoundEval, newest: Mapping[str, str]) -> tuple[Entry, DesiredEval | None, str]:
        dataset = next((name for name in found.datasets if name in self._datasets), None)
        rows = self._datasets[dataset].rows if dataset else None
        columns = [name for name in rows.summary.columns if not rows.summary.lacking(name)[0]] if rows else None
        drafts = [(entry, *self._checked_eval(entry)) for entry in candidate_entries(found, dataset, columns, newest)]
        return next(
            (draft for draft in drafts if draft[1] and draft[1].fingerprint == found.stamp.fingerprint), drafts[0]
        )

    def _bound(self, found: FoundEval, entry: Entry) -> Entry:
        bare = {"name": found.name, "id": found.remote.id}
        choices = (bare | entry, bare | {key: value for key, value in entry.items() if key != "evaluators"})
        return next((choice for choice in choices if self._checked_eval(choice)[0]), bare)

    def _checked_eval(self, entry: Entry) -> tuple[DesiredEval | None, str]:
        return self._checked(lambda data, reading: read_eval(data, self._datasets, self._evaluators, reading), entry)

    def _checked(self, read: Any, entry: Entry, **literal: Any) -> tuple[Any, str]:
        """What the config reader makes of an entry, or None and why."""
        workspace = self._config.workspace
        reading = ReadContext(workspace, Diagnostics(workspace.root))
        data: Map = located(escaped(revealed(entry)) | revealed(literal), Location(workspace.config_path))
        declared = read(data, reading)
        try:
            reading.diagnostics.conclude()
        except ConfigError as error:
            return None, next(item.message for item in error.diagnostics if item.severity == "error")
        return declared, ""

    def _path(self, folder: str, name: str, suffix: str) -> Path:
        taken = {str(path.with_suffix(suffix)).casefold() for path in self._files}
        path = self._config.folder / folder / safe_file_name(name, suffix)
        return path.with_name(safe_file_name(f"{name} ", suffix)) if str(path).casefold() in taken else path

    def _add(
        self, catalog: str, entry: Entry, result: Imported, files: Mapping[Path, DatasetVersion | str] | None = None
    ) -> Imported:
        if entry["name"] in self._config.names(catalog):
            return Imported(address=result.address, status="already_declared")
        variables = SecretVariables(entry["name"], self._config.workspace.variables)
        self._config.add(catalog, variables.written(entry))
        result.notes += variables.notes()
        if files:
            self._files |= files
            result.file = self._config.workspace.shown(next(iter(files)))
        return result

    def _save(self, force: bool) -> None:
        """A file that already has the right content is kept, so an import that was stopped can be run again."""
        new = {path: content for path, content in self._files.items() if force or not self._holds(path, content)}
        if not force and (existing := [self._config.workspace.shown(path) for path in new if path.exists()]):
            message = f"Importing would overwrite {listed(existing)}. Nothing was written."
            raise AzevalError(message, "Move them away, or pass --force.", code="file_exists")
        with FileSet() as files:
            for path, content in new.items():
                if isinstance(content, str):
                    files.write(path, content)
                else:
                    stage_download(files, self._rows, content, path)
            self._config.files.stage(files)
            files.commit()

    def _holds(self, path: Path, content: DatasetVersion | str) -> bool:
        if isinstance(content, str):
            return path.is_file() and path.read_bytes() == content.encode(errors="backslashreplace")
        return file_holds(path, self._rows, content)


def _noted(result: Imported, status: Literal["named", "skipped"], note: str) -> Imported:
    return result.model_copy(update={"status": status, "notes": [note]})


def _chosen(names: Sequence[str], held: Mapping[str, Collection[str]]) -> set[str]:
    addresses = [f"{kind}.{name}" for kind, found in held.items() for name in found]
    chosen = set() if names else set(addresses)
    for name in names:
        if not (matches := [address for address in addresses if name in (address, address.partition(".")[2])]):
            choices = [*addresses, *(name for found in held.values() for name in found)]
            fix = did_you_mean(
                name, choices, "`azeval list`, `azeval dataset list` and `azeval evaluator list` show it all."
            )
            raise AzevalError(f"The project has nothing called `{name}`.", fix, code="not_found")
        chosen.update(matches)
    return chosen
