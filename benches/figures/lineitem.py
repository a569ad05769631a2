"""Holds the scenario that `init` infers from a sample of TPC-H lineitem against its real rows."""

import json
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

import duckdb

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
    layout: str
    name: str
    inferred: float
    replayed: float

    @property
    def error(self) -> float:
        return self.inferred / self.replayed - 1


def command(binary: Path, *arguments: object) -> str:
    return subprocess.check_output([binary, *map(str, arguments)], text=True)


def draw_sample(files: Path, sample: Path) -> int:
    """Writes a random sample in the files' order, and gives their rows."""
    parts = sorted(files.glob("*.parquet"), key=lambda part: int(part.stem.split("-")[1]))
    table = duckdb.read_parquet([str(part) for part in parts])
    rows = len(table)
    kept = f"hash(l_orderkey, l_linenumber) % {rows} < {SAMPLE_ROWS}"
    table.filter(kept).write_parquet(str(sample))
    return rows


def compare(binary: Path, files: Path, scratch: Path, partitions: int) -> list[Figure]:
    """Depth and scans as the rows arrived, and once the service has clustered them on each key."""
    sample, scenario = scratch / "lineitem.parquet", scratch / "lineitem.toml"
    rows = draw_sample(files, sample)
    # The queries name real values, and the real rows are replayed against them.
    sources = ("--sample", sample, "--rows", rows, "--keep-strings")
    drafted = command(binary, "init", *sources, "--out", "-")
    scenario.write_text(drafted)
    assert "files" not in tomllib.loads(drafted)["existing"]
    queries = (f'{{name="{name}", where="{sql}", per_day=1}}' for name, sql in QUERIES.items())
    layouts = (
        f'{{name="{field} {key}", {field}="{key}"}}'
        for key in KEYS
        for field in ("measure", "cluster_by")
    )
    settings = [
        *("load=[]", f"existing.partitions={partitions}"),
        *(f"query=[{', '.join(queries)}]", f"layout=[{', '.join(layouts)}]"),
    ]

    def figures(*more: str) -> dict[tuple[str, str], float]:
        options = [word for setting in [*settings, *more] for word in ("--set", setting)]
        out = ("--out", scratch / "result", "--json", "--device", "cpu")
        found = {}
        for layout in json.loads(command(binary, "run", scenario, *options, *out))["layouts"]:
            field, key = layout["name"].split(" ", 1)
            name = f"clustered on {key}" if field == "cluster_by" else "as it arrived"
            found[name, f"depth on {key}"] = layout["clustering_information"]["average_depth"]
            for query in layout["queries"]:
                found[name, query["name"]] = query["partitions_scanned"]
        return found

    inferred, replayed = figures(), figures(f"existing.files={files}")
    return [Figure(*names, inferred[names], replayed[names]) for names in replayed]
