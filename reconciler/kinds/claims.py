"""Marks a version that was downloaded as ours, so that editing its file is no conflict."""

from collections.abc import Mapping
from pathlib import Path

from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.kind import ApplyContext
from azeval.reconciler.kinds.datasets.apply import restamp_dataset
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import dataset_stamp
from azeval.reconciler.kinds.evaluators.apply import restamp_evaluator
from azeval.reconciler.kinds.evaluators.cleaning import clean_definition
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.content import evaluator_stamp
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion

_NO_ENTRY = Map(Location(Path()))


def claim_dataset(
    context: ApplyContext, dataset: DatasetVersion, owners: Owners, tags: Mapping[str, str] | None = None
) -> str:
    """Stamps the version unless it is another owner's, and returns its owner. `tags` are the declared ones."""
    stamp = dataset_stamp(dataset)
    if stamp and not owners.owns(stamp):
        return stamp.owner
    if tags is None:  # leave every tag as it is
        tags = {key: dataset.tags[key] for key in Stamp.read(dataset.tags).declared_keys if key in dataset.tags}
    declared = DesiredDataset(dataset.name, _NO_ENTRY, context.rows.scan(dataset), None, tags)
    if not (stamp and stamp.fingerprint == declared.fingerprint):
        restamp_dataset(context, declared, dataset)
    return context.owner


def claim_evaluator(context: ApplyContext, remote: EvaluatorVersion, owners: Owners) -> str:
    """Stamps the version unless it is another owner's, and returns its owner."""
    if stamp := evaluator_stamp(remote):
        return context.owner if owners.owns(stamp) else stamp.owner
    declared = DesiredEvaluator(remote.name, _NO_ENTRY, clean_definition(remote), None, None, {})
    restamp_evaluator(context, declared, remote.version)
    return context.owner
