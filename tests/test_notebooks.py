"""The notebooks run, their prose matches fresh outputs, and the stored copies are fit to share."""

import ast
import functools
import json
import re
import runpy
from pathlib import Path

import nbformat
import pytest

import evalcore

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "notebooks"
NAMES = sorted(path.name for path in FOLDER.glob("*.ipynb"))
LEAKS, THRESHOLDS, TAGS, OWN_MODEL, COMBINING = NAMES
CHARTS = {LEAKS: 6, THRESHOLDS: 4, TAGS: 3, OWN_MODEL: 3, COMBINING: 2}
SVG = "image/svg+xml"

refresh = runpy.run_path(str(FOLDER / "refresh.py"))
execute, outputs = refresh["execute"], refresh["outputs"]

# A None in sys.modules makes the import fail, whether or not the package is installed.
WITHOUT_TRANSFORMERS = "import sys; sys.modules['transformers'] = None"


def stored(name):
    return nbformat.read(FOLDER / name, as_version=4)


def cells(notebook, kind):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def shown(notebook, kind):
    return [output.data[kind] for output in outputs(notebook) if kind in output.get("data", {})]


def printed(notebook):
    """All plain output, with runs of white space as one."""
    texts = (output.get("text") or output.data["text/plain"] for output in outputs(notebook))
    return " ".join(" ".join(texts).split())


def prose(notebook):
    return " ".join(" ".join(cell.source for cell in cells(notebook, "markdown")).split())


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    @functools.cache
    def run(name):
        notebook, folder = stored(name), tmp_path_factory.mktemp("notebook")
        notebook.cells.insert(0, nbformat.v4.new_code_cell(WITHOUT_TRANSFORMERS))
        execute(notebook, folder)
        assert not list(folder.iterdir()), "a notebook wrote into its own folder"
        assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []
        return notebook

    return run


# What the prose says, and the output that bears it out.
CLAIMS = {
    LEAKS: {
        "Ten documents leak": "10 of 600 documents leak",
        "the 145 that leak": "145 characters left visible",
        "character F1 of 94.8%": "Characters 99.5% 98.4-99.8% 90.6% 94.8%",
        "from 90% to 97%, and three times as many": "0.0 0.904 10 1 0.5 0.969 31",
        "The largest outlier is a first name": "0 doc-294 en 0.0000 5",
        "Three of the five portal messages leak": "portal_message 5 3 0.385",
        "Three names matter as much as nine usernames": "PERSON 3 7 1 USERNAME 3 4",
        "about 1,100 more over-redacted": "10 3232 1 mask all 6 4334",
        "Three usernames make up nine leaks": "quietbadger 3 briskotter 3 sunnymarten 3",
        'the word "Outpatients"': "over_masked ORGANIZATION Outpatients 16",
        "one such name, and it is missed": "True fully masked 1 0 0.000",
    },
    THRESHOLDS: {
        "The best F1 misses the target": "best F1: fail just meets 5%: insufficient",
        "A threshold of 0.4187": "Certified: at threshold 0.4187",
        "20 leaks, not 30": "20 of 600 documents leak there",
        "*Unreachable*": "Unreachable: no threshold meets the 1% target",
        "*Insufficient*": "Insufficient: certifying 2%",
        "neither of patients": "Insufficient: certifying 5% takes about 414 patient groups",
        "nor of every language": "2 of 20 documents in ja leak",
        "An accept level of 0.6749": "Accept level 0.6749",
        "Reviewing 111 spans": "111 spans to review",
        "67 documents would leak": "67 documents would leak",
        "Another threshold voids it": "As tuned: leakage bound 4.8% At 0.5: None",
        "its rule needs some room": "Pass: 2 of 2 rules met",
        "Nor does the certified contract": "Fail: 1 of 7 rules missed",
    },
    TAGS: {
        "stay two spans": "[NAME: Ida Quill] [NAME: Tom Reed]",
        "evalcore opens no span": "Call Ida Quill today (malformed_transitions: 1)",
        "opens one, as conlleval does": "Call [NAME: Ida Quill] today (malformed_transitions: 1)",
        "cut short": "Ask [NAME: Heike Wei]denhuber Ask [NAME: Heike Weidenhuber]",
        "drops the address for its length": "Upper Dean 0.430 0.9 0.900 0.90",
        "still 25 documents leak": "0 of 230 documents leak first 128 tokens: 25 of 230",
        "right about 85% of tokens": "finds_nothing 84.8% 0.0%",
        "99.5% token accuracy": "clips_phone_numbers 99.5% 100.0% 89.8% 29.1%",
        "three notes out of four": "never_begins_a_name 97.4% 52.0% 68.4% 74.8%",
    },
    COMBINING: {
        "No detector passes alone": "v1: fail v2: insufficient rules: fail",
        "The rules leak in 473 notes": "9 rules 473",
        "twelve spans that neither tagger does": "Only rules 12",
        "costs no over-redaction": "3,232 of 127,576 characters outside the gold",
        "saves one more note": "1 v1 + v2 + rules 2 1.6% 2 99.9% 3.1%",
        "its bound is wider": "in advance: at most 1.3% chosen: at most 1.9%",
        "It still passes": "Pass: 1 of 1 rule met",
        "a first name in lower case": "doc-294 PERSON never detected",
    },
}
MODEL_CLAIMS = {
    "leaks in 451 of 600 notes": "451 of 600 documents leak",
    "7 of the 230 English notes": "1 of 230 leaked, now 7",
    "collapses in Russian (35%)": "ru 85 52 0.348",
}


