"""Carrying out a run, in memory that does not grow with its rows."""

import json
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import starmap

from providers.local.background import Order, Task
from providers.local.grading import rows
from providers.local.grading.cases import Case, Criterion
from providers.local.grading.items import OUTCOMES, Item, ItemMaker
from providers.local.remote import Remote

_JUDGED_AT_ONCE = 4
_SAVE_SECONDS = 0.1


class _Progress:
    """Saves items together with the counts that include them."""

    def __init__(self, task: Task, run: int, total: int, criteria: list[Criterion], remote: Remote) -> None:
        self._task, self._run, self._remote = task, run, remote
        self._rows = {"total": total} | dict.fromkeys(OUTCOMES, 0)
        self._verdicts = {criterion.name: dict.fromkeys(OUTCOMES, 0) for criterion in criteria}
        self._unsaved: list[tuple[int, int, str, str]] = []
        self.saved_at = 0.0

    def add(self, item: Item) -> None:
        self._rows[min(item.outcomes.values(), key=OUTCOMES.index)] += 1
        for name, outcome in item.outcomes.items():
            self._verdicts[name][outcome] += 1
        self._unsaved.append((self._run, item.position, item.status, item.text))

    def save(self, status: str = "in_progress") -> None:
        outcome = {
            "result_counts": self._rows,
            # Foundry promises no order here.
            "per_testing_criteria_results": [
                {"testing_criteria": name} | counts for name, counts in reversed(self._verdicts.items())
            ],
            "per_model_usage": self._remote.usage(),
        }
        with self._task.store.writing():
            if self._task.update(status, outcome):
                self._task.store.execute_many("INSERT INTO items VALUES (?, ?, ?, ?)", self._unsaved)
        self._unsaved.clear()
        self.saved_at = time.monotonic()


def carry_out(task: Task, order: Order, remote: Remote) -> None:
    sql = "SELECT seq, doc, criteria FROM runs JOIN run_inputs ON run = seq WHERE id = ?"
    stored = task.store.all(sql, task.id)[0]
    run, criteria = json.loads(stored["doc"]), [Criterion(**fields) for fields in json.loads(stored["criteria"])]
    source = run["data_source"]["source"]
    progress = _Progress(task, stored["seq"], rows.count(task.store, source), criteria, remote)
    progress.save()
    maker = ItemMaker(run, criteria, order, remote, task.folder)
    numbered = enumerate(rows.read(task.store, source))
    calls_out = maker.target or any(criterion.needs_judge for criterion in criteria)
    for item in _side_by_side(maker, numbered) if calls_out else starmap(maker.make, numbered):
        progress.add(item)
        if calls_out or time.monotonic() - progress.saved_at > _SAVE_SECONDS:
            progress.save()
    progress.save("completed")


def _side_by_side(maker: ItemMaker, numbered: Iterable[tuple[int, Case]]) -> Iterator[Item]:
    """Items in row order, so that a reader's cursor never passes one that is still to come."""
    width = max(_JUDGED_AT_ONCE, maker.target.concurrency if maker.target else 0)
    pending: deque[Future[Item]] = deque()
    with ThreadPoolExecutor(width) as pool:
        for position, row in numbered:
            pending.append(pool.submit(maker.make, position, row))
            if len(pending) > 2 * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
