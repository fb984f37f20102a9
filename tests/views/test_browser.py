"""The HTML report in Chromium."""

import json
import os
from functools import partial
from itertools import pairwise

import pytest

from scripts.browser import chromium, find_chromium
from tests.support.review import HOSTILE
from tests.support.shop import judged
from tests.support.staged import crashed, item, result

pytestmark = pytest.mark.skipif(
    not find_chromium() and os.environ.get("AZEVAL_REQUIRE_BROWSER") != "1", reason="Chromium is not installed"
)
MAIN = ("--label", "branch=main")
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def report_of(browser):
    """Writes a folder's report and opens it. No page may raise an error, log anything or send a request."""
    context, trouble = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("console", lambda message: trouble.append(message.text))
    context.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))

    def open_report(folder, *flags, code=0):
        folder.run("run", "report", *flags, code=code)
        page = context.new_page()
        page.goto((folder.path / "report.html").as_uri())
        return page

    yield open_report
    context.close()
    assert not trouble


@pytest.fixture
def report(report_of, staged):
    return partial(report_of, staged.shop)


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def filters(page):
    return texts(page, "#filters button:visible")


def open_row(page, row_id):
    page.locator(".key").get_by_text(row_id, exact=True).click()


def follow(page, address):
    """As a colleague would, in a tab of their own."""
    other = page.context.new_page()
    other.goto(page.url.partition("#")[0] + "#" + address.partition("#")[2])
    return other


def on_screen(page, selector):
    """Whether all of the element is within the window's width, and not covered."""
    page.locator(selector).first.evaluate("(node) => scrollBy(0, node.getBoundingClientRect().top - 200)")
    return page.locator(selector).first.evaluate(
        """(node) => {
          const box = node.getBoundingClientRect(), top = document.elementFromPoint(box.left + 9, box.top + 6);
          return box.width > 0 && box.left >= 0 && box.right <= innerWidth && node.contains(top);
        }"""
    )


def with_rows(staged, rows):
    staged.shop.rows = rows
    staged.shop.save().apply()


def numbered(size):
    return [{"id": f"row-{n}", "query": f"Question {n}", "topic": "odd" if n % 2 else "even"} for n in range(size)]


def cue(staged, items, **fields):
    staged.cued.append((items, fields))


def graded(row, passed=True, *, answer="Yes.", coherence=5, **fields):
    scores = result("tone", passed, float(passed)), result("coherence", coherence >= 3, coherence, threshold=3)
    return item(*scores, row=row, answer=answer, **fields)


def test_the_summary_and_the_filters(staged, report):
    with_rows(staged, numbered(120))
    staged.start(wrong=[100])
    staged.start("--agent-version", "2", wrong=[*range(60, 70), *range(114, 120)], errored=[5])
    page = report("--fail-on", "regression")

    assert texts(page, "h1") == ["Gate breached"]
    assert texts(page, ".evaluator .big") == ["85.8%", "100.0%"]
    assert texts(page, "#comparison tbody .pill") == ["regressed", "unchanged"]
    assert texts(page, ".standing .pill") == ["failed"] * 16 + ["errored"] + ["passed"] * 33

    page.focus("#more")
    page.keyboard.press("Enter")
    assert texts(page, "#shown") == ["Showing 100 of 120"]
    assert texts(page, "summary:focus .key") == [texts(page, ".key")[50]]

    page.fill("#search", "\N{FULLWIDTH LATIN CAPITAL LETTER T}IMED judge")
    assert texts(page, ".key") == ["row-5"]
    page.select_option("#evaluator", "coherence")
    assert texts(page, ".standing") == ["passed"] and texts(page, ".mark") == ["coherence 5"]
    page.click("#see-changed")
    assert texts(page, "#see-changed") == ["See the 18 rows that changed"]
    assert texts(page, "#shown") == ["Showing 18 of 18"] and page.input_value("#search") == ""

    page.fill("#search", "nothing like this")
    assert texts(page, "#shown") == ["No row matches."]
    page.click("#clear")
    assert texts(page, "#shown") == ["Showing 50 of 120"] and page.is_hidden("#clear")
    page.click("#comparison [data-label=Fixed] a")
    assert texts(page, ".key") == ["row-100"]


