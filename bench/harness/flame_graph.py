"""Profiles the web workload under load from loopback, and saves a picture of its page as docs/flame-graph.svg."""

from __future__ import annotations

import http.client
import subprocess
import time
from pathlib import Path

from selenium.webdriver import Keys

from .browser import start_browser
from .places import BUILD, HOST, ROOT, app, target

SECONDS, WIDTH, HEIGHT = 60, 1200, 720
# The picture is zoomed to the widest frame that has this in its name.
ZOOM = "EndpointMiddleware.Invoke"
RANGE = "from=35&to=55"


def load(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        connection.request("GET", "/orders/3000")
        connection.request("POST", "/total", connection.getresponse().read(), {"Content-Type": "application/json"})
        connection.getresponse().read()


def record(page: Path) -> None:
    command, folder = BUILD / target(HOST) / "bin/jitunwind", app("web", HOST, 10)
    page.unlink(missing_ok=True)
    with subprocess.Popen([command, "record", "-t", "cpu,wall,alloc", "--hz", "250", "-o", page, folder / "web"],
                          cwd=folder, stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout
            load(int(service.stdout.readline().rsplit(b":", 1)[1]))
        finally:
            service.terminate()
            service.communicate()


def picture_of(page: Path) -> str:
    with start_browser(WIDTH, HEIGHT) as browser:
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                {"source": Path(__file__).with_name("picture.js").read_text()})
        browser.get(f"{page.as_uri()}#{RANGE}")
        browser.find_element("id", "search").send_keys(ZOOM, Keys.ENTER, Keys.ESCAPE, Keys.ESCAPE)
        return str(browser.execute_async_script("requestAnimationFrame(() => arguments[0](picture()))"))


if __name__ == "__main__":
    record(BUILD / "flame-graph.html")
    (ROOT / "docs/flame-graph.svg").write_text(picture_of(BUILD / "flame-graph.html"))
