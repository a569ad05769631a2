"""Takes the README's picture of a report."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright
from runs import clustersim

# These flags keep Chromium from using the network of its own accord.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
# The picture's width, and its margin below the first charts, in pixels.
WIDTH = 1080
MARGIN = 16


def chromium(playwright: Playwright) -> Browser:
    """Starts the system's Chromium, headless."""
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def picture(device: str) -> str:
    """Saves a picture of the top of a report, and returns the Markdown that shows it."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        clustersim("run", "scenarios/hot-table.toml", "--device", device, "--out", folder)
        page = chromium(playwright).new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(Path(folder, "report.html").as_uri())

        charts = page.locator(".charts").first
        bottom = charts.evaluate("charts => charts.offsetTop + charts.offsetHeight")
        page.set_viewport_size({"width": WIDTH, "height": bottom + MARGIN})
        page.screenshot(path="docs/plots/report.png")
    return "![The top of the report of hot-table.toml](plots/report.png)"
