"""Finds each row on both sides: by its input, then by its id, and never by position."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from azeval.reconciler.runs.comparison.sides import Attempt, RunData
from azeval.reconciler.runs.results.slices import values_of
from azeval.schemas.comparison import Pairing

Content = frozenset[tuple[str, int]]
Attempts = list[Attempt]  # of one row


class PairedRow(NamedTuple):
    label: str
    baseline: Attempts
    candidate: Attempts
    edited: bool = False
    lost: bool = False


@dataclass(frozen=True)
class PairedRows:
    builds: Sequence[RunData]  # the baseline, newest first
    candidate: RunData
    shared: list[PairedRow]
    only_baseline: list[Attempts]
    only_candidate: list[Attempts]
    gone: int
    baseline_missing: int

    def summary(self) -> Pairing:
        baseline, candidate = self.builds[0], self.candidate
        by_id = baseline.id_column == candidate.id_column and has_ids(baseline) and has_ids(candidate)
        ids = ((row.baseline[0].id, row.candidate[0].id) for row in self.shared)
        return Pairing(
            id_column=candidate.id_column if by_id else None,
            shared=len(self.shared),
            only_baseline=len(self.only_baseline),
            only_candidate=len(self.only_candidate),
            edited=sum(row.edited for row in self.shared),
            lost=sum(row.lost for row in self.shared),
            baseline_missing=self.baseline_missing,
            new_ids=sum(old != new for old, new in ids if old is not None and new is not None),
            baseline_rows=sum(row.baseline[0].build == 0 for row in self.shared) + len(self.only_baseline),
            gone=self.gone,
        )

    def by_value(self, column: str) -> dict[str, "PairedRows"]:
        """A row is in a slice if either side says so. Otherwise a new value would take it out of its gate."""

        def values(side: RunData, attempts: Attempts) -> list[str]:
            return values_of(side.text_of(attempts[0]).input, column)

        slices: dict[str, PairedRows] = defaultdict(
            lambda: replace(self, shared=[], only_baseline=[], only_candidate=[], baseline_missing=0)
        )
        for row in self.shared:
            before = values(self.builds[row.baseline[0].build], row.baseline)
            after = values(self.candidate, row.candidate) if row.candidate[0].scores else before
            # A column that only one side has says nothing about the other.
            for value in set(filter(None, before + after)) or before:
                slices[value].shared.append(row)
        for attempts in self.only_baseline:
            for value in values(self.builds[0], attempts):
                slices[value].only_baseline.append(attempts)
        for attempts in self.only_candidate:
            for value in values(self.candidate, attempts):
                slices[value].only_candidate.append(attempts)
        return {
            value: replace(rows, gone=min(self.gone, len(rows.only_baseline))) for value, rows in sorted(slices.items())
        }


def pair(builds: Sequence[RunData], candidate: RunData) -> PairedRows:
    """The newest build decides which rows are gone. Older ones only add attempts."""
    baseline = builds[0]
    before, after = rows_of(baseline), rows_of(candidate)
    shared, only_baseline, only_candidate = _match(before, after, baseline.id_column == candidate.id_column)
    shared, only_baseline = _restore_lost(shared, only_baseline, baseline, candidate)
    for index, build in enumerate(builds[1:], 1):
        older = [[attempt._replace(build=index) for attempt in row] for row in rows_of(build)]
        shared, only_candidate = _add_older(shared, only_candidate, older, build.id_column == candidate.id_column)

    pins = candidate.pins
    not_asked_for = pins.sampled_from - (pins.rows or 0) if pins and pins.sampled_from else 0
    return PairedRows(
        builds,
        candidate,
        shared=_labelled(shared, only_candidate),
        only_baseline=only_baseline,
        only_candidate=only_candidate,
        gone=max(len(only_baseline) - not_asked_for, 0),
        baseline_missing=baseline.missing,
    )


def rows_of(side: RunData) -> list[Attempts]:
    """A row that a dataset holds twice is one row with two attempts. Different rows that share an id stay apart."""
    numbers: dict[str | None, set[int]] = defaultdict(set)
    for attempt in side.attempts:
        numbers[attempt.id].add(attempt.number)
    rows: dict[Hashable, Attempts] = defaultdict(list)
    for attempt in side.attempts:
        id_is_enough = attempt.id is not None and len(numbers[attempt.id]) == 1
        rows[attempt.id if id_is_enough else (attempt.id, _content(attempt))].append(attempt)
    return list(rows.values())


def has_ids(side: RunData) -> bool:
    """Every row has one, and no two different rows share it."""
    ids = [row[0].id for row in rows_of(side)]
    return None not in ids and len(set(ids)) == len(ids)


def label_of(attempt: Attempt) -> str:
    return str(attempt.number) if attempt.id is None else attempt.id


def _match(
    before: list[Attempts], after: list[Attempts], same_id_column: bool
) -> tuple[list[PairedRow], list[Attempts], list[Attempts]]:
    """The shared rows, and those left over on each side. Input comes first, since ids can be renumbered."""
    columns = _shared_columns(before, after)
    alike: dict[Content, tuple[list[Attempts], list[Attempts]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((before, after)):
        for row in rows:
            alike[_content(row[0], columns)][side].append(row)

    shared: list[PairedRow] = []
    old_left: list[Attempts] = []
    new_left: list[Attempts] = []
    for content, (old, new) in alike.items():
        if content and old and new and (_is_copies(old) or _is_copies(new)):
            shared.append(PairedRow("", _joined(old), _joined(new)))
            continue
        pairs, old, new = _by_id(old, new)
        renamed = min(len(old), len(new)) if content else 0
        pairs += zip(old[:renamed], new[:renamed], strict=True)
        shared += [PairedRow("", *attempts) for attempts in pairs]
        old_left += old[renamed:]
        new_left += new[renamed:]
    if same_id_column:
        pairs, old_left, new_left = _by_id(old_left, new_left)
        shared += [PairedRow("", *attempts, edited=True) for attempts in pairs]
    return shared, old_left, new_left


def _by_id(
    before: list[Attempts], after: list[Attempts]
) -> tuple[list[tuple[Attempts, Attempts]], list[Attempts], list[Attempts]]:
    """Pairs the rows whose id occurs once on each side, and returns the rest."""
    old, new = _with_unique_id(before), _with_unique_id(after)
    pairs = {key: (old[key], row) for key, row in new.items() if key in old}
    return (
        list(pairs.values()),
        [row for row in before if row[0].id not in pairs],
        [row for row in after if row[0].id not in pairs],
    )


def _with_unique_id(rows: list[Attempts]) -> dict[str, Attempts]:
    found: dict[str | None, Attempts | None] = {}
    for row in rows:
        found[row[0].id] = None if row[0].id in found else row
    return {key: row for key, row in found.items() if key is not None and row}


def _is_copies(rows: list[Attempts]) -> bool:
    """Whether this side cannot tell its copies of a row apart, so that the other side's ids do not help."""
    return len(rows) == 1 and len({attempt.number for attempt in rows[0]}) > 1


