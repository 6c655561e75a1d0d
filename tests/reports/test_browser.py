"""The report in headless Chromium."""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.xdist_group("reports")

# In CSS pixels: a phone, and A4 within the page's margins.
PHONE, A4 = 390, int((210 - 2 * 12) / 25.4 * 96)

CUT_OFF = """() => [...document.querySelectorAll("body, body *")].filter((each) => {
    const scrolls = getComputedStyle(each).overflowX != "visible" && each.scrollWidth > each.clientWidth + 1;
    return scrolls || each.getBoundingClientRect().right > document.documentElement.clientWidth + 1;
}).map((each) => each.outerHTML.slice(0, 80))"""
SMALLEST_FIGURE_TEXT = """() => Math.min(99, ...[...document.images].map((img) => 12 * img.width / img.naturalWidth))"""
TEXT_OUTSIDE = """() => [...document.querySelectorAll("text")].filter((text) => {
    const own = text.getBoundingClientRect(), whole = text.ownerSVGElement.getBoundingClientRect();
    return Math.max(whole.left - own.left, own.right - whole.right, whole.top - own.top, own.bottom - whole.bottom) > 1;
}).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    give_up = pytest.fail if os.environ.get("CONJCHECK_NEEDS_BROWSER") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        give_up("playwright is not installed")
    with sync_playwright() as playwright:
        places = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        program = next(filter(None, map(shutil.which, places)), None)
        if program is None:
            give_up("there is no browser: install Chromium")
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def reports(results, tmp_path_factory):
    return {kind: result.save(tmp_path_factory.mktemp(kind), figures=True) for kind, result in results.items()}


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def opened(tab, reports):
    """Opens a report, which must raise no error and ask for no other file."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.endswith("/report.html") or faults.append(request.url),
    }

    def open_report(kind, width=1100, media="screen", color_scheme="light"):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media=media, color_scheme=color_scheme)
        tab.goto(reports[kind].as_uri())
        return tab

    for event in listeners.items():
        tab.on(*event)
    yield open_report
    for event in listeners.items():
        tab.remove_listener(*event)
    assert not faults


def listed(page):
    return page.locator(".sortable tbody tr:not([hidden]) td:first-child").all_text_contents()


def test_sorting_goes_up_down_and_back(opened):
    page = opened("groups")
    worst_first = listed(page)
    assert len(worst_first) == 100 and worst_first[0].endswith("Zurich")
    by_mean = page.get_by_role("button", name="Exact mean")
    by_mean.click()
    assert listed(page)[-4:] == worst_first[3::-1]
    by_mean.click()
    assert listed(page)[:4] == worst_first[:4]
    for expected in (range(93), range(92, -1, -1)):
        page.get_by_role("button", name="Case").click()
        assert [int(name.split()[-1]) for name in listed(page) if "site " in name] == list(expected)
    page.get_by_role("button", name="Case").click()
    assert listed(page) == worst_first


@pytest.mark.parametrize("width", [1100, PHONE])
def test_filtering(opened, width):
    page = opened("groups", width)
    for words, count in (("ZUR", 1), ("ward conflict", 2), ("nowhere", 0), ("", 100)):
        page.get_by_role("searchbox").fill(words)
        assert page.locator(".sortable tbody tr:visible").count() == count
        assert page.locator("output").text_content().startswith(f"{count} of 100" * bool(words))


def test_a_saved_figure_is_the_file_that_figures_writes(opened, reports):
    page = opened("plan", PHONE, color_scheme="dark")
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save SVG").click()
    name, saved = saving.value.suggested_filename, Path(saving.value.path()).read_bytes()
    assert name == "001-chance-of-success-by-sample-size.svg"
    assert saved == (reports["plan"].parent / "figures" / name).read_bytes()
    assert "chance of success" in ElementTree.fromstring(saved).itertext()


def test_nothing_is_cut_off(opened, kind):
    page = opened(kind, A4, "print")
    assert page.evaluate(CUT_OFF) == [] and page.evaluate(SMALLEST_FIGURE_TEXT) >= 8
    # Folded checks and scrolled rows print too.
    assert page.evaluate("[...document.querySelectorAll('tr')].every((row) => row.checkVisibility())")
    assert page.evaluate("[...document.querySelectorAll('.table')].every((t) => t.scrollHeight <= t.clientHeight + 1)")
    page = opened(kind, PHONE)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert page.evaluate(CUT_OFF) == [] and page.evaluate(SMALLEST_FIGURE_TEXT) >= 11


def test_text_lies_within_its_figure(tab, reports):
    files = [file for report in reports.values() for file in report.parent.glob("figures/*.svg")]
    tab.set_content("".join(file.read_text() for file in files))
    assert tab.locator("svg").count() == len(files) > 100 and tab.evaluate(TEXT_OUTSIDE) == []


def test_users_text_stays_text(opened, markup):
    page = opened("groups")
    page.get_by_role("button", name="Case").click()
    assert set(listed(page)) >= set(markup)
    page.get_by_role("searchbox").fill(markup[1])
    assert len(listed(page)) == 1 and markup[1] in page.locator("output").text_content()
    assert page.locator("b, i, img:not(figure img)").count() == 0 and page.title().startswith("conjcheck")
    assert page.locator("h2", has_text=markup[0]).count() == 1


@pytest.mark.parametrize(("media", "is_dark"), [("screen", True), ("print", False)])
def test_the_dark_theme_is_for_screens(opened, media, is_dark):
    page = opened("compare", media=media, color_scheme="dark")
    ink, paper = page.evaluate(
        "['color', 'backgroundColor'].map((key) => +getComputedStyle(document.body)[key].match(/\\d+/)[0])"
    )
    assert (ink - paper if is_dark else paper - ink) > 180
    assert page.evaluate("getComputedStyle(document.images[0]).filter").startswith("invert" if is_dark else "none")


def test_it_reads_without_javascript(browser, reports):
    page = browser.new_page(java_script_enabled=False)
    page.goto(reports["groups"].as_uri())
    assert len(listed(page)) == 100 and "Zurich" in page.locator(".finding").inner_text()
    assert page.locator("img").first.is_visible() and page.locator("button, input").count() == 0
    page.close()
