"""The Monitor page."""

import json

from support import named_corpus, named_run

SCORES = [0.5 + number / 200 for number in range(100)]


def upload(tab, content):
    return tab.set("file_uploader", "Predictions on new documents", ("new.jsonl", content, "text"))


def batch(scores):
    return "".join(json.dumps(record) + "\n" for record in named_corpus(scores)[1]).encode()


def test_a_stable_batch_is_not_called_safe(visit):
    tab = upload(visit("monitor", named_run(SCORES)), batch(SCORES))
    assert tab.finding.startswith("Stable")
    assert "Stable does not mean safe" in tab.text
    assert not tab.app.get("vega_lite_chart")


def test_each_shifted_signal_is_drawn(visit):
    tab = upload(visit("monitor", named_run(SCORES)), batch([score / 2 for score in SCORES]))
    assert tab.finding.endswith("differ from the run's in 2 ways.")
    assert len(tab.app.get("vega_lite_chart")) == 2


def test_an_unreadable_batch_gets_a_message_without_its_text(visit):
    tab = upload(visit("monitor", named_run(SCORES)), b"Ann Quill sat\n")
    assert tab.finding == "This batch cannot be compared with the run."
    assert "Quill" not in tab.text
