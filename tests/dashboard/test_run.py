"""The Run page."""

from support import span

import evalcore


def test_run_shows_the_sum_of_spans_and_unrecorded_versions(visit):
    gold = [{"document_id": "a", "text": "Zorb", "entities": [span(0, 4)]}]
    predictions = [{"document_id": "a", "entities": [span(0, 4), span(0, 4), span(2, 2)]}]
    tab = visit("run", evalcore.score(gold, predictions))
    assert tab.finding == "This run compares 1 prediction with 1 gold span in 1 document."
    assert "3 predictions, of which these were left out: 1 zero width spans and 1 dup" in tab.text
    assert "Model digest|not recorded|" in tab.text
