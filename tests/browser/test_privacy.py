"""Text reaches only the holder of the token, and users' strings stay text."""

import json
import subprocess
import sys

import pytest
from browsing import download, finding, go_to, settled
from playwright.sync_api import expect
from support import ROOT, write_jsonl

import evalcore

CANARY = "Qzxcanary"
IMAGE = "![x](/planted/a.png)"
MARKUP = '<img src="/planted/b.png" onerror="alert(1)">'
HOSTILE = [IMAGE, MARKUP, "=1+1", "\x1b[31mred"]
TITLES = [
    "Errors",
    "Documents",
    "Micro and macro",
    "Recall",
    "Scorers",
    "Audit",
    "Reliability",
    "Thresholds",
    "Compare",
    "Release",
    "Run",
    "Open",
    "Leakage",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    gold, predictions = [], []
    for number in range(120):
        name = HOSTILE[number % 4]
        spans = [{"start": s, "end": e, "entity_type": name} for s, e in ((0, 9), (10, 14))]
        record = {"document_id": f"{name}{number}", "entities": spans}
        text = f"{CANARY} Zorb {' '.join(HOSTILE)}"
        metadata = {IMAGE: name, "note": CANARY}
        gold.append(
            record | {"text": text, "metadata": metadata, "language": ("en", MARKUP)[number % 2]}
        )
        wrong = {"start": 15, "end": 17, "entity_type": name, "score": number / 300}
        found = [spans[1] | {"score": 0.3 + number / 200}, wrong]
        predictions.append(record | {"entities": found})
    evalcore.score(
        write_jsonl(folder / "gold.jsonl", gold),
        predictions,
        out=folder / "![x](y) <b>",
        slices=IMAGE,
        preserve=MARKUP,
        model_digest=MARKUP,
        annotation_version=IMAGE,
    )
    return folder


@pytest.fixture(scope="module")
def url(serve, folder):
    return serve(folder, folder, "--show-text")


def sent(page):
    return b"".join(frame if isinstance(frame, bytes) else frame.encode() for frame in page.traffic)


def test_without_the_token_no_page_or_download_holds_text_or_markup(page, url, folder, tmp_path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url.split("?")[0])
    expect(finding(page)).to_contain_text("120 of 120")
    for title in TITLES:
        go_to(page, title)
        expect(page.locator("img[src*='planted'], img[alt='x']")).to_have_count(0)
        expect(page.get_by_text("A bug in evalcore")).to_have_count(0)
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    expect(page.get_by_role("cell", name=IMAGE).first).to_be_visible()
    table = download(page, "Download CSV", tmp_path).read_text()
    assert "\"'=1+1" in table
    assert '"=1+1' not in table
    go_to(page, "Release")
    report = download(page, "Download the report", tmp_path)
    assert b"120 of 120" in sent(page)
    for content in (sent(page), report.read_bytes(), (folder / "server.log").read_bytes()):
        assert CANARY.encode() not in content
    page.goto(report.as_uri())
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    expect(page.locator("img")).to_have_count(0)
    assert not [address for address in requested if "/planted/" in address.split("?")[0]]


def test_the_token_shows_the_text_as_text_and_leaves_the_address_bar(page, url):
    page.goto(url)
    settled(page)
    page.get_by_role("button", name="Open the worst").click()
    expect(page.locator(".evalcore-text .leaked").first).to_have_text(CANARY)
    expect(page.locator(".evalcore-text")).to_contain_text(f"{IMAGE} {MARKUP} =1+1")
    assert CANARY.encode() in sent(page)
    settled(page)
    assert "token" not in page.url
    page.reload()
    expect(page.locator(".evalcore-text .leaked").first).to_have_text(CANARY)
    page.evaluate("localStorage.clear()")
    page.reload()
    page.get_by_label("Text is locked").fill(url)
    page.keyboard.press("Enter")
    expect(page.locator(".evalcore-text .leaked").first).to_have_text(CANARY)


def test_a_large_upload_is_scored_in_the_browser(page, url):
    spans = [{"start": 0, "end": 9, "entity_type": "NAME"}]
    records = {
        "Gold": {"document_id": "a", "text": CANARY + " x" * 1_000_000, "entities": spans},
        "Predictions": {"document_id": "a", "entities": spans},
    }
    page.goto(url.split("?")[0] + "open")
    for label, record in records.items():
        settled(page)
        file = {"name": "f.jsonl", "mimeType": "text/plain", "buffer": json.dumps(record).encode()}
        page.get_by_test_id("stFileUploader").filter(has_text=label).first.locator(
            "input"
        ).set_input_files(file)
    page.get_by_role("button", name="Score", exact=True).click()
    expect(finding(page)).to_contain_text("0 of 1 document leak")
    assert CANARY.encode() not in sent(page)


def test_an_upload_is_never_spooled_to_disk():
    """Starlette's parser, as the app leaves it, on a part twice its usual limit."""
    script = """
import asyncio, runpy, sys
from starlette.requests import Request

async def spooled():
    body = b'--b\\r\\nContent-Disposition: form-data; name="f"; filename="f"\\r\\n\\r\\n'
    body += b"x" * 2**21 + b"\\r\\n--b--\\r\\n"
    async def receive():
        return {"type": "http.request", "body": body}
    headers = [(b"content-type", b"multipart/form-data; boundary=b")]
    form = await Request({"type": "http", "headers": headers}, receive).form()
    return form["f"].file._rolled

print(asyncio.run(spooled()))
runpy.run_path(sys.argv[1])
print(asyncio.run(spooled()))
"""
    command = [sys.executable, "-c", script, str(ROOT / "app.py")]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["True", "False"]
