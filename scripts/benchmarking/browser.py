"""Time the dashboard in Chromium beside a bare Streamlit page. Both listen on loopback only."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from benchmarking.bench import Bench, require, show

_HOST = "127.0.0.1"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_BARE = [
    *("streamlit", "run", str(Path(__file__).with_name("bare_page.py"))),
    *(f"--server.address={_HOST}", "--server.headless=true", "--server.fileWatcherType=none"),
    *("--browser.gatherUsageStats=false", "--server.port"),
]
_THRESHOLDS = [0.3 + step / 20 for step in range(9)]
_OTHER_PAGES = (
    *("Documents", "Micro and macro", "Recall", "Reliability", "Thresholds"),
    *("Compare", "Release", "Run", "Open"),
)

# This measures inside the page, from the release of the mouse to the frame that shows a
# new headline, and to the frame in which the script has ended and nothing is stale.
_WATCH = """() => {
    const has = selector => document.querySelector(selector) !== null;
    const headline = () => document.querySelector("h1.finding")?.textContent;
    const before = headline();
    window.measured = new Promise(resolve => addEventListener("pointerup", () => {
        const began = performance.now();
        let changed;
        const look = () => {
            const now = performance.now() - began;
            if (headline() && headline() !== before) changed ??= now;
            const ended = has('[data-test-script-state="notRunning"]')
                && !has('[data-stale="true"], [data-testid="stSkeleton"]');
            if ((changed && ended) || now > 120000) resolve([changed, now]);
            else requestAnimationFrame(look);
        };
        look();
    }, {once: true, capture: true}));
}"""


@dataclass(frozen=True)
class Change:
    """How long a page took to respond to one action, and how much the server sent."""

    headline: float  # milliseconds
    complete: float
    sent: int  # bytes


class Tab:
    """A browser tab that times the page's response to each action."""

    def __init__(self, browser: Browser, url: str) -> None:
        self.page = browser.new_page(viewport={"width": 1400, "height": 1100})
        self.page.set_default_timeout(120_000)
        self._frames: list[int] = []
        self.page.on("websocket", lambda connection: connection.on("framereceived", self._count))
        self.page.goto(url)
        self.page.wait_for_selector("h1.finding")
        self.page.wait_for_selector('[data-test-script-state="notRunning"]')

    @property
    def headline(self) -> str:
        return self.page.locator("h1.finding").inner_text()

    def slide(self, to: float) -> Change:
        """Move the sidebar's slider to this fraction of its width."""
        slider = self.page.get_by_test_id("stSidebar").get_by_test_id("stSlider").first
        box, thumb = slider.bounding_box(), slider.get_by_role("slider").bounding_box()
        assert box and thumb
        self.page.mouse.move(box["x"] + to * box["width"], thumb["y"] + thumb["height"] / 2)
        return self._click()

    def go_to(self, title: str) -> Change:
        """Open a page from the menu or its submenu."""
        links = self.page.locator('a[data-testid^="stTopNav"]').filter(visible=True)
        link = links.filter(has=self.page.get_by_text(title, exact=True))
        if not link.count():
            self.page.get_by_test_id("stTopNavSection").filter(visible=True).click()
        link.first.hover()
        return self._click()

    def _click(self) -> Change:
        self.page.wait_for_timeout(700)  # This lets the previous charts finish drawing.
        self._frames.clear()
        self.page.evaluate(_WATCH)
        self.page.mouse.down()
        self.page.mouse.up()
        headline, complete = self.page.evaluate("window.measured")
        require(headline, "the page never showed a new headline")
        return Change(headline, complete, sum(self._frames))

    def _count(self, frame: bytes | str) -> None:
        self._frames.append(len(frame))


def slider(bench: Bench, size: int) -> None:
    """Time the new headline and the complete page after a slider is released in Chromium."""
    with _chromium() as browser, _served(bench, _BARE) as (bare, _), _view(bench, size) as (url, _):
        addresses = {"bare": bare, "Leakage": url, "Thresholds": f"{url}thresholds"}
        tabs = [Tab(browser, address) for address in addresses.values()]
        # The tabs take turns to meet the same load, at different thresholds to share no result.
        rounds = [
            [tab.slide(threshold + number / 100) for number, tab in enumerate(tabs)]
            for threshold in _THRESHOLDS
        ]
        baseline = median(changes[0].headline for changes in rounds)
        for name, *changes in zip(addresses, *rounds, strict=True):
            headline = median(change.headline for change in changes)
            complete = median(change.complete for change in changes)
            times = (f"{ms:,.0f} ms ({ms / baseline:.1f} times)" for ms in (headline, complete))
            sent = max(change.sent for change in changes)
            show(f"{name} page", f"{', '.join(times)}, {sent / 1000:,.0f} kB")


