"""From `jws open` to a cell's result, in a real browser."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cluster.harness import JUPYTER, JWS, URL, eventually, workspace

# Playwright has a browser use no background networking, sync or component updates.
FLAGS = ["--disable-gpu", "--disable-quic"]


@pytest.fixture(scope="module")
def stack(new_module_stack):
    made = new_module_stack()
    made.up(workspace("routed", image=JUPYTER), workspace("forwarded", image=JUPYTER, route=None))
    return made


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    assert chromium, "No chromium on PATH. Run sandbox/install/test-tools."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=FLAGS).new_page()
        page.set_default_timeout(60_000)
        yield page


def run_a_cell(page, link, code):
    """Returns the cell's output."""
    page.goto(link)
    page.locator('.jp-LauncherCard[data-category="Notebook"]').first.click()
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Notebook .cm-content").fill(code)
    page.keyboard.press("Shift+Enter")
    return page.locator(".jp-OutputArea-output")


@pytest.mark.parametrize(("name", "origin"), [("routed", URL), ("forwarded", "http://127.0.0.1:")], ids=["url", "port"])
def test_the_link_logs_in_and_a_cell_runs(stack, page, tmp_path, name, origin):
    browser, opened = tmp_path / "browser", tmp_path / "browser.link"
    browser.write_text('#!/bin/sh\nprintf %s "$1" >"$0.part" && mv "$0.part" "$0.link"\n')
    browser.chmod(0o755)
    with subprocess.Popen(
        [JWS, "open", name, "-n", stack.namespace], env=os.environ | {"BROWSER": str(browser)}
    ) as jws:
        try:
            eventually(opened.exists)
            assert opened.read_text().startswith(origin)
            expect(run_a_cell(page, opened.read_text(), "6 * 7")).to_have_text("42", timeout=60_000)
        finally:
            jws.terminate()
