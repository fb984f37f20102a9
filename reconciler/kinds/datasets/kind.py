"""Datasets, as the engine sees them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.sections import read_section, warn_of_case_clashes
from azeval.reconciler.core.declared import Declared, InPreview
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.stamps import Stamp, has_stamp
from azeval.reconciler.engine.decisions import Decision, Deletable, Observed, PlanInput, Stamped
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.kind import ApplyContext, Declarations, Kind, ObserveContext
from azeval.reconciler.kinds.datasets.config import DesiredDataset, read_dataset
from azeval.reconciler.kinds.datasets.plan import ObservedDatasets, decide_dataset
from azeval.reconciler.kinds.datasets.stamp import INLINE_RUN_DATASETS, ROWS_OF_EVAL_KEY, dataset_stamp
from azeval.reconciler.kinds.versioned.plan import shared_or_own, with_version
from azeval.reconciler.rows.diff import diff_rows, id_column_of, published_lines
from azeval.reconciler.rows.summary import RowFile
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Change, Notice, State
from azeval.schemas.remote import DatasetVersion

if TYPE_CHECKING:
    from azeval.providers.foundry.project import Project
    from azeval.reconciler.rows.remote import RemoteRows


class DatasetKind(Kind[DesiredDataset]):
    name = "dataset"
    section = "datasets"

    def read(self, document: Map, earlier: Declarations, context: ReadContext) -> Mapping[str, DesiredDataset | None]:
        found = read_section(document, self.section, lambda entry: read_dataset(entry, context), context.diagnostics)
        warn_of_case_clashes(found, context.diagnostics)
        return found

    def observe(self, selected: Sequence[DesiredDataset], context: ObserveContext) -> ObservedDatasets:
        from azeval.reconciler.kinds.datasets.observe import observe_datasets

        return observe_datasets(selected, context)

    def plan(self, declared: DesiredDataset, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
        return decide_dataset(declared, inputs)

    def review(self, decided: Mapping[str, Decision], inputs: PlanInput) -> Iterable[Notice]:
        return inputs.observed.of(ObservedDatasets).listing.notices(self.name, inputs)

    def in_preview(
        self, declared: DesiredDataset, own: InPreview, on_main: Decision | None, earlier: Mapping[str, Declared]
    ) -> DesiredDataset:
        # A branch edits its rows again and again, which a pinned version would refuse.
        return shared_or_own(replace(declared, version=None) if declared.rows else declared, own, on_main)

    def explain(self, decision: Decision, project: "Project", rows: "RemoteRows", desired: Desired) -> Decision:
        declared, remote, change = decision.declared, decision.remote, decision.change
        differs = change.action == "new_version" or change.reason == "conflict"
        if not (
            differs and isinstance(declared, DesiredDataset) and declared.rows and isinstance(remote, DatasetVersion)
        ):
            return decision
        try:
            return _with_row_diff(decision, declared.rows, remote, rows, desired.settings.id_column)
        except (AzevalError, FileError, ValueError, RecursionError) as error:
            return decision.unexplained("The published rows could not be read", error)

    def apply(
        self, declared: DesiredDataset, decision: Decision, needed: Mapping[str, State], context: ApplyContext
    ) -> Change:
        from azeval.reconciler.kinds.datasets.apply import publish_dataset, restamp_dataset
        from azeval.reconciler.kinds.versioned.apply import hand_over

        change, remote = decision.change, decision.remote
        assert change.after and change.after.version and (remote is None or isinstance(remote, DatasetVersion))
        client = context.project.datasets
        hand_over(client, remote, dataset_stamp, client.set_tags, context)
        if change.action == "new_version" or remote is None:
            return with_version(change, publish_dataset(context, declared, change.after.version, remote))
        restamp_dataset(context, declared, remote, highest=not declared.version)
        return change

    def stamped(self, observed: Observed) -> Iterable[Stamped]:
        latest = observed.of(ObservedDatasets).listing.latest
        stamps = {name: Stamp.read(item.tags) for name, item in latest.items() if not _is_row_copy(item)}
        return [Stamped(name, stamp, stamp.made_at) for name, stamp in stamps.items() if stamp.owner]

    def owned(self, observed: Observed, context: ObserveContext) -> Iterable[Deletable]:
        from azeval.reconciler.kinds.versioned.observe import owned_versions

        latest = observed.of(ObservedDatasets).listing.latest
        listed = {name: item for name, item in latest.items() if not _is_row_copy(item)}
        yield from owned_versions(self.name, context.project.datasets, listed, dataset_stamp, observed, context)
        yield from _abandoned_row_copies(latest.values(), context)

    def delete(self, name: str, part: str, context: ApplyContext) -> None:
        context.project.datasets.delete(name, part)


def _is_row_copy(dataset: DatasetVersion) -> bool:
    return dataset.name.startswith(INLINE_RUN_DATASETS) and not has_stamp(dataset.tags)


def _abandoned_row_copies(latest: Iterable[DatasetVersion], context: ObserveContext) -> Iterator[Deletable]:
    """Ours go with their eval. These are left over because it was deleted by other means."""
    project = context.project
    for dataset in filter(_is_row_copy, latest):
        eval_id = dataset.tags.get(ROWS_OF_EVAL_KEY)
        if eval_id and context.desired.owners.owns(Stamp.read(dataset.tags)) and not project.evals.get(eval_id):
            for item in project.datasets.listed_versions(dataset.name):
                yield Deletable("dataset", item.name, item.version, f"Version {item.version}")


def _with_row_diff(
    decision: Decision, local: RowFile, remote: DatasetVersion, rows: "RemoteRows", id_setting: str | None
) -> Decision:
    """A change goes from the project to the files, and so does a finding of unapplied edits. Any other goes back."""
    path, id_column = rows.path(remote), id_column_of(local, id_setting)

    def published() -> Iterable[str]:
        return published_lines(path)

    is_unapplied = decision.findings[0].finding == "unapplied"
    publishes = decision.change.action == "new_version"
    forward = diff_rows(published, local.lines, id_column) if is_unapplied or publishes else None
    found = forward if is_unapplied else diff_rows(local.lines, published, id_column)
    findings = [item.model_copy(update={"rows": found}) for item in decision.findings]
    return replace(decision.amended(rows=forward if publishes else None), findings=findings)
