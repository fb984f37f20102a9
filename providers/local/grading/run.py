"""Executing a run. Its rows are streamed, and never all held in memory."""

import json
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import starmap

from azeval.providers.local.background import Task, WorkerConfig
from azeval.providers.local.grading import rows
from azeval.providers.local.grading.cases import Case, Criterion
from azeval.providers.local.grading.items import OUTCOMES, Item, RowGrader
from azeval.providers.local.inference import Inference
from azeval.providers.local.store import Json

_JUDGED_AT_ONCE = 4
_SAVE_SECONDS = 0.1


class _Progress:
    """Saves items together with the counts that include them."""

    def __init__(self, task: Task, run: int, total: int, criteria: list[Criterion], inference: Inference) -> None:
        self._task, self._run, self._inference = task, run, inference
        self._rows: dict[str, int] = {"total": total, **dict.fromkeys(OUTCOMES, 0)}
        self._verdicts = {criterion.name: dict.fromkeys(OUTCOMES, 0) for criterion in criteria}
        self._unsaved: list[tuple[int, int, str, str]] = []
        self._latencies: list[float] = []
        self._code_errors: dict[str, str] = {}  # The first of each criterion.
        self._started = self.saved_at = time.monotonic()

    def add(self, item: Item) -> None:
        self._rows[item.outcome] += 1
        for name, outcome in item.outcomes.items():
            self._verdicts[name][outcome] += 1
        self._code_errors = item.code_errors | self._code_errors
        if item.latency_ms is not None:
            self._latencies.append(item.latency_ms)
        self._unsaved.append(
            (self._run, item.position, "error" if item.outcome == "errored" else "completed", item.text)
        )

    def save(self, *, completed: bool = False) -> bool:
        """False once the run has been cancelled or deleted."""
        outcome = {
            "result_counts": self._rows,
            # Foundry promises no order here.
            "per_testing_criteria_results": [
                {"testing_criteria": name, **counts} for name, counts in reversed(self._verdicts.items())
            ],
            "per_model_usage": self._inference.usage(),
            **(self._timing() if completed else {}),
        }
        with self._task.store.writing():
            if wanted := self._task.update("completed" if completed else "in_progress", outcome):
                self._task.store.execute_many("INSERT INTO items VALUES (?, ?, ?, ?)", self._unsaved)
        self._unsaved.clear()
        self.saved_at = time.monotonic()
        return wanted

    def fail_if_code_never_worked(self) -> bool:
        """Code that raises on every row fails the run, and the other criteria's results go with it."""
        for name, error in self._code_errors.items():
            if self._verdicts[name]["errored"] == self._rows["total"]:
                reason = f"All examples failed due to invalid user input. '{name}': {error}"
                nothing = {"result_counts": dict.fromkeys(self._rows, 0), "per_testing_criteria_results": []}
                with self._task.store.writing():
                    if self._task.update("failed", nothing | {"per_model_usage": []}, reason):
                        self._task.store.execute("DELETE FROM items WHERE run = ?", self._run)
                return True
        return False

    def _timing(self) -> Json:
        minutes, seconds = divmod(time.monotonic() - self._started, 60)
        timing: Json = {"duration": f"PT{minutes:.0f}M{seconds:.7f}S" if minutes else f"PT{seconds:.7f}S"}
        if timed := sorted(self._latencies):
            ranks = {f"p{percent}_ms": timed[math.ceil(len(timed) * percent / 100) - 1] for percent in (50, 95)}
            timing["latency"] = {"target": ranks | {"sample_count": len(timed)}}
        return timing


def execute(task: Task, config: WorkerConfig, inference: Inference) -> None:
    sql = "SELECT seq, doc, criteria FROM runs JOIN run_inputs ON run = seq WHERE id = ?"
    stored = task.store.all(sql, task.id)[0]
    run, criteria = json.loads(stored["doc"]), [Criterion(**fields) for fields in json.loads(stored["criteria"])]
    total = rows.count(rows.of_run(task, run["data_source"]))
    progress = _Progress(task, stored["seq"], total, criteria, inference)
    progress.save()
    grader = RowGrader(run, criteria, config, inference, task.folder)
    numbered = enumerate(rows.of_run(task, run["data_source"]))
    calls_out = grader.target or any(criterion.needs_judge for criterion in criteria)
    for item in _in_parallel(grader, numbered) if calls_out else starmap(grader.grade, numbered):
        progress.add(item)
        if (calls_out or time.monotonic() - progress.saved_at > _SAVE_SECONDS) and not progress.save():
            return
    if not progress.fail_if_code_never_worked():
        progress.save(completed=True)


def _in_parallel(grader: RowGrader, numbered: Iterable[tuple[int, Case]]) -> Iterator[Item]:
    """Items in row order, so that a reader's cursor never passes one that is still to come."""
    width = max(_JUDGED_AT_ONCE, grader.target.concurrency if grader.target else 0)
    pending: deque[Future[Item]] = deque()
    with ThreadPoolExecutor(width) as pool:
        for position, row in numbered:
            pending.append(pool.submit(grader.grade, position, row))
            if len(pending) > 2 * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