def test_a_filter_and_a_row_have_an_address(staged, report):
    odd_id = "a&b=c #d?e+f%20/\N{HIRAGANA LETTER A}"
    with_rows(staged, [*numbered(119), {"id": odd_id, "query": "Last", "topic": "odd"}])
    staged.start(wrong=[1, 2, 11])
    page = report("--group-by", "topic")

    def state(page):
        controls = page.input_value("#search"), page.input_value("#slice"), texts(page, "[aria-pressed=true]")[0]
        return *controls, texts(page, ".key")[:3], texts(page, ".row[open] .key")

    steps = [state(page)]
    for act in (
        lambda: page.click("#filters [value=failed]"),
        lambda: page.select_option("#slice", "topic: odd"),
        lambda: page.locator("#search").press_sequentially("n 11"),
        lambda: open_row(page, "row-11"),
    ):
        act()
        steps.append(state(page))
    assert steps[-1] == ("n 11", "topic: odd", "failed1", ["row-11"], ["row-11"])
    page.click("nav >> text=Pins")
    assert state(follow(page, page.url)) == steps[-1]

    page.goto("about:blank")
    for expected in [steps[-1], *reversed(steps)]:
        page.go_back()
        assert state(page) == expected
    page.go_forward()
    assert state(page) == steps[1]

    page.click("#clear")
    page.fill("#search", "Last")
    open_row(page, odd_id)
    linked = follow(page, page.get_attribute(".permalink", "href"))
    assert texts(linked, ".row[open] .key") == texts(linked, "summary:focus .key") == [odd_id]
    assert texts(linked, "#shown") == ["Showing 50 of 120"]
    assert 0 <= linked.locator(".row[open]").bounding_box()["y"] < 400

    stale = follow(page, "#rows?evaluator=gone&row=row-999&show=%")
    assert "show=%, evaluator=gone, row=row-999" in stale.inner_text("#unknown")
    assert texts(stale, "#shown") == ["Showing 50 of 120"]


def test_repeats_are_one_build(staged, report):
    for wrong in ([0], [0]):
        staged.cue(wrong=wrong)
    staged.start("--repeat", "3", wrong=[0, 9])
    staged.cue(wrong=[0, 1, 2])
    staged.cue(wrong=[0, 1], errored=[3])
    staged.start("--repeat", "3", wrong=[0])
    page = report("--fail-on", "pass-rate=0.8")

    assert texts(page, ".score .big") == ["88.3%"] and "88.3% passed (53 of 60)" in page.inner_text(".gates")
    assert "60 attempts in 3 runs" in texts(page, ".score")[0]
    assert texts(page, ".evaluator .big") == ["88.3%", "100.0%"]
    assert texts(page, "#repeats td b") == ["85.0%", "85.0%", "95.0%"]
    assert texts(page, "#trend tbody tr:first-child td") == ["93.3%", "88.3%"]

    assert filters(page)[:5] == ["all20", "failed1", "flaky2", "errored1", "passed16"]
    rows = ["16 rows passed", "2 flaky", "1 failed", "1 errored"]
    assert texts(page, ".score .legend li") == texts(page, ".evaluator:first-child .legend li") == rows
    assert "16 always passed, 2 flaky, 1 always failed, 1 errored" in page.inner_text("#repeats h2")
    page.click(".score .flaky a")
    open_row(page, "row-2")
    assert texts(page, ".panel h4 b")[-3:] == ["Run 1 of 3", "Run 2 of 3", "Run 3 of 3"]
    page.click("#filters [value=changed]")
    assert texts(page, ".standing") == ["flakybroke", "flakynow flaky"]
    page.click("#filters [value=broke]")
    assert texts(page, ".key") == ["row-1"] and texts(page, ".fact") == ["passed 1 of 3"]
    assert texts(page, ".said .muted") == ["No."]
    open_row(page, "row-1")
    assert texts(page, ".panel h4 b") == ["Baseline", "Run 1 of 3", "Run 2 of 3", "Run 3 of 3"]
    assert texts(page, ".answer") == ["Yes.", "No.", "No.", "Yes."]


