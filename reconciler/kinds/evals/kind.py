"""Evals, as the engine sees them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.sections import read_section
from azeval.reconciler.core.declared import Declared, InPreview
from azeval.reconciler.core.locations import Map
from azeval.reconciler.engine.decisions import Decision, Deletable, Observed, PlanInput, Stamped, Use
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.kind import ApplyContext, Declarations, Kind, ObserveContext
from azeval.reconciler.kinds.evals import prune
from azeval.reconciler.kinds.evals.checks import warn_of_twins
from azeval.reconciler.kinds.evals.config import read_eval, with_levels_in_use
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.listing import runs_with_stand_ins
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.evals.plan import EvalDecision, decide_eval
from azeval.reconciler.kinds.evals.revisions import eval_stamp
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Change, State

if TYPE_CHECKING:
    from azeval.providers.foundry.project import Project
    from azeval.reconciler.rows.remote import RemoteRows


class EvalKind(Kind[DesiredEval]):
    name = "eval"
    section = "evals"
    settles = True  # two applies can each make an eval, and only the list shows which one counts

    def read(self, document: Map, earlier: Declarations, context: ReadContext) -> Mapping[str, DesiredEval | None]:
        def read_entry(entry: Map) -> DesiredEval | None:
            return read_eval(entry, earlier["dataset"], earlier["evaluator"], context)

        found = read_section(document, self.section, read_entry, context.diagnostics)
        valid = [declared for declared in found.values() if declared]
        warn_of_twins(valid, context.diagnostics)
        earlier["evaluator"] |= with_levels_in_use(earlier["evaluator"], valid)
        return found

    def observe(self, selected: Sequence[DesiredEval], context: ObserveContext) -> ObservedEvals:
        from azeval.reconciler.kinds.evals.observe import observe_evals

        return observe_evals(selected, context)

    def plan(self, declared: DesiredEval, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
        return decide_eval(declared, decided, inputs)

    def in_preview(
        self, declared: DesiredEval, own: InPreview, on_main: Decision | None, earlier: Mapping[str, Declared]
    ) -> DesiredEval | None:
        if declared.id:  # its runs would land on an eval that is not the preview's
            return None
        versions = {item.name: item.version for item in on_main.change.criteria} if on_main else {}
        criteria = tuple(
            item.in_preview(earlier.get(f"evaluator.{item.evaluator}"), versions.get(item.label))
            for item in declared.criteria
        )
        dataset = earlier[f"dataset.{declared.dataset}"].remote_name if declared.dataset else None
        return replace(declared, in_preview=own, criteria=criteria, preview_dataset=dataset)

    def explain(self, decision: Decision, project: "Project", rows: "RemoteRows", desired: Desired) -> Decision:
        before, after = decision.change.before, decision.change.after
        if not (before and before.id and before.revision and after and after.revision != before.revision):
            return decision
        assert isinstance(decision, EvalDecision)
        try:
            return decision.amended(pinned_runs=len(runs_with_stand_ins(project, before.id, decision.companions)))
        except AzevalError as error:
            return decision.unexplained("Earlier runs could not be counted", error)

    def apply(
        self, declared: DesiredEval, decision: Decision, needed: Mapping[str, State], context: ApplyContext
    ) -> Change:
        from azeval.reconciler.kinds.evals.apply import EvalWriter

        assert isinstance(decision, EvalDecision)
        return context.shared(EvalWriter).write(decision, declared, needed)

    def settle(self, context: ApplyContext) -> Mapping[str, State | AzevalError]:
        from azeval.reconciler.kinds.evals.apply import EvalWriter

        return context.shared(EvalWriter).settle()

    def stamped(self, observed: Observed) -> Iterable[Stamped]:
        found = observed.of(ObservedEvals)
        names = {member.remote.id: name for name, history in found.histories.items() for member in history.members}
        for remote in found.evals:
            if stamp := eval_stamp(remote):
                used = [
                    f"dataset.{stamp.dataset}",
                    *(f"evaluator.{item.evaluator_name}" for item in remote.testing_criteria),
                ]
                written_at = remote.modified_at or remote.created_at
                yield Stamped(names.get(remote.id, remote.name), stamp, written_at, used)

    def claimed(self, desired: Desired, observed: Observed) -> Collection[str]:
        return prune.claimed_histories(desired, observed.of(ObservedEvals))

    def owned(self, observed: Observed, context: ObserveContext) -> Iterable[Deletable]:
        return prune.owned_evals(observed.of(ObservedEvals), context)

    def uses(self, deletable: Sequence[Deletable], context: ObserveContext) -> Iterable[Use]:
        return prune.uses_of_evals(deletable, context.observed(ObservedEvals), context)

    def delete(self, name: str, part: str, context: ApplyContext) -> None:
        prune.delete_eval(part, context)
