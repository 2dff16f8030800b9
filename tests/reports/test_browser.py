import shutil

import pytest

import symloss

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
TWENTY = (
    "huber log_cosh square absolute lp quantile cauchy welsch tukey hampel barron smooth_l1 "
    "hinge zero_one ramp logistic focal_logit focal tweedie softmax_cross_entropy"
)
# What sticks out of the page, other than from a box that scrolls.
STICKING_OUT = """[...document.querySelectorAll('main *')]
    .filter(e => !e.parentElement.closest('.wide') && e.getBoundingClientRect().right > innerWidth)
    .map(e => e.outerHTML.slice(0, 80))"""
SCROLLING = """selector => [...document.querySelectorAll(selector)]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80))"""


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize("losses", [["huber", "log(1 + r^2)"], TWENTY.split()], ids=len)
def test_the_page_works_offline_at_desktop_and_phone_width(losses, tmp_path):
    from playwright.sync_api import sync_playwright

    file, requests, problems = tmp_path / "page.html", [], []
    symloss.compare(losses).save(file)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(file.as_uri())
        assert page.evaluate("document.fonts.ready.then(f => [...f][0].status)") == "loaded"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width, may_not_scroll in ((1280, ".wide"), (390, ".wide:has(> .properties)")):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(STICKING_OUT) == []
            assert page.evaluate(SCROLLING, may_not_scroll) == []
            reason = page.locator(".properties [popover]").first
            assert not reason.is_visible()
            page.locator(".properties button").first.click()
            assert symloss.analyze("huber").convex.reason in reason.inner_text()
            box = reason.bounding_box()
            assert 0 <= box["x"] <= width - box["width"] and 0 <= box["y"] <= 800 - box["height"]
            page.keyboard.press("Escape")
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert problems == []