def pages(bench: Bench, size: int) -> None:
    """Time the first visit to each page, and measure the memory of five tabs on one server."""
    bench.stored_run(size, "other-predictions")
    with _chromium() as browser, _view(bench, size) as (url, server):
        began = time.perf_counter()
        tabs = [Tab(browser, url)]
        show("Leakage, in a new browser", f"{1000 * (time.perf_counter() - began):,.0f} ms")
        tabs[0].slide(_THRESHOLDS[0])
        show("server memory with one tab", _resident(server))
        for threshold in _THRESHOLDS[1:5]:
            tabs.append(Tab(browser, url))
            tabs[-1].slide(threshold)
        show("server memory with five, each at its own threshold", _resident(server))
        headlines = [tab.headline for tab in tabs]
        require(len(set(headlines)) == 5, "tabs did not keep their own thresholds")
        for tab in tabs[1:]:
            tab.page.close()
        for title in _OTHER_PAGES:
            visit = tabs[0].go_to(title)
            show(title, f"{visit.complete:,.0f} ms, {visit.sent / 1000:,.0f} kB")
        tabs[0].go_to("Leakage")
        require(tabs[0].headline == headlines[0], "one tab took another's threshold")
        show("server memory after every page, with a second run", _resident(server))


def errors(bench: Bench, size: int) -> None:
    """Time the table of spans, and the Errors page with text on a new server."""
    rounds = [bench.work("spans", bench.stored_run(size)).output for _ in range(bench.repeats)]
    expected = json.loads(bench.file(size, "answers.json").read_bytes())
    require(rounds[0]["exact"] == 2 * expected["correct"], "exact matches are miscounted")
    seconds, report = (median(found[step] for found in rounds) for step in ("spans", "report"))
    times = f"{seconds / report:.1f} times the full report"
    show(f"spans(), {rounds[0]['rows']:,} rows", f"{1000 * seconds:,.0f} ms, {times}")
    with _chromium() as browser, _view(bench, size, "--show-text") as (url, server):
        log = bench.folder / "server.log"
        while not (printed := re.search(rf"{re.escape(url)}\?token=\S+", log.read_text())):
            time.sleep(0.1)
        tab = Tab(browser, printed[0])
        visit, moved = tab.go_to("Errors"), tab.slide(_THRESHOLDS[4])
        require("most common leak is" in tab.headline, "the page shows no text")
        for what, change in (("the first visit", visit), ("a new threshold", moved)):
            figures = f"{change.headline:,.0f} ms to the headline, {change.complete:,.0f} ms in all"
            show(f"Errors with text, {what}", figures)
        show("server memory", _resident(server))


@contextmanager
def _chromium() -> Iterator[Browser]:
    on_path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=on_path, args=_QUIET)


@contextmanager
def _view(bench: Bench, size: int, *flags: str) -> Iterator[tuple[str, int]]:
    command = ["evalcore", "view", str(bench.stored_run(size)), *flags, "--no-browser", "--port"]
    with _served(bench, command) as served:
        yield served


@contextmanager
def _served(bench: Bench, module: list[str]) -> Iterator[tuple[str, int]]:
    """Start a server whose last argument is its port, and yield its URL and process id."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *module, str(port)]
    with (bench.folder / "server.log").open("a") as log:
        server = subprocess.Popen(
            command, cwd=bench.folder, env=bench.environment, stdout=log, stderr=log
        )
    try:
        while not _is_listening(port):
            require(server.poll() is None, f"the server ended; see {log.name}")
            time.sleep(0.1)
        yield f"http://{_HOST}:{port}/", server.pid
    finally:
        server.terminate()
        server.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _resident(process: int) -> str:
    """Return a process's resident memory, formatted for printing."""
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmRSS:\s*(\d+)", status.read_text()) if status.exists() else None
    return f"{int(found[1]) * 1024 / 1e6:,.0f} MB" if found else "measured only on Linux"
