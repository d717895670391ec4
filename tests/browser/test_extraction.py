"""A user takes the extraction demo through every page to a verdict."""

import re

from browsing import finding, go_to, settled
from playwright.sync_api import expect

PAGES = (
    *("Recall", "Micro and macro", "Reliability", "Errors", "Documents", "Compare"),
    *("Monitor", "Audit", "Scorers", "Run", "Open", "Thresholds"),
)


def redaction_phrases(page):
    """Open the page's folded sections, and return its phrases about leaks or masks."""
    for section in page.locator("details:not([open]) > summary").filter(visible=True).all()[::-1]:
        section.click()
        settled(page)
    return re.findall(r"(?i).{0,40}(?:leak|mask|over-redact).{0,40}", page.inner_text("body"))


def test_the_extraction_demo_reaches_a_verdict_without_speaking_of_leaks(serve, page, tmp_path):
    page.goto(f"{serve(tmp_path)}?run=demo-extraction")
    settled(page)
    expect(finding(page)).to_contain_text("27 of 400 documents are wrong")
    found = {"Accuracy": redaction_phrases(page)}
    for title in PAGES:
        go_to(page, title)
        found[title] = redaction_phrases(page)
    # The Open page also scores new redaction runs, so it may offer to mask something.
    found["Open"] = [phrase for phrase in found["Open"] if "leak" in phrase.lower()]

    page.get_by_role("button", name="Certify", exact=True).click()
    expect(page.get_by_text(re.compile("^Certified")).first).to_be_visible()
    found["Certified"] = redaction_phrases(page)
    go_to(page, "Release")
    review_load = page.get_by_role("textbox", name="Reviews per 1,000 documents at most")
    review_load.fill("250")
    review_load.press("Enter")
    expect(finding(page)).to_contain_text("Pass")
    found["Release"] = redaction_phrases(page)
    assert {title: phrases for title, phrases in found.items() if phrases} == {}
