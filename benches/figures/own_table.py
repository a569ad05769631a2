"""Measures the accuracy and the speed of `init`, `inspect`, `calibrate` and replaying."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import duckdb
import pyarrow.parquet
from lineitem import ORDERS, command, compare
from runs import BINARY, Json, set_options, table

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
PROGRAM = Path(BINARY)

# An inferred figure is good enough if its relative error is at most this.
TOLERANCE = 0.15
# Each time is the best of this many runs.
REPEATS = 3


@dataclass(frozen=True)
class Truth:
    """A made-up account, from whose history `calibrate` should recover the service's settings."""

    # The service's real settings, as the fields of a TOML table.
    policy: str
    # The seed of the account's rows. `calibrate` itself always draws those of seed 0.
    seed: int = 0
    # The table has this many times the usual rows, in the same bytes.
    scale: int = 1

    def scenario(self) -> str:
        """Returns the table and its workload as TOML, without the settings to be recovered."""
        existing_rows = f"{300 * self.scale}k"
        return f"""
start = 2027-01-01
end = "20 days"
table = {{ row_bytes = {2000 // self.scale}, partition_size = "2 MB", service = "classic" }}
columns = {{ c = "uniform(1, 100000)", ts = "event_time" }}
existing = {{ rows = "{existing_rows}", covers = "100 days", sorted_by = "c", clustered = true }}
load = [{{ every = "1 hour", rows = {2500 * self.scale} }}]
query = [
    {{ where = "c = :c", per_day = 500 }},
    {{ where = "ts >= current_date - 30", per_day = 100 }},
]
layout = [{{ cluster_by = "c" }}]
"""

    def settings(self) -> list[str]:
        """Returns the settings that the history is written with, and `calibrate` is not told."""
        return [
            f"policy={{{self.policy}}}",
            f"seed={self.seed}",
            "prices.classic_tb=31",
            "query.0.scan_rate=50 MB/s",
            "query.1.scan_rate=50 MB/s",
        ]

    def describe(self) -> str:
        description = self.policy.replace("'", "")
        if self.seed:
            description += ", with other rows"
        if self.scale > 1:
            description += ", on 15 million rows"
        return description


TRUTHS = (
    Truth("depth_threshold = 9, min_gain = 2.5, leftovers = 1"),
    Truth("depth_threshold = 4"),
    Truth("job_size = 50, max_rate = '0.02 GB/h'"),
    Truth("depth_threshold = 12, min_gain = 3", seed=1),
    Truth("depth_threshold = 9, min_gain = 2.5", scale=10),
)

# With this, DuckDB makes up a query history of a million queries.
QUERIES = """select timestamp '2026-08-01' + to_seconds(2 * i) as START_TIME,
    '-- report ' || i || chr(10) || 'select c' || i % 5000 || ', sum(o.amount) from sales.orders o '
    || 'join customers c on c.id = o.customer_id where o.region = ''R' || hash(i) % 9 || ''' and '
    || ['o.id = ' || i, 'o.day >= ''2026-07-0' || 1 + i % 9 || ''''][i % 2 + 1] as QUERY_TEXT
    from range(1000000) t(i)"""


@cache
def lineitem_files() -> Path:
    """Writes TPC-H lineitem once, and returns the folder that has it in each order of arrival."""
    example = ["cargo", "run", "--quiet", "--locked", "--release", "--example", "lineitem", "--"]
    subprocess.run([*example, FOLDER], check=True)
    return FOLDER


def lineitem_row(order: str, partitions: int) -> list[str]:
    """Sums up the errors of the inferred scenario, for one order of arrival and size of table."""
    figures = compare(PROGRAM, lineitem_files() / order, FOLDER, partitions)
    errors = [abs(figure.error) for figure in figures]
    within = sum(error <= TOLERANCE for error in errors)
    worst = max(figures, key=lambda figure: abs(figure.error))

    return [
        order,
        f"{partitions:,}",
        f"{within} of {len(figures)}",
        f"{median(errors):.1%}",
        f"{worst.error:+.1%}: {worst.name}, {worst.layout}",
    ]


