"""Adds to a run's pins what only the evaluators themselves can say: scale, direction and content."""

from collections.abc import Mapping

from azeval.reconciler.core.lenient_json import as_map, as_maps, as_number
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.kinds.evaluators.content import evaluator_fingerprint
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.remote import EvaluatorVersion
from azeval.schemas.results import EvaluatorPin, Pins, Scale

# A detection has been seen as both 1 and 0, whatever their contracts say.
_DETECTORS = frozenset(
    BUILTIN_PREFIX + name
    for name in (
        "code_vulnerability",
        "indirect_attack",
        "prohibited_actions",
        "protected_material",
        "sensitive_data_leakage",
        "ungrounded_attributes",
    )
)
_DIGEST_LENGTH = 6


def with_scales(pins: Pins, evaluators: Mapping[str, EvaluatorVersion | None]) -> Pins:
    def described(pin: EvaluatorPin) -> EvaluatorPin:
        if (evaluator := evaluators.get(pin.name)) is None:
            return (
                pin
                if pin.name in evaluators
                else pin.model_copy(update={"scale": Scale(), "calls_judge": bool(pin.judge)})
            )
        calls_judge = _calls_judge(pin, evaluator)
        pin = pin.model_copy(update={"calls_judge": True} if calls_judge else {"judge": None, "judge_model": None})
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
    strict = [name for name in metrics if name == "ifeval_strict"]  # it implies the loose one, and neither is marked
    primary = next(iter(marked + namesake + strict), None)
    metric = metrics[primary] if primary else next(iter(metrics.values()), {})
    kind, direction = evaluator.definition.get("type"), metric.get("desirable_direction")
    minimum, maximum = as_number(metric.get("min_value")), as_number(metric.get("max_value"))
    is_boolean = metric.get("type") == "boolean"
    if (
        is_boolean or kind == "rubric" or (kind == "code" and not metrics)
    ):  # code scores 0 to 1 unless it says otherwise
        minimum, maximum = 0, 1
    is_detector = evaluator.name in _DETECTORS or (kind == "service" and is_boolean and direction == "decrease")
    return Scale(
        metric=primary,
        metrics=list(metrics),
        minimum=minimum,
        maximum=maximum,
        threshold=as_number(metric.get("threshold")),
        lower_is_better=direction == "decrease" or is_detector,
        direction_known=not is_detector and direction != "neutral",
        dimensions=[str(entry.get("id")) for entry in as_maps(evaluator.definition.get("dimensions"))],
        dimension_range=_dimension_range(evaluator) if kind == "rubric" else None,
    )


def _dimension_range(rubric: EvaluatorVersion) -> tuple[float, float]:
    return (0, 1) if as_map(rubric.definition.get("scoring")).get("mode") == "boolean" else (1, 5)


def _calls_judge(pin: EvaluatorPin, evaluator: EvaluatorVersion) -> bool:
    """Custom code must name a deployment that it never calls, and the safety evaluators call one that is not named."""
    kind = evaluator.definition.get("type")
    if pin.evaluator.startswith(BUILTIN_PREFIX):
        return bool(pin.judge) or kind == "service" or "safety" in (evaluator.categories or ())
    return bool(pin.judge) and kind != "code"
