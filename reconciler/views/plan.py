"""A plan, as a reviewer reads it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from azeval.reconciler.core.previews import split_owner
from azeval.reconciler.core.suggestions import Command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.views.diffs import field_lines, row_lines, value_text
from azeval.reconciler.views.errors import diagnostic_lines
from azeval.reconciler.views.terminal import Line, Style, Styled, advice
from azeval.schemas.plan import UNPROVED, Action, Change, Finding, Notice, Plan, PlannedCriterion, State

INDENT = "      "
SIGNS: dict[Action, tuple[str, Style]] = {
    "create": ("+", "good"),
    "new_version": ("^", "good"),
    "update": ("~", "warn"),
    "adopt": ("=", "info"),
    "delete": ("-", "bad"),
    "none": (" ", "dim"),
}
_VERSIONED = ("dataset", "evaluator")
_WHY = {
    "duplicate": "because it duplicates the current revision",
    "criteria_changed": "because its criteria changed",
    "dangling_pin": "because a version that it pins is gone",
    "pin_overwritten": "because a version that it pins was overwritten",
    "overwrite_drift": "over a version from elsewhere",
    "owner_changed": "for the new owner",
    "renamed": "with its new name; it keeps its id and runs",
    "unstamped": "as it is; nothing is published",
    "undeclared": "because it is no longer declared",
    "rule_failed": "because the service reports an error for it",
}


def plan_lines(plan: Plan) -> Iterator[Line]:
    yield from scope_lines(plan)
    if plan.preview and not plan.options.destroy:
        yield from _main_lines(plan)
    for change in plan.pending:
        yield from change_lines(change)
        yield ""
    for finding in plan.conflicts:
        yield from finding_lines(finding)
        yield ""
    yield from remark_lines(plan)
    yield Styled(plan_summary(plan), "bold" if plan.pending or plan.conflicts else "good")


def remark_lines(plan: Plan) -> Iterator[Line]:
    """What a plan reports and does not act on."""
    explained = {change.address for change in plan.pending}
    for finding in plan.drift:
        if not finding.conflict and finding.address not in explained:
            yield from finding_lines(finding)
            yield ""
    yield from notice_lines(plan.notices)
    if plan.warnings:
        yield from diagnostic_lines(plan.warnings)
        yield ""


def scope_facts(plan: Plan) -> dict[str, str]:
    """What a plan is about. One that an earlier release saved has no config or repository."""
    facts = {
        "Config": plan.config,
        "Owner": split_owner(plan.owner).main,
        "Repository": plan.repository,
        "Preview": plan.preview,
    }
    return {name: value for name, value in facts.items() if value}


def scope_lines(plan: Plan) -> Iterator[Line]:
    yield Styled("  ".join(f"{name}: {value}" for name, value in scope_facts(plan).items()), "dim")
    yield ""


def _main_lines(plan: Plan) -> Iterator[Line]:
    yield Styled(main_summary(plan), "bold")
    yield ""
    for change in plan.from_main:
        yield from change_lines(change)
        yield ""
    yield Styled(preview_summary(plan), "bold")
    yield ""


def main_summary(plan: Plan) -> str:
    if not plan.from_main and loosened_gates(plan):
        return "These files match main, but their gates ask less."
    if not plan.from_main:
        return "These files match main."
    return f"After a merge, these files would change {count(len(plan.from_main), 'object')} of main:"


def preview_summary(plan: Plan) -> str:
    shared = sum(change.reason == "shared" for change in plan.changes)
    left_out = [change.address for change in plan.changes if change.reason == "not_in_preview"]
    text = f"The preview `{plan.preview}` shares {count(shared, 'object')} with main, and writes only its own copies."
    return f"{text} It leaves out {listed(left_out)}." if left_out else text


def plan_outputs(plan: Plan) -> dict[str, bool]:
    """For a workflow's later steps."""
    return {"has-changes": bool(plan.pending), "has-conflicts": bool(plan.conflicts)}


def plan_summary(plan: Plan) -> str:
    totals = Counter(change.action for change in plan.changes if change.reason != "conflict")
    if plan.options.destroy:
        if kept := kept_addresses(plan):
            return f"Plan: {totals['delete']} to delete, {len(kept)} to keep."
        return f"Plan: {totals['delete']} to delete." if plan.pending else "Nothing to destroy."
    if not plan.pending and not plan.conflicts:
        objects = count(totals["none"], "object")
        if any(notice.notice in ("still_billed", UNPROVED) for notice in plan.notices):
            return f"No changes to the {objects} in the files."
        return f"No changes. The project matches the files ({objects})."
    parts = [
        f"{totals['create']} to create",
        count(totals["new_version"], "new version"),
        f"{totals['update']} to update",
    ]
    if totals["adopt"]:
        parts.append(f"{totals['adopt']} to adopt")
    parts += [f"{totals['delete']} to delete", f"{totals['none']} unchanged"]
    if plan.conflicts:
        parts.append(f"{len(plan.conflicts)} in conflict")
    return f"Plan: {', '.join(parts)}."


