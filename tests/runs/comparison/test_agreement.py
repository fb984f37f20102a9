"""`run agreement`, on runs that the local project graded, and its statistics."""

import random
from fractions import Fraction

import pytest

from azeval.reconciler.runs.gates.agreement import best_threshold, kappa, kappa_interval
from azeval.schemas.agreement import Confusion
from tests.support.review import HOSTILE, rendered

TRUTH = "open daily from nine"
ANSWERS = {1.0: TRUTH, 0.75: "open daily from 9", 0.5: "open Mondays from ten", 0.0: "closed"}  # by F1; 0.5 passes
# The scores of 20 rows with their model-labelled verdicts. F1 is too lenient on four, and too strict on one.
ROWS = [(1.0, True)] * 6 + [(0.75, True)] * 4 + [(0.5, False)] * 4 + [(0.0, False)] * 5 + [(0.0, True)]
AGREEMENT = ("run", "agreement", "--labels", "label")


def run_on(folder, rows, file="rows.jsonl"):
    folder.write(f"evals/{file}", rows)
    evaluators = [{"evaluator": "builtin.f1_score", "name": name} for name in ("facts", "other")]
    evals = [{"name": "check", "dataset": "labelled", "evaluators": evaluators}]
    folder.write("evals/azure.eval.yaml", {"datasets": [{"name": "labelled", "file": file}], "evals": evals})
    folder.apply()
    return folder.json("run", "start")["id"]


def labelled(rows=ROWS, **columns):
    return [
        {"id": f"row-{n}", "query": f"Question {n}", "ground_truth": TRUTH, "response": ANSWERS[score], "label": label}
        | {name: values[n] for name, values in columns.items()}
        for n, (score, label) in enumerate(rows)
    ]


def test_the_table_kappa_disputes_and_best_threshold(folder):
    run_id = run_on(folder, labelled())
    found = folder.json(*AGREEMENT)
    facts = found["evaluators"][0]
    assert (found["run_id"], found["gate"], found["new_answers"]) == (run_id, "none", False)
    assert facts["confusion"] == {"both_pass": 10, "both_fail": 5, "too_lenient": 4, "too_strict": 1}
    chance = 0.55 * 0.7 + 0.45 * 0.3
    assert facts["kappa"] == pytest.approx((0.75 - chance) / (1 - chance))
    assert facts["interval"][0] < 0.2 and 0.7 < facts["interval"][1] < 1
    assert [dispute["row"] for dispute in facts["disputes"]] == ["row-10", "row-11", "row-12", "row-13", "row-19"]
    assert (facts["threshold"], facts["best_threshold"]["threshold"], facts["best_threshold"]["kappa"]) == (
        0.5,
        0.7,
        0.9,
    )

    text = folder.run(*AGREEMENT, run_id, "--limit", 1).out
    for expected in ("15 of 20 rows, kappa 0.48", "labelled fail, but passed (0.5)", "fitted to these rows", "4 more"):
        assert expected in text
    assert "open Mondays from ten" in rendered(folder.run(*AGREEMENT, "-o", "markdown").out).text

    assert folder.json(*AGREEMENT, "--fail-on", "kappa=0.47")["gate"] == "passed"
    breach = folder.json(*AGREEMENT, "--fail-on", "facts.kappa=0.7", code=2)
    assert breach["gate"] == "breached" and "`facts` has a kappa of 0.479" in breach["error"]["message"]


def test_labels_as_people_write_them(folder):
    passes = ["pass", " Passed ", "YES", "y", "TRUE", "1", "1.0", "OK", "Correct", "\u2714\ufe0f", "good"]
    fails = ["fail", "FAILED", "No", "n", "FALSE", "0", "0.0", "Wrong", "\u274c"]
    cells = [(passes if label else fails).pop() for _, label in ROWS] + ["", " ", "n/a"]
    lines = [
        f"Question {n},{TRUTH},{ANSWERS[score]},{cell},{int(label)}"
        for n, ((score, label), cell) in enumerate(zip([*ROWS, *ROWS[:3]], cells, strict=True))
    ]
    run_on(folder, "\r\n".join(["\ufeffquery,ground_truth,response,Label,Second Opinion", *lines]), "rows.csv")
    facts, other = folder.json(*AGREEMENT, "--labels", "other=Second Opinion")["evaluators"]
    assert (facts["confusion"]["both_pass"], facts["confusion"]["both_fail"], facts["unlabelled"]) == (10, 5, 3)
    assert (other["column"], other["confusion"]["both_pass"], other["unlabelled"]) == ("Second Opinion", 13, 0)
    assert [item["name"] for item in folder.json("run", "agreement", "--labels", "other=label")["evaluators"]] == [
        "other"
    ]


