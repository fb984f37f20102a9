"""Reads the evaluators that a run is pinned to."""

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.runs.pins.scales import with_scales
from azeval.schemas.remote import Eval, EvaluatorVersion
from azeval.schemas.results import Pins


class EvaluatorReader:
    """Reads each version once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._read: dict[tuple[str, str | None], EvaluatorVersion | None] = {}

    def of(self, pins: Pins, remote: Eval) -> dict[str, EvaluatorVersion | None]:
        """By label: the pinned version, or the newest where none is pinned. OpenAI's own graders have no entry."""
        registered = {criterion.name for criterion in remote.testing_criteria if criterion.evaluator_name}
        keys = {pin.name: (pin.evaluator, pin.version) for pin in pins.evaluators if pin.name in registered}
        self._read |= gather(self._version, [key for key in keys.values() if key not in self._read])
        return {label: self._read[key] for label, key in keys.items()}

    def scaled(self, pins: Pins, remote: Eval) -> Pins:
        """The pins with each evaluator's scale and fingerprint."""
        return with_scales(pins, self.of(pins, remote))

    def _version(self, key: tuple[str, str | None]) -> EvaluatorVersion | None:
        name, version = key
        evaluators = self._project.evaluators
        return evaluators.get(name, version) if version else evaluators.newest(name)
