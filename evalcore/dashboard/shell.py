"""What surrounds every page: the menu, the masthead, the sidebar, and errors as messages."""

import logging
from pathlib import Path

import streamlit as st
from starlette.formparsers import MultiPartParser

from evalcore.dashboard import components, state, view
from evalcore.display import escaped
from evalcore.errors import InputError, describe_bug, quoted

_HERE = Path(__file__).parent
_STYLE = f"<style>{(_HERE / 'style.css').read_text(encoding='utf-8')}</style>"

# Starlette spools an upload over 1 MB to a temporary file. With 0 it stays in memory.
MultiPartParser.spool_max_size = 0


def show(folder: Path, menu: dict[str, dict[str, str]]) -> None:
    pages = {
        name: st.Page(folder / f"{name}.py", title=title, default=name == "leakage")
        for titles in menu.values()
        for name, title in titles.items()
    }
    groups = {group: [pages[name] for name in titles] for group, titles in menu.items()}
    unlisted = (path for path in sorted(folder.glob("*.py")) if path.stem not in pages)
    groups[""] = [st.Page(path, visibility="hidden") for path in unlisted]
    page = st.navigation(groups, expanded=True)
    # The icon is a local file because a Material one is fetched from Google.
    st.set_page_config(f"{page.title} · evalcore", str(_HERE / "icon.svg"), "wide")
    st.html(_STYLE)
    state.read_url()
    st.session_state.pop("dropped_slot", None)  # left by a run that was interrupted
    destination = st.session_state.pop("destination", None)
    if destination and pages[destination] is not page:
        st.switch_page(pages[destination], query_params=state.parameters())
    if not state.library().names() and page is not pages["open"]:
        st.switch_page(pages["open"])
    try:
        if page is pages["open"]:
            _masthead(None)
            page.run()
        elif shown := _view():
            state.write_url()
            _masthead(shown, pages["open"])
            page.run()
    except InputError as error:
        components.callout(error.worded(components.as_control), tone="bad")
    except Exception as error:
        logging.getLogger("evalcore").error(describe_bug(error))
        components.callout(describe_bug(error), tone="bad")
    components.say_dropped()
    state.write_url()


def _view() -> view.View | None:
    """A link to a run that is not here shows no other run in its place."""
    with st.sidebar:
        name = view.choose_run_in_sidebar()
        if name is not None:
            shown = st.session_state["view"] = view.choose_in_sidebar(name)
            return shown
    _masthead(None)
    missing = f"There is no run {quoted(state.get('run'))} here."
    components.opening(None, "Which run?", missing, "Choose one under Run in the sidebar.")
    return None


def _masthead(shown: view.View | None, way_in: st.Page | None = None) -> None:
    about = []
    if shown:
        mode = f"{shown.evaluation.mode.capitalize()} mode"
        about = [f"Run {shown.name}", mode, state.library().standing(shown.name)]
    with st.container(horizontal=True, vertical_alignment="center", key="masthead"):
        st.html(f"<p><strong>evalcore</strong> {escaped(' · '.join(filter(None, about)))}</p>")
        if way_in:
            st.page_link(way_in, label="Score your own files", icon=":material/upload:")
