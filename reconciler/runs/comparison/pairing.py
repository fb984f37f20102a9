"""Finds each row on both sides: by id, or else by input, and never by position."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from reconciler.runs.comparison.sides import Attempt, RunData
from schemas.comparison import Pairing

Key = str | frozenset[tuple[str, int]]


class PairedRow(NamedTuple):
    label: str
    baseline: list[Attempt]
    candidate: list[Attempt]


def grouped(side: RunData, columns: Collection[str] | None = None, *, by_id: bool = False) -> dict[Key, list[Attempt]]:
    """A row that a dataset holds twice is one row tried twice."""
    groups: dict[Key, list[Attempt]] = defaultdict(list)
    for item in side.tries:
        groups[item.id if by_id and item.id is not None else _content(item, columns)].append(item)
    return dict(groups)


def has_ids(side: RunData) -> bool:
    """Every row has one, and no two different rows share it. A row has the same number in each repeat."""
    firsts = {item.id: item for item in side.tries}
    return None not in firsts and all(
        firsts[item.id].number == item.number or firsts[item.id].columns == item.columns for item in side.tries
    )


def label_of(item: Attempt) -> str:
    return str(item.number) if item.id is None else item.id


def pair(baseline: RunData, candidate: RunData) -> tuple[list[PairedRow], Pairing]:
    by_id = baseline.id_column == candidate.id_column is not None and has_ids(baseline) and has_ids(candidate)
    columns = _shared_columns(baseline, candidate)
    before, after = (grouped(side, columns, by_id=by_id) for side in (baseline, candidate))
    lost = _restore_lost(before, after, candidate)
    rows = [PairedRow(label_of(tries[0]), before[key], tries) for key, tries in after.items() if key in before]
    return rows, Pairing(
        id_column=candidate.id_column if by_id else None,
        shared=len(rows),
        only_baseline=len(before) - len(rows),
        only_candidate=len(after) - len(rows),
        edited=sum(_content(row.baseline[0], columns) != _content(row.candidate[0], columns) for row in rows),
        lost=lost,
        baseline_missing=baseline.missing,
    )


def _content(item: Attempt, columns: Collection[str] | None) -> Key:
    return frozenset(cell for cell in item.columns.items() if columns is None or cell[0] in columns)


def _shared_columns(baseline: RunData, candidate: RunData) -> set[str] | None:
    """So that adding a column does not make every row a new one. None where they cannot tell the rows apart."""
    before, after = ({name for item in side.tries for name in item.columns} for side in (baseline, candidate))
    if before == after or not (shared := before & after):
        return None
    return shared if all(len(grouped(side, shared)) == len(grouped(side)) for side in (baseline, candidate)) else None


def _restore_lost(before: dict[Key, list[Attempt]], after: dict[Key, list[Attempt]], candidate: RunData) -> int:
    """Rows that the candidate failed to return become errors. Which they were is unknown, so assume the worst."""
    if not candidate.missing:
        return 0
    repeats, left, lost = len(candidate.about.run_ids), candidate.missing, 0

    def share_passed(key: Key) -> float:
        return sum(mark.status == "passed" for item in before[key] for mark in item.marks.values()) / len(before[key])

    for key in sorted(before, key=share_passed, reverse=True):
        if (absent := min(repeats - len(after.get(key, ())), left)) > 0:
            after.setdefault(key, []).extend([before[key][0]._replace(marks={}, handle=-1)] * absent)
            left, lost = left - absent, lost + 1
    return lost
