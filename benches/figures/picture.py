"""The README's picture of a report."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright
from runs import clustersim

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
WIDTH = 1080


def chromium(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def picture(device: str) -> str:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        clustersim("run", "scenarios/hot-table.toml", "--device", device, "--out", folder)
        page = chromium(playwright).new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(Path(folder, "report.html").as_uri())
        height = page.locator(".charts").first.evaluate("own => own.offsetTop + own.offsetHeight")
        page.set_viewport_size({"width": WIDTH, "height": height + 16})
        page.screenshot(path="docs/plots/report.png")
    return "![The top of the report of hot-table.toml](plots/report.png)"
