"""From a leak that is the gold's fault to a run without it, across a restart."""

from browsing import finding, go_to, open_row, settled
from playwright.sync_api import expect
from support import record, scored, span, write_inputs

CANARY = "Qzxcanary"


def test_a_correction_survives_a_restart_and_the_leak_goes(page, served, tmp_path):
    gold = [record("d", [span(0, 3), span(8, 17)], f"Ann met {CANARY} twice")]
    inputs = write_inputs(tmp_path, gold, [record("d", [span(0, 3)])])
    scored(*inputs, out=tmp_path / "runs" / "run")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))

    with served(tmp_path, "runs", "--show-text") as url:
        page.goto(url)
        finding(page).wait_for(timeout=90_000)  # a new server imports everything first
        settled(page)
        go_to(page, "Errors")
        expect(finding(page)).to_contain_text(CANARY)
        addresses.append(page.url)
        open_row(page, 0, table=1)
        expect(finding(page)).to_contain_text("d leaks 9 characters")
        page.reload()
        settled(page)
        # The first entry after a page loads must leave its popover open.
        page.get_by_role("button", name="Add a missed span").click()
        page.get_by_label("Words that the gold missed").fill("twice")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Places to mark")).to_be_visible()
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Remove from the gold").click()
        expect(page.get_by_text("do not include 1 change to the gold yet")).to_be_visible()
        page.goto("about:blank")
    log = (tmp_path / "server.log").read_text()

    with served(tmp_path, "runs", "--show-text") as url:
        page.goto(url)
        finding(page).wait_for(timeout=90_000)
        settled(page)
        go_to(page, "Documents")
        page.get_by_role("button", name="Rescore").click()
        expect(finding(page)).to_contain_text("does not leak")
        expect(page.get_by_text("Documents that leak: 1 before, 0 after")).to_be_visible()
        addresses.append(page.url)
        page.goto("about:blank")

    stored = [file.read_bytes() for file in (tmp_path / "runs").rglob("*") if file.is_file()]
    written = [log, (tmp_path / "server.log").read_text(), *addresses, *map(str, stored)]
    assert CANARY not in "".join(written)
