"""The HTML report in Chromium."""

import os

import pytest

from scripts.browser import chromium, find_chromium
from tests.review.support import HOSTILE
from tests.runs.staged import item, result

pytestmark = pytest.mark.skipif(
    not find_chromium() and os.environ.get("AZEVAL_REQUIRE_BROWSER") != "1", reason="Chromium is not installed"
)


def test_the_report(staged):
    """One test, so that parallel workers do not each start a browser."""
    shop = staged.shop
    shop.rows = [{"id": f"row-{n}", "query": f"Question {n}"} for n in range(114)]
    shop.rows += [{"id": text, "query": text, text: text} for text in HOSTILE]
    shop.save().apply()
    staged.start(wrong=[100])
    staged.start(wrong=[100])
    staged.cue(wrong=[*range(60, 70), *range(114, 120)], errored=[5])
    items, _ = staged.cued[0]
    items[114] = item(
        result("tone", False, 0, reason=HOSTILE[0], properties={"dimension_scores": [{"id": HOSTILE[0], "score": 2}]}),
        result("coherence", False, 1),
        row=shop.rows[114],
        answer=HOSTILE[0],
    )
    shop.run("run", "start", "--agent-version", "2", "--name", HOSTILE[0])
    assert shop.json("run", "report", "--fail-on", "regression")["gate"] == "breached"

    with chromium() as browser:
        page, trouble = browser.new_page(offline=True), []
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))
        page.goto((shop.path / "report.html").as_uri())

        check_the_summary(page)
        check_the_rows(page)
        check_light_dark_and_narrow(page)
        assert not trouble and page.evaluate("window.pwned") is None


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def check_the_summary(page):
    assert texts(page, "h1") == ["Gate breached"]
    assert texts(page, ".evaluator .big") == ["85.8%", "99.2%"]
    assert texts(page, ".dimensions dt") == [HOSTILE[0]]
    assert texts(page, "#comparison tbody .pill") == ["regressed", "inconclusive"]
    assert page.locator("#trend .series circle").count() == 6
    assert texts(page, "#trend .markers li") == ["agent 1 \N{RIGHTWARDS ARROW} 2"]


def check_the_rows(page):
    assert texts(page, ".row > summary > .pill") == ["failed"] * 16 + ["errored"] + ["passed"] * 33
    page.click("#more")
    assert texts(page, "#shown") == ["Showing 100 of 120"]
    page.click("#filters [value=fixed]")
    assert texts(page, ".key") == ["row-100"]
    page.click(".row summary")
    page.wait_for_selector(".answer")
    assert texts(page, ".answer") == ["Yes.", "No."]
    page.click("#see-changed")
    assert texts(page, "#shown") == ["Showing 18 of 18"]

    page.click("#filters [value=all]")
    page.fill("#search", "TIMED judge")
    assert texts(page, ".key") == ["row-5"]
    page.fill("#search", "nothing like this")
    assert texts(page, "#shown") == ["No row matches."]
    page.fill("#search", "")
    page.select_option("#evaluator", "coherence")
    page.click("#filters [value=failed]")
    assert texts(page, ".key") == [HOSTILE[0]]
    page.click(".row summary")
    page.wait_for_selector(".answer")
    assert texts(page, ".answer")[0] == HOSTILE[0] and page.locator("img").count() == 0


def check_light_dark_and_narrow(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate("['backgroundColor', 'color'].map((name) => getComputedStyle(document.body)[name])")
        return [int(colour.removeprefix("rgb(").split(",")[0]) > 128 for colour in colours]

    assert (brightness("light"), brightness("dark")) == ([True, False], [False, True])
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
