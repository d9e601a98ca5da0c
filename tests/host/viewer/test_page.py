import csv
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from edge.mqtt.messages import utc_now
from host_tools.viewer.server import serve
from tests.support.browser import TABLET, chromium, open_page
from tests.support.programs import wait_for
from tests.support.scripted_bench import ScriptedBench, make_result, steps

MARKUP = "<img src=x onerror=alert(1)><b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def bench(tmp_path, mosquitto):
    with ScriptedBench(tmp_path / "state", mosquitto.port) as online:
        yield online


@pytest.fixture
def page(browser, bench):
    with serve(bench.config.mqtt) as url, open_page(browser, url) as opened:
        expect(opened.locator("#state")).to_have_text("Ready")
        yield opened


def expect_nothing_live(page):
    expect(page.locator("#latest")).to_contain_class("stale")
    expect(page.locator("#age")).to_contain_text("Not live")
    expect(page.locator("#force-advice")).to_have_text("No reading")
    expect(page.locator("#preview-note")).to_be_visible()
    expect(page.locator("#press")).to_be_disabled()
    expect(page.locator("#stop")).to_be_enabled()


def test_each_verdict_is_told_in_words(page, bench):
    for verdict, mark, headline, bars in [
        ("confident", "Confident", "Gyrus (Kudo IV)", 4),
        ("uncertain", "Uncertain", "Oval or Gyrus", 4),
        ("unfamiliar", "Unfamiliar", "No known class fits", 4),
        ("retake", "Retake", "Press again", 0),
        ("unclassified", "Unclassified", "Recorded", 0),
    ]:
        bench.press(verdict)
        expect(page.locator("#result .headline")).to_have_text(headline)
        expect(page.locator("#result .chip")).to_have_text([mark, "Simulated"])
        expect(page.locator("#result .probabilities li")).to_have_count(bars)
    bench.press(unverified="The gel has drifted.", simulated=False, crop=(8, 4, 40, 40))
    expect(page.locator("#result .chip")).to_have_text(["Unverified"])
    expect(page.locator("#result .caution")).to_contain_text("The gel has drifted.")
    expect(page.locator("#result li").nth(1)).to_have_text("Oval (Kudo III) neoplastic2.5%")
    expect(page.locator("#result img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#latest")).not_to_contain_class("stale")


def test_gauge_and_live_image_follow_the_bench(page, bench):
    for force_n, advice in [(1.0, "Keep pressing"), (1.7, "Slow down"), (2.05, "Stop and hold")]:
        bench.force_n = force_n
        expect(page.locator("#force")).to_have_text(f"{force_n:.2f}")
        expect(page.locator("#force-advice")).to_have_text(advice)
    expect(page.locator("#preview")).to_have_js_property("width", 64)
    expect(page.locator("#preview-note")).to_be_hidden()


def test_fault_is_shown_and_buttons_work_by_keyboard(page, bench):
    bench.show(state="fault", fault="The gauge is silent.", latched=True)
    bench.show(devices={"gauge": {"ok": False, "detail": "no reply"}})
    expect(page.locator("#alert")).to_contain_text("The gauge is silent.")
    expect(page.locator("#health li").first).to_have_text("GaugeFailedno reply")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#reply")).to_contain_text("refused. A fault is latched.")
    page.keyboard.press("Escape")
    expect(page.locator("#reply")).to_contain_text("done")
    page.locator("#reset").press("Space")
    wait_for(lambda: len(bench.commands) == 3)
    assert [command.action for command in bench.commands] == ["press", "stop", "reset"]


def test_offline_bench_never_looks_live(page, bench):
    bench.press()
    expect(page.locator("#rows tr")).to_have_count(1)
    bench.show(state="offline")
    expect(page.locator("#alert")).to_contain_text("bench-1 is offline.")
    expect_nothing_live(page)


def test_late_result_and_one_before_a_new_press_are_stale(page, bench):
    bench.press(time=utc_now() - timedelta(minutes=5))
    expect(page.locator("#age")).to_contain_text("Earlier result, 5 min ago")
    bench.press()
    expect(page.locator("#latest")).not_to_contain_class("stale")
    bench.show(state="approaching")
    expect(page.locator("#latest")).to_contain_class("stale", timeout=20_000)


def test_history_fills_the_gap_after_the_broker_returns(page, bench, mosquitto):
    bench.press()
    expect(page.locator("#rows tr")).to_have_count(1)
    mosquitto.stop()
    expect(page.locator("#state")).to_have_text("No broker")
    expect_nothing_live(page)
    bench.press("uncertain")
    bench.do("void", press=1, reason="dust")
    mosquitto.start()
    expect(page.locator("#state")).to_have_text("Ready")
    expect(page.locator("#result .headline")).to_have_text("Oval or Gyrus")
    expect(page.locator("#rows tr").last).to_contain_text("voided")


