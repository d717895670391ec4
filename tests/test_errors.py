"""Each interface spells the options in a message its own way."""

import ast
import pickle
import re

import pytest
from support import ROOT, cli, named_corpus, named_run, record, scored, span, write_inputs

import evalcore
from evalcore.dashboard.components import as_control
from evalcore.errors import InputError, Message, as_flag, as_keyword

FLAG = re.compile(r"(?<![\w(-])--[a-z][a-z-]+")
COMMAND_LINE = re.compile(r"`evalcore [^`]*`")
# These strings are flags for every reader, or are never shown.
ALLOWED_FLAGS = {
    ("evalcore/decisions/rules.py", "--allow-new-leaks"),  # declares the flag
    ("evalcore/run/manifest.py", "--label-map"),  # recognises a warning in an older run
    ("evalcore/dashboard/launch.py", "--port"),  # only `evalcore view` starts the dashboard
    ("evalcore/dashboard/launch.py", "--source"),
    ("evalcore/dashboard/launch.py", "--show-text"),
    ("evalcore/dashboard/document_text.py", "--show-text"),
}


def flags_in(source):
    """Return the flags in the source's strings, apart from docstrings and whole commands."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = [
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
    ]
    return {flag for text in strings for flag in FLAG.findall(COMMAND_LINE.sub("", text))}


def test_the_scan_finds_a_flag_in_any_string_but_a_docstring():
    source = '"""Like --json."""\nfail(f"Give --max-leakage {n}, or `evalcore tune --out`.")'
    assert flags_in(source) == {"--max-leakage"}


def test_no_message_outside_the_command_line_holds_a_literal_flag():
    found = {
        (path.relative_to(ROOT).as_posix(), flag)
        for path in [*ROOT.glob("evalcore/**/*.py"), *ROOT.glob("pages/*.py")]
        if path.parent.name != "cli"
        for flag in flags_in(path.read_text(encoding="utf-8"))
    }
    assert found - ALLOWED_FLAGS == set()


@pytest.mark.parametrize(
    ("template", "keyword", "flag"),
    [
        ("{stray_i:begin}", 'stray_i="begin"', "--stray-i begin"),
        ("{max_leakage:0.05}", "max_leakage=0.05", "--max-leakage 0.05"),
        ("{hash_ids:True}", "hash_ids=True", "--hash-ids"),
        ("{slices}", "slices=", "--slice"),
        ("{slice}", "slices=", "--slice"),
    ],
)
def test_an_option_is_spelled_as_its_user_would_type_it(template, keyword, flag):
    message = Message("toy", template)
    assert (message.worded(as_keyword), message.worded(as_flag)) == (keyword, flag)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda error: InputError("In {a}:", error),
        lambda error: InputError(Message("outer", "In {name}: {why}", name="{a}", why=error)),
        lambda error: pickle.loads(pickle.dumps(InputError("In {a}:", error))),
    ],
)
def test_a_wrapped_error_keeps_its_options(wrap):
    error = wrap(InputError(Message("inner", "Give {scheme:bio}.")))
    assert str(error) == 'In {a}: Give scheme="bio".'
    assert error.worded(as_flag) == "In {a}: Give --scheme bio."
    assert "Tag scheme: bio" in error.worded(as_control)


def test_a_nested_message_is_stored_as_text():
    message = Message("outer", "{why}", why=Message("inner", "Give {scheme:bio}."))
    assert message.to_dict()["values"] == {"why": "Give --scheme bio."}


def without_texts():
    """Two of three documents have no text, so the refusal lists one error after another."""
    gold = [record("a", [], "Ann"), record("b", [span(0, 3)]), record("c", [span(0, 3)])]
    return gold, [record("a", [])]


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda run: evalcore.tune(run, 5), "max_leakage="),
        (lambda run: evalcore.tune(run, 0.5, confidence=95), "confidence="),
        (lambda run: evalcore.tune(run, 0.5, min_precision=2), "min_precision="),
        (lambda run: evalcore.gate(run), "max_leakage="),
        (lambda run: run.evaluate(preserve=["none", "NAME"]), "preserve="),
        (lambda run: run.evaluate(where={"ward": "a"}), "slices="),
        (lambda _: scored(*named_corpus([1]), overlap="flat"), "overlap="),
        (lambda _: scored(*without_texts()), "texts="),
    ],
)
def test_a_python_caller_is_told_about_keywords(call, keyword):
    with pytest.raises(InputError) as caught:
        call(named_run([0.9, 0.8]))
    assert keyword in str(caught.value)
    assert not FLAG.search(str(caught.value))


def test_the_command_line_is_told_about_flags(tmp_path):
    message = cli("score", *write_inputs(tmp_path, *without_texts())).stderr
    assert message.count("--texts") == 2
    assert "texts=" not in message


def test_an_inspection_names_keywords_in_python_and_flags_on_the_command_line(tmp_path):
    gold, _ = write_inputs(tmp_path, *without_texts())
    printed = repr(evalcore.inspect(gold))
    assert "skip_bad_documents=True" in printed
    assert not FLAG.search(printed)
    assert "unless --skip-bad-documents is given" in cli("inspect", gold).stdout
    assert "--texts" in evalcore.inspect(gold).to_dict()["faults"][0]
