"""A preview is planned as an ordinary project, after each object has been shared with main or given its own name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from azeval.reconciler.config.workspace import DEFAULT_OWNER
from azeval.reconciler.core.declared import Declared, InPreview
from azeval.reconciler.core.previews import preview_name, preview_owner, split_owner
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.decisions import Decision, Observed, Stamped
from azeval.reconciler.engine.kind import Graph
from azeval.reconciler.engine.plan import Planned
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Notice


def as_main(desired: Graph) -> Graph:
    main = replace(desired, workspace=desired.workspace.on_main)
    if main.owner == DEFAULT_OWNER:
        message = "A preview needs an owner: every project without one shares `default`, and its previews."
        raise AzevalError(message, "Set `owner:` in azeval.yaml, or `name:` in azure.yaml.", code="no_owner")
    return main


def as_preview(desired: Graph, on_main: Sequence[Decision]) -> Graph:
    """`on_main` is what an apply of these files would do to main."""
    decided = {decision.change.address: decision for decision in on_main}
    previewed: dict[str, Declared] = {}
    for declared in desired.objects:
        own = InPreview(preview_name(declared.name, desired.owner), declared.local_digest)
        found = desired.kind(declared.kind).in_preview(declared, own, decided.get(declared.address), previewed)
        previewed[declared.address] = found or replace(declared, in_preview=replace(own, left_out=True))
    return replace(desired, objects=list(previewed.values()))


def with_difference_from_main(planned: Planned, on_main: Planned) -> Planned:
    differing = []
    for decision in on_main.decisions:
        if decision.change.reason == "conflict":
            differing.append(decision.amended(notes=[decision.findings[0].detail]))
        elif decision.change.action != "none":
            differing.append(decision)
    dropped = [
        Notice(address=item.address, notice="only_in_main", detail="Main has it, and these files do not declare it.")
        for item in on_main.notices
        if item.notice == "undeclared"
    ]
    return replace(planned, on_main=differing, notices=[*planned.notices, *dropped])


def objects_by_preview(desired: Graph, observed: Observed) -> dict[tuple[str, str], list[Stamped]]:
    """Those of any owner in this repository, by main's owner and the preview's name."""
    found = defaultdict(list)
    for kind in desired.kinds:
        for item in kind.stamped(observed):
            main_owner, preview = split_owner(item.stamp.owner)
            if preview and replace(desired.owners, current=item.stamp.owner).owns(item.stamp):
                found[main_owner, preview].append(item)
    return dict(found)


def namesakes(desired: Graph, observed: Observed) -> Iterator[Notice]:
    """The files may have named another owner when the preview was applied."""
    for main_owner, preview in sorted(objects_by_preview(desired, observed)):
        if preview == desired.workspace.preview and preview_owner(main_owner, preview) not in desired.owners.names:
            detail = f"`{main_owner}` has a preview of this name, which is left alone. If it is yours, pass --owner."
            yield Notice(address=f"preview.{preview}", notice="other_owner", detail=detail)


def staying(desired: Graph, observed: Observed) -> Iterator[Notice]:
    """Destroying main leaves its previews."""
    for main_owner, preview in sorted(objects_by_preview(desired, observed)):
        if main_owner in desired.owners.names:
            detail = f"It is kept. `{command('destroy', '--preview', preview)}` deletes it."
            yield Notice(address=f"preview.{preview}", notice="kept", detail=detail)
