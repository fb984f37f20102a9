"""What datasets and evaluators share: numbered versions, of which the newest holds the declared content."""

from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.evaluators.config import DesiredEvaluator

DesiredVersioned = DesiredDataset | DesiredEvaluator
