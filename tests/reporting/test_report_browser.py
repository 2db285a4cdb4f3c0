import os
import shutil

import pytest

import shiftkit

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="there is no chromium on PATH")

MEASURE_PLOTS = """plots => plots.map(plot => {
    const box = plot.getBoundingClientRect();
    const outside = ({left, right, top, bottom}) =>
        left < box.left - 1 || right > box.right + 1 || top < box.top - 1 || bottom > box.bottom + 1;
    return {
        width: box.width,
        height: box.height,
        marks: [...plot.querySelectorAll("[clip-path]")].filter(mark => mark.getBBox().width > 0).length,
        cut: [...plot.querySelectorAll("text")].filter(t => outside(t.getBoundingClientRect())).map(t => t.textContent),
    };
})"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "CI must have chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.mark.parametrize("function", ["fit", "compare"])
def test_the_report_draws_its_plots_without_errors_or_requests(browser, tmp_path, X, y, target, function):
    names = {"age": "<script>console.error(1)</script>", "region": "the region of $residence$, 地域, " * 5}
    X, target = (rows.replace({"North": "North of the river " * 6}).rename(columns=names) for rows in (X, target))
    options = {"learner": "ols", "combiner": "hybrid-threshold"} if function == "fit" else {"learners": "ols"}
    result = getattr(shiftkit, function)(X, y, shiftkit.Sample(target), weights="moment-matching", **options)
    address = result.report(tmp_path / "report.html").as_uri()

    page, errors, requests = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True), [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    assert page.locator("h1").inner_text() == " ".join(result.verdict.split())
    for media, width in (("screen", 1280), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        plots = page.locator("svg").evaluate_all(MEASURE_PLOTS)
        assert len(plots) >= 6
        assert page.locator("#gain svg").count() == 1
        for plot in plots:
            assert plot["width"] > 300 and plot["height"] > 80 and plot["marks"] > 0
            assert plot["cut"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 360, "height": 800})
    page.locator("summary", has_text="Workings").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert errors == []
    assert requests == [address]
