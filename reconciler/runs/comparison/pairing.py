"""Finds each row on both sides: by its input, then by its id, and never by position."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from azeval.reconciler.runs.comparison.sides import Attempts, Content, RunData
from azeval.reconciler.runs.results.slices import values_of
from azeval.schemas.comparison import Pairing

_Match = tuple[Attempts, Attempts, bool]  # before, after, and whether its input was edited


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
        by_id = baseline.id_column == candidate.id_column and baseline.has_ids and candidate.has_ids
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
    same_id_column = baseline.id_column == candidate.id_column
    matches, only_baseline, only_candidate = _match(baseline.rows, candidate.rows, same_id_column)
    shared = [PairedRow("", list(before), after, edited) for before, after, edited in matches]
    shared, only_baseline = _restore_lost(shared, only_baseline, baseline, candidate)
    rows = [*shared, *(PairedRow("", [], attempts) for attempts in only_candidate)]
    for index, build in enumerate(builds[1:], 1):
        _add_older(rows, build, index, build.id_column == candidate.id_column)

    pins = candidate.pins
    not_asked_for = pins.sampled_from - (pins.rows or 0) if pins and pins.sampled_from else 0
    return PairedRows(
        builds,
        candidate,
        shared=_labelled(rows),
        only_baseline=only_baseline,
        only_candidate=[row.candidate for row in rows if not row.baseline],
        gone=max(len(only_baseline) - not_asked_for, 0),
        baseline_missing=baseline.missing,
    )


def _match(
    before: list[Attempts], after: list[Attempts], same_id_column: bool
) -> tuple[list[_Match], list[Attempts], list[Attempts]]:
    """The shared rows, and those left over on each side. Input comes first, since ids can be renumbered."""
    if _are_same_rows(before, after):
        return [(old, new, False) for old, new in zip(before, after, strict=True)], [], []
    columns = _shared_columns(before, after)
    alike: dict[Content, tuple[list[Attempts], list[Attempts]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((before, after)):
        for row in rows:
            alike[row[0].content(columns)][side].append(row)

    shared: list[_Match] = []
    old_left: list[Attempts] = []
    new_left: list[Attempts] = []
    for content, (old, new) in alike.items():
        if content and len(old) == len(new) == 1:
            shared.append((old[0], new[0], False))
        elif content and old and new and (_is_copies(old) or _is_copies(new)):
            shared.append((_joined(old), _joined(new), False))
        else:
            pairs, old, new = _by_id(old, new)
            renamed = min(len(old), len(new)) if content else 0
            pairs += zip(old[:renamed], new[:renamed], strict=True)
            shared += [(*attempts, False) for attempts in pairs]
            old_left += old[renamed:]
            new_left += new[renamed:]
    if same_id_column:
        pairs, old_left, new_left = _by_id(old_left, new_left)
        shared += [(*attempts, True) for attempts in pairs]
    return shared, old_left, new_left


def _are_same_rows(before: list[Attempts], after: list[Attempts]) -> bool:
    """The usual case, which needs no search: one dataset, with an id for each row, in one order."""
    ids = [row[0].id for row in before]
    if ids != [row[0].id for row in after] or len(set(ids) - {None}) < len(ids):
        return False
    return [row[0].columns for row in before] == [row[0].columns for row in after]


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


def _shared_columns(before: list[Attempts], after: list[Attempts]) -> set[str] | None:
    """So that adding a column does not make every row a new one. None where they cannot tell the rows apart."""
    old, new = ({name for row in rows for name in row[0].columns} for rows in (before, after))
    shared = old & new
    if old == new or not shared:
        return None

    def distinct(rows: list[Attempts], columns: set[str] | None) -> int:
        return len({row[0].content(columns) for row in rows})

    return shared if all(distinct(rows, shared) == distinct(rows, None) for rows in (before, after)) else None


def _add_older(rows: list[PairedRow], build: RunData, index: int, same_id_column: bool) -> None:
    """Adds an older build's attempts to the baseline of each row that it has."""
    rows.sort(key=lambda row: not row.baseline)  # among rows with one input, those that are paired go first
    matches, _, _ = _match(build.rows, [row.candidate for row in rows], same_id_column)
    found = {id(after[0]): before for before, after, _ in matches}
    for row in rows:
        for attempt in found.get(id(row.candidate[0]), ()):
            row.baseline.append(attempt._replace(build=index))


def _restore_lost(
    shared: list[PairedRow], only_baseline: list[Attempts], baseline: RunData, candidate: RunData
) -> tuple[list[PairedRow], list[Attempts]]:
    """Results that the candidate failed to return become errors. Which they were is unknown, so assume the worst."""
    if not candidate.missing:
        return shared, only_baseline

    def passes(row: PairedRow) -> float:
        scores = (score for attempt in row.baseline for score in attempt.scores.values())
        return sum(score.status == "passed" for score in scores) / len(row.baseline)

    rows = sorted(
        [*shared, *(PairedRow("", list(attempts), []) for attempts in only_baseline)], key=passes, reverse=True
    )
    left = candidate.missing
    for index, row in enumerate(rows):
        copies = max(len(row.baseline) // baseline.runs, 1)
        absent = min(copies * candidate.runs - len(row.candidate), left)
        if absent > 0:
            lost = (row.candidate or row.baseline)[0]._replace(scores={}, handle=-1, run=0)
            rows[index] = row._replace(candidate=row.candidate + [lost] * absent, lost=True)
            left -= absent
    return [row for row in rows if row.candidate], [row.baseline for row in rows if not row.candidate]


def _labelled(rows: list[PairedRow]) -> list[PairedRow]:
    """The shared rows, in the candidate's order, each with a label of its own.

    An id that several rows have is followed by the row's number. A lost row keeps its number from the baseline, which
    another row may have now, and then a count follows too.
    """
    uses = Counter(row.candidate[0].label for row in rows)
    labelled: dict[str, PairedRow] = {}
    for row in sorted(rows, key=lambda row: (row.candidate[0].number, not row.candidate[0].scores)):
        if not row.baseline:
            continue
        first = row.candidate[0]
        name = first.label if uses[first.label] == 1 else f"{first.label} (row {first.number})"
        label, times = name, 1
        while label in labelled:
            times += 1
            label = f"{name} #{times}"
        labelled[label] = row._replace(label=label)
    return list(labelled.values())
