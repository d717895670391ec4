"""Starts the dashboard's server in this process, listening on the loopback address only."""

import importlib.util
import re
import secrets
import socket
import sys
import tempfile
import threading
import time
import tomllib
import webbrowser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from streamlit.errors import StreamlitAPIException

from evalcore.dashboard import state
from evalcore.dashboard.library import Library
from evalcore.errors import InputError

HOST = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)
# Without these options the server could be reached from elsewhere, so they are never left out.
_REQUIRED_OPTIONS = ("server.address", "server.allowedHosts", "server.port")


def app_folder() -> Path:
    """Return the folder that holds `app.py` and `pages/`.

    A checkout is preferred, because the packaged copy of an editable install goes out of date.
    """
    package = Path(__file__).resolve().parents[1]
    in_checkout = (package.parent / "pyproject.toml").exists() and (
        package.parent / "pages"
    ).is_dir()
    return package.parent if in_checkout else package / "_app"


def free_port(wanted: int | None) -> int:
    """Return the wanted port if it is free, or the first free usual port if none is wanted."""
    cause = None
    for port in [wanted] if wanted else _USUAL_PORTS:
        with socket.socket() as probe:
            if sys.platform != "win32":
                # The server sets this too, so a port that was closed a moment ago counts as free.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((HOST, port))
            except OSError as error:
                cause = error.strerror
            else:
                return port
    raise InputError(f"Cannot listen on port {port}: {cause}. Choose another with --port.")


def serve(
    library: Library, port: int, *, open_browser: bool, show_text: bool, source: Sequence[str]
) -> None:
    """Serve the library's runs until the process is interrupted."""
    if source and not show_text:
        raise InputError("--source says where the text is, so it needs --show-text.")
    library.sources = source
    if show_text:
        library.token = secrets.token_urlsafe(24)
    state.use_library(library)

    folder = app_folder()
    app = _load_app(folder)
    options = _streamlit_options(folder, port)
    with tempfile.TemporaryDirectory() as temporary:
        private_folder = Path(temporary) if show_text else None
        arguments = (_opening_url(library, port), port, private_folder, open_browser)
        threading.Thread(target=_announce, args=arguments, daemon=True).start()
        _run_with_supported_options(app, options)


def _opening_url(library: Library, port: int) -> str:
    """Return the URL of the first page, with the launcher's settings and the token."""
    page, parameters = "", state.opening_parameters(library)
    if library.token:
        parameters["token"] = [library.token]
    if library.opens_on_ranking:
        page, parameters["comparing"] = "compare", ["ranking"]
    query = urlencode(parameters, doseq=True)
    return f"http://{HOST}:{port}/{page}" + (f"?{query}" if query else "")


def _load_app(folder: Path) -> Any:
    """Import `app.py` from the folder and return its `st.App`."""
    spec = importlib.util.spec_from_file_location("evalcore_app", folder / "app.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.app


def _streamlit_options(folder: Path, port: int) -> dict[str, Any]:
    """Return the options that override the user's own Streamlit configuration."""
    settings = tomllib.loads((folder / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    return dict(_flatten(settings)) | {
        "server.port": port,
        "server.headless": True,
        "server.baseUrlPath": "",
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
    }


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested TOML tables under its dotted name."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _run_with_supported_options(app: Any, options: dict[str, Any]) -> None:
    """Run the app, trying again without any option that this Streamlit release refuses.

    Asking `st.get_option` beforehand would load the configuration too early, and Streamlit would
    then tell the user to restart.
    """
    try:
        app.run(config=options)
    except StreamlitAPIException as error:
        refused = set(re.findall(r"\w+(?:\.\w+)+", str(error))).intersection(options)
        if not refused or refused.intersection(_REQUIRED_OPTIONS):
            raise
        for name in sorted(refused):
            print(f"Starting without the unsupported Streamlit option {name}.", file=sys.stderr)
        supported = {name: value for name, value in options.items() if name not in refused}
        _run_with_supported_options(app, supported)


def _announce(url: str, port: int, private_folder: Path | None, open_browser: bool) -> None:
    """Wait until the server listens, then print its URL and open it in a browser if asked to.

    `private_folder` is given when the URL holds a token.
    """
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                break
        time.sleep(0.1)
    print(f"evalcore is at {url}", flush=True)
    if private_folder:
        print("The token in this URL unlocks document text: keep it to yourself.", file=sys.stderr)
    print("Press Ctrl-C to stop.", file=sys.stderr, flush=True)
    if open_browser and private_folder:
        # Other users can read a browser's command line, so the token goes through a private file.
        page = private_folder / "evalcore.html"
        page.write_text(f'<meta http-equiv="refresh" content="0;url={url}">', encoding="utf-8")
        url = page.as_uri()
    if open_browser:
        webbrowser.open(url)
