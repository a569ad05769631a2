"""report.html in headless Chromium, and the files that `report` writes."""

import csv
import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from picture import chromium
from playwright.sync_api import sync_playwright

BINARY = Path(__file__).parent.parent / "target/debug/clustersim"
MARKUP = "=1+<img src=x onerror=alert(1)></svg></script> \"a\" 'b' &amp; | `c` [d](e)"
TABLE = f"""
name = {json.dumps(MARKUP)}
start = 2027-01-01
end = "8 days"
table = {{ name = {json.dumps(MARKUP)}, row_bytes = 4e6, partition_size = 4e8 }}
columns = {{ ts = "event_time", customer = "uniform(1, 5000)" }}
existing = {{ rows = 20_000, covers = "1 year" }}
load = [{{ every = "1 day", rows = 900 }}]
query = [
    {{ name = {json.dumps(MARKUP)}, where = "customer = :customer", per_day = 90, draws = 100 }},
    {{ name = "yesterday", where = "ts >= current_date - 1", per_day = 2, draws = 100 }},
]
[[layout]]
name = "no key"
[[layout]]
name = {json.dumps(MARKUP)}
cluster_by = "customer"
"""
TEN_MORE = "".join(f'[[layout]]\ncluster_by = "mod(customer, {n}), ts"\n' for n in range(2, 12))


