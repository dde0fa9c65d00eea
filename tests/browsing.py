"""Opening pages in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    """Skips the test where there is no browser."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path):
    """Fails if the page meets an error, opens an alert, or asks for anything outside itself."""
    with browser.new_context(offline=True) as context:
        page, faults = context.new_page(), []
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        yield page
    assert not faults
