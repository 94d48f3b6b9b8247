"""Headless Chromium, for the pages."""

import shutil
from contextlib import contextmanager

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = "<img src=x onerror=alert(1)>&amp;\"'<script>{{ 1 + 1 }}"


@contextmanager
def opened(path):
    """The page must ask for no other file, log no error, and open no dialog."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 600})
        trouble = []
        page.on(
            "request", lambda r: r.url == path.as_uri() or r.url.startswith(("data:", "blob:")) or trouble.append(r.url)
        )
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.goto(path.as_uri())
        yield page
        assert not trouble


def scrub(page, share):
    """Click on the timeline, and wait for the films."""
    page.locator("#over").click(position={"x": share * page.locator("#over").bounding_box()["width"], "y": 10})
    while not page.evaluate("videos.every(video => video.readyState >= 2 && !video.seeking)"):
        page.wait_for_timeout(20)
