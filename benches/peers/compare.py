"""Runs the core job in clustersim and in each peer, checks the answers, and prints the ratios."""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import job
import pyarrow.parquet
from answers import answers

PEERS = {"cpu": ["duckdb", "polars", "numpy"], "gpu": ["cub"]}


def clustersim(binary: str, device: str, shape: str, rows: int) -> tuple[float, float, job.Bounds]:
    """The whole process's seconds, the seconds that a GPU worked, and the answer."""
    with tempfile.TemporaryDirectory() as folder:
        scenario, out = Path(folder, "job.toml"), Path(folder, "result")
        scenario.write_text(job.scenario(shape, rows))
        start = time.perf_counter()
        command = [binary, "run", str(scenario), "--out", str(out), "--device", device]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        used = json.loads((out / "manifest.json").read_text())["device"]
        if used["software_adapter"]:
            sys.exit(f"{used['name']} emulates a GPU, so its times would say nothing of one")
        ends = [f"{name}_{end}" for name in job.COLUMNS for end in ("min", "max")]
        table = pyarrow.parquet.read_table(out / "partitions.parquet", columns=ends)
    return seconds, used["wait_seconds"], [tuple(row.values()) for row in table.to_pylist()]


def compare(options: argparse.Namespace, shape: str) -> list[str]:
    repeats = range(options.repeats)
    ours = [clustersim(options.binary, options.device, shape, options.rows) for _ in repeats]
    process = min(seconds for seconds, _, _ in ours)
    device = min(seconds for _, seconds, _ in ours)

    expected = answers(shape, options.rows)
    if any(bounds != expected.ties_by_hash for _, _, bounds in ours):
        sys.exit(f"clustersim's answer is wrong for the {shape} key")

    totals = []
    sorts = []
    for name in options.peers:
        peer = importlib.import_module(f"with_{name}")
        timings = [peer.run(shape, options.rows) for _ in repeats]
        if any(timing.bounds != expected.ties_by_id for timing in timings):
            sys.exit(f"{name}'s answer is wrong for the {shape} key")
        totals.append(min(timing.generate + timing.sort for timing in timings))
        sorts.append(min(timing.sort for timing in timings))

    return [
        shape,
        f"{process:.3f}" + (f" ({device:.4f})" if device else ""),
        *(f"{total:.3g} ({sort:.3g})" for total, sort in zip(totals, sorts, strict=True)),
        f"{min(totals) / process:.1f}x ({min(sorts) / (device or process):.1f}x)",
    ]


def main() -> None:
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

    print(f"{options.rows:,} rows; seconds, best of {options.repeats}.")
    print("In brackets: a peer's time without generating, and a GPU's without starting up.\n")
    header = ["Key", "clustersim", *options.peers, "Fastest peer / clustersim"]
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for shape in options.keys:
        print(f"| {' | '.join(compare(options, shape))} |", flush=True)


if __name__ == "__main__":
    main()
