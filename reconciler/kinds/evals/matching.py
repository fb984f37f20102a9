"""Whether an eval that is on the service can serve a declaration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.previews import is_same_object
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.stored import comparable, is_stored
from azeval.reconciler.engine.decisions import PlanInput
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.criteria import Draft
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.evals.parameters import LEVEL_PARAMETER
from azeval.reconciler.kinds.evals.revisions import Revision
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.stored import holds
from azeval.schemas.config import JUDGE_PARAMETERS
from azeval.schemas.plan import PlannedCriterion, Reason
from azeval.schemas.remote import Criterion, Eval, version_order
from azeval.schemas.scalars import Unquoted, typed
from azeval.schemas.secrets import revealed

MatchedCriterion = tuple[DesiredCriterion, PlannedCriterion, Criterion]


@dataclass(frozen=True)
class StaleReason:
    """Why a revision that was made for this very declaration no longer serves it."""

    reason: Reason
    detail: str
    cause: str | None = None


def paired(declared: DesiredEval, draft: Draft, criteria: Sequence[Criterion]) -> list[MatchedCriterion] | None:
    """Each criterion as declared, as drafted and as stored; None unless labels and evaluators agree."""
    if not _same_evaluators(declared, criteria):
        return None
    stored = {item.name: item for item in criteria}
    return [
        (item, drafted, stored[item.label]) for item, drafted in zip(declared.criteria, draft.criteria, strict=True)
    ]


def contradictions(declared: DesiredEval, criteria: Sequence[Criterion]) -> str:
    """A digest of the stored values that differ from the declared ones. Empty when there are none."""
    if not _same_evaluators(declared, criteria):
        return digest(_uses(criteria))
    stored = {item.name: item for item in criteria}
    found = {item.label: other for item in declared.criteria if (other := _other_values(item, stored[item.label]))}
    return digest(comparable(found)) if found else ""


def stale_reasons(declared: DesiredEval, draft: Draft, revision: Revision, inputs: PlanInput) -> Iterator[StaleReason]:
    """For a revision whose stamp has the declared fingerprint. The stamp is only a claim, so look at the eval."""
    if not revision.is_as_we_made_it and contradictions(declared, revision.criteria) not in (
        "",
        revision.stamp.mark("criteria"),
    ):
        yield StaleReason("stamp_mismatch", "Its criteria are not those that its stamp describes.")
        return
    matched = paired(declared, draft, revision.criteria) or ()
    for item, drafted, stored in matched:
        if stale := _stale_pin(item, drafted, stored, revision.pins[item.label], inputs):
            yield stale
        if draft.rows and declared.grades_rows and not revision.unpinned:  # azd maps columns that never existed
            for column in filter(None, map(templates.column_of, stored.data_mapping.values())):
                if column not in draft.rows.columns:
                    cause = f"dataset.{declared.dataset}" if declared.dataset else None
                    yield StaleReason(
                        "column_vanished", f"`{item.label}` reads `{column}`, which no row has any more.", cause
                    )
        if item.main_version and version_order(item.main_version) > version_order(revision.pins[item.label] or ""):
            yield StaleReason("upgrade", f"Main has moved `{item.label}` to version {item.main_version}.")
        pin_moves = not item.content and drafted.version != revision.pins[item.label]
        moved = pin_moves or drafted.mapping != _tidied(stored.data_mapping)
        if (
            inputs.options.upgrade
            and drafted.version
            and (moved or (stored.pin is None and not revision.stamp.mark("pins")))
        ):
            yield StaleReason("upgrade", "--upgrade moves its pins and inferred mappings.")


def can_adopt(declared: DesiredEval, draft: Draft, remote: Eval, inputs: PlanInput) -> bool:
    """Whether an eval made by azd or in the portal has every declared field."""
    matched = paired(declared, draft, Revision(remote, Stamp()).criteria)
    scenario = str(remote.data_source_config.get("scenario") or "").removesuffix("_preview")
    if matched is None or (scenario and scenario != declared.source_kind):
        return False
    return all(
        _same_parameters(item, drafted, stored, draft)
        and item.mapping.items() <= _tidied(stored.data_mapping).items()
        and _binding_style(drafted.mapping) == _binding_style(stored.data_mapping)
        and _pin_serves(item, stored, inputs)
        for item, drafted, stored in matched
    )


def _same_evaluators(declared: DesiredEval, criteria: Sequence[Criterion]) -> bool:
    """A preview's eval stays good when main gains the content of an evaluator that the preview had published."""
    wanted, stored = sorted([item.label, item.evaluator] for item in declared.criteria), _uses(criteria)
    return len(wanted) == len(stored) and all(
        label == stored_label and is_same_object(name, stored_name)
        for (label, name), (stored_label, stored_name) in zip(wanted, stored, strict=True)
    )


