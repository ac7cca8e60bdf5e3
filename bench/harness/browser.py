"""Starts headless Chromium, for the page's tests, its benchmark and its picture."""

from __future__ import annotations

import os
import shutil
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
         "disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND"]


def resize(browser: Any, width: int, height: int) -> None:
    """Sets the size of the page itself, which may be narrower than any window."""
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})


def start_browser(width: int, height: int) -> Any:
    """The result is a context manager, which ends the browser."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["no-sandbox"] * (os.geteuid() == 0):  # as root, Chromium does not start with its sandbox
        options.add_argument(f"--{flag}")
    browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    resize(browser, width, height)
    return browser
