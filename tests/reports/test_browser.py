"""The report in headless Chromium."""

import os
import re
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
SPLIT_NUMBERS = r"""() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), split = [];
    for (let node; (node = walker.nextNode()); ) {
        for (const found of node.data.matchAll(/(?<![\w.])\d[\d,]*(\.\d+|(\.\d+)?e[-+]\d+)(?!\w)/g)) {
            range.setStart(node, found.index);
            range.setEnd(node, found.index + found[0].length);
            if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) split.push(found[0]);
        }
    }
    return split;
}"""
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
    return {kind: result.save(tmp_path_factory.mktemp("report"), figures=True) for kind, result in results.items()}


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


def test_the_filter_finds_a_name_first(opened):
    page = opened("wards")
    for words, names in (("ward 7", ["ward 7"]), ("zurich", ["ward = Zürich"]), ("WARD  20 conflict", ["ward 20"])):
        page.get_by_role("searchbox").fill(words)
        assert listed(page) == names
    # Every ward has 3 rows, which is not what the number in a name refers to.
    page.get_by_role("searchbox").fill("ward 3 conflict")
    assert listed(page) == ["ward 3"]
    page.get_by_role("searchbox").fill("conflict")
    assert len(listed(page)) == 45


def test_sorting_starts_at_the_top(opened):
    page = opened("wards")
    assert page.evaluate(
        "(() => { const box = document.querySelector('.long'); box.scrollTop = 900; return box.scrollTop })()"
    )
    page.get_by_role("button", name="Case").dispatch_event("click")
    assert page.evaluate("document.querySelector('.long').scrollTop") == 0


@pytest.mark.parametrize("flagged", ["wards", "two priors"])
def test_what_needs_a_look_is_on_a_phones_first_screen(opened, flagged):
    page = opened(flagged, PHONE)
    assert page.locator(".finding.advice").count() == 1
    first = page.locator(".checklist li").first
    assert first.locator(".badge").text_content() == "needs a look" and first.bounding_box()["y"] < 500
    if flagged == "wards":
        section = page.locator("section").first
        assert section.locator(".badge").first.text_content() == "needs a look"
        assert section.get_by_text("The data conflict").first.bounding_box()["y"] - section.bounding_box()["y"] < 100


def test_the_answer_and_the_whole_list_are_on_the_first_screen(opened, kind):
    page = opened(kind)
    assert page.url.startswith("file://")
    assert 1 <= page.locator(".finding p").count() <= 2
    answer, checklist = (page.locator(part).bounding_box() for part in (".finding", ".checklist"))
    assert answer["y"] + answer["height"] <= checklist["y"] and checklist["y"] + checklist["height"] < 800
    assert set(page.locator(".checklist .badge").all_text_contents()) <= {"passed", "failed", "needs a look", "not run"}


@pytest.mark.parametrize(
    ("faulty", "heading", "figure"),
    [
        ("funnel", "The worst fault: tau", "Posterior: tau: density of the log by tau (log scale)"),
        ("several fits", "The worst fault: tau in “cut”", "Posterior: tau"),
        ("compare", "The worst fault: rate", "Posterior: rate: density by rate"),
        ("two models", "The worst fault: tau", "Log density by tau"),
    ],
)
def test_the_worst_fault_has_the_first_figure(opened, faulty, heading, figure):
    page = opened(faulty)
    assert page.locator("h3").first.text_content() == heading
    assert page.locator("img").first.get_attribute("alt").startswith(figure)


@pytest.mark.parametrize("media", ["screen", "print"])
def test_checks_that_passed_stay_folded(opened, media):
    page = opened("funnel", A4, media)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    outcomes = page.locator("td[data-of=Outcome]:visible").all_text_contents()
    assert "disagree" in outcomes and "agree" not in outcomes
    folded = pages(page)
    page.locator("summary").click()
    assert "agree" in page.locator("td[data-of=Outcome]:visible").all_text_contents() and pages(page) > folded


def test_agreement_among_many_divergences_is_not_green(opened):
    page = opened("diverging")
    assert page.locator(".finding.advice").count() == 1
    assert page.locator("section p .badge.advice").all_text_contents() == ["agree"]


def pages(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True)))


def test_a_hundred_groups_print_in_twelve_pages(opened):
    page = opened("wards", A4, "print")
    assert 3 < pages(page) <= 12
    assert page.locator("section:visible").count() == 12 and page.locator("section:has(img:visible)").count() == 1
    assert page.evaluate("getComputedStyle(document.querySelector('th button')).display") == "contents"
    page.evaluate("document.querySelector('#print-all').checked = true")
    assert page.locator("section:has(img:visible)").count() == 40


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
    # Scrolled rows print too, and so do checks that have been unfolded.
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    page.evaluate("document.querySelectorAll('#print-all').forEach((box) => box.checked = true)")
    assert page.evaluate("[...document.querySelectorAll('tr')].every((row) => row.checkVisibility())")
    assert page.evaluate(SPLIT_NUMBERS) == []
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
    assert len(listed(page)) == 100 and "Zurich" in page.locator(".checklist").inner_text()
    assert page.locator("img").first.is_visible() and page.locator("button, input").count() == 0
    page.close()
