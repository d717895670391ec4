"""The notebooks work on any run, and their stored copies are fit to share."""

import ast
import json
import re
import runpy
import sys
from importlib.util import find_spec

import altair as alt
import nbformat
import pytest
from support import DATA, ROOT, named_corpus, needs_data, record, scored, span, write_jsonl

import evalcore

FOLDER = ROOT / "notebooks"
NAMES = sorted(path.name for path in FOLDER.glob("*.ipynb"))
LEAKS, THRESHOLDS, TAGS, OWN_MODEL, COMBINING = NAMES
SECRET = "Zebulon"

refresh = runpy.run_path(str(FOLDER / "refresh.py"))
pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def stored(name):
    return nbformat.read(FOLDER / name, as_version=4)


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def stored_text(name):
    outputs = refresh["outputs"](stored(name))
    return " ".join(" ".join(o.get("text") or o.data["text/plain"] for o in outputs).split())


def show(*values):
    """Print values as a notebook would show them, with a chart's data in place of its picture."""
    for value in values:
        if isinstance(value, alt.LayerChart):
            print(json.dumps(value.to_dict(validate=False), allow_nan=False))
        elif value is not None:
            print(repr(value), getattr(value, "_repr_html_", str)())


@pytest.fixture
def execute(tmp_path, monkeypatch, capsys):
    """Return a function that runs a notebook in this process, and gives its output and names."""
    folder = tmp_path / "working"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("IPython.display.display", show)

    def run_cells(name, run_path=""):
        monkeypatch.setenv("EVALCORE_RUN", str(run_path))
        names = {"show_last_value": show}
        for number, source in enumerate(sources(stored(name), "code"), 1):
            *statements, last = ast.parse(source).body
            ending = ast.unparse(last)
            ending = f"show_last_value({ending})" if isinstance(last, ast.Expr) else ending
            code = "\n".join([*map(ast.unparse, statements), ending])
            exec(compile(code, f"{name}, cell {number}", "exec"), names)
        assert not list(folder.iterdir()), "a notebook wrote into its own folder"
        return " ".join(capsys.readouterr().out.split()), names

    return run_cells


@pytest.fixture
def without_transformers(monkeypatch):
    # A None in sys.modules makes the import fail, whether or not the package is installed.
    monkeypatch.setitem(sys.modules, "transformers", None)


def small_run(folder, predict, **options):
    """Score files of 70 documents that have no language or metadata, and one name each."""
    gold = [record(f"d{n}", [span(0, 7)], f"{SECRET} sat {n} times.") for n in range(70)]
    predictions = [{"document_id": f"d{n}", **predict(n)} for n in range(70)]
    sides = {"gold.jsonl": gold, "predictions.jsonl": predictions}
    return scored(*(write_jsonl(folder / name, rows) for name, rows in sides.items()), **options)


def crf_run(_):
    files = (DATA / "meddocan-crf" / f"{side}-dev.jsonl.gz" for side in ("gold", "tokens"))
    return scored(*files, stray_i="begin", span_score="minimum")


def unscored_run(folder, **options):
    return small_run(folder, lambda n: {"entities": [span(0, 7 if n % 2 else 4)]}, **options)


def redacted_run(folder):
    return small_run(
        folder, lambda n: {"redacted_text": f"{'[NAME]' if n % 9 else SECRET} sat {n} times."}
    )


RUNS = {
    "no leaks": lambda folder: small_run(folder, lambda n: {"entities": [span(0, 7, score=0.9)]}),
    "no scores": unscored_run,
    "no predictions": lambda folder: small_run(folder, lambda n: {"entities": []}),
    "redacted text": redacted_run,
    "extraction": lambda folder: unscored_run(folder, task="extraction"),
    "one document in memory": lambda _: scored(*named_corpus([0.5])),
}
REAL_RUNS = {
    "meddocan-crf": crf_run,
    "tab": lambda _: scored(DATA / "tab/gold.jsonl", DATA / "tab/pred-presidio.jsonl"),
}


@pytest.mark.usefixtures("without_transformers")
@pytest.mark.parametrize(
    "kind", [*RUNS, *(pytest.param(kind, marks=needs_data) for kind in REAL_RUNS)]
)
def test_every_cell_works_on_any_run_and_shows_no_text(kind, tmp_path, execute):
    run = (RUNS | REAL_RUNS)[kind](tmp_path)
    path = run.save(tmp_path / "runs" / "mine")
    for name in NAMES:
        output, names = execute(name, path)
        assert names["run"].id == run.id
        assert SECRET not in output


@pytest.mark.parametrize("task", ["redaction", "extraction"])
def test_detectors_are_found_beside_the_chosen_run(task, tmp_path, execute):
    for name, scores in {"a": [0.9, None], "b": [None, 0.9], "other-gold": [0.9]}.items():
        scored(*named_corpus(scores), task=task, out=tmp_path / "runs" / name)
    _, names = execute(COMBINING, tmp_path / "runs" / "a")
    assert list(names["runs"]) == ["a", "b"]
    assert task == "extraction" or names["chosen"].evaluate().leakage.documents == 0


