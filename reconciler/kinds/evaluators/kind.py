"""Evaluators, as the engine sees them."""

from collections.abc import Iterable, Mapping, Sequence

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.sections import read_section, warn_of_case_clashes
from azeval.reconciler.core.declared import Declared, InPreview
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.decisions import Decision, Deletable, Observed, PlanInput, Stamped
from azeval.reconciler.engine.kind import ApplyContext, Declarations, Kind, ObserveContext
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator, read_evaluator
from azeval.reconciler.kinds.evaluators.content import evaluator_stamp
from azeval.reconciler.kinds.evaluators.plan import ObservedEvaluators, decide_evaluator
from azeval.reconciler.kinds.versioned.plan import shared_or_own, with_version
from azeval.schemas.plan import Change, Notice, State
from azeval.schemas.remote import EvaluatorVersion


class EvaluatorKind(Kind[DesiredEvaluator]):
    name = "evaluator"
    section = "evaluators"

    def read(self, document: Map, earlier: Declarations, context: ReadContext) -> Mapping[str, DesiredEvaluator | None]:
        found = read_section(document, self.section, lambda entry: read_evaluator(entry, context), context.diagnostics)
        warn_of_case_clashes(found, context.diagnostics)
        return found

    def observe(self, selected: Sequence[DesiredEvaluator], context: ObserveContext) -> ObservedEvaluators:
        from azeval.reconciler.kinds.evaluators.observe import observe_evaluators

        return observe_evaluators(selected, context)

    def plan(self, declared: DesiredEvaluator, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
        return decide_evaluator(declared, inputs)

    def review(self, decided: Mapping[str, Decision], inputs: PlanInput) -> Iterable[Notice]:
        return inputs.observed.of(ObservedEvaluators).listing.notices(self.name, inputs)

    def in_preview(
        self, declared: DesiredEvaluator, own: InPreview, on_main: Decision | None, earlier: Mapping[str, Declared]
    ) -> DesiredEvaluator:
        # Levels are no content, but the service skips an evaluator at a level that it does not list.
        changes_levels = on_main and any(item.path == "supported_evaluation_levels" for item in on_main.change.diff)
        return shared_or_own(declared, own, None if changes_levels else on_main)

    def apply(
        self, declared: DesiredEvaluator, decision: Decision, needed: Mapping[str, State], context: ApplyContext
    ) -> Change:
        from azeval.reconciler.kinds.evaluators.apply import publish_evaluator, restamp_evaluator
        from azeval.reconciler.kinds.versioned.apply import hand_over

        change, remote = decision.change, decision.remote
        assert remote is None or isinstance(remote, EvaluatorVersion)
        client = context.project.evaluators
        hand_over(client, remote, evaluator_stamp, client.set_metadata, context)
        if change.action == "new_version" or remote is None:
            return with_version(change, publish_evaluator(context, declared, remote))
        restamp_evaluator(context, declared, remote.version)
        return change

    def stamped(self, observed: Observed) -> Iterable[Stamped]:
        for name, item in observed.of(ObservedEvaluators).listing.latest.items():
            if (stamp := Stamp.read(item.metadata)).owner:
                yield Stamped(name, stamp, item.created_at)

    def owned(self, observed: Observed, context: ObserveContext) -> Iterable[Deletable]:
        from azeval.reconciler.kinds.versioned.observe import owned_versions

        listed = observed.of(ObservedEvaluators).listing.latest
        return owned_versions(self.name, context.project.evaluators, listed, evaluator_stamp, observed, context)

    def delete(self, name: str, part: str, context: ApplyContext) -> None:
        context.project.evaluators.delete(name, part)