def _joined(rows: list[Attempts]) -> Attempts:
    return [attempt for row in rows for attempt in row]


def _content(attempt: Attempt, columns: Collection[str] | None = None) -> Content:
    return frozenset(cell for cell in attempt.columns.items() if columns is None or cell[0] in columns)


def _shared_columns(before: list[Attempts], after: list[Attempts]) -> set[str] | None:
    """So that adding a column does not make every row a new one. None where they cannot tell the rows apart."""
    old, new = ({name for row in rows for name in row[0].columns} for rows in (before, after))
    shared = old & new
    if old == new or not shared:
        return None

    def distinct(rows: list[Attempts], columns: set[str] | None) -> int:
        return len({_content(row[0], columns) for row in rows})

    return shared if all(distinct(rows, shared) == distinct(rows, None) for rows in (before, after)) else None


def _add_older(
    shared: list[PairedRow], only_candidate: list[Attempts], older: list[Attempts], same_id_column: bool
) -> tuple[list[PairedRow], list[Attempts]]:
    rows = [*shared, *(PairedRow("", [], attempts) for attempts in only_candidate)]
    matches, _, _ = _match(older, [row.candidate for row in rows], same_id_column)
    found = {id(match.candidate[0]): match.baseline for match in matches}
    for row in rows:
        row.baseline.extend(found.get(id(row.candidate[0]), ()))
    return [row for row in rows if row.baseline], [row.candidate for row in rows if not row.baseline]


def _restore_lost(
    shared: list[PairedRow], only_baseline: list[Attempts], baseline: RunData, candidate: RunData
) -> tuple[list[PairedRow], list[Attempts]]:
    """Results that the candidate failed to return become errors. Which they were is unknown, so assume the worst."""
    if not candidate.missing:
        return shared, only_baseline

    def passes(row: PairedRow) -> float:
        scores = (score for attempt in row.baseline for score in attempt.scores.values())
        return sum(score.status == "passed" for score in scores) / len(row.baseline)

    rows = sorted([*shared, *(PairedRow("", attempts, []) for attempts in only_baseline)], key=passes, reverse=True)
    left = candidate.missing
    for index, row in enumerate(rows):
        copies = max(len(row.baseline) // baseline.runs, 1)
        absent = min(copies * candidate.runs - len(row.candidate), left)
        if absent > 0:
            lost = (row.candidate or row.baseline)[0]._replace(scores={}, handle=-1, run=0)
            rows[index] = row._replace(candidate=row.candidate + [lost] * absent, lost=True)
            left -= absent
    return [row for row in rows if row.candidate], [row.baseline for row in rows if not row.candidate]


def _labelled(shared: list[PairedRow], only_candidate: list[Attempts]) -> list[PairedRow]:
    """In the candidate's order. An id that several rows share is followed by the row's number."""
    uses = Counter(label_of(attempts[0]) for attempts in (*(row.candidate for row in shared), *only_candidate))

    def rows() -> Iterator[PairedRow]:
        for row in sorted(shared, key=lambda row: row.candidate[0].number):
            label = label_of(row.candidate[0])
            yield row._replace(label=label if uses[label] == 1 else f"{label} (row {row.candidate[0].number})")

    return list(rows())
