"""What surrounds every page, and the tables that they share."""

import re

import pytest
from support import ROOT, named_run, record, scored, span

import evalcore
from evalcore.dashboard.glossary import with_tooltips

PAGES = sorted(path.stem for path in (ROOT / "pages").glob("*.py") if path.stem != "open")


@pytest.fixture(scope="module")
def growing():
    """Document n leaks n characters."""
    gold = [record(f"d{n}", [span(0, n)], "x" * 60) for n in range(1, 61)]
    return scored(gold, [record(f"d{n}", []) for n in range(1, 61)])


def ids(tab):
    return list(tab.app.dataframe[0].value["document_id"])


def corpus(documents, leaking):
    """Documents with one name each, of which the first few are missed."""
    return named_run([None] * leaking + [0.75] * (documents - leaking))


def lone(gold, predictions):
    return evalcore.score(
        [{"document_id": "a", "text": "Zorb", "entities": gold}],
        [{"document_id": "a", "entities": predictions}],
    )


def test_the_sidebar_says_that_the_demo_is_synthetic(visit):
    assert "Synthetic demo" in visit("recall", run="demo-v1").text


def test_a_caveat_appears_once_and_only_where_it_affects_the_figures(visit):
    tab = visit("leakage", lone([span(0, 4)], [span(0, 4, "PER", 0.9)]))
    assert "never uses these predicted types" not in tab.text  # leakage ignores predicted types
    assert tab.go("scorers").text.count("never uses these predicted types") == 1
    assert tab.markup.count("<details") == 1


def test_a_term_is_defined_in_a_tooltip_and_a_users_string_stays_text():
    marked = with_tooltips("2 gold spans of <b>, 1 gold span")
    assert re.fullmatch(
        r'2 <abbr title="[^"]+">gold spans</abbr> of &lt;b&gt;, 1 gold span', marked
    )


@pytest.mark.parametrize("page", PAGES)
def test_a_link_to_a_missing_run_shows_no_other_run(visit, page):
    tab = visit(page, run="gone", max_leakage="0.05").run()
    assert tab.finding == "There is no run 'gone' here."
    assert not any(word in tab.text for word in ("Pass", "600", "demo"))
    assert not (tab.figures or tab.charts or tab.app.dataframe)


def test_a_missing_run_is_left_by_choosing_another(visit):
    tab = visit("leakage", run="gone").set("selectbox", "Run", "demo-v1")
    assert tab.finding.startswith("56 of 600")


def test_a_table_says_where_it_is_and_keeps_its_place(visit, growing):
    tab = visit("leakage", growing)
    assert "1-10 of 60" in tab.text
    tab.app.pagination[0].set_value(6)
    assert "51-60 of 60" in tab.run().text
    assert ids(tab) == [f"d{n}" for n in range(10, 0, -1)]
    assert "51-60 of 60" in visit("leakage", growing, **tab.app.query_params).text


def test_sorting_takes_in_the_rows_of_other_pages(visit, growing):
    assert ids(visit("leakage", growing, **{"sort:leaking": "leaked_chars"}))[:2] == ["d1", "d2"]
    assert ids(visit("leakage", growing, **{"sort:leaking": "unknown"}))[0] == "d60"


def test_the_run_page_claims_no_filter(visit):
    assert "Filtered to" not in visit("run", language="ja").text


def test_a_run_shows_nothing_that_does_not_apply_to_it(visit):
    tab = visit("leakage", named_run([None, 0.5, 0.7]))
    for page in ("leakage", "documents", "recall", "micro_macro", "reliability", "run"):
        text = tab.go(page).text
        assert not any(word in text for word in ("OTHER_DATE", "preserv", "und|", "Language"))
        assert not any("language" in table.value for table in tab.app.dataframe)
    assert "Language" not in tab.go("recall").widget("selectbox", "Break down by").options


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: corpus(20, 0), "could be as high as 13.9%"),
        (lambda: lone([span(0, 4)], [span(0, 4)]), "No prediction has a score"),
        (lambda: lone([span(0, 4)], []), "1 of 1 document leaks"),
        (lambda: lone([], [span(0, 4, score=0.5)]), "nothing could leak"),
        (lambda: lone([], []), "recall is undefined"),
    ],
    ids=["no leaks", "no scores", "no predictions", "no gold", "no spans"],
)
def test_every_page_makes_sense_of_a_degenerate_run(visit, make, said):
    tab = visit("leakage", make())
    texts = [tab.go(page).text for page in sorted([*PAGES, "open"])]
    assert all(tab.go(page).finding for page in ("leakage", "thresholds"))
    assert any(said in text for text in texts)
    assert not any(re.search(r"\bnan\b", text, re.IGNORECASE) for text in texts)


def test_typed_figures_come_with_the_warning_about_unmapped_labels(visit):
    run = lone([span(0, 4)], [span(0, 4, "PER", 0.9), span(0, 2, score=0.8)])
    # With its default settings, each of these pages shows no figure that depends on the type.
    for page, typed in {
        "recall": {"measure": "typed"},
        "thresholds": {"curve": "typed"},
        "release": {"min_f1": "0.5"},
        "compare": {"threshold": "0.85"},
    }.items():
        tab = visit(page, run, max_leakage="0.5")
        assert "never uses" not in tab.text and "Exact precision" not in tab.text
        assert not any("typed" in table.value for table in tab.app.dataframe)
        assert visit(page, run, max_leakage="0.5", **typed).text.count("never uses these") == 1
    assert "never uses" in visit("reliability", run).text
    assert "never uses" not in visit("reliability", run, correct="overlap").text


def test_figures_that_include_the_fitting_half_say_so(visit):
    tab = visit("thresholds", per_type="1", target="0.1")
    assert "may be optimistic" not in tab.text
    tab.click("Certify")
    for page in ("thresholds", "leakage", "compare"):
        assert "may be optimistic" in tab.go(page).text


@pytest.mark.parametrize(
    "page", ["leakage", "recall", "micro_macro", "errors", "documents", "audit", "scorers", "run"]
)
def test_no_page_of_an_extraction_run_speaks_of_leaks_or_masks(visit, page):
    sections = ["slices", "throughput", "gap", "averages", "spans", "python", "signature"]
    sections += ["precision", "confusion", "boundaries"]
    tab = visit(page, run="demo-extraction", show=sections)
    seen = [tab.text, *re.findall(r'title="([^"]*)"', tab.markup)]
    for element in (*tab.app.main, *tab.app.sidebar):
        proto = getattr(element, "proto", None)
        seen += [str(getattr(proto, field, "")) for field in ("label", "help", "options")]
    seen += [header.value for header in tab.app.header]
    for table in tab.app.dataframe:
        seen += re.findall(r'"(?:label|help)": "([^"]*)"', table.proto.columns)
    for chart in tab.app.get("vega_lite_chart"):
        seen += re.findall(r'"title": "([^"]*)"', chart.proto.spec)
    assert re.findall(r".*(?:leak|mask|redact).*", "\n".join(seen), re.IGNORECASE) == []