def test_an_open_row_far_down_the_list_survives_a_reload_and_back(staged, report):
    with_rows(staged, numbered(170))
    staged.start()
    page = report()
    for _ in range(2):
        page.click("#more")
    open_row(page, "row-120")

    def is_in_its_place():
        page.wait_for_function("Math.abs(document.querySelector('.row[open]').getBoundingClientRect().top) < 720")
        return texts(page, ".key").index("row-120") == 120 and texts(page, ".row[open] .key") == ["row-120"]

    page.reload()
    assert is_in_its_place()
    page.evaluate("document.querySelector('#filters [value=passed]').click()")
    assert texts(page, "#shown") == ["Showing 50 of 170"]
    page.go_back()
    assert is_in_its_place()


def test_a_phrase_in_quotes_is_found(staged, report):
    with_rows(staged, numbered(2))
    answers = ["A late\nrefund is due.", "The refund is late."]
    cue(staged, [graded(row, answer=answer) for row, answer in zip(staged.shop.rows, answers, strict=True)])
    staged.shop.run("run", "start")
    page = report()

    for typed in ('"late refund"', '"Late ref', "question \N{LEFT DOUBLE QUOTATION MARK}late refund\u201d"):
        page.fill("#search", typed)
        assert texts(page, ".key") == ["row-0"], typed
    page.fill("#search", "late refund")
    assert len(texts(page, ".key")) == 2


def test_an_error_is_not_a_worse_score(staged, report):
    for score in (5, 3):
        items = [graded(row, coherence=score) for row in staged.shop.rows[1:]]
        first = result("coherence", False, 2) if score == 5 else crashed("coherence")
        cue(staged, [item(result("tone", True, 1.0), first, row=staged.shop.rows[0]), *items])
        run = staged.shop.json("run", "start", code=None)
    page = report()

    assert texts(page, ".standing")[:2] == ["errored", "passedscored worse"]
    open_row(page, "row-0")
    assert texts(page, ".command") == [f"azeval run retry {run['id']}"] * 2
    assert "scored worse" not in page.inner_text(".row[open]")
    assert "coherence errored: failed (2) -> errored" in staged.shop.run("run", "compare", "--limit", 20).out


def test_a_difference_has_the_colour_of_its_verdict(staged, report):
    staged.shop.gate["evaluators"][1] = judged("builtin.violence")
    with_rows(staged, numbered(2))
    for scores in ((0, 6), (6, 0)):
        verdicts = [result("violence", score < 3, score, threshold=3) for score in scores]
        pairs = zip(staged.shop.rows, verdicts, ["Calm." if score < 3 else "Rage." for score in scores], strict=True)
        cue(staged, [item(result("tone", True, 1.0), verdict, row=row, answer=said) for row, verdict, said in pairs])
        staged.shop.run("run", "start")
    page = report()
    open_row(page, "row-0")
    open_row(page, "row-1")

    assert all("lower is better" in text for text in texts(page, ".judged:has-text('violence')"))
    marks = "(all) => all.map((mark) => [mark.textContent, getComputedStyle(mark).backgroundColor])"
    assert len({tuple(mark) for mark in page.eval_on_selector_all("del, ins", marks)}) == 2
    assert texts(page, ".panel.bad :is(del, ins)") == ["Rage"] * 2


def test_a_trace_is_one_conversation(staged, report):
    call = {"type": "tool_call", "tool_call_id": "c1", "name": "find", "arguments": {"order": 7}}
    response = [
        {"role": "assistant", "content": [call]},
        {"role": "tool", "content": [{"type": "tool_result", "tool_result": "sent"}]},
        {"role": "assistant", "content": "It was sent."},
    ]
    del staged.shop.gate["target"]
    with_rows(staged, [{"id": "trace", "query": "Where is order 7?", "response": response, "tool_calls": [call]}])
    cue(staged, [graded(staged.shop.rows[0], answer=None)])
    staged.shop.run("run", "start")
    page = report()

    open_row(page, "trace")
    assert texts(page, ".turn p") == ["Where is order 7?", '{"order": 7}', "sent", "It was sent."]
    assert texts(page, ".detail dt") == ["id"]


