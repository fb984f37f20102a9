"""Writes and deletes rules. Each write is waited for and read back: its response proves nothing."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.rules import SETTLED_WITHIN_SECONDS
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.decisions import Decision
from azeval.reconciler.engine.kind import ApplyContext, raced
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.content import (
    adjustments_digest,
    content_of,
    content_of_body,
    differences,
    essential,
    rule_body,
    unaccepted,
)
from azeval.reconciler.kinds.monitors.listing import read_rules
from azeval.reconciler.kinds.monitors.plan import start_time
from azeval.reconciler.kinds.monitors.rules import ROLES_FIX, STUCK_FIX
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, our_stamp
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import FieldChange, State
from azeval.schemas.rules import Rule

_READ_BACK_SECONDS = 10
_WRITABLE = ("displayName", "description", "eventType", "filter", "schedule", "action")


class RuleWriter:
    """One rule at a time, since nobody knows how many a project may have or be provisioning."""

    def __init__(self, context: ApplyContext) -> None:
        self._context, self._project, self._rules = context, context.project, context.project.rules
        self._lock = threading.Lock()

    def write(self, declared: DesiredMonitor, decision: Decision, needed: Mapping[str, State]) -> None:
        rule_id, eval_id = (decision.change.after or State()).id, needed[declared.eval.address].id
        assert rule_id and eval_id
        dataset_id, columns = self._dataset(declared, needed)
        wanted = content_of_body(rule_body(declared, eval_id, dataset_id, columns))

        def put(existing: Rule | None, stamp: RuleStamp) -> Rule:
            now = self._project.clock.utc_now()
            body = rule_body(declared, eval_id, dataset_id, columns, start_time(declared, existing, now))
            body["displayName"] = (existing and existing.display_name) or declared.name
            body["description"] = stamp.onto(existing.description if existing else None)
            conflict = self._put(rule_id, body, is_new=existing is None)
            for _ in self._project.clock.polls(_READ_BACK_SECONDS):
                stored = self._settled(rule_id)
                if stored and (RuleStamp.read(stored) == stamp or not differences(content_of(stored), wanted)):
                    break
            else:
                if conflict:
                    raise conflict
            return _provisioned(rule_id, stored, enabled=declared.enabled)

        with self._lock:
            existing = self._settled(rule_id)
            owners = self._context.owners
            _check_as_planned(declared.address, decision.remote, existing, owners)
            ours = our_stamp(existing, owners) if existing else None
            is_current = ours and not owners.must_hand_over(ours)
            if existing and is_current and existing.status == "succeeded" and not unaccepted(existing, wanted):
                return  # it only had to finish provisioning, or another apply wrote the same
            stamp = RuleStamp.new(declared.name, rule_id, wanted.seal, owners)
            if existing and essential(diff := differences(content_of(existing), wanted)) == unaccepted(
                existing, wanted
            ):
                stamp = replace(stamp, accepted=adjustments_digest(diff))
            stored = put(existing, stamp)
            diff = differences(content_of(stored), wanted)
            # Only the new stamp shows that the write took effect, and so that the rest is the service's own doing.
            if RuleStamp.read(stored) == stamp and not essential(diff) and unaccepted(stored, wanted):
                stamp = replace(stamp, accepted=adjustments_digest(diff))
                stored = put(stored, stamp)
                self._context.warn_of_stored(declared, [change.path for change in diff])
            self._verify(declared, stored, stamp, unaccepted(stored, wanted))

    def switch_off(self, planned: Rule, decision: Decision) -> None:
        """Sends the rule back as the project has it, so that no eval or dataset has to be in order first."""
        owners, address = self._context.owners, decision.change.address
        with self._lock:
            if (rule := self._settled(planned.id)) is None:
                return
            _check_as_planned(address, planned, rule, owners)
            stored = rule.as_json()
            body = {key: stored[key] for key in _WRITABLE if stored.get(key)} | {"enabled": False}
            if found := decision.declared or RuleStamp.read(rule):
                seal = replace(content_of(rule), enabled=False).seal
                body["description"] = RuleStamp.new(found.name, rule.id, seal, owners).onto(rule.description)
            fix = f"Remove it from the files, and delete it with `{command('apply', '--prune', '--target', address)}`."
            try:
                self._put(rule.id, body, is_new=False)
            except ServiceError as error:
                error.suggestion = error.suggestion or fix
                raise
            for _ in self._project.clock.polls(_READ_BACK_SECONDS):
                if (now := self._settled(rule.id)) is None or now.enabled is False:
                    return
            message = f"The service accepted the write to the rule `{rule.id}`, but it is still on, and billed."
            raise AzevalError(message, fix, code="rule_not_stored")

    def delete(self, rule_id: str) -> None:
        with self._lock:
            if rule := self._rules.delete(rule_id):
                state = f"in the state {rule.provisioning_status}" if rule.provisioning_status else "there"
                message = f"The rule `{rule_id}` could not be deleted: it is still {state}."
                fix = "Try again later. If it stays, only Azure support can remove it; what it names is kept."
                raise AzevalError(message, fix, code="rule_not_deleted")

    def _dataset(self, declared: DesiredMonitor, needed: Mapping[str, State]) -> tuple[str, Collection[str]]:
        """The id of the version to run, and its columns if they are needed."""
        watched = declared.eval
        if not (declared.dataset_address and watched.remote_dataset):
            return "", ()
        version = needed[declared.dataset_address].version or ""
        remote = self._project.datasets.get(watched.remote_dataset, version)
        if remote is None or not remote.id:
            raise raced(f"Version {version} of `{watched.dataset}` was deleted")
        rows = watched.rows or (self._context.rows.scan(remote) if watched.has_samples else None)
        return remote.id, rows.summary.columns if rows else ()

    def _settled(self, rule_id: str) -> Rule | None:
        rule = self._rules.settled(rule_id)
        if rule and not rule.is_settled:
            state = f"still in the state {rule.provisioning_status} after {SETTLED_WITHIN_SECONDS} s"
            message = f"The rule `{rule_id}` is {state}, and starts no run until that ends."
            raise AzevalError(message, f"Apply again in a few minutes. {STUCK_FIX}", code="rule_not_provisioned")
        return rule

    def _put(self, rule_id: str, body: Json, *, is_new: bool) -> ServiceError | None:
        """A conflict is returned: it may be with our own write, sent again after its response was lost."""
        try:
            self._rules.put(rule_id, body)
        except ServiceError as error:
            if error.status == 409:
                return error
            if error.code == "forbidden" or "PermissionDenied" in error.message:
                raise AzevalError(error.message, ROLES_FIX, code="forbidden") from error
            if error.status == 400 and is_new and "schedule" in body:
                timers = [rule.id for rule in read_rules(self._project).by_id.values() if rule.schedule]
                if timers:
                    error.suggestion = (
                        f"If the service gives no other reason, the project may be at its limit of schedules: it has "
                        f"{listed(timers)}. `{command('apply', '--prune', '--target', 'monitor.NAME')}` deletes one "
                        "that is no longer declared."
                    )
            raise
        return None

    def _verify(self, declared: DesiredMonitor, stored: Rule, stamp: RuleStamp, diff: Sequence[FieldChange]) -> None:
        found = RuleStamp.read(stored)
        fields = [f"`{item.path}` is {_shown(item.before)}, not {_shown(item.after)}" for item in diff]
        if fields or (found and found.owner_token != stamp.owner_token):
            message = f"The service accepted the write to the rule `{stored.id}`, but did not store it"
            fix = (
                "Apply again. If the service does not update rules in place, give the monitor a new `id:` in "
                "azeval.yaml, and apply with --prune to delete the old rule."
            )
            raise AzevalError(f"{message}: {'; '.join(fields) or 'its stamp differs'}.", fix, code="rule_not_stored")
        if found is None:
            self._context.warnings[declared.address] = (
                "The service does not return the stamp in the rule's description. azeval finds the rule by its id "
                "and keeps it in sync, but no prune will delete it."
            )


def _check_as_planned(address: str, planned: object, existing: Rule | None, owners: Owners) -> None:
    """Another apply of ours may have written it since the plan. Anyone else's write is not buried."""
    if existing is None or our_stamp(existing, owners):
        return
    if not isinstance(planned, Rule) or content_of(planned) != content_of(existing):
        raise raced(f"The rule `{existing.id}` of {address} was written")


def _provisioned(rule_id: str, rule: Rule | None, *, enabled: bool) -> Rule:
    if rule is None:
        message = f"The service accepted the rule `{rule_id}`, but does not return it."
        raise AzevalError(message, f"Run `{command('plan')}` in a minute.", code="rule_not_stored")
    if rule.status != "succeeded" or (enabled and rule.enabled is False and rule.error_text):
        message = f"The service could not start the rule `{rule_id}`: {rule.error_text or rule.provisioning_status}"
        raise AzevalError(message, ROLES_FIX, code="rule_not_provisioned")
    return rule


def _shown(value: object) -> str:
    return "empty" if value is None else f"`{str(value).lower() if isinstance(value, bool) else value}`"
