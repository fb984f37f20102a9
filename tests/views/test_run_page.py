"""A run as a pull request's comment."""

from tests.support.bench import gates
from tests.support.review import rendered

GATE = gates("regression")


def page_of(bench, run, *flags, code):
    """What shows at once, and all of it."""
    page = bench.shop.run("run", "show", run["id"], *flags, "-o", "markdown", code=code).out
    return rendered(page.partition("<details>")[0]), rendered(page)


def test_a_red_build_has_its_verdict_what_broke_and_what_to_do_on_one_screen(bench):
    bench.start(*GATE, wrong=[0])
    green = bench.start(*GATE, wrong=[0])
    red = bench.start(*GATE, wrong=[0, 11, 12, 13, 14], code=2)
    top, whole = page_of(bench, red, *GATE, code=2)

    said = ["gate breached", "4 rows that used to pass", "passed 2 of 2 builds", green["id"], f"run accept {red['id']}"]
    assert sorted(said, key=top.text.index) == said
    assert top.tags.count("table") == 2 and top.tags.count("li") == 3 and top.text.count("Last passed") == 1
    assert [whole.text.count(f"Question {number}") for number in (0, 11, 12, 13, 14)] == [1] * 5
    assert "gone" not in whole.text


def test_a_green_build_folds_its_failures(bench):
    bench.start(*GATE, wrong=[3])
    run = bench.start(*GATE, wrong=[3])
    top, whole = page_of(bench, run, *GATE, code=0)

    assert "gate passed" in top.text and "23 of 24" in top.text and "What to do" not in whole.text
    assert "Question 3" in whole.text and "Question 3" not in top.text


def test_a_breach_with_no_baseline_shows_its_worst_rows(bench):
    top, _ = page_of(bench, bench.start(wrong=[3]), *gates("any-failure"), code=2)
    assert "Question 3" in top.text


def test_a_gate_that_cannot_be_judged_says_so_once(bench):
    bench.start()
    _, whole = page_of(bench, bench.start(wrong=[3]), *GATE, code=1)
    assert whole.text.count("the verdict is not final") == whole.text.count("azeval run retry") == 1