def _uses(criteria: Sequence[Criterion]) -> list[list[str]]:
    return sorted([item.name, item.evaluator_name or ""] for item in criteria)


def _other_values(item: DesiredCriterion, stored: Criterion) -> dict[str, Any]:
    parameters, mapping = _with_one_judge_key(stored.initialization_parameters), _tidied(stored.data_mapping)
    found = {
        name: parameters[name]
        for name, value in item.parameters.items()
        if not _equal(value, parameters.get(name, value))
    }
    found |= {
        f"mapping.{name}": mapping[name] for name, value in item.mapping.items() if value != mapping.get(name, value)
    }
    return found | ({"version": stored.pin} if item.version not in (None, stored.pin) else {})


def _stale_pin(
    item: DesiredCriterion, drafted: PlannedCriterion, stored: Criterion, pin: str | None, inputs: PlanInput
) -> StaleReason | None:
    if item.builtin:  # a change in Microsoft's catalog alone never plans anything
        return None
    name, observed, address = (
        stored.evaluator_name or "",
        inputs.observed.of(ObservedEvals),
        f"evaluator.{item.evaluator}",
    )
    if (pinned := observed.evaluator(name, pin)) is None:
        return StaleReason("dangling_pin", f"It pins version {pin} of `{name}`, which is gone.", address)
    if item.content and not holds(pinned, inputs.desired.of(DesiredEvaluator)[item.evaluator]):
        return StaleReason("pin_overwritten", f"It pins version {pin} of `{name}`, which was overwritten.", address)
    newest = drafted.version if item.content else (observed.newest_evaluator(name) or pinned).version
    if stored.pin is None and newest != pin:
        return StaleReason(
            "dependency_changed",
            f"It was adopted at version {pin} of `{name}`, and is not pinned, so it now uses {newest}.",
            address,
        )
    return None


def _pin_serves(item: DesiredCriterion, stored: Criterion, inputs: PlanInput) -> bool:
    if item.version or stored.pin is None:
        return item.version == stored.pin
    pinned = inputs.observed.of(ObservedEvals).evaluator(item.evaluator, stored.pin)
    return holds(pinned, inputs.desired.of(DesiredEvaluator)[item.evaluator]) if item.content else pinned is not None


def _same_parameters(item: DesiredCriterion, drafted: PlannedCriterion, stored: Criterion, draft: Draft) -> bool:
    """Both ways, so that a threshold that was removed from the file is not adopted back."""
    ours, theirs = _with_one_judge_key(drafted.parameters), _with_one_judge_key(stored.initialization_parameters)
    contract = draft.contracts.get(item.label)
    defaults = {name: schema.get("default") for name, schema in contract.settings.items()} if contract else {}
    expected = {**defaults, **item.parameters, **ours}
    return all(name in theirs for name in ours.keys() - {LEVEL_PARAMETER}) and all(
        _equal(expected.get(name, value if name == LEVEL_PARAMETER else None), value) for name, value in theirs.items()
    )


def _binding_style(mapping: Mapping[str, Any]) -> tuple[bool, bool]:
    """The level and the kind of target, as far as an eval shows them."""
    return "messages" in mapping, templates.sample_field_of(mapping.get("response")) is not None


def _with_one_judge_key(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {"model" if name in JUDGE_PARAMETERS else name: value for name, value in parameters.items()}


def _tidied(mapping: Mapping[str, Any]) -> dict[str, str | None]:
    return {name: templates.tidy(str(template)) for name, template in mapping.items()}


def _equal(declared: Any, stored: Any) -> bool:
    """The service may trim a value, or change its case."""
    sides = revealed([declared, stored])
    return is_stored(*(typed(Unquoted(side.strip().casefold())) if isinstance(side, str) else side for side in sides))