def test_page_outlives_its_viewer(browser, bench):
    bench.press()
    with browser.new_context() as context:
        page = context.new_page()
        with serve(bench.config.mqtt) as url:
            page.goto(url)
            expect(page.locator("#result .headline")).to_have_text("Gyrus (Kudo IV)")
        expect(page.locator("#state")).to_have_text("Disconnected")
        expect_nothing_live(page)
        with serve(bench.config.mqtt, port=int(url.split(":")[2].strip("/"))):
            expect(page.locator("#state")).to_have_text("Ready")
            expect(page.locator("#force")).to_have_text("0.00")


def test_repeated_and_malformed_results_change_nothing(page, bench):
    first = bench.press()
    bench.press("uncertain")
    for payload in (first.encode(), b"{", b'{"schema": 2}', first.encode()):
        bench.publish("result", payload)
    bench.show(notice="Everything was read.")
    expect(page.locator("#alert")).to_contain_text("Everything was read.")
    expect(page.locator("#history-count")).to_have_text("2 presses")
    expect(page.locator("#result .headline")).to_have_text("Oval or Gyrus")


def test_markup_stays_text_and_long_names_fit_a_tablet(page, bench):
    page.set_viewport_size(TABLET)
    bench.do("plan", name="odd", steps=steps(MARKUP, MARKUP))
    chances = {MARKUP: 0.9, "w" * 150: 0.1}
    bench.press(label=MARKUP, probabilities=chances, prediction_set=[MARKUP], model=MARKUP)
    bench.show(state="fault", fault=MARKUP, devices={MARKUP: {"ok": True, "detail": MARKUP}})
    for place in ("#result .headline", "#rows", "#alert", "#plan-next", "#health"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("b, img[src=x]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == TABLET["width"]


def test_earlier_history_is_paged_and_downloaded(browser, bench):
    bench.press(label="=1+1", probabilities={"=1+1": 1.0}, prediction_set=["=1+1"])
    for _ in range(11):
        bench.press()
    with serve(bench.config.mqtt) as url, open_page(browser, url) as page:
        expect(page.locator("#history-count")).to_have_text("12 presses")
        expect(page.locator("#rows button").last).to_have_text("3")
        page.click("#older")
        expect(page.locator("#rows button")).to_have_text(["2", "1"])
        with page.expect_download() as download:
            page.click("#download")
        assert download.value.suggested_filename == "bench-1-history.csv"
        with download.value.path().open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
    assert [int(row["sequence"]) for row in rows] == list(range(12, 0, -1))
    assert (rows[0]["p_G"], rows[-1]["label"]) == ("0.97", "'=1+1")


def test_plan_is_followed_and_amended_from_the_page(page, bench):
    bench.do("plan", name="day", steps=steps("A", "G", "R"))
    bench.press()
    expect(page.locator("#plan-next")).to_have_text("Gyrus (Kudo IV)")
    expect(page.locator("#rows tr")).to_have_count(1)
    page.click("#retake")
    expect(page.locator("#plan-next")).to_have_text("Asteroid (Kudo II)")
    # A hand's double click is slow enough for the next step to be shown between its halves.
    page.click("#skip")
    expect(page.locator("#plan-count")).to_have_text("0 of 3 done, 1 skipped")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#rows tr")).to_contain_text("voided")
    page.get_by_label("Open press 1").click()
    page.get_by_label("Reason for a change").fill("wrong phantom")
    page.get_by_label("Label", exact=True).fill("O")
    page.get_by_role("button", name="Relabel").click()
    expect(page.locator("#amendments li")).to_contain_text(["voided", "relabelled O"])
    assert [command.action for command in bench.commands] == ["retake", "skip", "relabel"]


def test_commands_go_to_the_chosen_bench(page, bench, mosquitto, tmp_path):
    with ScriptedBench(tmp_path / "other", mosquitto.port, "a bénch") as other:
        other.publish("result", make_result(verdict="retake").encode())
        expect(page.locator("#bench option")).to_have_count(2)
        expect(page.locator("#bench")).to_have_value("bench-1")
        page.select_option("#bench", "a bénch")
        expect(page.locator("#result .headline")).to_have_text("Press again")
        page.click("#press")
        expect(page.locator("#reply")).to_contain_text("started")
        assert (len(other.commands), bench.commands) == (1, [])


def test_token_opens_the_page_and_leaves_the_address(browser, bench):
    with serve(bench.config.mqtt, token="t" * 20) as url, open_page(browser, url) as page:
        page.click("#press")
        expect(page.locator("#reply")).to_contain_text("started")
        assert "token" not in page.url
