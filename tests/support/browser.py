"""The Chromium on PATH, headless and kept from calling home."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from .process import PATIENCE

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@asynccontextmanager
async def running_browser(*flags):
    """Starting it is slow, so share one across a module. It reaches 127.0.0.1 only."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH: apt install chromium"
    expect.set_options(timeout=PATIENCE * 1000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=[*QUIET, *flags])
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def open_page(browser, url, **options):
    """A page with its own cookies. An uncaught error in its scripts fails the test."""
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, errors = await context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto(url)
        yield page
        assert not errors
