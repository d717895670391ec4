"""Declaring which gold types are direct identifiers."""

from support import cli_json, record, scored, span, write_inputs

SPANS = [span(0, 3, "PER"), span(4, 8, "CITY"), span(9, 11, "AGE", identifier_type="direct")]
CORPUS = [record("a", SPANS, "Ann Bonn 42")], [record("a", [])]


def test_the_declared_types_are_direct_and_unmarked_others_are_quasi(tmp_path):
    inputs = write_inputs(tmp_path, *CORPUS)
    for kind, chars in (("direct", 5), ("quasi", 4)):
        report = cli_json("score", *inputs, "--direct", "per,AGE", "--identifier", kind)
        assert report["leakage"]["total_leaked_chars"] == chars


def test_a_type_matches_after_the_label_map_and_an_absent_one_is_named():
    run = scored(*CORPUS, direct=["NAME", "PHONE"], label_map={"PER": "NAME"})
    assert run.evaluate(identifier="direct").headline()["leakage"]["total_leaked_chars"] == 5
    assert "does not have: 'PHONE'." in " ".join(run.manifest["warnings"]).replace('"', "'")
    assert (run.manifest["rules"]["direct"], run.manifest["format_version"]) == (
        ["NAME", "PHONE"],
        3,
    )