def test_scoring_again_keeps_the_options_and_refuses_changed_files(tmp_path, execute):
    path = unscored_run(tmp_path, label_map={"NAME": "PERSON"}, preserve="ID").save(tmp_path / "a")
    _, names = execute(THRESHOLDS, path)
    assert names["extended"].contract.repeats
    assert names["extended"].contract.preserve == names["run"].contract.preserve
    assert names["extended"].contract.label_map == names["run"].contract.label_map != {}

    write_jsonl(tmp_path / "predictions.jsonl", [record(f"d{n}", []) for n in range(70)])
    output, names = execute(THRESHOLDS, path)
    assert names["extended"] is names["run"]
    assert "cannot be reproduced from its files" in output


DEMO_RESULTS = {
    LEAKS: ["10 of 600 documents leak", "quietbadger", "portal_message"],
    THRESHOLDS: [
        "Unreachable: no threshold meets the 5% target",
        "Certified: at threshold",
        "Certified: if documents with a risk above",
        "Pass: 2 of 2 rules met",
        "[PERSON] [REDACTED] called. Ring [PERSON].",
    ],
    TAGS: [
        "[NAME: Ida Quill] [NAME: Tom Reed]",
        "Call Ida Quill today Call [NAME: Ida Quill] today",
        "Ask [NAME: Heike Wei]denhuber Ask [NAME: Heike Weidenhuber]",
        "Upper Dean 0.430 0.9 0.900 0.90",
        "past the model's window",
        "finds nothing 95% 0% 100% misses the last digits 99% 50% 100%",
        "never begins a name 99% 67% 100%",
        "Certified: at review threshold",
    ],
    COMBINING: ["v2: insufficient v1: fail rules: fail", "Pass: 1 of 1 rule met"],
}


@pytest.mark.parametrize("name", DEMO_RESULTS)
def test_the_demo_tells_the_story_in_fresh_and_stored_outputs(name, execute):
    output, _ = execute(name)
    for result in DEMO_RESULTS[name]:
        assert result in output
        assert result in stored_text(name), f"run notebooks/refresh.py on {name}"


@pytest.mark.skipif(not find_spec("transformers"), reason="transformers is not installed")
@pytest.mark.parametrize("kind", ["no leaks", "redacted text", "extraction"])
def test_the_real_model_is_scored_on_the_documents_of_any_run(kind, tmp_path, execute):
    output, names = execute(OWN_MODEL, RUNS[kind](tmp_path).save(tmp_path / "run"))
    assert names["bert"].manifest["spans"]["gold"]["scored"] == 70
    assert "near misses down to 0.001" in output
    assert SECRET not in output


def test_the_model_notebook_says_what_to_install_in_a_real_kernel(tmp_path, monkeypatch):
    monkeypatch.delenv("EVALCORE_RUN", raising=False)
    notebook = stored(OWN_MODEL)
    notebook.cells.insert(
        0, nbformat.v4.new_code_cell("import sys; sys.modules['transformers'] = None")
    )
    (message,) = refresh["outputs"](refresh["execute"](notebook, tmp_path))
    assert "pip install torch transformers" in message.text
    assert refresh["SKIPPED"] in message.text


def test_the_model_notebook_is_stored_from_a_real_model():
    assert re.search(r"sha256:[0-9a-f]{64} .* near misses down to 0.001", stored_text(OWN_MODEL))


@pytest.mark.parametrize("name", NAMES)
def test_only_public_names_are_used(name):
    public = {"evalcore": evalcore.__all__, "charts": evalcore.charts.__all__}
    for node in ast.walk(ast.parse("\n".join(sources(stored(name), "code")))):
        if isinstance(node, ast.Import):
            for alias in node.names:
                assert not alias.name.startswith("evalcore.")
                assert alias.name != "evalcore" or not alias.asname
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("evalcore"):
            assert ast.unparse(node) == "from evalcore import charts"
        elif isinstance(node, ast.Attribute):
            assert node.attr == "__version__" or not node.attr.startswith("_")
            if isinstance(node.value, ast.Name) and node.value.id in public:
                assert node.attr in public[node.value.id]


@pytest.mark.parametrize("name", NAMES)
def test_the_stored_copy_is_complete_small_and_free_of_local_details(name):
    notebook = stored(name)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert (FOLDER / name).stat().st_size < 300_000
    local = r"/(?:home|root|tmp|work|Users)/|\d{4}-\d\d-\d\dT|\"stderr\"|\"ename\"|widget|vegalite"
    assert re.findall(local, json.dumps(notebook)) == []
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", " ".join(sources(notebook, "markdown"))):
        assert (FOLDER / link).exists()

    shown = [output.get("data", {}) for output in refresh["outputs"](notebook)]
    assert any('role="graphics-symbol"' in data.get(refresh["SVG"], "") for data in shown)
    for markup in (value for data in shown for value in data.values()):
        assert "<script" not in markup
        assert set(re.findall(r"https?://([^/\"]+)", markup)) <= {"www.w3.org"}
