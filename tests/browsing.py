"""Steps that the browser tests share."""

from playwright.sync_api import expect


def finding(page):
    return page.locator("h1.finding")


def settled(page):
    """Wait until the page has been drawn to its end."""
    expect(finding(page)).to_be_visible()
    expect(page.locator('[data-test-script-state="notRunning"]')).to_be_visible()
    expect(page.locator('[data-stale="true"]')).to_have_count(0)
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)


def go_to(page, title):
    before = page.locator("p.question").inner_text()
    link = page.locator('a[data-testid^="stTopNav"]').filter(visible=True)
    link = link.filter(has=page.get_by_text(title, exact=True))
    if not link.count():
        page.get_by_test_id("stTopNavSection").filter(visible=True).click()
    link.first.click()
    expect(page.locator("p.question")).not_to_have_text(before)
    settled(page)


def drag(page, label, to):
    """Release a slider from 0 to 1 at a value."""
    slider = page.get_by_test_id("stSlider").filter(has_text=label)
    slider.get_by_role("slider").focus()
    now = float(slider.get_by_test_id("stSliderThumbValue").inner_text())
    for _ in range(round(abs(to - now) * 10)):
        page.keyboard.press("PageUp" if to > now else "PageDown")


def open_row(page, row, table=0):
    """Click Open in a table of documents, which is drawn on a canvas."""
    settled(page)
    grid = page.get_by_test_id("stDataFrame").nth(table)
    expect(grid.locator("canvas").first).to_be_visible()
    position = {"x": 35, "y": 35 + 30 * row + 15}
    grid.hover(position=position)
    grid.click(position=position, delay=50)


def download(page, label, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).first.click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path
