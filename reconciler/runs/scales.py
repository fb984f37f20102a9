"""Adds to a run's pins what only the evaluators themselves can say: scale, direction and content."""

from collections.abc import Mapping

from providers.foundry.project import Project
from reconciler.core.parallel import gather
from reconciler.core.stamps import Stamp
from reconciler.kinds.evaluators.content import evaluator_fingerprint
from reconciler.runs.lenient_json import as_map, as_number
from schemas.config import BUILTIN_PREFIX
from schemas.remote import Eval, EvaluatorVersion, newest
from schemas.results import EvaluatorPin, Pins, Scale

# Their contracts say that higher is better, yet a detection scores 1 and fails.
_DETECTORS = ("builtin.prohibited_actions", "builtin.sensitive_data_leakage")
_DIGEST_LENGTH = 6


def read_evaluators(project: Project, pins: Pins, remote: Eval) -> dict[str, EvaluatorVersion | None]:
    """By label: the pinned version, or the newest where none is pinned. OpenAI's own graders have no entry."""

    def read(key: tuple[str, str | None]) -> EvaluatorVersion | None:
        name, version = key
        return project.evaluators.get(name, version) if version else newest(project.evaluators.versions(name))

    registered = {criterion.name for criterion in remote.testing_criteria if criterion.evaluator_name}
    keys = {pin.name: (pin.evaluator, pin.version) for pin in pins.evaluators if pin.name in registered}
    found = gather(read, keys.values())
    return {label: found[key] for label, key in keys.items()}


def with_scales(pins: Pins, evaluators: Mapping[str, EvaluatorVersion | None]) -> Pins:
    def described(pin: EvaluatorPin) -> EvaluatorPin:
        if (evaluator := evaluators.get(pin.name)) is None:
            return pin if pin.name in evaluators else pin.model_copy(update={"scale": Scale()})
        if not pin.version or pin.evaluator.startswith(BUILTIN_PREFIX):
            return pin.model_copy(update={"scale": scale_of(evaluator)})
        # Without the stamp's keys, so that adopting the version later does not change it.
        digest = evaluator_fingerprint(evaluator.definition, ())[-_DIGEST_LENGTH:]
        if pin.digest not in (None, digest):  # overwritten, or deleted and its number given out again
            return pin.model_copy(update={"replaced": True})
        fingerprint = evaluator_fingerprint(evaluator.definition, Stamp.read(evaluator.metadata).declared_keys)
        return pin.model_copy(update={"scale": scale_of(evaluator), "fingerprint": fingerprint, "digest": digest})

    return pins.model_copy(update={"evaluators": [described(pin) for pin in pins.evaluators]})


def scale_of(evaluator: EvaluatorVersion) -> Scale:
    metrics = {name: as_map(metric) for name, metric in as_map(evaluator.definition.get("metrics")).items()}
    marked = [name for name, metric in metrics.items() if metric.get("is_primary")]
    namesake = [name for name in metrics if len(metrics) == 1 or name == evaluator.name.removeprefix(BUILTIN_PREFIX)]
    primary = next(iter(marked + namesake), None)
    metric = metrics[primary] if primary else next(iter(metrics.values()), {})
    fraction = metric.get("type") == "boolean" or evaluator.definition.get("type") == "rubric"
    return Scale(
        metric=primary,
        metrics=list(metrics),
        minimum=0 if fraction else as_number(metric.get("min_value")),
        maximum=1 if fraction else as_number(metric.get("max_value")),
        lower_is_better=metric.get("desirable_direction") == "decrease" or evaluator.name in _DETECTORS,
    )
