"""What only a browser shows of the tables, the text and the colours."""

import csv

import pytest
from browsing import download, finding, go_to, open_row, settled
from playwright.sync_api import expect
from support import record, scored, span, write_jsonl

LINES = "Ann\n" + "filler\n" * 150 + "Bob"


@pytest.fixture(scope="module")
def url(serve, tmp_path_factory):
    """Document n leaks n characters, and the last has a leak at each end of many lines."""
    folder = tmp_path_factory.mktemp("reading")
    gold = [record(f"d{n}", [span(0, n)], "x" * 60) for n in range(1, 61)]
    gold.append(record("lines", [span(0, 3), span(len(LINES) - 3, len(LINES))], LINES))
    predictions = [record(document["document_id"], []) for document in gold]
    scored(write_jsonl(folder / "gold.jsonl", gold), predictions, out=folder / "run")
    return serve(folder, folder / "run", "--show-text")


def test_a_table_sorts_all_rows_downloads_itself_and_keeps_its_place(page, url, tmp_path):
    page.goto(url)
    settled(page)
    table, heading = page.get_by_test_id("stDataFrame").first, {"x": 120, "y": 15}
    table.hover(position=heading)
    table.click(position=heading, delay=50)
    page.wait_for_url("**sort*document_id*")
    settled(page)
    page.get_by_role("button", name="Next page").first.click()
    expect(page.get_by_text("11-20 of 61")).to_be_visible()
    settled(page)
    with download(page, "Download CSV", tmp_path).open() as file:
        rows = list(csv.DictReader(file))
    ids = sorted([*(f"d{n}" for n in range(1, 61)), "lines"])
    assert [row["document_id"] for row in rows] == ids
    assert list(rows[0])[-1] == "leaking_types"
    open_row(page, 0)
    expect(finding(page)).to_contain_text(f"{ids[10]} leaks")
    page.go_back()
    expect(page.get_by_text("11-20 of 61")).to_be_visible()


def test_keys_step_through_leaks_and_bring_each_into_view_with_its_cause(page, url):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(url.replace("/?", "/documents?doc=lines&"))
    for key, offsets in (("n", "1,054-1,057"), ("p", "0-3")):
        settled(page)
        page.keyboard.press(key)
        expect(page.get_by_text(f"NAME at characters {offsets}")).to_be_visible()
        expect(page.locator(".cause.focus")).to_have_text("NAME: never detected")
        expect(page.locator(".cause.focus")).to_be_in_viewport()


# Each piece of text whose contrast with what lies behind it is under WCAG's 4.5:1.
FAINT = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const [colour, opacity] of [["white", 1], ...layers]) {
      Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    }
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const faint = new Set();
  for (const element of document.querySelectorAll(".stApp *")) {
    const text = [...element.childNodes].filter((n) => n.nodeType == 3).map((n) => n.data).join("");
    const own = getComputedStyle(element, element.placeholder ? "::placeholder" : null);
    const exempt = ":disabled, [aria-hidden=true]:not(g), canvas, .mark-text text[fill=black]";
    if (!(element.placeholder || text.trim()) || element.closest(exempt)) continue;
    if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) continue;
    let [behind, opacity] = [[], 1];
    for (let above = element; above; above = above.parentElement) {
      const isBeside = above.clientWidth && above.clientWidth < element.clientWidth; // a thumb
      if (!isBeside) behind.unshift([getComputedStyle(above).backgroundColor, 1]);
      opacity *= getComputedStyle(above).opacity;
    }
    const ink = element instanceof SVGElement ? own.fill : own.color;
    const ratio = luminance(behind) / luminance([...behind, [ink, opacity]]);
    if (Math.max(ratio, 1 / ratio) < 4.5) faint.add(`${element.placeholder || text}: ${ink}`);
  }
  return [...faint];
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_has_enough_contrast_and_leakage_shows_a_picture_at_once(page, url, theme):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{url}&type=NAME")
    expect(page.locator(".mark-rect path").first).to_be_in_viewport()
    for title in ("Documents", "Micro and macro", "Open"):
        settled(page)
        assert page.evaluate(FAINT) == []
        go_to(page, title)
    assert page.evaluate(FAINT) == []