def kept_addresses(plan: Plan) -> list[str]:
    return list(dict.fromkeys(notice.address for notice in plan.notices if notice.notice in ("kept", UNPROVED)))


def loosened_gates(plan: Plan) -> list[Notice]:
    return [notice for notice in plan.notices if notice.notice == "gate_loosened"]


def state_text(state: State | None) -> str:
    if state is None:
        return ""
    if state.version:
        return f"version {state.version}"
    return ", ".join(filter(None, (f"revision {state.revision}" if state.revision else None, state.id)))


def headline(change: Change) -> str:
    before, after = change.before or State(), change.after or State()
    if change.reason == "conflict":
        return "could not be applied to main"
    if change.action == "create":
        rows = f", {count(change.row_count, 'row')}" if change.row_count else ""
        named = f" as {change.remote_name}" if change.remote_name else ""
        return f"will be created{named} ({state_text(after)}{rows})"
    if change.action == "new_version" and after.version:
        what = f"gets a new version ({before.version} -> {after.version})"
    elif before.revision and before.revision != after.revision:
        how = "gets a new revision" if change.action == "new_version" else "goes back to an earlier eval"
        what = f"{how} (revision {before.revision} -> {after.revision})"
    elif change.action == "delete":
        what = f"will be deleted ({'version ' if change.kind in _VERSIONED else ''}{', '.join(change.deletes)})"
    else:
        what = f"will be {'adopted' if change.action == 'adopt' else 'updated in place'} ({state_text(before)})"
    why = _WHY.get(change.reason) or (f"because {' and '.join(change.caused_by)} changed" if change.caused_by else "")
    return f"{what} {why}".strip()


def change_lines(change: Change) -> Iterator[Line]:
    yield ["  ", Styled(*SIGNS[change.action]), " ", Styled(change.address, "bold"), f" {headline(change)}"]
    yield from field_lines(change.diff, INDENT)
    if change.rows:
        yield from row_lines(change.rows, INDENT)
    if change.action in ("create", "new_version", "adopt"):
        for criterion in change.criteria:
            yield from _criterion_lines(criterion, quiet=change.action != "create")
    yield from (advice(f"{INDENT}{note}") for note in change.notes)
    if change.pinned_runs is not None and change.before:
        runs, verb = count(change.pinned_runs, "earlier run"), "stays" if change.pinned_runs == 1 else "stay"
        yield f"{INDENT}{runs} {verb} pinned to revision {change.before.revision} ({change.before.id})."


def _criterion_lines(criterion: PlannedCriterion, *, quiet: bool) -> Iterator[Line]:
    settings = "".join(f", {name}={value_text(value)}" for name, value in criterion.parameters.items())
    text = f"{criterion.name}: {criterion.evaluator} version {criterion.version}{settings}"
    yield [INDENT, Styled(f"  {text}", "dim")] if quiet else [INDENT, Styled("+", "good"), f" {text}"]
    if criterion.mapping:
        reads = ", ".join(f"{name} = {template}" for name, template in criterion.mapping.items())
        yield Styled(f"{INDENT}    {reads}", "dim")


def finding_lines(finding: Finding) -> Iterator[Line]:
    yield ["  ", Styled("!", "bad"), " ", Styled(finding.address, "bold"), " ", Styled(finding.finding, "bad")]
    yield advice(f"{INDENT}{finding.detail}")
    if authorship := " ".join(
        filter(None, (finding.who and f"by {finding.who}", finding.when and f"at {finding.when}"))
    ):
        yield f"{INDENT}Changed {authorship}."
    if finding.diff or finding.rows:
        yield Styled(f"{INDENT}{'project -> files' if finding.finding == 'unapplied' else 'files -> project'}:", "dim")
    yield from field_lines(finding.diff, INDENT)
    if finding.rows:
        yield from row_lines(finding.rows, INDENT)
    labels = ("To keep theirs: ", "To keep yours:  ") if len(finding.resolve) == 2 else ("To resolve: ",)
    for label, command in zip(labels, finding.resolve, strict=False):
        yield [INDENT, label, Command(command)]


def notice_lines(notices: Iterable[Notice]) -> Iterator[Line]:
    lines: list[Line] = [[Styled("Note: ", "info"), advice(f"{notice.address}: {notice.detail}")] for notice in notices]
    yield from [*lines, ""] if lines else ()


def drift_lines(plan: Plan) -> Iterator[Line]:
    yield from scope_lines(plan)
    for finding in plan.drift:
        yield from finding_lines(finding)
        yield ""
    yield from notice_lines(plan.notices)
    yield Styled(drift_summary(plan), "bad" if plan.drift else "good")


def drift_summary(plan: Plan) -> str:
    if plan.drift:
        return f"Drift: {count(len(plan.drift), 'finding')}."
    return f"No drift. The project is in sync with the files ({count(len(plan.changes), 'object')})."
