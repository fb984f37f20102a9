"""Saved plans, and the check that an apply still does what its plan showed."""

import json
from pathlib import Path

from pydantic import ValidationError

from azeval.providers.endpoint import Endpoint
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.diffs import without_secrets
from azeval.reconciler.core.files import write_atomically
from azeval.reconciler.core.text import read_versioned
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.desired import Desired, select
from azeval.reconciler.engine.plan import Planned
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import FORMAT_VERSION, Change, Plan

_PLAN_AGAIN = "Make and review a new plan with `azeval plan --out FILE`."
_PUBLISHES = ("create", "new_version")
_LARGEST_PLAN = 256 * limits.MIB


def save_plan(plan: Plan, endpoint: Endpoint, path: Path) -> None:
    document = {**plan.model_dump(), "project": endpoint.identity}
    write_atomically(path, json.dumps(document, indent=2) + "\n")


def check_replaceable(path: Path) -> None:
    """`--out` is easily taken for `--path`, which names the config, or given the name of an exported run."""
    if path.is_file() and path.stat().st_size:
        try:
            load_plan(path)
        except AzevalError as error:
            message = f"{path} exists and is not a saved plan, so it was not replaced."
            raise AzevalError(message, "Give --out another name.", code="file_exists") from error


def load_plan(path: Path) -> Plan:
    try:
        document = read_versioned(path, _LARGEST_PLAN, kind="plan", newest=FORMAT_VERSION, code="invalid_plan")
        return Plan.model_validate(document)
    except FileError as error:
        raise AzevalError(f"{path}: {error.message}", error.fix, code="invalid_plan") from error
    except (ValidationError, ValueError, RecursionError) as error:
        raise AzevalError(f"{path} is not a saved plan, or it is damaged.", _PLAN_AGAIN, code="invalid_plan") from error


def check_same_project(saved: Plan, endpoint: Endpoint) -> None:
    if saved.project != endpoint.identity:
        message = f"This plan was made for another project: {saved.project}, not {endpoint.identity}."
        raise AzevalError(message, "Select that project, or make a plan for this one.", code="plan_other_project")


def check_same_files(saved: Plan, desired: Desired) -> None:
    now = {item.address: item.local_digest for item in select(desired, saved.options.targets)}
    then = {change.address: change.local_digest for change in saved.changes if change.action != "delete"}
    changed = sorted(address for address in now.keys() | then.keys() if now.get(address) != then.get(address))
    if saved.owner != desired.owner:
        changed.append("owner")
    if changed:
        message = f"The local files changed after this plan was made: {listed(changed)}."
        fix = f"Check out the commit that was planned, and give each `${{VAR}}` the same value. Or: {_PLAN_AGAIN}"
        raise AzevalError(message, fix, code="plan_files_changed")


def check_same_remote(shown: Plan, fresh: Planned) -> None:
    """Each object must be as the plan found it, or as it would leave it. So applying twice finishes the job."""
    by_address = {change.address: change for change in shown.changes}
    moved = [
        change.address for change in fresh.plan.changes if not _foreseen(change, by_address.get(change.address), shown)
    ]
    moved += [
        change.address
        for change in shown.changes
        if any((change.address, part) in fresh.kept for part in change.deletes)
    ]
    if moved:
        message = f"The project changed after this plan was made: {listed(dict.fromkeys(moved))}. Nothing was written."
        raise AzevalError(message, "Plan again, and review what is different.", code="plan_remote_changed")


def _foreseen(now: Change, then: Change | None, shown: Plan) -> bool:
    if then is None or now.reason == "conflict":
        return False
    if now.action == "delete":
        return set(now.deletes) <= set(then.deletes) and set(now.notes) <= set(then.notes)
    if now.action == "none":
        return True
    if now.action in ("update", "adopt") and then.action in _PUBLISHES and now.after and then.after:
        # It was published, and the apply ended before it could finish the stamp.
        return now.after.fingerprint == then.after.fingerprint and (
            now.reason != "unstamped" or bool(now.after.version)
        )
    # An apply that ended between two writes leaves the same version, with part of the diff still to do.
    planned = [item.model_dump(mode="json") for item in then.diff]  # as it is saved, with secrets hidden
    is_within_plan = all(item.model_dump(mode="json") in planned for item in now.diff)
    is_partly_done = now.before is not None and now.before == then.before and is_within_plan
    return (now.remote_digest == then.remote_digest or is_partly_done) and _essence(now, shown) == _essence(then, shown)


def _essence(change: Change, shown: Plan) -> tuple[object, ...]:
    """A version that the plan publishes may get another number than was predicted."""
    published = {item.remote_name or item.name for item in shown.pending if item.after and item.after.version}
    criteria = [
        item.model_dump(exclude={"version"} if item.evaluator in published else None)
        | {"parameters": without_secrets(item.parameters)}  # an earlier release saved more of them
        for item in sorted(change.criteria, key=lambda item: item.name)
        if change.action in _PUBLISHES
    ]
    return change.action, criteria
