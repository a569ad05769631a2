"""Runs the core job in clustersim and in each peer, checks the answers, and prints the ratios."""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import job
import pyarrow.parquet
from answers import answers

# The peers of each device. Each has a module here, named `with_` and then its name.
PEERS = {"cpu": ["duckdb", "polars", "numpy"], "gpu": ["cub"]}


@dataclass(frozen=True)
class ClustersimRun:
    """The times and the answer of one run of the core job in clustersim."""

    process_seconds: float
    # The time for which a GPU worked. It is zero on the CPU.
    gpu_seconds: float
    bounds: job.Bounds


@dataclass(frozen=True)
class PeerTimes:
    """A peer's best times for the core job, with and without generating the rows."""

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
        return ClustersimRun(seconds, used["wait_seconds"], read_bounds(out))


def time_peer(name: str, shape: str, options: argparse.Namespace, answer: job.Bounds) -> PeerTimes:
    """Runs the core job several times in a peer. A wrong answer ends the program."""
    peer = importlib.import_module(f"with_{name}")
    timings = [peer.run(shape, options.rows) for _ in range(options.repeats)]
    if any(timing.bounds != answer for timing in timings):
        sys.exit(f"{name}'s answer is wrong for the {shape} key")

    return PeerTimes(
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
    gpu_seconds = min(run.gpu_seconds for run in runs)

    expected = answers(shape, options.rows)
    if any(run.bounds != expected.ties_by_hash for run in runs):
        sys.exit(f"clustersim's answer is wrong for the {shape} key")

    peers = [time_peer(name, shape, options, expected.ties_by_id) for name in options.peers]
    total_ratio = min(peer.total_seconds for peer in peers) / process_seconds
    sort_ratio = min(peer.sort_seconds for peer in peers) / (gpu_seconds or process_seconds)

    return [
        shape,
        f"{process_seconds:.3f}" + (f" ({gpu_seconds:.4f})" if gpu_seconds else ""),
        *(f"{peer.total_seconds:.3g} ({peer.sort_seconds:.3g})" for peer in peers),
        f"{total_ratio:.1f}x ({sort_ratio:.1f}x)",
    ]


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
    print(f"{options.rows:,} rows; seconds, best of {options.repeats}.")
    print("In brackets: a peer's time without generating, and a GPU's without starting up.\n")

    header = ["Key", "clustersim", *options.peers, "Fastest peer / clustersim"]
    print_row(header)
    print_row(["---"] * len(header))
    for shape in options.keys:
        print_row(compare(options, shape))


if __name__ == "__main__":
    main()
