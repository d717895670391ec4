"""What a reader does on the demo, in Chromium."""

import pytest
from browsing import drag, finding, go_to, open_row, settled
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def url(serve, tmp_path_factory):
    return serve(tmp_path_factory.mktemp("demo"))


def test_a_cold_deep_link_and_a_threshold_that_follows_the_reader(page, url):
    page.goto(f"{url}thresholds?threshold=0.4")
    expect(finding(page)).to_contain_text("18 of 600 documents leak (3.0%) at a threshold of 0.4.")
    settled(page)
    expect(page.locator(".mark-line path")).to_have_count(2)
    assert page.locator(".mark-line path").first.get_attribute("d").count("L") > 100
    drag(page, "Threshold", 0.5)
    expect(finding(page)).to_contain_text("31 of 600 documents leak (5.2%) at a threshold of 0.5.")
    go_to(page, "Leakage")
    expect(finding(page)).to_contain_text("31 of 600")
    page.reload()
    expect(finding(page)).to_contain_text("31 of 600")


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
    expect(finding(page)).to_have_text("demo-v2 leaks less than demo-v1.")
    expect(page.get_by_text("2 documents newly leak and 48 are fixed")).to_be_visible()
    open_row(page, 0)
    expect(finding(page)).to_contain_text("doc-332 leaks")
    page.go_back()
    expect(finding(page)).to_contain_text("leaks less than")


def test_the_leakage_path_opens_with_the_menu_and_the_filters_in_view(page, url):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{url}leakage?threshold=0.4")
    expect(finding(page)).to_contain_text("18 of 600 documents leak")
    settled(page)
    expect(page.get_by_text("Page not found")).to_have_count(0)
    for title in ("Leakage", "Thresholds", "Release"):
        expect(page.get_by_role("link", name=title, exact=True)).to_be_in_viewport()
    last_filter = page.get_by_test_id("stSidebar").get_by_test_id("stMultiSelect").last
    expect(last_filter).to_be_in_viewport(ratio=1)
    page.get_by_text("Continue in Python").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("replace(threshold=0.4)")
