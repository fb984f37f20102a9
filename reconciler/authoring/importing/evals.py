"""An eval on the service, as an entry of the config. Only its stamp, rule or runs tell its rows and target."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.listing import read_evals
from azeval.reconciler.kinds.evals.parameters import LEVEL_PARAMETER
from azeval.reconciler.kinds.evals.revisions import AGENT_KEY, DESCRIPTION_KEY, eval_stamp, find_histories
from azeval.reconciler.kinds.evals.usage import DATASET_KEY, dataset_of
from azeval.reconciler.kinds.monitors.content import Content, content_of
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.remote import Criterion, Eval, Run, age_order
from azeval.schemas.rules import Rule

Entry = dict[str, Any]


@dataclass(frozen=True)
class FoundEval:
    name: str
    remote: Eval
    last_run: Run | None
    rule: Rule | None  # one that runs it

    @cached_property
    def watched(self) -> Content | None:
        return content_of(self.rule) if self.rule else None

    @cached_property
    def stamp(self) -> Stamp:
        return eval_stamp(self.remote) or Stamp()

    @property
    def datasets(self) -> list[str]:
        """Names that its dataset may have, the likeliest first."""
        run = self.last_run
        names = [self.stamp.dataset, self.watched and self.watched.dataset]
        if run:
            names += [run.metadata.get(DATASET_KEY), (dataset_of(run) or [""])[0]]
        return [name for name in names if name]

    @property
    def evaluators(self) -> list[str]:
        names = (item.evaluator_name or "" for item in self.remote.testing_criteria)
        return [name for name in names if name and not name.startswith(BUILTIN_PREFIX)]


def find_evals(project: Project, owners: Owners, named: Collection[str], rules: ProjectRules) -> dict[str, FoundEval]:
    """One for each name: our current revision, else another owner's, else a monitored one, else the last run.

    A preview's is found only when it is `named`.
    """
    evals, previews = list[Eval](), list[Eval]()
    for remote in read_evals(project):
        stamp = eval_stamp(remote)
        (previews if stamp and split_owner(stamp.owner).preview else evals).append(remote)
    heads: dict[str, Eval] = {}
    theirs = [stamp for stamp in map(eval_stamp, evals) if stamp and not owners.owns(stamp)]
    for owner in (*dict.fromkeys(map(Owners.of, theirs)), owners):
        heads |= {name: history.head.remote for name, history in find_histories(evals, owner).items()}
    same_name = {name: [remote] for name, remote in heads.items()}
    same_name |= {remote.name: [remote] for remote in previews if remote.name in named}
    for remote in evals:
        if eval_stamp(remote) is None and remote.name not in heads:
            same_name.setdefault(remote.name or remote.id, []).append(remote)
    runs = gather(project.runs.of, [remote.id for group in same_name.values() for remote in group])

    def preference(remote: Eval) -> tuple[bool, bool, Any]:
        last_used = runs[remote.id][-1] if runs[remote.id] else remote
        return bool(rules.naming_eval(remote.id)), bool(runs[remote.id]), age_order(last_used)

    def found(name: str) -> FoundEval:
        remote = max(same_name[name], key=preference)
        rule = min(rules.naming_eval(remote.id), key=lambda rule: rule.id, default=None)
        return FoundEval(name, remote, runs[remote.id][-1] if runs[remote.id] else None, rule)

    return {name: found(name) for name in sorted(same_name)}


def candidate_entries(
    found: FoundEval, dataset: str | None, columns: Collection[str] | None, newest: Mapping[str, str]
) -> Iterator[Entry]:
    """Entries that describe the eval. A stamp's fingerprint fits only the one that has the same mappings spelled out.

    `newest` has the version of each custom evaluator that is being imported.
    """
    entry = {"name": found.name, "description": found.remote.metadata.get(DESCRIPTION_KEY), **_subject(found, dataset)}
    has_samples = "target" in entry or entry.get("source", {}).get("type") == "responses"

    def is_usable(template: Any) -> bool:  # azd maps columns that never existed
        column = templates.column_of(template)
        return columns is None or column is None or column in columns

    def is_unusual(name: str, template: Any) -> bool:
        return template != templates.item(name) or (
            has_samples and name in ("response", "tool_calls", "tool_definitions")
        )

    def is_renamed(name: str, template: Any) -> bool:
        return templates.column_of(template) not in (None, name)

    for spelled_out in (is_unusual, is_renamed, lambda *_: False, lambda *_: True):
        criteria = [
            _criterion(item, newest)
            | {
                "data_mapping": {
                    key: text for key, text in item.data_mapping.items() if is_usable(text) and spelled_out(key, text)
                }
            }
            for item in found.remote.testing_criteria
        ]
        yield _without_blanks(entry | {"evaluators": list(map(_without_blanks, criteria))})


def _criterion(item: Criterion, newest: Mapping[str, str]) -> Entry:
    name = item.evaluator_name or ""
    return {
        "evaluator": name,
        "name": None if item.name == name.removeprefix(BUILTIN_PREFIX) else item.name,
        "version": item.pin if newest.get(name, item.pin) != item.pin else None,
        "initialization_parameters": {
            key: value for key, value in item.initialization_parameters.items() if key != LEVEL_PARAMETER
        },
    }


def _subject(found: FoundEval, dataset: str | None) -> Entry:
    """Where its rows come from, what answers them, and at which level."""
    remote, stamp = found.remote, found.stamp
    watched = found.watched
    source = (found.rule and found.rule.source) or (found.last_run.data_source if found.last_run else {})
    mappings = [item.data_mapping for item in remote.testing_criteria]
    whole = stamp.shape.startswith("conversation") if stamp.shape else all("messages" in item for item in mappings)
    level = {"evaluation_level": "conversation"} if whole else {}
    target = _at(source, "target") or {}
    agent = stamp.target or (watched and watched.agent) or target.get("name") or remote.metadata.get(AGENT_KEY)
    scenario = str(remote.data_source_config.get("scenario") or "")

    if scenario.startswith("traces") or "trace" in str(source.get("type")):
        name = agent or _at(source, "trace_source", "agent_name") or source.get("agent_name")
        limits = {"agent_version": watched.agent_version, "max_traces": watched.max_traces} if watched else {}
        return {"source": {"type": "traces", "agent_name": name, **_without_blanks(limits)}, **level}
    if "/continuous/" in stamp.shape or (watched and watched.watches == "responses"):
        return {"source": {"type": "responses", "agent_name": agent}, **level}
    if scenario.startswith("responses"):
        rows = _at(source, "item_generation_params", "source", "content") or []
        ids = [value for row in rows for value in (_at(row, "item") or {}).values()]
        return {"source": {"type": "responses", "response_ids": ids}, **level}
    subject: Entry = {"dataset": dataset, **level}
    if model := _at(source, "model_configuration", "model"):
        limits = {"max_turns": watched.max_turns, "num_conversations": watched.num_conversations} if watched else {}
        subject["simulation"] = {"model": model, **_without_blanks(limits)}
    answered = model or any(templates.sample_field_of(text) for item in mappings for text in item.values())
    if model_target := (stamp.target if stamp.shape.endswith("/model") else target.get("model")):
        subject["target"] = {"type": "model", "name": model_target}
    elif agent and (answered or stamp.shape.endswith("/agent")):
        subject["target"] = {"type": "agent", "name": agent}
    return subject


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _without_blanks(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value}
