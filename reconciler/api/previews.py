"""Finds previews, and plans to destroy them or main."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from azeval.reconciler.api.catalog.versions import readable_config
from azeval.reconciler.api.session import Session
from azeval.reconciler.config.workspace import CONFIG_SECTIONS
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import preview_owner, split_owner
from azeval.reconciler.engine.kind import Depth, Graph
from azeval.reconciler.engine.observe import observe
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.engine.previews import as_main, objects_by_preview
from azeval.reconciler.kinds.evals.listing import every_eval, runs_with_stand_ins
from azeval.reconciler.kinds.evals.revisions import eval_stamp
from azeval.reconciler.kinds.registry import declare
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import PlanOptions
from azeval.schemas.previews import Preview


def list_previews(session: Session, owner: str | None = None) -> list[Preview]:
    """Ours, the least recently used first. A run counts as use, since a push may change nothing but the agent."""
    desired, project = as_main(_nothing_declared(session, owner)), session.project
    observed = observe(project, session.remote_rows, desired, PlanOptions(), Depth(every_version=True), session.lists)
    listed = every_eval(project, session.lists)
    by_preview = objects_by_preview(desired, observed)
    objects = {key: found for key, found in by_preview.items() if key[0] in desired.owners.names}
    owners = _owners_of(desired, objects)
    evals = {remote.id: stamp.owner for remote in listed if (stamp := eval_stamp(remote)) and owners.owns(stamp)}
    runs = gather(lambda eval_id: runs_with_stand_ins(project, eval_id, listed), evals)
    now, previews = project.clock.utc_now(), []
    for (main_owner, name), found in objects.items():
        its_runs = [
            run for eval_id, each in runs.items() if evals[eval_id] == preview_owner(main_owner, name) for run in each
        ]
        last_used = max(
            filter(None, [item.written_at for item in found] + [run.created_at for run in its_runs]), default=None
        )
        age = max(int((now - last_used).total_seconds()), 0) if last_used else None
        previews.append(
            Preview(
                name=name,
                owner=main_owner,
                objects=len(found),
                runs=len(its_runs),
                last_used=last_used,
                age_seconds=age,
            )
        )
    return sorted(previews, key=lambda item: (-(item.age_seconds or 0), item.name))


def expired(session: Session, owner: str | None, age: timedelta) -> list[Preview]:
    """Those that were not used for this long."""
    previews = list_previews(session, owner)
    return [item for item in previews if item.age_seconds is not None and item.age_seconds > age.total_seconds()]


def destroyer(session: Session, parallelism: int, owner: str | None, previews: Sequence[Preview] | None) -> Planner:
    """A prune with nothing declared: of `previews` if given, else of the session's preview, else of main."""
    desired = _nothing_declared(session, owner)
    is_for_main = previews is None and not session.preview
    if is_for_main:
        _check_config_is_meant(session)
    if is_for_main and (config := readable_config(session)):
        named = [
            f"{kind.name}.{name}"
            for kind in desired.kinds
            if kind.section in CONFIG_SECTIONS
            for name in config.names(kind.section)
        ]
        desired = replace(desired, once_declared=named)
    if previews is not None:
        desired = replace(desired, only_owners=_owners_of(desired, [(item.owner, item.name) for item in previews]))
    session.project.transport.limit(parallelism)
    return Planner(session.project, session.remote_rows, desired, parallelism)


def _check_config_is_meant(session: Session) -> None:
    """In the folder of an agent whose own files are gone, the nearest config is the root's."""
    workspace, here = session.workspace, (session.options.folder or Path.cwd()).resolve()
    folders = {workspace.config_path.parent, workspace.config_path.parent.parent} - {workspace.root}
    if not (session.options.path or here == workspace.root or any(map(here.is_relative_to, folders))):
        config = workspace.shown(workspace.config_path)
        message = f"`{workspace.shown(here)}` has no config, and the nearest one is {config}."
        raise AzevalError(message, "Name the one to destroy with --path.", code="ambiguous_config")


def _owners_of(main: Graph, previews: Iterable[tuple[str, str]]) -> Owners:
    """The owners of these previews together, and not main's."""
    names = frozenset(preview_owner(*key) for key in previews)
    shared = frozenset(name for name in names if split_owner(name).main in main.owners.shared)
    return replace(main.owners, current=preview_owner(main.owner, "*"), previous=names, shared=shared)


def _nothing_declared(session: Session, owner: str | None) -> Graph:
    """It needs no config, so it works when the files are gone or broken."""
    settings = (
        session.settings.model_copy(update={"owner": owner, "previous_owners": []}) if owner else session.settings
    )
    return declare(session.workspace, settings, ())