def test_mistakes_name_their_cause(folder):
    run_on(folder, labelled(stars=[1, 4] * 10))

    def refusal(*flags):
        error = folder.json("run", "agreement", *flags, code=1)["error"]
        return f"{error['code']} {error['message']} {error['suggestion']}"

    assert "invalid_labels Row row-1 has `4` in `stars`" in refusal("--labels", "stars")
    assert "Did you mean `label`?" in refusal("--labels", "lable")
    assert "Did you mean `facts`?" in refusal("--labels", "fact=label")
    assert "two columns" in refusal("--labels", "label", "--labels", "stars")
    assert "names no column" in refusal("--labels", "=")
    assert "Add --labels other=COLUMN" in refusal("--labels", "facts=label", "--fail-on", "other.kappa=0.5")
    for gate in ("kappa=70", "kappa", "kappa=nan", "pass-rate=0.9"):
        assert "invalid_gate" in refusal("--labels", "label", "--fail-on", gate)


def test_too_few_labels_never_pass(folder):
    perfect = [(1.0, True)] * 10 + [(0.0, False)] * 10
    few = [True] + [None] * 18 + [False]
    run_on(folder, labelled(perfect, blank=[""] * 20, few=few, one_kind=[True] * 10 + [None] * 10))
    assert folder.json(*AGREEMENT, "--fail-on", "kappa=1")["gate"] == "passed"
    for column in ("blank", "few", "one_kind"):
        folder.run("run", "agreement", "--labels", column)
        found = folder.json("run", "agreement", "--labels", column, "--fail-on", "kappa=0.1", code=1)
        assert (found["gate"], found["error"]["code"]) == ("unjudged", "gate_unjudged")


def test_lost_and_errored_results_never_pass(staged):
    shop, gate = staged.shop, ("run", "agreement", "--labels", "tone=label", "--fail-on", "kappa=0.7")
    for n, row in enumerate(shop.rows):
        row["label"] = n >= 10
    shop.save().apply()
    staged.start(wrong=range(5), errored=range(5, 10))
    found = shop.json(*gate, code=2)
    assert (found["evaluators"][0]["kappa"], found["gates"][0]["figure"]) == (1, 0.5)
    assert "To check a judge, run it on stored answers" in shop.run(*gate, code=2).out

    run_id = staged.start(wrong=range(10))["id"]
    shop.run(*gate)
    staged.stage.runs[run_id]["_items"].pop()
    assert "no result came back for 1 of 20 rows" in shop.run(*gate, code=2).err
    staged.start(status="failed", code=1)
    assert shop.json(*gate, code=1)["error"]["code"] == "run_failed"


def test_text_in_rows_stays_text(folder):
    rows = labelled(ROWS[8:14], query=HOSTILE, id=HOSTILE)
    run_on(folder, [row | {"label": False} for row in rows])
    text = folder.run(*AGREEMENT).out
    assert "\x1b" not in text and not any(line.lstrip().startswith("::") for line in text.splitlines())
    page = rendered(folder.run(*AGREEMENT, "-o", "markdown").out)
    assert not {"script", "img", "a", "h1"} & set(page.tags) and "@team" not in page.prose


def test_kappa_and_its_interval():
    # 35 of 50 agree, where chance gives 25.
    assert kappa(Confusion(both_pass=20, both_fail=15, too_lenient=10, too_strict=5)) == Fraction(2, 5)
    assert kappa(Confusion(both_pass=9, too_lenient=1)) == 0  # a judge that passes everything
    assert kappa(Confusion(both_pass=9, too_strict=1)) is None
    # Fleiss's large-sample standard error for this table is 0.0284.
    large = Confusion(both_pass=400, both_fail=300, too_lenient=200, too_strict=100)
    assert kappa_interval(large) == pytest.approx((0.4 - 1.96 * 0.0284, 0.4 + 1.96 * 0.0284), abs=0.005)
    low, high = kappa_interval(Confusion(both_pass=5, both_fail=5))
    assert low < 0.6 and high == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_no_threshold_beats_the_best_one(sign):
    dice = random.Random(sign)
    scores = [(score, sign * (score - 0.5) + dice.gauss(0, 0.2) > 0) for score in (dice.random() for _ in range(60))]

    def kappa_at(threshold):
        rows = [(label, sign * score >= sign * threshold) for score, label in scores]
        cells = {"both_pass": (1, 1), "both_fail": (0, 0), "too_lenient": (0, 1), "too_strict": (1, 0)}
        return float(kappa(Confusion(**{name: rows.count(cell) for name, cell in cells.items()})))

    best = best_threshold(scores, 0.9, lower_is_better=sign < 0)
    assert best.kappa == kappa_at(best.threshold) == max(kappa_at(score) for score, _ in scores)
