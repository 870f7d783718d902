"""What the tests of the dashboard share. With $SPAR_SCREENSHOTS set to a folder, they save their views there."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect
from rig import BIN, free_port, running, until

SIZES = {"desktop": (1280, 900), "phone": (360, 740)}
expect.set_options(timeout=60_000)


@contextmanager
def serving(command, folder, url=None, *flags):
    url = url or f"http://127.0.0.1:{free_port()}"
    with running(BIN / "spar", command, "--run", folder, "--listen", url[7:], *flags):
        until(url, "the server")
        yield url


@contextmanager
def visit(browser, url, size="desktop", excused=None):
    """Fails on any console message but the browser's own notes of the `excused` failed requests."""
    width, height = SIZES[size]
    scheme = "dark" if size == "phone" else "light"
    with browser.new_context(viewport={"width": width, "height": height}, color_scheme=scheme) as context:
        page = context.new_page()
        said = []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: said.append(message.text))
        page.on("pageerror", lambda error: said.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else said.append(dialog.message))
        page.on("request", lambda ask: ask.url.startswith((url.split("#")[0], "data:")) or said.append(ask.url))
        page.goto(url)
        yield page
        assert [text for text in said if not (excused and re.match(f"Failed to load.*({excused})", text))] == []


def press(page, name):
    page.locator("main").get_by_role("button", name=name, exact=True).click()


def idle(page):
    expect(page.locator("[aria-busy=false]")).to_be_visible()


def check_fit(page, name, size):
    """Fails if the page is wider than its screen."""
    assert page.evaluate("document.documentElement.scrollWidth") <= SIZES[size][0], name
    if shots := os.environ.get("SPAR_SCREENSHOTS"):
        page.screenshot(path=Path(shots, f"{name}-{size}.png"), full_page=True)
