"""A run stores its warnings so that each interface can word them."""

import warnings

from support import (
    cli,
    named_corpus,
    record,
    scored,
    span,
    write_inputs,
)

import evalcore
from evalcore.errors import Message, as_keyword
from evalcore.evaluation import unwrap
from evalcore.run.manifest import notices_of


def test_python_and_the_command_line_each_spell_an_option_their_own_way(tmp_path):
    gold, predictions = named_corpus([0.9, 0.9])
    inputs = write_inputs(tmp_path, gold, predictions[:1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        evalcore.score(*inputs, out=tmp_path / "run")
    assert "missed. only_predicted_documents= scores" in str(caught[0].message)
    for command in (["score", *inputs], ["report", tmp_path / "run"]):
        assert "missed. --only-predicted-documents scores" in cli(*command).stderr
    (notice,) = notices_of(unwrap(evalcore.open_run(tmp_path / "run")).manifest)
    assert (notice.code, notice.values["missing"]) == ("documents_without_predictions", 1)


def test_a_value_is_never_taken_for_an_option():
    notice = Message("toy", "{name} needs {stray_i:begin}.", name="{scheme}")
    assert notice.worded(as_keyword) == '{scheme} needs stray_i="begin".'


def test_a_run_that_stored_only_sentences_keeps_its_warnings():
    manifest = scored([record("a", [span(0, 1)], "x")], [record("a", [span(0, 1, "{T}")])]).manifest
    del manifest["notices"]
    assert [(n.code, str(n)) for n in notices_of(manifest)] == [
        ("unmapped_types", *manifest["warnings"])
    ]