@pytest.mark.parametrize("name", CLAIMS)
def test_the_prose_is_true_of_fresh_and_stored_outputs(fresh, name):
    for claim, evidence in CLAIMS[name].items():
        assert claim in prose(stored(name))
        assert evidence in printed(fresh(name)), claim
        assert evidence in printed(stored(name)), f"run notebooks/refresh.py on {name}"


@pytest.mark.parametrize("name", CLAIMS)
def test_charts_come_out_as_svg_and_nothing_loads_from_a_network(fresh, name):
    pictures = shown(fresh(name), SVG)
    assert len(pictures) == CHARTS[name]
    for picture in pictures:
        assert picture.startswith("<svg")
        assert 'role="graphics-symbol"' in picture
    for markup in pictures + shown(fresh(name), "text/html"):
        assert "<script" not in markup
        assert set(re.findall(r"https?://([^/\"]+)", markup)) <= {"www.w3.org"}


def test_text_appears_only_in_the_cells_that_ask_for_it(fresh):
    showing = [
        cell.source
        for cell in cells(fresh(LEAKS), "code")
        if re.search("priya|quietbadger|briskotter|Пользователь", str(cell.outputs))
    ]
    assert len(showing) == 3
    assert all("text=True" in source for source in showing)


def test_without_transformers_the_model_notebook_says_what_to_install_and_ends(fresh):
    notebook = fresh(OWN_MODEL)
    assert all(cell.execution_count for cell in cells(notebook, "code"))
    (message,) = outputs(notebook)
    assert "pip install torch transformers" in message.text
    assert refresh["SKIPPED"] in message.text


def test_the_model_notebook_is_stored_from_a_real_run_on_this_demo():
    text = printed(stored(OWN_MODEL))
    assert refresh["SKIPPED"] not in text
    assert re.search(r'"model_digest": "sha256:[0-9a-f]{64}"', text)
    manifest = evalcore.demo_run().manifest
    assert f"{manifest['documents']} documents, " in text
    assert manifest["model_digest"][:19] in text
    for claim, evidence in MODEL_CLAIMS.items():
        assert claim in prose(stored(OWN_MODEL))
        assert evidence in text


@pytest.mark.parametrize("name", NAMES)
def test_only_public_names_are_used(name):
    public = {"evalcore": evalcore.__all__, "charts": evalcore.charts.__all__}
    tree = ast.parse("\n".join(cell.source for cell in cells(stored(name), "code")))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                assert not alias.name.startswith("evalcore.")
                assert alias.name != "evalcore" or not alias.asname
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("evalcore"):
            assert ast.unparse(node) == "from evalcore import charts"
        elif isinstance(node, ast.Attribute):
            assert node.attr in ("__name__", "__version__") or not node.attr.startswith("_")
            if isinstance(node.value, ast.Name) and node.value.id in public:
                assert node.attr in public[node.value.id]


@pytest.mark.parametrize("name", NAMES)
def test_the_stored_copy_is_complete_small_and_free_of_local_details(name):
    notebook = stored(name)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in cells(notebook, "code")]
    assert counts == list(range(1, len(counts) + 1))
    assert len(shown(notebook, SVG)) == CHARTS[name]
    assert (FOLDER / name).stat().st_size < 300_000
    local = r"/(?:home|root|tmp|work|Users)/|\d{4}-\d\d-\d\dT|\"stderr\"|\"ename\"|widget|vegalite"
    assert re.findall(local, json.dumps(notebook)) == []
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose(notebook)):
        assert (FOLDER / link).exists()
