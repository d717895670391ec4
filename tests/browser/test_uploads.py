"""From the first screen to a stored run of one's own, and back to it after a restart."""

import json

from browsing import finding, go_to, settled
from playwright.sync_api import expect

# As a spreadsheet saves it in a German locale: a byte order mark, semicolons, CRLF, decimal commas.
GOLD = (
    "\ufeffdocument_id;text;start;end;entity_type\r\n"
    "a;Jörg Zorb lives in Quuxton;0;9;NAME\r\n"
    "a;Jörg Zorb lives in Quuxton;19;26;CITY\r\n"
    "b;Ida Quill left;0;9;NAME\r\n"
)
PREDICTIONS = (
    "\ufeffdocument_id;start;end;entity_type;score\r\n"
    "a;0;9;PER;0,4\r\na;19;26;GPE;0,9\r\nb;0;9;PER;0,4\r\n"
)


def upload(page, label, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    picker = page.get_by_test_id("stFileUploader").filter(has=page.get_by_text(label, exact=True))
    picker.locator("input").set_input_files(file)
    expect(picker).to_contain_text(name)
    settled(page)


def drop_the_first_label(page):
    editor = page.get_by_test_id("stDataFrame")
    expect(editor.locator("canvas").first).to_be_visible()
    editor.click(position={"x": 30, "y": 52}, delay=50)
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.wait_for_timeout(200)  # the grid moves its focus on a later frame
        page.keyboard.press(key)
    page.get_by_role("option", name="(drop it)").click()
    expect(editor.get_by_text("(drop it)")).to_be_attached()


def test_a_spreadsheets_csv_is_scored_read_and_found_after_a_restart(page, served, tmp_path):
    with served(tmp_path, "--show-text") as url:
        assert "token=" in url
        page.goto(f"{url}&threshold=0.5")
        settled(page)
        assert not (tmp_path / "evalcore-runs").exists()
        page.get_by_role("link", name="Score your own files").click()
        expect(finding(page)).to_contain_text("Score your own files")
        upload(page, "Gold", "gold.csv", GOLD)
        upload(page, "Predictions", "model.csv", PREDICTIONS)
        drop_the_first_label(page)
        page.get_by_label("Model digest").fill("sha256:abc")
        page.get_by_label("Name of the run").fill("first try")
        page.get_by_role("button", name="Score with this map").click()
        # Only the dropped city leaks. At the earlier threshold, both names would.
        expect(finding(page)).to_contain_text("1 of 2 documents leaks")
        go_to(page, "Documents")
        expect(page.locator(".evalcore-text .leaked")).to_have_text(["Quuxton"])
        assert "token" not in page.url
        page.goto("about:blank")

    stored = tmp_path / "evalcore-runs" / "first try"
    manifest = json.loads((stored / "manifest.json").read_bytes())
    assert manifest["rules"]["label_map"] == {"gpe": None, "per": "NAME"}
    assert manifest["model_digest"] == "sha256:abc"
    assert not any(b"Quuxton" in path.read_bytes() for path in stored.iterdir())

    with served(tmp_path) as url:
        page.goto(f"{url}open")
        page.locator(".st-key-open-first-try button").click()
        expect(finding(page)).to_contain_text("1 of 2 documents leaks")
        page.goto("about:blank")
