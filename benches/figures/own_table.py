"""The figures of `init`, `inspect`, `calibrate` and replaying."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median

import duckdb
import pyarrow.parquet
from lineitem import ORDERS, command, compare
from runs import BINARY, table

SCRATCH = tempfile.TemporaryDirectory()
FOLDER, PROGRAM = Path(SCRATCH.name), Path(BINARY)

HISTORY = """
start = 2027-01-01
end = "20 days"
table = { row_bytes = 2000, partition_size = "2 MB", service = "classic" }
columns = { c = "uniform(1, 100000)", ts = "event_time" }
existing = { rows = "300k", covers = "100 days", sorted_by = "c", clustered = true }
load = [{ every = "1 hour", rows = 2500 }]
query = [{ where = "c = :c", per_day = 500 }, { where = "ts >= current_date - 30", per_day = 100 }]
layout = [{ cluster_by = "c" }]
"""
# Each with the seed of its rows, and with how many rows stand for one of those above.
TRUTHS = (
    ("depth_threshold = 9, min_gain = 2.5, leftovers = 1", 0, 1),
    ("depth_threshold = 4", 0, 1),
    ("job_size = 50, max_rate = '0.02 GB/h'", 0, 1),
    ("depth_threshold = 12, min_gain = 3", 1, 1),
    ("depth_threshold = 9, min_gain = 2.5", 0, 10),
)
QUERIES = """select timestamp '2026-08-01' + to_seconds(2 * i) as START_TIME,
    '-- report ' || i || chr(10) || 'select c' || i % 5000 || ', sum(o.amount) from sales.orders o '
    || 'join customers c on c.id = o.customer_id where o.region = ''R' || hash(i) % 9 || ''' and '
    || ['o.id = ' || i, 'o.day >= ''2026-07-0' || 1 + i % 9 || ''''][i % 2 + 1] as QUERY_TEXT
    from range(1000000) t(i)"""


@cache
def files() -> Path:
    example = ["cargo", "run", "--quiet", "--locked", "--release", "--example", "lineitem", "--"]
    subprocess.run([*example, FOLDER], check=True)
    return FOLDER


def lineitem(_device: str) -> str:
    rows = []
    for order in ORDERS:
        for partitions in (300, 3000):
            figures = compare(PROGRAM, files() / order, FOLDER, partitions)
            worst = max(figures, key=lambda figure: abs(figure.error))
            within = sum(abs(figure.error) <= 0.15 for figure in figures)
            middle = median(abs(figure.error) for figure in figures)
            described = f"{worst.error:+.1%}: {worst.name}, {worst.layout}"
            rows.append(
                [
                    order,
                    f"{partitions:,}",
                    f"{within} of {len(figures)}",
                    f"{middle:.1%}",
                    described,
                ]
            )
    return table(["Arrival, at scale 1", "Partitions", "Within 15%", "Median error", "Worst"], rows)


def calibration(device: str) -> str:
    scenario, rows = FOLDER / "history.toml", []
    for number, (policy, seed, scale) in enumerate(TRUTHS):
        sizes = HISTORY.replace("= 2000", f"= {2000 // scale}").replace("2500", f"{2500 * scale}")
        scenario.write_text(sizes.replace("300k", f"{300 * scale}k"))
        folder = FOLDER / f"history-{number}"
        truth = [f"policy={{{policy}}}", f"seed={seed}", "prices.classic_tb=31"]
        truth += [f"query.{query}.scan_rate=50 MB/s" for query in (0, 1)]
        options = [word for setting in truth for word in ("--set", setting)]
        command(PROGRAM, "calibrate", scenario, "--write-history", folder, *options)
        exports = ("--clustering", folder / "clustering.csv", "--pruning", folder / "pruning.csv")
        start = time.perf_counter()
        found = json.loads(
            command(PROGRAM, "calibrate", scenario, *exports, "--json", "--device", device)
        )
        seconds, settings, credits = (
            time.perf_counter() - start,
            found["settings"],
            found["tests"][1],
        )
        fitted = [f"{path[7:]} = {value}" for path, value in settings.items() if "policy" in path]
        rates = f"{settings['prices.classic_tb']['mid']:g}; {settings['query.scan_rate']}"
        errors = [f"{credits[name] / credits['actual'] - 1:+.1%}" for name in ("before", "fitted")]
        written = re.sub("'", "", policy) + (", with other rows" if seed else "")
        written += ", on 15 million rows" if scale > 1 else ""
        rows.append([written, ", ".join(fitted), rates, *errors, f"{seconds:.0f}"])
    header = [
        "Written with",
        "Fitted",
        "Rates (31; 0.05 GB/s)",
        "Held-back credits: before",
        "fitted",
        "Seconds",
    ]
    return table(header, rows)


def best(job: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def importing(_device: str) -> str:
    rows, history, scenario = files() / ORDERS[1], FOLDER / "queries.csv", FOLDER / "replay.toml"
    duckdb.execute(f"copy ({QUERIES}) to '{history}'")
    columns = ["l_shipdate", "l_partkey", "l_shipmode"]
    scenario.write_text(
        f"start = 2027-01-01\nend = '0'\nexisting.files = '{rows}'\n[[layout]]\nmeasure = {columns}"
    )

    def timed(*arguments: object) -> str:
        return f"{best(lambda: command(PROGRAM, *arguments)):.3f}"

    arrow = best(
        lambda: pyarrow.parquet.read_table(rows, columns=columns, read_dictionary=columns[2:])
    )
    megabytes = history.stat().st_size / 1e6
    jobs = {
        f"`init` from a million queries ({megabytes:.0f} MB)": timed(
            "init", "--table", "orders", "--queries", history, "--out", "-"
        ),
        "`init` from lineitem's 6 million rows": timed("init", "--sample", rows, "--out", "-"),
        "`inspect` of those, by their footers": timed("inspect", rows, "--key", columns[0]),
        "`inspect` on three columns": timed("inspect", rows, "--key", ", ".join(columns)),
        "`check`, which reads those three to replay": timed("check", scenario),
        "PyArrow reading the same three": f"{arrow:.3f}",
    }
    return table(["Job", "Seconds, best of 3"], [list(job) for job in jobs.items()])
