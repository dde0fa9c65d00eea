"""Opening pages in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium(*switches):
    """Skips the test where there is no browser."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=switches)


@contextmanager
def opened(browser, place, **options):
    """Opens a file or a server's address. `options`, such as `locale`, are the context's.

    Fails if the page meets an error, opens an alert, or asks for anything outside itself.
    """
    served = isinstance(place, str)
    address = place if served else place.as_uri()
    # Chromium logs every request that fails, though the page may expect and explain that.
    harmless = ("Failed to load resource",) if served else ()
    own, faults = (address, "data:", "blob:"), []

    def note_error(said):
        if said.type == "error" and not said.text.startswith(harmless):
            faults.append(said.text)

    with browser.new_context(offline=not served, **options) as context:
        context.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        context.on("console", note_error)
        context.on("weberror", lambda met: faults.append(met.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page = context.new_page()
        page.goto(address)
        page.evaluate("storageReady")
        yield page
    assert not faults, faults


def reload(page):
    """Returns once the page has read what the browser stores for it."""
    page.reload()
    page.evaluate("storageReady")
