"""`pull`: puts the project's content into the files. Either every file changes, or none does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import EditedFiles
from azeval.reconciler.core.files import FileSet, file_checksum
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.desired import check_targets
from azeval.reconciler.engine.kind import ApplyContext, Depth
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.claims import claim_dataset, claim_evaluator
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import trusted_fingerprint
from azeval.reconciler.kinds.evaluators.cleaning import clean_definition
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import DERIVED_FOR_RUBRICS
from azeval.reconciler.kinds.evaluators.stored import holds
from azeval.reconciler.kinds.evaluators.write_back import text_file_of, write_back
from azeval.reconciler.kinds.registry import load_desired
from azeval.reconciler.rows.writing import replace_rows
from azeval.schemas.authoring import Pulled
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion
from azeval.schemas.secrets import Secret, replace_secrets, secrets_in

DesiredVersioned = DesiredDataset | DesiredEvaluator


@dataclass(frozen=True)
class _Candidate:
    declared: DesiredVersioned
    remote: DatasetVersion | EvaluatorVersion

    @property
    def path(self) -> Path:
        path = _file_of(self.declared)
        assert path
        return path


@dataclass(frozen=True)
class Pull:
    planner: Planner
    context: ApplyContext

    def run(self, addresses: Sequence[str], *, force: bool) -> list[Pulled]:
        """With no address, it takes only conflicts: `--force` must not cost an unrelated edit."""
        as_read = self._checksums()
        candidates = list(self._candidates(addresses))
        if not force and (edited := [item for item in candidates if not self._was_applied(item.declared)]):
            paths = listed(self.planner.desired.workspace.shown(item.path) for item in edited)
            raise AzevalError(
                f"Pulling would overwrite edits in {paths} that were never applied. Nothing was changed.",
                f"Commit or copy them, then run `{command('pull', *addresses, '--force')}`.",
                code="unapplied_edits",
            )
        with FileSet() as files:
            for path, text in self._row_texts(candidates).items():
                files.write(path, text, was=as_read[path])
            edits, evaluators = EditedFiles(), {}
            for item in candidates:
                if isinstance(item.declared, DesiredEvaluator) and isinstance(item.remote, EvaluatorVersion):
                    _stage_evaluator(files, edits, item.declared, item.remote, as_read)
                    evaluators[item.declared.name] = item.remote
            edits.stage(files)
            files.commit(lambda: self._check_evaluators(evaluators))
        return [
            Pulled(
                address=item.declared.address,
                version=item.remote.version,
                file=self.planner.desired.workspace.shown(item.path),
                notes=[*self._claim(item), *self._sharers(item, candidates)],
            )
            for item in candidates
        ]

    def _checksums(self) -> dict[Path, str]:
        """Of the files of rows and of evaluators' text, before any request: they may be edited while it waits."""
        checksums = {}
        for declared in self.planner.desired.objects:
            if isinstance(declared, DesiredDataset) and declared.rows:
                checksums[declared.rows.path] = declared.rows.checksum
            elif isinstance(declared, DesiredEvaluator) and (path := text_file_of(declared)):
                checksums[path] = file_checksum(path)
        return checksums

    def _candidates(self, addresses: Sequence[str]) -> Iterator[_Candidate]:
        check_targets(addresses, [item.address for item in self.planner.desired.objects])
        decisions = self.planner.decisions(addresses, Depth(every_version=True, every_blob=True))
        for decision in decisions:
            change, declared, remote = decision.change, decision.declared, decision.remote
            wanted = change.reason == "conflict" or (change.address in addresses and change.action == "new_version")
            if (
                wanted
                and isinstance(declared, DesiredVersioned)
                and isinstance(remote, DatasetVersion | EvaluatorVersion)
                and _file_of(declared)  # azeval.expectations has none
            ):
                yield _Candidate(declared, remote)

    def _was_applied(self, declared: DesiredVersioned) -> bool:
        """Whether the files' content was ever published, even if that version has since been overwritten."""
        project = self.planner.project
        if isinstance(declared, DesiredEvaluator):
            reads = (
                project.evaluators.get(item.name, item.version) for item in project.evaluators.versions(declared.name)
            )
            return any(
                item and (holds(item, declared) or Stamp.read(item.metadata).fingerprint == declared.fingerprint)
                for item in reads
            )
        return any(
            trusted_fingerprint(self.planner.rows, item) == declared.fingerprint
            for item in reversed(project.datasets.versions(declared.name))
        )

    def _row_texts(self, candidates: Sequence[_Candidate]) -> dict[Path, str]:
        texts: dict[Path, str] = {}
        for item in candidates:
            if isinstance(item.declared, DesiredDataset) and isinstance(item.remote, DatasetVersion):
                assert item.declared.rows
                text = replace_rows(item.declared.rows, self.planner.rows.scan(item.remote))
                if texts.setdefault(item.path, text) != text:
                    message = f"Two datasets share {item.path.name}, and their published rows differ."
                    raise AzevalError(message, "Give each its own file.", code="cannot_pull")
        return texts

    def _check_evaluators(self, pulled: dict[str, EvaluatorVersion]) -> None:
        """Includes and overrides can hide what was written, so the files are read back."""
        try:
            after = load_desired(self.planner.desired.workspace).of(DesiredEvaluator) if pulled else {}
            if hidden := [name for name, remote in pulled.items() if not holds(remote, after[name])]:
                message = f"The definition of {listed(hidden)} is shared or overridden in the files."
                raise AzevalError(message)
        except (AzevalError, KeyError) as error:
            reason = error.diagnostics[0].message if isinstance(error, ConfigError) else str(error)
            fix = "Save it with `azeval evaluator download`, and edit the files to match."
            raise AzevalError(f"Nothing was pulled. {reason}", fix, code="cannot_pull") from error

    def _sharers(self, item: _Candidate, candidates: Sequence[_Candidate]) -> Iterator[str]:
        pulled = {candidate.declared.address for candidate in candidates}
        for other in self.planner.desired.objects:
            if not isinstance(other, DesiredVersioned) or other.address in pulled or _file_of(other) != item.path:
                continue
            if isinstance(other, DesiredDataset):
                yield f"{other.address} reads the same file, so its rows changed too."
            elif text_file_of(other):
                yield f"{other.address} reads the same file, so it changed too."

    def _claim(self, item: _Candidate) -> Iterator[str]:
        """Stamps the version, so that editing the file next is no conflict. Yields what is worth saying."""
        declared, remote, owners = item.declared, item.remote, self.planner.desired.owners
        try:
            if isinstance(remote, EvaluatorVersion):
                owner = claim_evaluator(self.context, remote, owners)
            else:
                assert isinstance(declared, DesiredDataset)
                tags = {key: remote.tags[key] for key in declared.tags if key in remote.tags}
                owner = claim_dataset(self.context, remote, owners, tags)
        except AzevalError as error:
            yield f"It could not be stamped, so apply before you edit it. {error.message}"
        else:
            if owner not in owners.names:
                yield f"It belongs to `{owner}`, so an edit to it will be a conflict."