def test_rows_that_share_an_id_stay_apart(staged, report):
    rows = [{"id": "same", "query": f"Question {n}"} for n in range(3)]
    cue(staged, [graded(row, answer=f"Old {n}") for n, row in enumerate(rows)])
    cue(staged, [graded(row, n != 1, answer=f"New {n}") for n, row in enumerate(rows)])
    with_rows(staged, numbered(3))
    for _ in range(2):
        staged.shop.run("run", "start")
    page = report()

    assert texts(page, ".key") == ["same (row 2)", "same (row 1)", "same (row 3)"]
    assert texts(page, ".standing") == ["failedbroke", "passed", "passed"]
    open_row(page, "same (row 2)")
    assert texts(follow(page, page.url), ".answer") == ["Old 1", "New 1"]


def test_a_row_that_never_came_back_is_listed(staged, report):
    staged.start()
    cue(staged, [graded(row) for row in staged.shop.rows[:19]])
    staged.shop.run("run", "start", code=1)
    page = report(code=1)

    page.click("#see-changed")
    assert texts(page, ".key") == ["row-19"] and texts(page, ".standing") == ["missingbroke"]
    open_row(page, "row-19")
    assert texts(page, ".answer") == ["Yes.", "No answer."]


@pytest.mark.parametrize(
    ("advisory", "rate", "failed"), [(["coherence"], "95.0%", 1), (["coherence", "tone"], "75.0%", 5)]
)
def test_the_largest_figure_is_the_one_that_gates_read(staged, report, advisory, rate, failed):
    staged.shop.write("evals/azeval.yaml", {"evals": {"gate": {"advisory": advisory}}})
    cue(staged, [graded(row, n > 0, coherence=1 if n < 5 else 5) for n, row in enumerate(staged.shop.rows)])
    staged.shop.run("run", "start")
    page = report()

    assert texts(page, ".score .big") == [rate] and texts(page, "h1") == [f"{20 - failed} of 20 rows passed"]
    page.click(".score .failed a")
    assert len(texts(page, ".key")) == failed


def test_what_is_missing_is_said_at_the_top(staged, report):
    cue(staged, [item(error="The agent `clerk` was not found.", answer=None, row=row) for row in staged.shop.rows])
    staged.shop.run("run", "start", code=None)
    page = report("--baseline", "branch=mian")

    assert "nothing to compare with" in page.inner_text(".hero") and "branch=mian" in page.inner_text(".hero")
    assert texts(page, "#errors li") == ["20 rowsThe agent `clerk` was not found."]
    assert texts(page, ".said .error")[0] == "The agent `clerk` was not found."


