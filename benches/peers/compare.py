"""Runs the core job in clustersim and in each peer, checks the answers, and prints the ratios."""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import job
import pyarrow.parquet
from answers import answers

# The peers of each device. Each has a module here, named `with_` and then its name.
PEERS = {"cpu": ["duckdb", "polars", "numpy"], "gpu": ["cub"]}


@dataclass(frozen=True)
class ClustersimRun:
    """The time and the answer of one run of the core job in clustersim."""

    process_seconds: float
    bounds: job.Bounds


@dataclass(frozen=True)
class Times:
    """The best times for the core job, with and without generating the rows."""

    total_seconds: float
    sort_seconds: float


def read_bounds(result: Path) -> job.Bounds:
    """Reads each partition's bounds from a result folder."""
    columns = [f"{name}_{end}" for name in job.COLUMNS for end in ("min", "max")]
    partitions = pyarrow.parquet.read_table(result / "partitions.parquet", columns=columns)
    return [tuple(partition.values()) for partition in partitions.to_pylist()]


def run_clustersim(binary: str, device: str, shape: str, rows: int) -> ClustersimRun:
    """Times the core job once in clustersim. A software GPU ends the program."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "job.toml")
        scenario.write_text(job.scenario(shape, rows))
        out = Path(folder, "result")

        start = time.perf_counter()
        command = [binary, "run", str(scenario), "--out", str(out), "--device", device]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start

        used = json.loads((out / "manifest.json").read_text())["device"]
        if used["software_adapter"]:
            sys.exit(f"{used['name']} emulates a GPU, so its times would say nothing of one")
        return ClustersimRun(seconds, read_bounds(out))


@cache
def time_gpu_engine(binary: str, rows: int) -> dict[str, Times]:
    """Gives the times that `clustersim bench` finds for the core job, by the key's generator."""
    command = [binary, "bench", "--rows", str(rows), "--json"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return {
        case["generator"]: Times(case["gpu"]["fresh_seconds"], case["gpu"]["stored_seconds"])
        for case in json.loads(printed)["cases"]
        if case["rows"] == rows
    }


def time_peer(name: str, shape: str, options: argparse.Namespace, answer: job.Bounds) -> Times:
    """Runs the core job several times in a peer. A wrong answer ends the program."""
    peer = importlib.import_module(f"with_{name}")
    timings = [peer.run(shape, options.rows) for _ in range(options.repeats)]
    if any(timing.bounds != answer for timing in timings):
        sys.exit(f"{name}'s answer is wrong for the {shape} key")

    return Times(
        total_seconds=min(timing.generate_seconds + timing.sort_seconds for timing in timings),
        sort_seconds=min(timing.sort_seconds for timing in timings),
    )


def compare(options: argparse.Namespace, shape: str) -> list[str]:
    """Times clustersim and each peer on one shape of key, and returns the table's row for it."""
    runs = [
        run_clustersim(options.binary, options.device, shape, options.rows)
        for _ in range(options.repeats)
    ]
    process_seconds = min(run.process_seconds for run in runs)

    expected = answers(shape, options.rows)
    if any(run.bounds != expected.ties_by_hash for run in runs):
        sys.exit(f"clustersim's answer is wrong for the {shape} key")

    peers = [time_peer(name, shape, options, expected.ties_by_id) for name in options.peers]

    # A peer on a GPU is timed with its device open and its code compiled, so clustersim is too.
    if options.device == "gpu":
        own = time_gpu_engine(options.binary, options.rows)[job.KEYS[shape]]
        cells = [in_unit(times, 1e3) for times in (own, *peers)]
    else:
        own = Times(process_seconds, process_seconds)
        cells = [f"{process_seconds:.3f}", *(in_unit(peer, 1) for peer in peers)]

    total_ratio = min(peer.total_seconds for peer in peers) / own.total_seconds
    sort_ratio = min(peer.sort_seconds for peer in peers) / own.sort_seconds
    return [shape, *cells, f"{total_ratio:.1f}x ({sort_ratio:.1f}x)"]


def in_unit(times: Times, per_second: float) -> str:
    return f"{times.total_seconds * per_second:.3g} ({times.sort_seconds * per_second:.3g})"


def print_row(cells: list[str]) -> None:
    """Prints one row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/clustersim")
    parser.add_argument("--device", choices=list(PEERS), default="cpu")
    parser.add_argument("--rows", type=int, default=40_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keys", nargs="+", choices=list(job.KEYS), default=list(job.KEYS))
    parser.add_argument("--peers", nargs="+", choices=PEERS["cpu"] + PEERS["gpu"])
    options = parser.parse_args()

    options.peers = options.peers or PEERS[options.device]
    if options.rows % job.PARTITION_ROWS or not 0 < options.rows < 2**31:
        parser.error(f"--rows must be a multiple of {job.PARTITION_ROWS}, under 2^31")
    return options


def main() -> None:
    options = parse_options()
    if options.device == "gpu":
        print(f"{options.rows:,} rows; milliseconds, at best.")
        print("In brackets: the time for rows that have been generated already.\n")
    else:
        print(f"{options.rows:,} rows; seconds, best of {options.repeats}.")
        print("In brackets: a peer's time without generating.\n")

    header = ["Key", "clustersim", *options.peers, "Fastest peer / clustersim"]
    print_row(header)
    print_row(["---"] * len(header))
    for shape in options.keys:
        print_row(compare(options, shape))


if __name__ == "__main__":
    main()
