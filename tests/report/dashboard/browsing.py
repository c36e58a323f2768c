"""Opens sites in headless Chromium."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from regress.report.dashboard import site
from tests.report.dashboard.history import site_of

QUIET = [f"--disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")]


def build(folder, runs, **log):
    pytest.importorskip("plotly")
    site.write(site_of(runs, **log), folder)
    return f"{folder.as_uri()}/"


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class Visit:
    def __init__(self, page, root):
        self.page, self.root, self.faults, self.requests = page, root, [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type in ("error", "warning") and self.faults.append(message.text))
        page.on("pageerror", self.faults.append)
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, view=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.root}index.html#{view}")
        return self.settle()

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        self.page.wait_for_selector("main:not([aria-busy]) > div")
        return self.page

    def rows(self):
        return [" ".join(text.split()) for text in self.settle().locator("tbody tr").all_inner_texts()]

    def text(self):
        return " ".join(self.settle().inner_text("main").split())

    def press(self, *keys):
        for key in keys:
            self.settle().keyboard.press(key)

    def headline(self):
        return self.settle().inner_text("#headline")