def test_the_trend_names_every_build_on_any_screen(staged, report):
    shop, names = staged.shop, ["tone", *(f"a-rather-long-name-of-an-evaluator-{n}" for n in range(8))]
    shop.gate["evaluators"][1:] = [judged("builtin.coherence", name=name) for name in names[1:]]
    with_rows(staged, [{"id": "a-long-id-" * 12 + str(n), "query": f"Question {n}"} for n in range(4)])
    for build in range(10):
        scores = [[result(name, n >= build % 4, float(n >= build % 4)) for name in names] for n in range(4)]
        cue(staged, [item(*each, row=row) for each, row in zip(scores, shop.rows, strict=True)])
        started = shop.json("run", "start", "--name", f"build-{build}", "--agent-version", 1 + build // 9, *MAIN)
        staged.stage.runs[started["id"]]["metadata"]["azeval_commit"] = str(build) * 40
    page = report()

    assert texts(page, ".builds b") == [f"build-{n}" for n in range(10)]
    assert texts(page, ".builds code") == [str(n) * 7 for n in range(10)]
    assert texts(page, ".builds .change") == ["agent 1 \N{RIGHTWARDS ARROW} 2"]
    assert texts(page, "#trend tbody tr:first-child td")[:4] == ["100.0%", "75.0%", "50.0%", "25.0%"]
    colours = page.eval_on_selector_all(
        "#trend tbody line", "(all) => all.map((line) => getComputedStyle(line).stroke)"
    )
    assert len(set(colours)) == 9
    heights = page.eval_on_selector_all(
        ".chart g line:first-child", "(all) => all.map((line) => line.y1.baseVal.value)"
    )
    assert all(later - earlier >= 3 for earlier, later in pairwise(sorted(heights))) and len(heights) == 9
    assert texts(page, ".builds .tag") == ["main"] * 10

    page.set_viewport_size(PHONE)
    page.reload()
    page.click(".row summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    for selector in (".builds th:last-child b", "#trend tbody th div", "#comparison .pill", ".key", ".mark", "nav a"):
        assert on_screen(page, selector), selector
    cut = "(all) => all.filter((node) => node.scrollWidth > node.clientWidth + 1).length"
    assert page.eval_on_selector_all(".row[open] .key, tbody th, h3", cut) == 0

    def is_light(scheme):
        page.emulate_media(color_scheme=scheme)
        found = page.evaluate("['backgroundColor', 'color'].map((name) => getComputedStyle(document.body)[name])")
        return [int(colour.removeprefix("rgb(").split(",")[0]) > 128 for colour in found]

    assert (is_light("light"), is_light("dark")) == ([True, False], [False, True])


def test_an_open_row(staged, report):
    history = [
        {"role": "user", "content": "Where is order 7?"},
        {"role": "assistant", "content": [{"type": "tool_call", "name": "find", "arguments": {"order": 7}}]},
        {"role": "tool", "content": [{"type": "tool_result", "tool_result": "shipped"}]},
        {"role": "user", "content": [{"type": "input_text", "text": "And when?"}]},
    ]
    steps = [
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "track", "arguments": "{}"}}]},
        {"type": "function_call_output", "output": "Monday"},
        {"role": "assistant", "content": "On Monday."},
    ]
    kana = "\N{HALFWIDTH KATAKANA LETTER KA}\N{HALFWIDTH KATAKANA VOICED SOUND MARK}"
    rows = [
        {"id": "changed", "query": kana, "ground_truth": "We open at ten on weekdays."},
        {"id": "chat", "query": json.dumps(history), "staff": [{"role": "clerk"}]},
    ]
    with_rows(staged, numbered(2))
    for answer, score in (("We open at nine on all weekdays.", 5), ("We open at ten on weekdays.", 2.9996)):
        chat = graded(rows[1] | {"sample.output_items": steps}, answer="On Monday.")
        cue(staged, [graded(rows[0], answer=answer, coherence=score), chat])
        staged.shop.run("run", "start")
    page = report()

    page.fill("#search", "\N{KATAKANA LETTER GA}")
    open_row(page, "changed")
    assert (texts(page, "del"), texts(page, "ins")) == (["nine", "all"], ["ten"])
    assert texts(page, ".mark") == ["tone 1", "coherence 2.9996 < 3"]
    assert "coherence score 2.9996, threshold 3, broke" in texts(page, ".judged")[-1]
    assert texts(page, ".detail dd")[-1] == "We open at ten on weekdays."

    page.fill("#search", "shipped")
    assert texts(page, ".said span")[0] == "And when?"
    open_row(page, "chat")
    assert list(zip(texts(page, ".turn .label"), texts(page, ".turn p"), strict=True)) == [
        ("user", "Where is order 7?"),
        ("calls find", '{"order": 7}'),
        ("tool result", "shipped"),
        ("user", "And when?"),
        ("calls track", "{}"),
        ("tool result", "Monday"),
        ("assistant", "On Monday."),
    ]
    assert page.locator(".conversation").count() == 1
    assert texts(page, ".detail dd") == ["chat", '[{"role": "clerk"}]']


def test_a_stored_conversation_is_shown_whole(staged, report):
    shop = staged.shop
    del shop.gate["target"]
    shop.gate["evaluationLevel"] = "conversation"
    for answer in ("Until six.", "Until noon."):
        said = ["Open today?", "Yes.", "How long?", answer]
        messages = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, said, strict=True)]
        with_rows(staged, [{"id": "hours", "messages": messages}])
        cue(staged, [graded(shop.rows[0], "six" in answer, answer=None)])
        shop.run("run", "start")
    page = report()

    assert texts(page, ".said span") == ["How long?", "Until noon."]
    open_row(page, "hours")
    assert texts(page, ".panel:last-child .turn p") == said and texts(page, ".turn ins") == ["noon"]
    assert "Target" not in page.inner_text("#usage")


