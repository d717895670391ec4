"""Tuning and releasing on the demo: what only a browser shows."""

import json
import re

import pytest
from browsing import download, finding, settled
from playwright.sync_api import expect
from support import cli_json

import evalcore
from evalcore.evaluation import unwrap


@pytest.fixture(scope="module")
def url(serve, tmp_path_factory):
    return serve(tmp_path_factory.mktemp("demo"))


def field(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def test_the_curve_follows_the_pointer_in_the_browser_and_a_click_sets_it(page, url):
    page.goto(f"{url}thresholds")
    settled(page)
    chart = page.get_by_test_id("stVegaLiteChart")
    expect(chart.get_by_text("target")).to_be_visible()
    reading, received = chart.get_by_text(re.compile("^At ")), len(page.traffic)
    expect(chart.get_by_text("Click the chart")).to_be_visible()
    chart.hover(position={"x": 150, "y": 100})
    first = reading.text_content()
    chart.hover(position={"x": 300, "y": 100})
    expect(reading).not_to_have_text(first)
    expect(chart.get_by_text("Click the chart")).to_have_count(0)
    assert len(page.traffic) == received

    level, leaking, cost = re.match(
        r"At (.+): (\d+) leak .*\), (.+) ch", reading.text_content()
    ).groups()
    scored = evalcore.demo_run().evaluate(threshold=float(level)).headline()
    assert int(leaking) == scored["leakage"]["documents_with_leaked_chars"]
    assert cost == f"{scored['over_redacted_chars']:,}"
    for _ in range(2):
        chart.click(position={"x": 300, "y": 100})
        expect(finding(page)).to_contain_text(f"{leaking} of 600")
        expect(finding(page)).to_contain_text(f"at a threshold of {level}.")
        press(page, "Undo")
        expect(finding(page)).to_contain_text(
            "10 of 600 documents leak (1.7%) at a threshold of 0."
        )
        settled(page)
        expect(chart.get_by_text("target")).to_be_visible()


def test_the_answer_is_in_view_and_its_contract_gives_the_numbers_shown(page, url, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{url}thresholds")
    settled(page)
    expect(page.get_by_test_id("stVegaLiteChart")).to_be_in_viewport(ratio=1)
    field(page, "At most").fill("500")
    press(page, "Certify")
    expect(page.get_by_text("must be a percentage")).to_be_in_viewport(ratio=1)
    field(page, "At most").fill("5")
    press(page, "Certify")
    expect(page.get_by_text("Certified: at threshold 0.4187")).to_be_in_viewport(ratio=1)
    settled(page)
    page.get_by_role("radio", name="Manual review").click()
    field(page, "Review below").fill("0.7")
    page.get_by_text("Save and load").click()
    settled(page)
    contract = download(page, "Download the contract", tmp_path)
    expect(page.get_by_test_id("stVegaLiteChart").get_by_text("sent to review")).to_be_visible()

    report = cli_json("report", evalcore.demo_run().save(tmp_path / "run"), "--contract", contract)
    assert page.locator(".changes .value").all_inner_texts() == [
        str(report["leakage"]["documents_with_leaked_chars"]),
        f"{report['micro']['chars']['fp']:,}",
        f"{report['micro']['spans_typed']['precision']:.1%}",
        f"{report['micro']['spans_typed']['recall']:.1%}",
    ]
    assert json.loads(contract.read_bytes())["accept"] == 0.7
    assert report["certified"]


def test_options_keep_their_values_when_they_are_opened_after_typing(page, url):
    page.goto(f"{url}thresholds?per_language=1&confidence=0.9")
    settled(page)
    field(page, "At most").fill("20")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("target=0.2"))
    settled(page)
    page.get_by_text("Options", exact=True).click()
    expect(field(page, "Confidence")).to_have_value("90%")
    press(page, "Certify")
    # All 600 documents together would meet this target, but the smallest language cannot.
    expect(page.get_by_text(re.compile(r"20% takes about \d+ documents in "))).to_be_visible()


def test_a_click_on_the_second_curve_sets_the_level_that_it_read(page, url):
    page.goto(f"{url}thresholds?adjust=hold_above&threshold=0.4")
    settled(page)
    chart = page.get_by_test_id("stVegaLiteChart")
    expect(chart.get_by_text("choosing documents at random")).to_be_visible()
    chart.hover(position={"x": 150, "y": 150})
    held, leaking = re.findall(r"(\d+) [hr]el", chart.get_by_text("held at random").text_content())
    chart.click(position={"x": 150, "y": 150})
    expect(finding(page)).to_contain_text(
        f"{held} of 600 documents are held at a threshold of 0.4, and {leaking} of the"
    )


def test_the_table_of_types_can_be_edited(page, url):
    page.set_viewport_size({"width": 1400, "height": 1500})
    page.goto(f"{url}thresholds?curve=types")
    types = unwrap(evalcore.demo_run().evaluate()).index.predicted_types

    def cell(name, across):
        settled(page)
        table = page.get_by_test_id("stDataFrame")
        expect(table.locator("canvas").first).to_be_visible()
        place = {"x": across * table.bounding_box()["width"], "y": 33 * types.index(name) + 50}
        table.hover(position=place)
        table.click(position=place, delay=50)

    cell("OTHER_DATE", 0.9)
    page.keyboard.press("Space")
    expect(finding(page)).to_contain_text("6 of 600")
    cell("EMAIL", 0.4)
    page.keyboard.press("Enter")
    page.locator("#portal textarea").fill("50")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing was changed. “Threshold” for EMAIL must be")).to_be_visible()
    expect(finding(page)).to_contain_text("6 of 600 documents leak (1.0%) at a threshold of 0.")
    cell("EMAIL", 0.4)
    page.keyboard.press("Enter")
    page.locator("#portal textarea").fill("0.995")
    page.keyboard.press("Enter")
    expect(finding(page)).to_contain_text("per-type thresholds")
    page.get_by_text("Save and load").click()
    expect(page.get_by_text("threshold 0 (EMAIL 0.995); preserves nothing")).to_be_visible()


def test_the_report_is_for_the_target_that_was_typed_without_enter(page, url, tmp_path):
    def look():
        style = "h => ['content', 'backgroundColor'].map(p => getComputedStyle(h, '::before')[p])"
        return finding(page).evaluate(style)

    page.goto(f"{url}release?max_leakage=0.05")
    expect(finding(page)).to_contain_text("Pass")
    settled(page)
    looks = [look()]
    for typed, verdict in (("2", "Insufficient"), ("1", "Fail"), ("1", "Fail")):
        field(page, "Leakage at most").fill(typed)
        report = download(page, "Download the report", tmp_path)
        expect(finding(page)).to_contain_text(verdict)
        headline = re.search(r'<p class="verdict[^>]*>(.*?)</p>', report.read_text("utf-8"))
        assert headline[1].startswith(verdict)
        assert f"at most {typed}%" in report.read_text(encoding="utf-8")
        looks.append(look())
    assert [len(set(of)) for of in zip(*looks, strict=True)] == [3, 3]

    page.goto(f"{url}release?min_f1=0.5")
    expect(finding(page)).to_contain_text("No rule limits leakage")
    assert look() == ['"!"', looks[1][1]]  # It has the colour of insufficient evidence.

    page.goto(report.as_uri())
    expect(page.locator("svg")).to_have_count(3)
    expect(page.locator("script")).to_have_count(0)
    assert re.search(rb"/MediaBox \[0 0 59[45]\S* 84[12]", page.pdf(prefer_css_page_size=True))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 665, "height": 1001})  # A4 within its margins
    expect(page.get_by_role("table").nth(1)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 665
