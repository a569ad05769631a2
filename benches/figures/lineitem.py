"""Holds the scenario that `init` infers from a sample of TPC-H lineitem against its real rows."""

import json
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

import duckdb
from runs import Json, set_options

# The folders that examples/lineitem.rs writes, one for each order in which the rows arrive.
ORDERS = ("by-order", "by-shipment")
SAMPLE_ROWS = 60_000
KEYS = ("l_shipdate", "l_orderkey", "l_receiptdate", "l_partkey", "l_shipmode, l_shipdate")
QUERIES = {
    "a month of shipments": "l_shipdate between :l_shipdate and dateadd(day, 30, :l_shipdate)",
    "a day of receipts": "l_receiptdate = :l_receiptdate",
    "due in 1994": "l_commitdate >= '1994-01-01' and l_commitdate < '1995-01-01'",
    "one order": "l_orderkey = :l_orderkey",
    "one part": "l_partkey = :l_partkey",
    "air since 1997": "l_shipmode = 'AIR' and l_shipdate >= '1997-01-01'",
    "still open": "l_linestatus = 'O'",
    "returned": "l_returnflag = 'R'",
}


@dataclass(frozen=True)
class Figure:
    """One depth, or one query's partitions scanned, as each of the two runs measured it."""

    layout: str
    name: str
    # Measured on the rows that the inferred scenario generates.
    inferred: float
    # Measured on the real rows.
    replayed: float

    @property
    def error(self) -> float:
        return self.inferred / self.replayed - 1


def command(binary: Path, *arguments: object) -> str:
    """Runs a command that must succeed, and returns what it printed."""
    return subprocess.check_output([binary, *map(str, arguments)], text=True)


def draw_sample(files: Path, sample: Path) -> int:
    """Writes a random sample of the files' rows, in their order. Returns how many they all have."""
    parts = sorted(files.glob("*.parquet"), key=lambda part: int(part.stem.removeprefix("part-")))
    table = duckdb.read_parquet([str(part) for part in parts])
    rows = len(table)

    is_sampled = f"hash(l_orderkey, l_linenumber) % {rows} < {SAMPLE_ROWS}"
    table.filter(is_sampled).write_parquet(str(sample))
    return rows


def infer_scenario(binary: Path, files: Path, scratch: Path) -> Path:
    """Has `init` draft a scenario from a sample of the files, and returns where it is."""
    sample = scratch / "lineitem.parquet"
    rows = draw_sample(files, sample)

    # The queries name real values, and the real rows are replayed against them.
    sources = ("--sample", sample, "--rows", rows, "--keep-strings")
    drafted = command(binary, "init", *sources, "--out", "-")
    assert "files" not in tomllib.loads(drafted)["existing"]

    scenario = scratch / "lineitem.toml"
    scenario.write_text(drafted)
    return scenario


def experiment_settings(partitions: int) -> list[str]:
    """Returns the settings that run the queries, and both measure and cluster on each key."""
    queries = [f'{{name="{name}", where="{sql}", per_day=1}}' for name, sql in QUERIES.items()]
    layouts = [
        f'{{name="{field} {key}", {field}="{key}"}}'
        for key in KEYS
        for field in ("measure", "cluster_by")
    ]
    return [
        "load=[]",
        f"existing.partitions={partitions}",
        f"query=[{', '.join(queries)}]",
        f"layout=[{', '.join(layouts)}]",
    ]


def measurements(summary: Json) -> dict[tuple[str, str], float]:
    """Returns the depths and scans of a run, by the name of the layout and that of the figure."""
    values = {}
    for layout in summary["layouts"]:
        field, key = layout["name"].split(" ", 1)
        # The layouts that only measure a key all have the same rows, and so share their scans.
        name = f"clustered on {key}" if field == "cluster_by" else "as it arrived"

        values[name, f"depth on {key}"] = layout["clustering_information"]["average_depth"]
        for query in layout["queries"]:
            values[name, query["name"]] = query["partitions_scanned"]
    return values


def compare(binary: Path, files: Path, scratch: Path, partitions: int) -> list[Figure]:
    """Runs the inferred rows and the real ones, and pairs their depths and scans.

    Both are measured as the rows arrived, and once the service has clustered them on each key.
    """
    scenario = infer_scenario(binary, files, scratch)

    def run(settings: list[str]) -> Json:
        output = ("--out", scratch / "result", "--json", "--device", "cpu")
        printed = command(binary, "run", scenario, *set_options(settings), *output)
        summary: Json = json.loads(printed)
        return summary

    settings = experiment_settings(partitions)
    inferred = measurements(run(settings))
    replayed = measurements(run([*settings, f"existing.files={files}"]))
    return [
        Figure(layout, name, inferred[layout, name], replayed[layout, name])
        for layout, name in replayed
    ]