def test_slices_latency_and_tokens(staged, report):
    with_rows(staged, [*numbered(19), {"id": "old", "query": "Old", "topic": "retired"}])
    staged.start()
    with_rows(staged, [*numbered(19), {"id": "bare", "query": "No topic"}])
    calls = [{"latency_ms": 100 * (n + 1), "usage": {"total_tokens": 30}} for n in range(20)]
    cue(staged, [graded(row, n not in (1, 3), sample=calls[n]) for n, row in enumerate(staged.shop.rows)])
    staged.shop.run("run", "start")
    page = report("--group-by", "topic", "--fail-on", "max-broke=2")

    assert texts(page, ".hero.warn h1")[0].startswith("Gate passed") and "gone" in page.inner_text("h1")
    assert texts(page, "#slices tbody th") == ["odd", "(none)", "even"]
    assert texts(page, "#slices tbody tr:first-child td")[:5] == [
        "77.8%",
        "",
        "7 of 9",
        "100% \N{RIGHTWARDS ARROW} 78%",
        "2",
    ]
    assert "no row in retired" in page.inner_text("#slices .note")
    page.set_viewport_size(PHONE)
    page.evaluate("document.querySelector('#slices .scroll').scrollLeft = 9999")
    assert on_screen(page, "#slices tbody th") and on_screen(page, "#slices tbody td:last-child")
    page.click("#slices >> text=(none)")
    assert texts(page, ".key") == ["bare"]

    assert texts(page, ".figures > div") == [
        "Target latency, median 1.00 s baseline not reported",
        "Target latency, p95 1.90 s baseline not reported",
        "Target tokens per row 30 baseline not reported 600 in all",
        "Judge tokens per row not reported baseline not reported",
    ]
    page.click("#clear")
    page.select_option("#sort", "Slowest first")
    assert texts(page, ".name")[:2] == ["bare2.00 s", "row-181.90 s"]


def test_the_median_latency_of_repeats_is_the_same_everywhere(staged, report):
    with_rows(staged, numbered(3))
    for latencies in [(100, 200, 900), (300, 700, 800)] * 2:
        pairs = zip(staged.shop.rows, latencies, strict=True)
        cue(staged, [graded(row, sample={"latency_ms": latency}) for row, latency in pairs])
    for _ in range(2):
        printed = staged.shop.run("run", "start", "--repeat", "2").out

    assert "median 300 ms" in printed
    assert texts(report(), ".figures > div")[0] == "Target latency, median 300 ms baseline 300 ms"
    assert "median 300 ms 300 ms +0%" in " ".join(staged.shop.run("run", "compare").out.split())


def test_agents_side_by_side(staged, report):
    staged.start(wrong=range(20))
    staged.cue()
    agents = staged.start("--agent-version", "1", "--agent-version", "2", wrong=range(12))["items"]
    page = report(agents[0]["id"])

    assert len(texts(page, "#agents thead th")) == 3
    assert texts(page, "#agents tbody tr:first-child td") == ["100.0% (20 of 20)", "40.0% (8 of 20)"]
    assert texts(page, "#agents .bad") == ["worse"] and texts(page, "#agents h3") == ["12 rows on which they differ"]
    assert texts(page, ".differing .answer")[:2] == ["Yes.", "No."]
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_proof_what_is_accepted_and_the_red_builds(bench, report_of):
    gate = ("--fail-on", "regression")
    bench.start(*gate)
    bench.start(*gate, wrong=[7], code=2)
    bench.start(*gate)
    meant = bench.start(*gate, wrong=[5], code=2)
    bench.shop.run("run", "accept", meant["id"], "--reason", HOSTILE[0])
    green = bench.start(*gate, wrong=[5])
    red = bench.start(*gate, wrong=[5, 9], code=2)
    page = report_of(bench.shop, red["id"])

    assert texts(page, "#broken h2") == ["1 row that used to pass, and now fails"]
    assert "tone passed 4 of 4 builds; failed 10 of 10 tries" in texts(page, ".proof")[0]
    assert [text.split()[0] for text in texts(page, "#broken dd")[:2]] == [green["id"], red["id"]]
    assert f"azeval run accept {red['id']}" in page.inner_text(".fix")
    assert texts(page, ".builds .verdict") == ["breached", "accepted", "breached"]
    page.click(".proof a")
    assert texts(page, ".row[open] .key") == ["row-9"] and "failed 10 of 10" in page.inner_text(".detail .history")
    page.click("#accepted a")
    open_row(page, "row-5")
    assert texts(page, ".standing") == ["failedaccepted"] and texts(page, ".detail .history dd") == [HOSTILE[0]]


