"""Tests report.html in headless Chromium, and the files that `report` writes."""

import csv
import json
import subprocess
from xml.etree import ElementTree

import pytest
from batch import BINARY, REFUSED
from picture import chromium
from playwright.sync_api import sync_playwright

# This name would mean something in a spreadsheet, in HTML or in Markdown, unless it were escaped.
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
TEN_MORE_LAYOUTS = "".join(
    f'[[layout]]\ncluster_by = "mod(customer, {modulus}), ts"\n' for modulus in range(2, 12)
)


def clustersim(folder, *arguments, code=0):
    """Runs a command that must exit with `code`, and returns all that it printed."""
    process = subprocess.run([BINARY, *arguments], cwd=folder, capture_output=True, text=True)
    assert process.returncode == code, process.stderr
    return process.stdout + process.stderr


def simulate(folder, text=TABLE, *options, verb="run"):
    """Runs a scenario into the folder `result`, and returns its summary."""
    (folder / "t.toml").write_text(text)
    output = ["--device", "cpu", "--out", "result", "--json"]
    return json.loads(clustersim(folder, verb, "t.toml", *output, *options))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def visit(browser, tmp_path):
    """Gives a function that opens the result's page.

    Any other request, and any console message, error or dialog, fails the test.
    """
    context = browser.new_context(offline=True)
    address = (tmp_path / "result/report.html").as_uri()
    unexpected = []

    def record_event(event):
        unexpected.append(event)

    def record_request(request):
        if request.url != address:
            unexpected.append(request.url)

    def open_page():
        page = context.new_page()
        page.on("request", record_request)
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, record_event)
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert unexpected == []


def headline_figures(page):
    """Returns the text of each of the page's headline figures, by its label."""
    labels = page.locator("dt").all_inner_texts()
    values = page.locator("dd.value").all_inner_texts()
    return dict(zip(labels, values, strict=True))


def parse_dollars(text):
    return float(text.lstrip("$").replace(",", ""))


def test_the_decision_comes_first_with_cash_apart_from_capacity(tmp_path, visit):
    today, keyed = simulate(tmp_path)["layouts"]
    saving = today["dollars"]["monthly"]["mid"] - keyed["dollars"]["monthly"]["mid"]
    page = visit()
    assert page.inner_text(".lead").startswith(f"Change to “{MARKUP}”: it saves ${saving:.2f} a")

    # The two parts of the saving add up, to within the rounding of their cents.
    shown = headline_figures(page)
    freed = parse_dollars(shown["Capacity freed a month"])
    spent = parse_dollars(shown["Extra spend a month"])
    assert freed - spent == pytest.approx(saving, abs=0.011)
    assert spent > 1
    assert f"Breaks even on {shown['Pays back']}" in page.text_content("#net-cost")

    assert "“yesterday” gets slower" in page.inner_text(".cautions")
    assert "slower" in page.text_content("#scanned-2")
    assert "slower" not in page.text_content("#scanned-1")

    dedicated = ["--set", "warehouse.dedicated=true", "--set", "query.0.per_day=9000"]
    simulate(tmp_path, TABLE, *dedicated)
    assert visit().inner_text(".lead").startswith("Keep what you have")


def test_names_stay_text(tmp_path, visit):
    simulate(tmp_path, verb="advise")
    page = visit()
    assert page.inner_text("h1") == MARKUP
    assert page.locator("img").count() == 0
    quoted_identifier = '"' + MARKUP.replace('"', '""') + '"'
    assert quoted_identifier in page.inner_text("pre")

    simulate(tmp_path)
    assert "<img src=x" in visit().text_content("#cost-by-line svg")

    with open(tmp_path / "result/summary.csv") as file:
        assert [row["layout"] for row in csv.DictReader(file)] == ["no key", f"'{MARKUP}"]

    markdown = clustersim(tmp_path, "report", "result", "--markdown")
    assert markdown.startswith(r"# \=1+\<img src=x onerror=alert(1)\>\</svg\>\</script\>")
    assert r"\&amp; \| \`c\` \[d\](e)" in markdown


def test_the_slider_shows_order_forming(tmp_path, visit):
    simulate(tmp_path)
    page = visit()
    first, moving = page.locator("#key-ranges-2 path").all()

    def mean_width(path):
        """Returns the mean length of a path's strokes, each of which is a partition's range."""
        return path.evaluate(
            "path => path.getTotalLength() / path.getAttribute('d').split('M').length"
        )

    assert mean_width(moving) < mean_width(first) / 5

    page.locator("#key-ranges-2 input").fill("0")
    assert moving.get_attribute("d") == first.get_attribute("d")


@pytest.mark.parametrize("more", ["", TEN_MORE_LAYOUTS], ids=["2 layouts", "12 layouts"])
def test_it_fits_a_phone_the_dark_and_paper(more, tmp_path, visit):
    simulate(tmp_path, TABLE + more)
    page = visit()
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width

    clipped = """texts => texts.filter(text => {
        const box = text.getBoundingClientRect();
        const chart = text.closest("svg").getBoundingClientRect();
        return box.left < chart.left || box.right > chart.right || box.bottom > chart.bottom + 1;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(clipped) == []

    def text_colour():
        label = page.locator("#cost-by-line text").last
        return label.evaluate("label => getComputedStyle(label).fill")

    light_colour = text_colour()
    page.emulate_media(color_scheme="dark")
    assert text_colour() != light_colour

    # Paper is light even where the screen is dark.
    page.emulate_media(media="print")
    assert text_colour() == light_colour
    assert page.pdf().startswith(b"%PDF")


def test_each_input_is_given_or_default_and_the_command_reproduces_the_run(tmp_path, visit):
    options = ["--set", "prices.credit=2.5", "--set", "query.yesterday.fixed_time=2 s"]
    summary = simulate(tmp_path, TABLE + "# it's", *options, verb="advise")
    page = visit()

    rows = page.locator("details:has-text('Every input') tr").all()
    cells = (row.locator("td").all_text_contents() for row in rows[1:])
    sources = {name: source for name, _, source in cells}
    assert sources["prices.credit"] == "given"
    assert sources["query.1.fixed_time"] == "given"
    assert sources["table.row_bytes"] == "given"
    assert sources["query.0.fixed_time"] == "default"
    assert sources["prices.classic_tb"] == "default, assumed"

    arguments = page.inner_text("pre:has-text('clustersim run')").removeprefix("clustersim")
    command = f"'{BINARY}' {arguments} --device cpu --out again --json"
    again = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(again.stdout)["layouts"] == summary["layouts"]
    assert json.loads(clustersim(tmp_path, "report", "result", "--json")) == summary


def test_report_writes_its_files_and_replaces_none_unasked(tmp_path):
    simulate(tmp_path)
    clustersim(tmp_path, "report", "result", "--out", "paper")
    page = (tmp_path / "result/report.html").read_text()
    paper = tmp_path / "paper"
    assert (paper / "report.html").read_text() == page

    charts = sorted(paper.glob("*.svg"))
    assert len(charts) == page.count("<figure") == 7
    for chart in charts:
        assert ElementTree.parse(chart).getroot().tag.endswith("svg")
        assert f"]({chart.name})" in (paper / "report.md").read_text()

    cheaper = ["report", "result", "--set", "prices.credit=1", "--out"]
    assert "--force" in clustersim(tmp_path, *cheaper, "paper", code=REFUSED)
    assert "outside" in clustersim(tmp_path, *cheaper, "result/charts", code=REFUSED)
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
    assert simulate(tmp_path, text)["layouts"][0]["partitions"] >= 1_000_000
    assert (tmp_path / "result/report.html").stat().st_size < 300_000