def clustersim(folder, *arguments, code=0):
    done = subprocess.run([BINARY, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def result(folder, text=TABLE, *options, verb="run"):
    (folder / "t.toml").write_text(text)
    options = ["--device", "cpu", "--out", "result", "--json", *options]
    return json.loads(clustersim(folder, verb, "t.toml", *options))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the result's page. Any request, console message or dialog fails the test."""
    context, events = browser.new_context(offline=True), []
    address = (tmp_path / "result/report.html").as_uri()

    def open_page():
        page = context.new_page()
        page.on("request", lambda own: own.url == address or events.append(own.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda own: events.append(own))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert events == []


def figures(page):
    labels, values = (page.locator(own).all_inner_texts() for own in ("dt", "dd.value"))
    return dict(zip(labels, values, strict=True))


def dollars(text):
    return float(text.lstrip("$").replace(",", ""))


def test_the_decision_comes_first_with_cash_apart_from_capacity(tmp_path, visit):
    today, keyed = result(tmp_path)["layouts"]
    page = visit()
    shown, saving = figures(page), today["dollars"]["monthly"]["mid"]
    saving -= keyed["dollars"]["monthly"]["mid"]
    assert page.inner_text(".lead").startswith(f"Change to “{MARKUP}”: it saves ${saving:.2f} a")
    freed, spent = (
        dollars(shown[own]) for own in ("Capacity freed a month", "Extra spend a month")
    )
    assert freed - spent == pytest.approx(saving, abs=0.011) and spent > 1
    assert f"Breaks even on {shown['Pays back']}" in page.text_content("#net-cost")
    assert "“yesterday” gets slower" in page.inner_text(".cautions")
    assert "slower" in page.text_content("#scanned-2")
    assert "slower" not in page.text_content("#scanned-1")

    result(tmp_path, TABLE, "--set", "warehouse.dedicated=true", "--set", "query.0.per_day=9000")
    page = visit()
    assert page.inner_text(".lead").startswith("Keep what you have")


def test_names_stay_text(tmp_path, visit):
    result(tmp_path, verb="advise")
    page = visit()
    assert page.inner_text("h1") == MARKUP and page.locator("img").count() == 0
    assert '"' + MARKUP.replace('"', '""') + '"' in page.inner_text("pre")

    result(tmp_path)
    assert "<img src=x" in visit().text_content("#cost-by-line svg")
    with open(tmp_path / "result/summary.csv") as file:
        assert [row["layout"] for row in csv.DictReader(file)] == ["no key", f"'{MARKUP}"]
    markdown = clustersim(tmp_path, "report", "result", "--markdown")
    assert markdown.startswith(r"# \=1+\<img src=x onerror=alert(1)\>\</svg\>\</script\>")
    assert r"\&amp; \| \`c\` \[d\](e)" in markdown


def test_the_slider_shows_order_forming(tmp_path, visit):
    result(tmp_path)
    page = visit()
    first, moving = page.locator("#key-ranges-2 path").all()

    def mean_width(path):
        return path.evaluate(
            "own => own.getTotalLength() / own.getAttribute('d').split('M').length"
        )

    assert mean_width(moving) < mean_width(first) / 5
    page.locator("#key-ranges-2 input").fill("0")
    assert moving.get_attribute("d") == first.get_attribute("d")


@pytest.mark.parametrize("more", ["", TEN_MORE], ids=["2 layouts", "12 layouts"])
def test_it_fits_a_phone_the_dark_and_paper(more, tmp_path, visit):
    result(tmp_path, TABLE + more)
    page = visit()
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    clipped = """texts => texts.filter(text => {
        const own = text.getBoundingClientRect(), all = text.closest("svg").getBoundingClientRect();
        return own.left < all.left || own.right > all.right || own.bottom > all.bottom + 1;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(clipped) == []

    def ink():
        return page.locator("#cost-by-line text").last.evaluate("own => getComputedStyle(own).fill")

    light = ink()
    page.emulate_media(color_scheme="dark")
    assert ink() != light
    page.emulate_media(media="print")
    assert ink() == light and page.pdf().startswith(b"%PDF")


def test_each_input_is_given_or_default_and_the_command_reproduces_the_run(tmp_path, visit):
    options = ["--set", "prices.credit=2.5", "--set", "query.yesterday.fixed_time=2 s"]
    summary = result(tmp_path, TABLE + "# it's", *options, verb="advise")
    page = visit()
    rows = page.locator("details:has-text('Every input') tr").all()
    cells = (row.locator("td").all_text_contents() for row in rows[1:])
    sources = {name: source for name, _, source in cells}
    assert sources["prices.credit"] == sources["query.1.fixed_time"] == "given"
    assert sources["table.row_bytes"] == "given" and sources["query.0.fixed_time"] == "default"
    assert sources["prices.classic_tb"] == "default, assumed"

    command = page.inner_text("pre:has-text('clustersim run')").removeprefix("clustersim")
    again = f"'{BINARY}' {command} --device cpu --out again --json"
    again = subprocess.run(again, shell=True, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(again.stdout)["layouts"] == summary["layouts"]
    assert json.loads(clustersim(tmp_path, "report", "result", "--json")) == summary


def test_report_writes_its_files_and_replaces_none_unasked(tmp_path):
    result(tmp_path)
    clustersim(tmp_path, "report", "result", "--out", "paper")
    page, paper = (tmp_path / "result/report.html").read_text(), tmp_path / "paper"
    assert (paper / "report.html").read_text() == page
    charts = sorted(paper.glob("*.svg"))
    assert len(charts) == page.count("<figure") == 7
    for chart in charts:
        assert ElementTree.parse(chart).getroot().tag.endswith("svg")
        assert f"]({chart.name})" in (paper / "report.md").read_text()

    cheaper = ["report", "result", "--set", "prices.credit=1", "--out"]
    assert "--force" in clustersim(tmp_path, *cheaper, "paper", code=2)
    assert "outside" in clustersim(tmp_path, *cheaper, "result/charts", code=2)
    assert (paper / "report.html").read_text() == page
    clustersim(tmp_path, *cheaper, "paper", "--force")
    assert (paper / "report.html").read_text() != page


def test_a_million_partitions_make_a_small_page(tmp_path):
    text = """
        start = 2027-01-01
        end = "12 hours"
        table = { row_bytes = 8, partition_size = 16 }
        columns.ts = "event_time"
        existing = { rows = "2M", covers = "1 year" }
        load = [{ every = "1 hour", rows = 10 }]
        layout = [{ measure = "ts" }]
    """
    assert result(tmp_path, text)["layouts"][0]["partitions"] >= 1_000_000
    assert (tmp_path / "result/report.html").stat().st_size < 300_000
