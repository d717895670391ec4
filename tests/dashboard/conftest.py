"""Fixtures that open a dashboard page in Streamlit's AppTest."""

import html
import re

import pytest
from streamlit.testing.v1 import AppTest
from support import DATA, ROOT, scored

from evalcore.dashboard import state
from evalcore.dashboard.library import Library, demo_library
from evalcore.evaluation import unwrap


class Tab:
    """One browser tab, as AppTest sees it."""

    def __init__(self, page, parameters):
        self.app = AppTest.from_file(ROOT / "tests" / "dashboard" / "entry.py", default_timeout=60)
        if page != "leakage":
            self.app.switch_page(ROOT / "pages" / f"{page}.py")
        self.app.query_params.update(parameters)
        self.run()

    def run(self):
        self.app.run()
        assert not self.app.exception
        assert "A bug in evalcore" not in self.text
        return self

    def go(self, page):
        self.app.switch_page(ROOT / "pages" / f"{page}.py")
        return self.run()

    def show(self, name):
        """Open a folded section."""
        self.app.query_params["show"] = name
        return self.run()

    def widget(self, kind, label):
        return next(widget for widget in getattr(self.app, kind) if widget.label == label)

    def set(self, kind, label, value):
        self.widget(kind, label).set_value(value)
        return self.run()

    def click(self, label):
        self.widget("button", label).click()
        return self.run()

    @property
    def markup(self):
        bodies = (element.proto.body for element in self.app.get("html"))
        return "\n".join(body for body in bodies if not body.startswith("<style>"))

    @property
    def text(self):
        """What is written on the page. Table cells end with a bar."""
        visible = re.sub(r"<script>.*?</script>", "", self.markup, flags=re.DOTALL)
        cells = re.sub(r"</t[dh]>", "|", re.sub(r"</(p|h1|tr)>", "\n", visible))
        return html.unescape(re.sub(r"<[^>]*>", "", cells))

    @property
    def finding(self):
        return html.unescape(re.search(r'<h1 class="finding">(.*?)</h1>', self.markup)[1])

    @property
    def figures(self):
        return {metric.label: metric.value for metric in self.app.metric}

    @property
    def charts(self):
        return len(self.app.get("vega_lite_chart"))


@pytest.fixture(scope="session")
def demo():
    return demo_library()


@pytest.fixture
def visit(demo):
    """Open a page on the demo, on a run, or on a library."""

    def visit(page, on=demo, **parameters):
        library = on
        if not isinstance(on, Library):
            library = Library()
            library.add("run", unwrap(on))
        state.use_library(library)
        return Tab(page, parameters)

    return visit


@pytest.fixture(scope="session")
def multilingual():
    return scored(DATA / "multilingual" / "gold.jsonl", DATA / "multilingual" / "pred-bert.jsonl")


@pytest.fixture(scope="session")
def judgments():
    return scored(DATA / "tab" / "gold.jsonl", DATA / "tab" / "pred-presidio.jsonl")
