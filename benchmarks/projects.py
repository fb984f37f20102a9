"""The projects that the speed benchmark works on. Their text is seeded filler."""

import json
import random
import textwrap
from pathlib import Path

_EVAL = """\
  - name: eval-{number}
    dataset: rows-{number}
    target:
      type: agent
      name: agent
    evaluators:
      - evaluator: rubric-{number}
        initializationParameters:
          model: judge
      - evaluator: builtin.coherence
        initializationParameters:
          model: judge
"""
_RUNNABLE_EVAL = """\
  - name: eval-{number}
    dataset: rows-{number}
    evaluators:
      - evaluator: builtin.f1_score
"""
_ONE_DATASET = """\
    datasets:
      - {name: rows-0, file: rows-0.jsonl}
    evals:
      - {name: overlap, dataset: rows-0, evaluators: [{evaluator: builtin.f1_score}]}
    """


def many_objects(folder: Path, count: int, *, runnable: bool = False) -> Path:
    """`count` datasets of 20 rows, as many rubrics of 3 dimensions, and as many evals of 2 criteria.

    `runnable` evals need no agent and no judge.
    """
    evals, numbers = _start(folder), range(count)
    for number in numbers:
        _write_rows(evals / f"rows-{number}.jsonl", rows=20, row_bytes=300, seed=number)
        dimensions = [{"id": name, "description": f"Is {name} in case {number}.", "weight": 5} for name in "abc"]
        (evals / f"rubric-{number}.json").write_text(json.dumps({"type": "rubric", "dimensions": dimensions}, indent=2))
    (evals / "azure.eval.yaml").write_text(
        "datasets:\n"
        + "".join(f"  - name: rows-{number}\n    file: rows-{number}.jsonl\n" for number in numbers)
        + "evaluators:\n"
        + "".join(f"  - name: rubric-{number}\n    source: rubric-{number}.json\n" for number in numbers)
        + "evals:\n"
        + "".join((_RUNNABLE_EVAL if runnable else _EVAL).format(number=number) for number in numbers)
    )
    return folder


def one_dataset(folder: Path, rows: int, row_bytes: int, *, escapes: bool = False) -> Path:
    """With `escapes`, every row has line breaks and accents."""
    evals = _start(folder)
    _write_rows(evals / "rows-0.jsonl", rows, row_bytes, seed=0, escapes=escapes)
    (evals / "azure.eval.yaml").write_text(textwrap.dedent(_ONE_DATASET))
    return folder


def rows_of(folder: Path) -> Path:
    return folder / "evals" / "rows-0.jsonl"


def edit_one_row(folder: Path) -> None:
    with rows_of(folder).open("r+b") as file:
        file.seek(file.read(200).index(b'"query": "') + len(b'"query": "'))
        file.write(b"0001")


def _start(folder: Path) -> Path:
    (folder / "evals").mkdir(parents=True)
    (folder / "azure.yaml").write_text("name: benchmark\n")
    return folder / "evals"


def _write_rows(path: Path, rows: int, row_bytes: int, seed: int, escapes: bool = False) -> None:
    rng = random.Random(seed)
    words = " ".join("".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(row_bytes))
    length = (row_bytes - 70) // 3
    with path.open("w") as file:
        for number in range(rows):
            query, truth = (words[(start := rng.randrange(len(words) - length)) : start + length] for _ in range(2))
            query, truth = (text.replace(" ", "é\n", 2) if escapes else text for text in (query, truth))
            row = {"id": f"{number:08}", "query": query, "response": truth, "ground_truth": truth}
            file.write(json.dumps(row) + "\n")
