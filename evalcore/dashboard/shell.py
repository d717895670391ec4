"""Draws what surrounds every page (the menu and the sidebar), and shows errors as messages."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from evalcore.analysis.task import REDACTION, TASKS
from evalcore.dashboard import components, python_code, state, text_access, view
from evalcore.errors import InputError, describe_bug, quoted
from evalcore.run.manifest import task_name

_HERE = Path(__file__).parent
_STYLE = f"<style>{(_HERE / 'style.css').read_text(encoding='utf-8')}</style>"
# Streamlit highlights the open page's link, but not the submenu that hides that link.
_OPEN_SUBMENU_STYLE = '<style>[data-testid="stTopNavSection"] { background: #8a8f9826; }</style>'

SPOOLING_WARNING = (
    "With this release of Starlette, a large upload may be written to a temporary file. "
    "To avoid that, give your files to `evalcore view` instead of uploading them."
)


def keep_uploads_in_memory() -> bool:
    """Stop Starlette from writing uploads over 1 MB to disk, and return whether that worked."""
    # The attribute is not part of Starlette's documented interface, so a release may remove it.
    with suppress(ImportError, AttributeError):
        from starlette.formparsers import MultiPartParser

        if isinstance(MultiPartParser.spool_max_size, int):
            MultiPartParser.spool_max_size = 0  # A limit of 0 means that there is no limit.
            return True
    logging.getLogger("evalcore").warning(SPOOLING_WARNING)
    return False


UPLOADS_STAY_IN_MEMORY = keep_uploads_in_memory()


def show(folder: Path, menu: dict[str, dict[str, str]]) -> None:
    """Run the page that the URL names. `menu` maps each section to its pages' names and titles."""
    state.read_url()
    page, pages = _navigation(folder, menu)
    # The icon is a local file because a Material one is fetched from Google.
    st.set_page_config(f"{page.title} · evalcore", str(_HERE / "icon.svg"), "wide")
    is_in_submenu = any(page.url_path in titles for section, titles in menu.items() if section)
    st.html(_STYLE + _OPEN_SUBMENU_STYLE if is_in_submenu else _STYLE)
    if not text_access.exchange_secrets():
        return
    # An interrupted script run may have left its placeholder behind.
    st.session_state.pop("dropped_slot", None)
    _redirect(page, pages)
    if page is not pages["thresholds"]:
        # Only that page shows which type the slider applies to, and lets the user change it.
        state.put("tuning", None)
    try:
        if page is pages["open"]:
            page.run()
        elif chosen_view := _choose_view(pages["open"]):
            state.write_url()
            page.run()
            components.details(
                "Continue in Python", "python", partial(python_code.show, chosen_view)
            )
    except InputError as error:
        components.show_error(error)
    except Exception as error:
        logging.getLogger("evalcore").error(describe_bug(error))
        components.callout(describe_bug(error), tone="bad")
    components.show_dropped_settings()
    state.write_url()


def _navigation(
    folder: Path, menu: dict[str, dict[str, str]]
) -> tuple[st.Page, dict[str, st.Page]]:
    """Draw the menu, and return the current page and all listed pages by name."""
    pages = {
        name: st.Page(folder / f"{name}.py", title=title)
        for titles in menu.values()
        for name, title in titles.items()
    }
    # Streamlit serves its default page only at the root, so a hidden copy answers at /leakage.
    pages["leakage"] = st.Page(
        folder / "leakage.py", title=_home_title(), url_path="home", default=True
    )
    sections = {section: [pages[name] for name in titles] for section, titles in menu.items()}
    unlisted = (path for path in sorted(folder.glob("*.py")) if path.stem not in pages)
    sections[""] += [
        st.Page(path, visibility="hidden") for path in (*unlisted, folder / "leakage.py")
    ]
    return st.navigation(sections, position="top"), pages


def _home_title() -> str:
    """Return the first page's title, which depends on the task of the run that the tab shows."""
    library = state.library()
    with suppress(InputError):
        return TASKS[
            task_name(library.manifest(state.get("run") or library.default_name() or ""))
        ].title
    return REDACTION.title


def _redirect(page: st.Page, pages: dict[str, st.Page]) -> None:
    """Switch to the page that a callback asked for, or to Open if there are no runs."""
    destination = st.session_state.pop("destination", None)
    if page.url_path == "leakage":
        destination = destination or "leakage"
    if destination and pages[destination] is not page:
        st.switch_page(pages[destination], query_params=state.parameters())
    if not state.library().names() and page is not pages["open"]:
        st.switch_page(pages["open"])


def _choose_view(open_page: st.Page) -> view.View | None:
    """Draw the sidebar and return its view, or say that the URL's run is missing and return None.

    No other run is shown instead, because its figures would be mistaken for the linked run's.
    """
    with st.sidebar:
        name = view.choose_run_in_sidebar()
        st.page_link(open_page, label="Score your own files", icon=":material/upload:")
        if name is not None:
            chosen_view = st.session_state["view"] = view.choose_in_sidebar(name)
            return chosen_view
    missing = f"There is no run {quoted(state.get('run'))} here."
    components.page_header(None, "Which run?", missing, "Choose one under Run in the sidebar.")
    return None
