"""The flame graph in headless Chromium."""
import re

import pytest

from saved import CONVOY, HOSTILE_SHOWN, hostile_report, load, need, render, save, total

webdriver = pytest.importorskip("selenium.webdriver")

FIND_FRAMES = """return [...document.querySelectorAll('.frame')].filter(
    frame => frame.querySelector('title').textContent.split('\\n')[0] === arguments[0])"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    # Chromium's sandbox refuses root. No name resolves, so nothing can come from a network.
    for flag in ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1300,1000",
                 "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = webdriver.chrome.service.Service(need("chromedriver"))
    with webdriver.Chrome(options=options, service=service) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_flamegraph(*arguments):
        render(*arguments, "--flamegraph", tmp_path / "graph.svg")
        browser.get_log("browser")
        browser.get((tmp_path / "graph.svg").as_uri())

    yield open_flamegraph
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def frame(browser, name):
    return browser.execute_script(FIND_FRAMES, name)[0]


def attribute(element, name):
    return element.find_element("css selector", "rect").get_dom_attribute(name)


def text_of(browser, name):
    return browser.find_element("id", name).get_property("textContent")


def search(browser, query):
    browser.find_element("id", "search").click()
    browser.switch_to.alert.send_keys(query)
    browser.switch_to.alert.accept()
    return text_of(browser, "matched")


def blamed_share(function):
    holders = [holder for lock in load(CONVOY)["locks"] for holder in lock["holders"]]
    blamed = sum(holder["wait_ns"] for holder in holders
                 if any(f["function"] == function for f in holder["stack"]))
    return blamed / total(load(CONVOY), "holders")


@pytest.mark.parametrize("view", ["waiters", "holders", "all"])
def test_the_flame_graph_adds_up_to_the_report(browser, show, view):
    show(CONVOY, "--view", view)
    assert int(frame(browser, "all").get_dom_attribute("data-ns")) == total(load(CONVOY), view)
    assert ("idle wait" in text_of(browser, "legend")) == (view == "all")


def test_the_lock_has_its_colour_from_the_legend(browser, show):
    show(CONVOY)
    legend = browser.find_element("id", "legend")
    assert text_of(browser, "legend").split()[0] == "mutex"
    assert attribute(frame(browser, "journal_lock [mutex]"), "fill") == attribute(legend, "fill")


def test_recursion_is_drawn_once_unless_asked_for(browser, show):
    show(CONVOY)
    assert len(browser.execute_script(FIND_FRAMES, "descend")) == 1
    show(CONVOY, "--full-stacks")
    assert len(browser.execute_script(FIND_FRAMES, "descend")) >= 24


def test_a_click_zooms_and_reset_undoes_it(browser, show):
    show(CONVOY, "--view", "holders")
    narrow, wide = frame(browser, "quick_append"), frame(browser, "slow_flush")
    before = float(attribute(narrow, "width"))

    narrow.click()
    assert float(attribute(narrow, "width")) == \
        pytest.approx(float(attribute(frame(browser, "all"), "width")))
    assert not wide.is_displayed()

    browser.find_element("id", "reset").click()
    assert float(attribute(narrow, "width")) == pytest.approx(before, abs=0.01)
    assert wide.is_displayed()


def test_pointing_at_a_frame_gives_its_time_and_share(browser, show):
    show(CONVOY, "--view", "holders")
    webdriver.ActionChains(browser).move_to_element(frame(browser, "slow_flush")).perform()
    assert re.fullmatch(rf"slow_flush: [\d.]+ m?s, {blamed_share('slow_flush'):.1%}",
                        text_of(browser, "details"))


def test_search_counts_nested_matches_once(browser, show):
    show(CONVOY, "--view", "holders")
    assert search(browser, "^slow_f.*h$") == f"Matched: {blamed_share('slow_flush'):.1%}"
    assert "match" in frame(browser, "slow_flush").get_dom_attribute("class")
    assert search(browser, "^(convoy|slow_flush)$") == "Matched: 100.0%"
    assert search(browser, "no such [") == "Matched: 0.0%"


def test_a_difference_is_red_where_worse_and_blue_where_better(browser, show, tmp_path):
    before = tmp_path / "before.json"
    before.write_text(CONVOY.read_text().replace('"slow_flush"', '"old_flush"'))
    show(CONVOY, "--diff", before, "--view", "holders")
    legend = browser.find_elements("css selector", "#legend rect")
    assert [attribute(frame(browser, name), "fill")
            for name in ["slow_flush", "quick_append", "old_flush"]] == \
        [swatch.get_dom_attribute("fill") for swatch in legend]


def test_an_empty_flame_graph_says_so(browser, show, tmp_path):
    show(save(load(CONVOY) | {"locks": []}, tmp_path / "report.json"))
    assert "no waiting was measured" in text_of(browser, "subtitle")


def test_hostile_names_stay_text(browser, show, tmp_path):
    show(save(hostile_report(), tmp_path / "report.json"))
    frame(browser, HOSTILE_SHOWN).click()
    assert search(browser, "</script>") == "Matched: 100.0%"
    assert HOSTILE_SHOWN in text_of(browser, "legend")
    assert browser.execute_script(
        "return [document.querySelectorAll('script').length, window.broken]") == [1, None]
