"""Evals, datasets and evaluators: their lists, their details, and what deleting one would affect."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from azeval.reconciler.api.catalog.evals import EvalDeletion, EvalInfo
from azeval.reconciler.api.catalog.versions import Hidden, VersionInfo, Visible
from azeval.reconciler.authoring.downloads import owner_of
from azeval.reconciler.core.paging import Page, Paging
from azeval.reconciler.core.stamps import without_stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.views.terminal import Line, Part, Styled, advice, table
from azeval.schemas.authoring import CatalogPage, DownloadResult, PublishResult
from azeval.schemas.config import JUDGE_PARAMETERS
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion, Run

T = TypeVar("T")
Listed = tuple[CatalogPage, list[Line]]

_RUNS_NAMED = 3
_HIDDEN: dict[Hidden, str] = {
    "previews": "of previews",
    "internal": "that only hold runs' rows (eval-data-*)",
}
_PUBLISHED = {
    "published": "Published version {version} of `{name}`.",
    "updated": "Version {version} of `{name}` already has this content; its catalog fields were updated.",
    "unchanged": "Version {version} of `{name}` already has this content, so nothing was published.",
}


def listing(
    page: Page[T],
    document: Callable[[T], Any],
    header: Sequence[str],
    cells: Callable[[T], Sequence[Part]],
    empty: Part,
    hidden: Mapping[Hidden, int] | None = None,
) -> Listed:
    items = list(map(document, page.items))
    lines: list[Line] = table(header, map(cells, page.items)) if items else [empty]
    if page.token:
        lines += ["", Styled(f"{len(items)} of {page.total}. For more, pass --all or --after {page.token}", "dim")]
    for flag, number in (hidden or {}).items():
        lines.append(Styled(f"Not shown: {number:,} {_HIDDEN[flag]}. Pass --{flag} to list them.", "dim"))
    return CatalogPage(items=items, count=len(items), total_count=page.total, continuation_token=page.token), lines


def eval_list(evals: Visible[EvalInfo], paging: Paging, name: str | None) -> Listed:
    def cells(item: EvalInfo) -> list[Part]:
        remote = item.remote
        return [remote.name, remote.id, _revision_text(item), item.stamp.owner, moment_text(remote.created_at)]

    empty: Part = advice(f"There are no evals. `{command('apply')}` registers yours.")
    if name:
        empty = f"No eval's name contains `{name}`."
    page = paging.page(evals.items, lambda item: item.remote.id)
    header = ["NAME", "ID", "REVISION", "OWNER", "CREATED"]
    return listing(page, lambda item: item.document, header, cells, empty, evals.hidden)


def dataset_list(datasets: Visible[DatasetVersion], paging: Paging, *, filtered: bool) -> Listed:
    return listing(
        paging.page(datasets.items, lambda item: item.name),
        DatasetVersion.as_json,
        ["NAME", "VERSION", "OWNER", "TAGS"],
        lambda item: [item.name, item.version, owner_of(item), tags_text(item.tags)],
        "No dataset has those tags." if filtered else "There are no datasets.",
        datasets.hidden,
    )


def evaluator_list(evaluators: Visible[EvaluatorVersion], paging: Paging, *, builtin: bool, filtered: bool) -> Listed:
    def cells(item: EvaluatorVersion) -> list[Part]:
        return [item.name, item.version, str(item.definition.get("type") or ""), levels_text(item), owner_of(item)]

    header = ["NAME", "VERSION", "TYPE", "LEVELS", "" if builtin else "OWNER"]
    empty = (
        "No evaluator has those tags." if filtered else "There are no custom evaluators. --builtin lists Microsoft's."
    )
    page = paging.page(evaluators.items, lambda item: item.name)
    return listing(page, EvaluatorVersion.as_json, header, cells, empty, evaluators.hidden)


def version_list(versions: Sequence[VersionInfo], paging: Paging) -> Listed:
    def cells(item: VersionInfo) -> list[Part]:
        local = Styled("matches", "good") if item.matches_local else ""
        return [item.remote.version, local, owner_of(item.remote), runs_text(item.runs)]

    page = paging.page(versions, lambda item: item.remote.version)
    header = ["VERSION", "LOCAL FILE", "OWNER", "PINNED BY"]
    document, lines = listing(page, lambda item: item.document, header, cells, "No more.")
    if all(item.matches_local is False for item in versions):
        lines += ["", advice(f"No version matches the local file; `{command('plan')}` shows the difference.")]
    return document, lines


def eval_lines(info: EvalInfo, earlier: Sequence[EvalInfo]) -> list[Line]:
    facts = {
        "Name": info.remote.name,
        "ID": info.remote.id,
        "Description": info.description,
        "Created": moment_text(info.remote.created_at),
        "Revision": _revision_text(info),
        "Earlier": ", ".join(item.remote.id for item in earlier),
        "Owner": info.stamp.owner,
        "Dataset": info.stamp.dataset,
        "Target": info.stamp.target,
    }
    criteria = []
    for item in info.remote.testing_criteria:
        judge = next(filter(None, map(item.initialization_parameters.get, JUDGE_PARAMETERS)), "")
        criteria.append([item.name, item.evaluator_name or item.type or "", item.pin or "latest", str(judge)])
    return [*fact_lines(facts), "", *table(["CRITERION", "EVALUATOR", "VERSION", "JUDGE"], criteria)]


def dataset_lines(remote: DatasetVersion) -> list[Line]:
    facts = {"Name": remote.name, "Version": remote.version, "ID": remote.id, "Description": remote.description}
    return fact_lines(facts | {"Owner": owner_of(remote), "Tags": tags_text(remote.tags)})


def published_line(result: PublishResult) -> str:
    return _PUBLISHED[result.status].format_map(result.model_extra or {})


def download_line(result: DownloadResult) -> str:
    rows = "" if result.rows is None else f", {count(result.rows, 'row')},"
    return f"Saved version {result.version} of `{result.name}`{rows} as {result.path}"


def eval_deletion_lines(deletion: EvalDeletion) -> Iterator[Line]:
    for item in deletion.evals:
        runs = runs_text(deletion.runs[item.remote.id][::-1])
        effect = f"also deletes its {runs}" if runs else "deletes no runs."
        yield f"Deleting `{item.remote.name}` ({item.remote.id}) {effect}"
        if item.stamp.owner and not deletion.owners.owns(item.stamp):
            yield f"It belongs to {deletion.owners.holder(item.stamp)}."
    if deletion.still_declared:
        yield "The config still declares it, so the next apply creates it again."


def version_text(info: VersionInfo) -> str:
    return f"version {info.remote.version} of the {info.kind} `{info.remote.name}`"


def version_deletion_lines(info: VersionInfo) -> Iterator[Line]:
    what = version_text(info)
    yield f"{what[0].upper()}{what[1:]} is pinned by {runs_text(info.runs)}" if info.runs else f"No run pins {what}."
    if info.evals:
        yield f"Revisions of {listed(info.evals)} use it, and may no longer run."
    if owner := owner_of(info.remote):
        yield f"It belongs to `{owner}`."


def _revision_text(info: EvalInfo) -> str:
    return f"{info.stamp.revision} (current)" if info.current else info.stamp.revision


def moment_text(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%d %H:%M UTC") if moment else ""


def tags_text(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(without_stamp(tags).items()))


def runs_text(runs: Sequence[Run]) -> str:
    """Their number, and the ids of the newest."""
    more = ", ..." if len(runs) > _RUNS_NAMED else ""
    return f"{count(len(runs), 'run')}: {', '.join(run.id for run in runs[:_RUNS_NAMED])}{more}" if runs else ""


def fact_lines(facts: Mapping[str, Part | None]) -> list[Line]:
    """Labels and values, without those that are empty."""
    return table((), [[f"{label}:", value] for label, value in facts.items() if value])


def levels_text(remote: EvaluatorVersion) -> str:
    return ", ".join(remote.supported_evaluation_levels or ["turn"])


def evaluator_lines(remote: EvaluatorVersion) -> list[Line]:
    definition = remote.definition
    facts = {
        "Name": remote.name,
        "Version": remote.version,
        "Display name": remote.display_name,
        "Description": remote.description,
        "Type": str(definition.get("type") or ""),
        "Levels": levels_text(remote),
        "Inputs": _properties(definition.get("data_schema")),
        "Parameters": _properties(definition.get("init_parameters")),
        "Passes at": str(definition.get("pass_threshold") or ""),
        "Created": moment_text(remote.created_at),
        "Owner": owner_of(remote),
    }
    lines = fact_lines(facts)
    if dimensions := [item for item in definition.get("dimensions") or () if isinstance(item, dict)]:
        rows = [[str(item.get(key) or "") for key in ("id", "weight", "description")] for item in dimensions]
        lines += ["", *table(["DIMENSION", "WEIGHT", "DESCRIPTION"], rows)]
    if text := definition.get("code_text") or definition.get("prompt_text"):
        lines += ["", *(f"  {line}" for line in str(text).expandtabs().splitlines())]
    return lines


def _properties(schema: Any) -> str:
    schema = schema if isinstance(schema, dict) else {}
    required = schema.get("required") or ()
    return ", ".join(f"{name} (required)" if name in required else name for name in schema.get("properties") or ())
