"""The probe's evaluation rules. All are disabled, so they start no run and cost nothing.

Apply neither creates nor edits the rule of a disabled monitor, so they are put here, as apply would send them.
"""

from collections.abc import Iterator, Mapping

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.doctor.traffic import NotHeld
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.content import content_of, content_of_body, differences, rule_body
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, rule_id_for
from azeval.schemas.doctor import Answer
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import State
from azeval.schemas.rules import Rule

_QUESTIONS = {
    "traces": "A second timer, on the traces of an agent that does not exist",
    "responses": "A rule on the responses of an agent that does not exist",
}


class ScratchRules:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.ids: list[str] = []  # each that may exist; never one used before, since a deleted id can get stuck

    def are_served(self) -> bool:
        try:
            return self._project.rules.all() is not None
        except ServiceError:
            return False

    def put_timer(self, desired: Desired, applied: Mapping[str, State]) -> None:
        rule, changed = self._put(desired, "dataset", applied)
        if rule is None or rule.status != "succeeded":
            raise NotHeld("It was not provisioned." if rule else "It was accepted, but cannot be read.")
        if changed:
            raise NotHeld(f"It came back with another {', '.join(changed)}.")
        if RuleStamp.read(rule) is None:
            raise NotHeld("Its description is not returned, so no prune can tell that a rule is ours.")

    def ask(self, desired: Desired, applied: Mapping[str, State]) -> Iterator[Answer]:
        is_listed = any(schedule.id in self.ids for schedule in self._project.rules.schedules() or ())
        yield Answer(question="A timer rule is also listed as a schedule", answer="yes" if is_listed else "no")
        for name, question in _QUESTIONS.items():
            if name in desired.of(DesiredMonitor):
                yield Answer(question=question, answer=self._outcome(desired, name, applied))

    def remove(self) -> None:
        """Tries each of them before it raises."""
        errors = []
        for rule_id in self.ids:
            try:
                if self._project.rules.delete(rule_id):
                    errors.append(f"The rule `{rule_id}` is still there.")
            except ServiceError as error:
                errors.append(error.message)
        if errors:
            raise AzevalError(" ".join(errors))

    def _outcome(self, desired: Desired, name: str, applied: Mapping[str, State]) -> str:
        try:
            rule, changed = self._put(desired, name, applied)
        except ServiceError as error:
            if error.transient:
                raise
            return f"refused ({error.status})"
        if rule is None or rule.status != "succeeded":
            return "accepted, but not provisioned"
        return f"kept, with another {', '.join(changed)}" if changed else "kept"

    def _put(self, desired: Desired, name: str, applied: Mapping[str, State]) -> tuple[Rule | None, list[str]]:
        """The rule once it has settled, and the declared fields that came back different."""
        monitor, project = desired.of(DesiredMonitor)[name], self._project
        assert not monitor.enabled
        dataset = None
        if monitor.dataset_address and monitor.eval.dataset:
            dataset = project.datasets.get(monitor.eval.dataset, applied[monitor.dataset_address].version or "")
        body = rule_body(monitor, applied[monitor.eval.address].id or "", (dataset.id if dataset else None) or "", ())
        rule_id, wanted = rule_id_for(monitor, desired.owner), content_of_body(body)
        stamp = RuleStamp.new(name, rule_id, wanted.seal, desired.owners)
        if rule_id not in self.ids:
            self.ids.append(rule_id)
        project.rules.put(rule_id, body | {"displayName": name, "description": stamp.onto(None)})
        rule = project.rules.settled(rule_id)
        return rule, [f"`{change.path}`" for change in differences(content_of(rule), wanted)] if rule else []
