"""Runs the release build, and reads what it wrote."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet

BINARY = "target/release/clustersim"
PUBLISHED = Path("results/published")
KEPT = ("manifest.json", "summary.json")
REFUSED = 2

Json = dict[str, Any]


class RefusedError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    """`seconds` is the whole process's."""

    seconds: float
    manifest: Json
    summary: Json
    # The quantities of each layout: in the run, and in each variant of it.
    found: list[Json]
    variants: list[list[Json]]
    # By column.
    timeline: Json

    @property
    def device(self) -> Json:
        device: Json = self.manifest["device"]
        return device


def orchestrator_share(manifest: Json) -> float:
    """Of a run's time: all that was spent outside the engine."""
    return float(1 - manifest["device"]["seconds"] / manifest["wall_seconds"])


def depths(found: Json) -> list[float]:
    """The average depth at each of a layout's snapshots."""
    return [snapshot["clustering"][0] for snapshot in found["timeline"]]


def clustersim(*arguments: str) -> Json:
    done = subprocess.run(
        [BINARY, *arguments, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode == REFUSED:
        raise RefusedError(done.stderr)
    if done.returncode:
        sys.exit(done.stderr)
    answer: Json = json.loads(done.stdout)
    return answer


def run(scenario: Path, device: str, *options: str, keep: Path | None = None) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "result"), time.perf_counter()
        summary = clustersim("run", str(scenario), "--device", device, "--out", str(out), *options)
        seconds = time.perf_counter() - start
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            for name in KEPT:
                shutil.copy(out / name, keep)
        manifest, quantities = (
            json.loads((out / f"{name}.json").read_text()) for name in ("manifest", "quantities")
        )
        variants = [layouts for _, layouts in quantities["variants"]]
        columns = pyarrow.parquet.read_table(out / "timeline.parquet")
        timeline = {name: columns[name].to_numpy() for name in columns.column_names}
        return Run(seconds, manifest, summary, quantities["layouts"], variants, timeline)


def run_text(text: str, device: str, *options: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "scenario.toml")
        scenario.write_text(text)
        return run(scenario, device, *options)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
