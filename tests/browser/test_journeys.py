"""What a reader does on the demo, in Chromium."""

import json

import pytest
from browsing import download, drag, finding, go_to, open_row, settled
from click.testing import CliRunner
from playwright.sync_api import expect

import evalcore
from evalcore.cli import main


@pytest.fixture(scope="module")
def url(serve, tmp_path_factory):
    return serve(tmp_path_factory.mktemp("demo"))


def test_a_cold_deep_link_and_a_threshold_that_follows_the_reader(page, url):
    page.goto(f"{url}thresholds?threshold=0.4")
    expect(finding(page)).to_contain_text("At threshold 0.4, 18 of 600 documents leak")
    settled(page)
    expect(page.locator(".mark-line path")).to_have_count(2)
    assert page.locator(".mark-line path").first.get_attribute("d").count("L") > 100
    drag(page, "Threshold", 0.5)
    expect(finding(page)).to_contain_text("At threshold 0.5, 31 of 600 documents leak")
    go_to(page, "Leakage")
    expect(finding(page)).to_contain_text("31 of 600")
    page.reload()
    expect(finding(page)).to_contain_text("31 of 600")


def test_the_downloaded_contract_gives_the_numbers_that_the_page_showed(page, url, tmp_path):
    page.goto(f"{url}thresholds")
    settled(page)
    page.get_by_role("button", name="Certify", exact=True).click()
    expect(finding(page)).to_contain_text("At threshold 0.4187")
    settled(page)
    drag(page, "Send to review below", 0.7)
    expect(page.get_by_text("accept 0.7")).to_be_visible()
    settled(page)
    shown = page.get_by_test_id("stMetricValue").all_inner_texts()
    in_review = page.locator("tr", has_text="Spans sent to review").locator("td").last.inner_text()
    contract = download(page, "Download the contract", tmp_path)

    run = evalcore.demo_run().save(tmp_path / "run")
    printed = CliRunner().invoke(main, ["report", str(run), "--contract", str(contract), "--json"])
    report = json.loads(printed.stdout)
    assert shown == [
        str(report["leakage"]["documents_with_leaked_chars"]),
        f"{report['micro']['chars']['fp']:,}",
        f"{report['micro']['spans_typed']['precision']:.1%}",
        f"{report['micro']['spans_typed']['recall']:.1%}",
    ]
    assert int(in_review) == report["review"]["review_spans"] > 0
    assert report["certified"]


def test_from_the_headline_to_a_leaked_name_and_a_link_to_share(page, url):
    page.goto(url)
    expect(finding(page)).to_contain_text("10 of 600 documents leak")
    open_row(page, 7)
    expect(finding(page)).to_contain_text("doc-294 leaks 5 characters in 1 gold span (PERSON)")
    expect(page.locator(".evalcore-text .leaked")).to_have_text(["priya"])
    settled(page)
    assert "/documents?" in page.url
    page.goto(page.url)
    expect(page.locator(".evalcore-text .leaked")).to_have_text(["priya"])


def test_an_outlier_opens_from_the_chart(page, url):
    page.goto(f"{url}micro_macro")
    settled(page)
    page.locator('.mark-symbol path[aria-label*="doc-294"]').click(force=True)
    expect(finding(page)).to_contain_text("doc-294 leaks")


def test_comparing_the_two_demo_runs(page, url):
    page.goto(url)
    go_to(page, "Compare")
    expect(finding(page)).to_contain_text("2 documents newly leak and 48 are fixed")
    open_row(page, 0)
    expect(finding(page)).to_contain_text("doc-332 leaks")
    page.go_back()
    expect(finding(page)).to_contain_text("newly leak")


def test_the_report_downloads_from_the_release_page(page, url, tmp_path):
    page.goto(f"{url}release?max_leakage=0.01")
    settled(page)
    page.goto(download(page, "Download the report", tmp_path).as_uri())
    expect(page.get_by_text("Fail: 1 of 1 rule missed.")).to_be_visible()
    expect(page.locator("svg")).to_have_count(3)
    expect(page.locator("script")).to_have_count(0)
