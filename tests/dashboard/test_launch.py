"""The dashboard starts on a Streamlit or Starlette release that lacks something it configures."""

import sys

import pytest
from starlette.formparsers import MultiPartParser
from streamlit import config
from streamlit.errors import StreamlitAPIException
from streamlit.web.server.starlette.starlette_server import UvicornRunner

from evalcore.dashboard import launch, shell
from evalcore.dashboard.library import Library


@pytest.fixture
def serve_without(monkeypatch):
    """Run the launcher on a Streamlit that lacks an option. Return the apps that it started."""

    def serve_without(option):
        started = []
        config.get_config_options()  # Later tests must not load it with the option missing.
        known = dict(config._config_options_template)
        del known[option]
        monkeypatch.setattr(config, "_config_options_template", known)
        monkeypatch.setattr(config, "_main_script_path", config._main_script_path)
        monkeypatch.setattr("streamlit.runtime.exists", lambda: False)
        for step in ("load_config_options", "_prepare_asgi_app_run_context"):
            monkeypatch.setattr(f"streamlit.web.bootstrap.{step}", lambda *_, **__: None)
        monkeypatch.setattr(UvicornRunner, "run", lambda runner: started.append(runner))
        monkeypatch.setattr(launch, "_announce", lambda *_: None)
        launch.serve(Library(), 8501, open_browser=False, show_text=False, source=())
        return started

    return serve_without


@pytest.mark.parametrize(
    "option", ["logger.hideWelcomeMessage", "runner.postScriptGC", "server.enableAgentApi"]
)
def test_the_server_starts_without_an_option_that_streamlit_dropped(serve_without, capsys, option):
    assert len(serve_without(option)) == 1
    assert option in capsys.readouterr().err


def test_the_server_never_starts_without_its_loopback_address(serve_without):
    with pytest.raises(StreamlitAPIException, match=r"server\.address"):
        serve_without("server.address")


@pytest.mark.parametrize("removed", ["attribute", "module"])
def test_a_changed_starlette_gives_a_warning_about_uploads(monkeypatch, caplog, removed):
    if removed == "attribute":
        monkeypatch.delattr(MultiPartParser, "spool_max_size")
    else:
        monkeypatch.setitem(sys.modules, "starlette.formparsers", None)
    assert not shell.keep_uploads_in_memory()
    assert "temporary file" in caplog.text


def test_the_open_page_promises_only_what_is_true_of_uploads(visit, monkeypatch):
    assert "never written to disk" in visit("open").text
    monkeypatch.setattr(shell, "UPLOADS_STAY_IN_MEMORY", False)
    text = visit("open").text
    assert "temporary file" in text
    assert "never written to disk" not in text
