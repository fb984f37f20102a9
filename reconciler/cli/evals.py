"""`list`, `show` and `delete`, for evals."""

from collections.abc import Sequence
from typing import Any

import click

from reconciler.authoring.config_file import ConfigFile
from reconciler.cli.assets import config_if_readable
from reconciler.cli.base import Command
from reconciler.cli.catalog_options import (
    Listed,
    confirm_deletion,
    declared_names,
    force_option,
    paging_options,
    show_page,
)
from reconciler.cli.session import Session
from reconciler.core.stamps import Stamp
from reconciler.core.suggestions import command
from reconciler.core.wording import count, did_you_mean, listed
from reconciler.kinds.evals.revisions import DESCRIPTION_KEY, eval_stamp, find_histories, read_evals
from reconciler.kinds.evals.usage import read_usage
from reconciler.views.catalog import fact_lines, moment_text, runs_text
from reconciler.views.terminal import Line, table
from schemas.config import JUDGE_PARAMETERS
from schemas.errors import AzevalError
from schemas.remote import Eval

_eval_argument = click.argument("reference", metavar="EVAL", shell_complete=declared_names("evals"))


@click.command("list", cls=Command, example=["azeval list", "azeval list --name gate --all"])
@click.option("--name", metavar="TEXT", help="Only names that contain this, in any case.")
@paging_options
def list_(session: Session, name: str | None, **paging: Any) -> None:
    """List the project's evals, newest first. Each revision of an eval is one of them."""
    evals = read_evals(session.project)
    current = _current_ids(evals)
    entries = [
        Listed(
            item.id,
            _document(item, current),
            [item.name, item.id, _revision(item, current), _stamp(item).owner, moment_text(item.created_at)],
        )
        for item in sorted(
            evals, key=lambda item: (item.created_at is not None, item.created_at, _stamp(item).revision_number)
        )[::-1]
        if (name or "").casefold() in item.name.casefold()
    ]
    empty = (
        f"No eval's name contains `{name}`." if name else f"There are no evals. `{command('create')}` registers yours."
    )
    show_page(session, ["NAME", "ID", "REVISION", "OWNER", "CREATED"], entries, empty, **paging)


@click.command(cls=Command, example="azeval show support-gate")
@_eval_argument
def show(session: Session, reference: str) -> None:
    """Show one eval, by name or id. A name means its current revision."""
    evals = read_evals(session.project)
    ours, others = _matches(session, evals, reference)
    if not ours and len(others) > 1:
        raise _ambiguous(reference, others, "Pass one of these ids.")
    remote, current = (ours or others)[0], _current_ids(evals)
    stamp = _stamp(remote)
    facts = {
        "Name": remote.name,
        "ID": remote.id,
        "Description": remote.metadata.get(DESCRIPTION_KEY),
        "Created": moment_text(remote.created_at),
        "Revision": _revision(remote, current),
        "Earlier": ", ".join(item.id for item in ours[1:]),
        "Owner": stamp.owner,
        "Dataset": stamp.dataset,
        "Target": stamp.target,
    }
    criteria = [
        [
            item.name,
            item.evaluator_name or item.type or "",
            item.pin or "latest",
            next(
                (
                    str(item.initialization_parameters[key])
                    for key in JUDGE_PARAMETERS
                    if key in item.initialization_parameters
                ),
                "",
            ),
        ]
        for item in remote.testing_criteria
    ]
    lines = [*fact_lines(facts), "", *table(["CRITERION", "EVALUATOR", "VERSION", "JUDGE"], criteria)]
    session.output.result(_document(remote, current), lines)


@click.command(cls=Command, example=["azeval delete eval_68f0c2", "azeval delete old-gate --all-revisions --force"])
@_eval_argument
@click.option("--all-revisions", is_flag=True, help="Every revision of this name, with all their runs.")
@force_option
def delete(session: Session, reference: str, all_revisions: bool, force: bool) -> None:
    """Delete an eval, by name or id, and its runs with it."""
    ours, others = _matches(session, read_evals(session.project), reference)
    doomed = ours if ours and all_revisions else [*ours, *others]
    if len(doomed) > 1 and not (ours and all_revisions):
        raise _ambiguous(
            reference, doomed, "Pass one of these ids" + (", or --all-revisions." if len(ours) > 1 else ".")
        )
    runs = read_usage(session.project, doomed).runs
    consequences: list[Line] = []
    for item in doomed:
        taken = runs_text(runs[item.id][::-1])
        consequences.append(
            f"Deleting `{item.name}` ({item.id}) " + (f"also deletes its {taken}" if taken else "takes no runs.")
        )
        if (owner := _stamp(item).owner) and owner not in session.owners:
            consequences.append(f"It belongs to `{owner}`.")
    if ours and (config := config_if_readable(session)) and config.entry("evals", reference):
        consequences.append("The config still declares it, so the next apply creates it again.")
    confirm_deletion(session, consequences, f"Delete {count(len(doomed), 'eval')}?", force)
    for item in reversed(doomed):  # oldest first, so that an earlier revision never becomes the current one
        session.project.evals.delete(item.id)
    total = sum(map(len, runs.values()))
    document = {"id": doomed[0].id, "status": "deleted", "ids": [item.id for item in doomed], "runs_deleted": total}
    session.output.result(document, [f"Deleted {count(len(doomed), 'eval')} and {count(total, 'run')}."])


def _matches(session: Session, evals: Sequence[Eval], reference: str) -> tuple[list[Eval], list[Eval]]:
    """Our revisions of that name, newest first, and any other eval that it could mean. One of them has entries."""
    if not reference:
        raise click.UsageError("EVAL is empty. Is its variable unset?")
    config = config_if_readable(session)
    bound = _bound_id(config, reference) if config else None
    line = None if bound else find_histories(evals, session.owners).get(reference)
    ours = [member.remote for member in line.members] if line else []
    others = [item for item in evals if item.name == reference and item not in ours and not bound]
    if not ours and not others and (by_id := session.project.evals.get(bound or reference)):
        others = [by_id]
    if ours or others:
        return ours, others
    declared = config is not None and config.entry("evals", reference) is not None and not bound
    fix = did_you_mean(reference, {item.name for item in evals}, f"`{command('list')}` shows them.")
    fix = f"It is declared but not yet registered; run `{command('create')}`." if declared else fix
    raise AzevalError(f"The project has no eval with the name or id `{bound or reference}`.", fix, code="unknown_eval")


def _bound_id(config: ConfigFile, name: str) -> str:
    return config.text(entry.get("id")) if (entry := config.entry("evals", name)) else ""


def _ambiguous(name: str, evals: Sequence[Eval], fix: str) -> AzevalError:
    message = f"{len(evals)} evals are called `{name}`: {listed(item.id for item in evals)}."
    return AzevalError(message, fix, code="ambiguous_eval")


def _stamp(remote: Eval) -> Stamp:
    return eval_stamp(remote) or Stamp()


def _current_ids(evals: Sequence[Eval]) -> set[str]:
    owners = {_stamp(item).owner for item in evals}
    return {line.head.remote.id for owner in owners for line in find_histories(evals, [owner]).values()}


def _revision(remote: Eval, current: set[str]) -> str:
    return _stamp(remote).revision + (" (current)" if remote.id in current else "")


def _document(remote: Eval, current: set[str]) -> dict[str, Any]:
    stamp = _stamp(remote)
    ours = {"owner": stamp.owner or None, "revision": stamp.revision_number or None}
    return remote.as_json() | ours | {"current": remote.id in current if stamp.owner else None}