def lineitem(_device: str) -> str:
    """Tabulates how well a scenario inferred from a sample predicts the real rows."""
    rows = [lineitem_row(order, partitions) for order in ORDERS for partitions in (300, 3000)]
    within = f"Within {TOLERANCE:.0%}"
    return table(["Arrival, at scale 1", "Partitions", within, "Median error", "Worst"], rows)


def fit_cells(fit: Json) -> list[str]:
    """Formats what `calibrate` found: the policy, the rates, and the error before and after."""
    settings = fit["settings"]
    policy = [
        f"{path.removeprefix('policy.')} = {value}"
        for path, value in settings.items()
        if "policy" in path
    ]
    rates = f"{settings['prices.classic_tb']['mid']:g}; {settings['query.scan_rate']}"

    held_back_credits = fit["tests"][1]
    error_before = held_back_credits["before"] / held_back_credits["actual"] - 1
    error_after = held_back_credits["fitted"] / held_back_credits["actual"] - 1
    return [", ".join(policy), rates, f"{error_before:+.1%}", f"{error_after:+.1%}"]


def calibration_row(truth: Truth, history: Path, device: str) -> list[str]:
    """Writes an account's history to the folder `history`, and times `calibrate` on it."""
    scenario = FOLDER / "history.toml"
    scenario.write_text(truth.scenario())
    true_options = set_options(truth.settings())
    command(PROGRAM, "calibrate", scenario, "--write-history", history, *true_options)

    exports = ("--clustering", history / "clustering.csv", "--pruning", history / "pruning.csv")
    start = time.perf_counter()
    printed = command(PROGRAM, "calibrate", scenario, *exports, "--json", "--device", device)
    fit = json.loads(printed)
    seconds = time.perf_counter() - start

    return [truth.describe(), *fit_cells(fit), f"{seconds:.0f}"]


def calibration(device: str) -> str:
    """Tabulates what `calibrate` recovers from histories whose true settings are known."""
    rows = [
        calibration_row(truth, FOLDER / f"history-{number}", device)
        for number, truth in enumerate(TRUTHS)
    ]
    header = [
        "Written with",
        "Fitted",
        "Rates (31; 0.05 GB/s)",
        "Held-back credits: before",
        "fitted",
        "Seconds",
    ]
    return table(header, rows)


def best_seconds(job: Callable[[], object]) -> float:
    """Runs a job several times, and returns its shortest time."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def time_command(*arguments: object) -> float:
    """Returns the shortest time of `clustersim` with these arguments."""
    return best_seconds(lambda: command(PROGRAM, *arguments))


def importing(_device: str) -> str:
    """Tabulates how fast the commands read a user's files, with PyArrow for comparison."""
    files = lineitem_files() / "by-shipment"
    columns = ["l_shipdate", "l_partkey", "l_shipmode"]

    history = FOLDER / "queries.csv"
    duckdb.execute(f"copy ({QUERIES}) to '{history}'")
    megabytes = history.stat().st_size / 1e6

    scenario = FOLDER / "replay.toml"
    scenario.write_text(f"""
        start = 2027-01-01
        end = '0'
        existing.files = '{files}'
        [[layout]]
        measure = {columns}""")

    pyarrow_seconds = best_seconds(
        lambda: pyarrow.parquet.read_table(files, columns=columns, read_dictionary=["l_shipmode"])
    )

    from_queries = ["init", "--table", "orders", "--queries", history, "--out", "-"]
    commands: dict[str, Sequence[object]] = {
        f"`init` from a million queries ({megabytes:.0f} MB)": from_queries,
        "`init` from lineitem's 6 million rows": ["init", "--sample", files, "--out", "-"],
        "`inspect` of those, by their footers": ["inspect", files, "--key", columns[0]],
        "`inspect` on three columns": ["inspect", files, "--key", ", ".join(columns)],
        "`check`, which reads those three to replay": ["check", scenario],
    }
    rows = [[job, f"{time_command(*arguments):.3f}"] for job, arguments in commands.items()]
    rows.append(["PyArrow reading the same three", f"{pyarrow_seconds:.3f}"])
    return table(["Job", f"Seconds, best of {REPEATS}"], rows)