def test_an_earlier_build_has_the_rate_that_its_gate_read(bench, report_of):
    gate = ("--fail-on", "regression")
    bench.start(*gate)
    confirmed = bench.start(*gate, wrong=range(4), then=[{}])
    page = report_of(bench.shop, bench.start(*gate)["id"])

    assert len(confirmed["repeats"]["run_ids"]) == 2 and "2 runs" in texts(page, ".builds th")[2]
    assert texts(page, "#trend tbody tr:first-child td")[1] == f"{confirmed['gated']['pass_rate']:.1%}" == "91.7%"


def test_tool_calls_that_differ_under_the_same_words(staged, report):
    with_rows(staged, numbered(1))
    for amount in (20, 2000):
        call = {"type": "tool_call", "name": "refund", "arguments": {"order": "A4", "amount": amount}}
        cue(staged, [graded(staged.shop.rows[0] | {"sample.tool_calls": [call]}, amount == 20)])
        staged.shop.run("run", "start")
    page = report()

    open_row(page, "row-0")
    assert (texts(page, ".call del"), texts(page, ".call ins")) == (["20"], ["2000"])
    assert texts(page, ".detail .history dd") == ["refund.amount: 20 \N{RIGHTWARDS ARROW} 2000"]
    for output in ("text", "markdown"):
        assert "refund.amount: 20 -> 2000" in staged.shop.run("run", "compare", "-o", output).out


def test_a_printed_page_is_light_and_says_what_was_searched(staged, report):
    staged.start(wrong=[3])
    page = report()
    page.emulate_media(media="print", color_scheme="dark")

    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(23, 27, 36)"
    assert page.is_hidden("nav") and page.is_hidden("#search")
    page.goto(f"{page.url}#rows?q=Question")
    assert page.is_visible("#search")


def test_text_stays_text(staged, report):
    rows = [{"id": text, "query": [{"role": text, "content": text}], "topic": text, text: text} for text in HOSTILE]
    with_rows(staged, numbered(len(rows)))
    cue(staged, [graded(row) for row in rows])
    staged.shop.run("run", "start", "--name", HOSTILE[0])
    dimensions = {"dimension_scores": [{"id": HOSTILE[0], "score": 2}]}
    scores = result("tone", False, 0, reason=HOSTILE[0], properties=dimensions), result("coherence", False, 1)
    cue(staged, [item(*scores, row=row, answer=text) for row, text in zip(rows, HOSTILE, strict=True)])
    staged.shop.run("run", "start", "--name", HOSTILE[0])
    page = report("--group-by", "topic")

    assert texts(page, ".dimensions dt") == [HOSTILE[0]] and texts(page, ".builds b") == [HOSTILE[0]] * 2
    for index in range(len(rows)):
        page.locator("#slices tbody th a").nth(index).click()
        page.click(".row summary")
        assert page.locator(".row[open] .turn").count() == 1 and page.is_hidden("#unknown")
    page.click("#clear")
    page.fill("#search", HOSTILE[0][:30])
    open_row(page, HOSTILE[0])
    page.reload()
    assert texts(page, ".answer") == ["Yes.", HOSTILE[0]]
    assert page.locator("img").count() == 0 and page.evaluate("window.pwned") is None
