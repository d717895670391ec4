"""From the first screen to a stored run of one's own, and back to it after a restart."""

import json

from browsing import finding, go_to, settled
from playwright.sync_api import expect
from support import DATA, needs_data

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
    with served(tmp_path) as url:
        page.goto(f"{url}?threshold=0.5")
        settled(page)
        assert not (tmp_path / "evalcore-runs").exists()
        page.get_by_role("link", name="Score your own files").click()
        expect(finding(page)).to_contain_text("Score your own files")
        upload(page, "Gold", "gold.csv", GOLD)
        upload(page, "Predictions", "model.csv", PREDICTIONS)
        drop_the_first_label(page)
        page.get_by_role("textbox", name="Model version").fill("sha256:abc")
        page.get_by_label("Name of the run").fill("first try")
        page.get_by_role("button", name="Score", exact=True).click()
        # Only the dropped city leaks. At the earlier threshold, both names would.
        expect(finding(page)).to_contain_text("1 of 2 documents leaks")
        go_to(page, "Documents")
        expect(page.locator(".evalcore-text .leaked")).to_have_text(["Quuxton"])
        secret = page.evaluate("localStorage.evalcore").strip()
        assert secret not in page.url and not any(secret in str(c) for c in page.context.cookies())
        page.reload()
        expect(page.locator(".evalcore-text .leaked")).to_have_text(["Quuxton"])
        with page.context.browser.new_context() as other_browser:
            other = other_browser.new_page()
            other.goto(page.url)
            expect(other.get_by_text("The text is hidden")).to_be_visible()
            assert "Quuxton" not in other.content()
        page.goto("about:blank")
    assert secret not in (tmp_path / "server.log").read_text()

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


@needs_data
def test_three_detectors_files_reach_a_verdict_in_at_most_12_clicks(page, served, tmp_path):
    clicks = []

    def click(target):
        clicks.append(target)
        target.click()
        settled(page)

    def choose_files(label, *names):
        picker = page.get_by_test_id("stFileUploader").filter(
            has=page.get_by_text(label, exact=True)
        )
        with page.expect_file_chooser() as dialog:
            click(picker.get_by_test_id("stBaseButton-secondary"))
        dialog.value.set_files([DATA / "tab" / name for name in names])
        clicks.append("the dialog's Open button")
        expect(page.get_by_text(f"{names[-1]} is read as")).to_be_visible()
        settled(page)

    with served(tmp_path) as url:
        page.goto(url)
        settled(page)
        click(page.get_by_role("link", name="Score your own files"))
        click(page.get_by_text("Options", exact=True))
        click(page.get_by_role("textbox", name="Words to ignore in gold spans"))
        page.keyboard.type("mr, mrs, ms, no, nr, about\n")
        choose_files("Gold", "gold.jsonl")
        choose_files("Predictions", "pred-bert.jsonl", "pred-presidio.jsonl", "pred-regex.jsonl")
        click(page.get_by_role("button", name="Score", exact=True))
        click(page.get_by_role("button", name="Rank on direct identifiers"))
        expect(finding(page)).to_contain_text("leaks least: 1 of 100 documents")
        click(page.get_by_role("button", name="Check it for release"))
        click(page.get_by_role("button", name="10%"))
        expect(finding(page)).to_contain_text("Pass")
        page.goto("about:blank")
    assert len(clicks) <= 12
    assert len(list((tmp_path / "evalcore-runs").iterdir())) == 4
