"""The Run page."""

from support import span

import evalcore


def test_run_shows_the_sum_of_spans_and_unrecorded_versions(visit):
    gold = [{"document_id": "a", "text": "Zorb", "entities": [span(0, 4)]}]
    predictions = [{"document_id": "a", "entities": [span(0, 4), span(0, 4), span(2, 2)]}]
    tab = visit("run", evalcore.score(gold, predictions))
    assert tab.finding.startswith("2 of 4 spans read were scored")
    assert "Predictions: 3 spans read = 1 scored + 1 zero width spans + 1 duplicate" in tab.text
    assert "Model digest|not recorded|" in tab.text
