"""Fixtures for the pages' tests: a plain client and a real browser."""

import shutil

import pytest

from tests.support.pages import Person
from tests.support.programs import need_program

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-proxy-server"]


@pytest.fixture
def person(http):
    return Person(http)


@pytest.fixture(scope="module")
def browser():
    """For one module, since Playwright holds this thread's event loop while it runs."""
    # The headless shell draws no browser windows, which take the full program as long as the pages do.
    program = shutil.which("chromium-headless-shell") or need_program("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture
def page(browser):
    """It fails the test on any error in a script, and on any breach of the content policy."""
    faults, context = [], browser.new_context()
    made = context.new_page()
    made.on("pageerror", lambda error: faults.append(error.message))
    made.on("console", lambda said: faults.append(said.text) if "Content Security Policy" in said.text else None)
    yield made
    context.close()
    assert faults == []