def _file_of(declared: DesiredVersioned) -> Path | None:
    if isinstance(declared, DesiredDataset):
        return declared.rows.path if declared.rows else None
    return text_file_of(declared) or (declared.written_at.file if declared.written_at else None)


def _stage_evaluator(
    files: FileSet, edits: EditedFiles, declared: DesiredEvaluator, remote: EvaluatorVersion, as_read: dict[Path, str]
) -> None:
    stored = _with_known_secrets(declared, clean_definition(remote))
    definition: dict[str, Any] | None = stored
    if path := text_file_of(declared):
        written = write_back(declared, stored)
        files.write(path, written.content, was=as_read[path])
        definition = written.definition
    if definition is None:  # the text file is the whole source
        return
    assert declared.written_at and declared.definition
    file, keys = edits[declared.written_at.file], declared.written_at.keys
    # A name, a display name or a rubric's own schema may stand among the definition's keys.
    is_rubric = remote.definition.get("type", "rubric") == "rubric"
    content = declared.definition.keys() - set(DERIVED_FOR_RUBRICS if is_rubric else ())
    beside = {key: value for key, value in file.get(keys).items() if key not in content}
    file.set(keys, beside | _in_style_of(file.get(keys), definition))


def _with_known_secrets(declared: DesiredEvaluator, definition: dict[str, Any]) -> dict[str, Any]:
    """A secret that the files hold already stays in them. No other is written."""
    known = secrets_in(declared.definition)

    def kept(secret: Secret) -> Any:
        if secret not in known:
            message = f"Nothing was pulled. The project's `{declared.name}` has a new secret in `{secret.keys[-1]}`."
            raise AzevalError(message, "Put its value in the file yourself, and pull again.", code="cannot_pull")
        return secret.value

    return dict(replace_secrets(definition, kept))


def _in_style_of(written: dict[str, Any], definition: dict[str, Any]) -> dict[str, Any]:
    """A rubric may leave out its defaults, and give its dimensions a `name` in place of an `id`."""
    if definition["type"] != "rubric":
        return definition
    defaults = {"type": "rubric", "pass_threshold": 1 if "scoring" in definition else 0.5}
    definition = {key: value for key, value in definition.items() if key in written or defaults.get(key) != value}
    dimensions = written.get("dimensions")
    if isinstance(dimensions, list) and all("name" in item and "id" not in item for item in dimensions):
        definition["dimensions"] = [
            item if "name" in item else {"name" if key == "id" else key: value for key, value in item.items()}
            for item in definition["dimensions"]
        ]
    return definition
