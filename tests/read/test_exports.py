"""No layout of an annotation tool's, language model's or redactor's export hides a leak.

Each case in `fixtures/exports/expected.json` gives the `args` of `evalcore score`, which is run in
the case's `folder` (by default its name), and any of these checks:

- `expect`: dotted paths in the JSON report, and their values.
- `refused_naming`: the input is refused with these words. `or_refused_naming` allows that.
- `warning_naming`: words that standard error must hold.
- `gate` and `gate_exits`: arguments of `evalcore gate`, and the exit statuses that are right.
- `never_shows`: words of a document that no output or manifest may hold.
"""

import json
from functools import reduce

import pytest
from support import FIXTURES, cli, read_json

EXPORTS = FIXTURES / "exports"
CASES = read_json(EXPORTS / "expected.json")


def assert_names(text, words):
    assert all(word.lower() in text.lower() for word in words), text


@pytest.mark.parametrize("name", CASES)
def test_export(name, tmp_path, monkeypatch):
    case, run = CASES[name], tmp_path / "run"
    monkeypatch.chdir(EXPORTS / case.get("folder", name))
    scored = cli("score", *case["args"], "--json", "--out", run)

    written = [scored.output, *(path.read_text(encoding="utf-8") for path in run.glob("*.json"))]
    for word in case.get("never_shows", ()):
        assert word.lower() not in "".join(written).lower()

    refusal = case.get("refused_naming", case.get("or_refused_naming"))
    if scored.exit_code or "refused_naming" in case:
        assert scored.exit_code == 2 and refusal is not None, scored.stderr
        assert_names(scored.stderr, refusal)
        return

    report = json.loads(scored.stdout)
    for path, expected in case.get("expect", {}).items():
        # The report leaves out a count of findings that is zero.
        found = reduce(lambda part, key: part.get(key, 0), path.split("."), report)
        assert (found or 0) == expected, path
    assert_names(scored.stderr, case.get("warning_naming", ()))
    if "gate" in case:
        assert cli("gate", run, *case["gate"]).exit_code in case["gate_exits"]
