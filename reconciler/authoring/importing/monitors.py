"""The project's evaluation rules, as entries under `monitors` in azeval.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from azeval.reconciler.authoring.importing.evals import Entry, FoundEval
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.monitors.content import monitor_entry
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, default_id, our_stamp
from azeval.schemas.rules import Rule

_KEPT_OF_NAME = 28  # with a number after it, within the 32 characters of a monitor's name


@dataclass(frozen=True)
class FoundMonitor:
    name: str
    rule: Rule
    entry: Entry | None = None  # None when it cannot be declared
    problem: str = ""
    is_declared: bool = False


def find_monitors(
    rules: ProjectRules, evals: Mapping[str, FoundEval], declared: Mapping[str, str | None], desired: Desired
) -> Iterator[FoundMonitor]:
    """`declared` has the `id` of each monitor in azeval.yaml, if it has one."""
    eval_names = {found.remote.id: name for name, found in evals.items()}
    names_by_id = {rule_id or default_id(desired.owner, name): name for name, rule_id in declared.items()}
    for rule in rules.by_id.values():  # a rule keeps its id when its owner changes
        if (stamp := RuleStamp.read(rule)) and stamp.name in declared and our_stamp(rule, desired.owners):
            names_by_id.setdefault(rule.id, stamp.name)
    taken = set(declared)
    for rule in sorted(rules.by_id.values(), key=lambda rule: rule.id):
        eval_name = eval_names.get(rule.eval_id or "")
        if rule.id in names_by_id:
            yield FoundMonitor(names_by_id[rule.id], rule, is_declared=True)
        elif (described := monitor_entry(rule, eval_name or "", desired.owner)) is None:
            yield FoundMonitor(rule.id, rule, problem="No monitor can express its schedule or its source.")
        elif eval_name is None:
            yield FoundMonitor(rule.id, rule, problem=f"It runs `{rule.eval_id}`, which is no eval's current revision.")
        else:
            name, entry = described
            if name in taken:
                name = next(free for n in count(2) if (free := f"{name[:_KEPT_OF_NAME]}-{n}") not in taken)
                entry["id"] = rule.id
            taken.add(name)
            yield FoundMonitor(name, rule, entry)
